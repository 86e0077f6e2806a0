"""What an overrider was asked to do, and did not."""

from typing import NamedTuple

from ..._api.kinds.policies import Match, OverridePolicy
from ..._api.objects import GroupKind, Object


class Skip(NamedTuple):
    """Like an error, it may quote the policy's names and paths, but no value."""

    cause: str
    needs: Match = Match.NONE
    """How closely a policy must aim at the object for this to look like a mistake. A wide one is bound to miss some."""
    unless_changed: str = ""
    """A path that another overrider may have taken care of."""


def aim_of(policy: OverridePolicy, manifest: Object) -> Match:
    """An overrider in a policy for several kinds may well be meant for another."""
    kinds = {selector.group_kind for selector in policy.selectors}
    return policy.match(manifest) if kinds == {GroupKind.of(manifest)} else Match.NONE
