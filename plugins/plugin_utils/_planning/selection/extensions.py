"""Lets a task remove a policy's `flotilla` settings by leaving them out.

The hub refuses an update that drops them, since Karmada's Go types do that unawares. So a setting that has no effect
takes their place. An empty mapping would not do: server-side apply turns it into null.
"""

from ..._api import names, resources
from ..._api.editing import with_value
from ..._api.managed_fields import field_entries
from ..._api.objects import GroupKind, Object, canonical, dig

_PROPAGATION = (resources.PROPAGATION_POLICY.group_kind, resources.CLUSTER_PROPAGATION_POLICY.group_kind)
_OVERRIDE = (resources.OVERRIDE_POLICY.group_kind, resources.CLUSTER_OVERRIDE_POLICY.group_kind)


def with_explicit_removal(wanted: Object, stored: Object | None) -> Object:
    """That setting stays from then on, so that the task's next run changes nothing."""
    kind = GroupKind.of(wanted)
    if stored is None or kind not in (*_PROPAGATION, *_OVERRIDE):
        return wanted
    if _is_extended(wanted) or not _is_extended(stored) or _is_extended_by_others(stored):
        return wanted
    if kind in _PROPAGATION:
        return with_value(wanted, ("spec", "flotilla"), {"unclaimed": "Keep"})
    if "overriders" not in stored["spec"] | wanted["spec"]:
        return wanted
    if rules := wanted["spec"].get("overrideRules"):
        first = with_value(rules[0], ("overriders", "flotilla", "jinja"), [])
        return with_value(wanted, ("spec", "overrideRules"), [first, *rules[1:]])
    return with_value(wanted, ("spec", "overriders", "flotilla", "jinja"), [])


def _is_extended(policy: Object) -> bool:
    spec = policy["spec"]
    overriders = (dig(rule, "overriders") for rule in (spec, *dig(spec, "overrideRules", default=())))
    return any(dig(holder, "flotilla") for holder in (spec, *overriders))


def _is_extended_by_others(policy: Object) -> bool:
    """An apply leaves what another field manager has set."""
    theirs = [entry.get("fieldsV1") for entry in field_entries(policy) if entry.get("manager") != names.FIELD_MANAGER]
    return b'"f:flotilla"' in canonical(theirs)
