"""Applies override policies to one cluster's manifest."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ..._api.errors import FlotillaError
from ..._api.expressions import Evaluator
from ..._api.kinds.clusters import Cluster
from ..._api.kinds.policies import OverridePolicy, OverrideRule, PolicyRef
from ..._api.objects import Object, ObjectKey, clone, dig
from .json_patch import Inapplicable, read
from .matching import in_order
from .overriders import OVERRIDERS, Overrider, jinja
from .skips import Skip, aim_of

_IDENTITY = (("apiVersion",), ("kind",), ("metadata", "namespace"), ("metadata", "name"))


class OverrideError(FlotillaError):
    """An override failed.

    Names the policy, the rule and the path, but no value from the manifest, which may be a Secret.
    """


@dataclass(frozen=True, slots=True)
class Overridden:
    """A manifest after overrides, with the policies that were applied to it."""

    manifest: Object
    applied: tuple[PolicyRef, ...] = ()
    """The policies that had a rule for the cluster, in the order in which they were applied."""
    warnings: tuple[str, ...] = ()
    """One for each thing that an overrider was to do, and did not."""


def apply_overrides(
    manifest: Object, policies: Sequence[OverridePolicy], cluster: Cluster, *, by_default: str = ""
) -> Overridden:
    """Leaves `manifest` alone, and returns that very object when no rule is for this cluster.

    Given the path `by_default`, policies without selectors change only what is under it, and only where they fit.
    """
    result = manifest
    applied: list[PolicyRef] = []
    skips: list[Skip] = []
    evaluator = Evaluator(cluster)
    for namespaced in (False, True):
        # Each scope selects by the labels that the one before it left.
        for policy in in_order((policy for policy in policies if bool(policy.ref.namespace) == namespaced), result):
            rules = [rule for rule in policy.rules if rule.clusters.matches(cluster)]
            if not rules:
                continue
            if not applied:
                result = clone(manifest)
            applied.append(policy.ref)
            aim, within = aim_of(policy, result), "" if policy.selectors else by_default
            try:
                found = [skip for rule in rules for skip in _apply_rule(result, rule, manifest, evaluator, within)]
            except Inapplicable as cause:
                raise OverrideError(
                    f"{policy.ref} cannot be applied to {ObjectKey.of(manifest)} for cluster {cluster.name}: {cause}. "
                    "Correct the policy or the template."
                ) from None
            skips += (skip._replace(cause=f"{policy.ref} {skip.cause}") for skip in found if aim >= skip.needs)
    standing = (skip.cause for skip in skips if not _is_changed(skip.unless_changed, manifest, result))
    return Overridden(result, tuple(applied), tuple(dict.fromkeys(standing)))


def _is_changed(path: str, before: Object, after: Object) -> bool:
    try:
        return bool(path) and read(before, path) != read(after, path)
    except Inapplicable:
        return True


def _apply_rule(
    manifest: Object, rule: OverrideRule, original: Object, evaluator: Evaluator, within: str
) -> list[Skip]:
    skips: list[Skip] = []
    overriders = [(name, override, rule.overriders.get(name)) for name, override in OVERRIDERS.items()]
    overriders.append(("flotilla.jinja", partial(jinja, evaluator), rule.jinja))
    for name, override, steps in overriders:
        for index, overrider in enumerate(steps or ()):
            where = f"{rule.path}.overriders.{name}[{index}]"
            try:
                found = _apply_within(within, override, manifest, overrider) or ()
                _check_metadata(manifest, original)
            except Inapplicable as cause:
                raise Inapplicable(f"{where}: {cause}") from None
            skips += (skip._replace(cause=f"{where}: {skip.cause}") for skip in found)
    return skips


def _apply_within(within: str, override: Overrider, manifest: Object, overrider: Object) -> list[Skip] | None:
    if not within:
        return override(manifest, overrider)
    path = overrider.get("path") or overrider.get("fieldPath") or dig(overrider, "predicate", "path")
    if path is None or path.startswith(within):
        with contextlib.suppress(Inapplicable):
            return override(manifest, overrider)
    return None


def _check_metadata(manifest: Object, original: Object) -> None:
    for path in _IDENTITY:
        if dig(manifest, *path) != dig(original, *path):
            raise Inapplicable(f"/{'/'.join(path)} identifies the object, so no override may change it")
    for name in ("labels", "annotations"):
        entries = dig(manifest, "metadata", name, default={})
        if not isinstance(entries, dict) or not all(isinstance(value, str | None) for value in entries.values()):
            raise Inapplicable(f"/metadata/{name} must remain a map of strings")
