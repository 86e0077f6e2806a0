"""Reduces a change of one object on one cluster to what a diff shows of it."""

from dataclasses import dataclass
from typing import Any

from ..._api.editing import without
from ..._api.objects import Object, ObjectKey, canonical
from ..._api.patches import same
from ..._api.redaction import redact_change
from ..._api.resources import APPLICATION, CLUSTER_OVERRIDE_POLICY, CRD, OVERRIDE_POLICY
from ..._operations.requests.recorder import Change
from ..._planning.selection.generated_policy import is_generated
from ..._planning.simulation.changes import ChangeType, MemberChange
from .text import Excerpt

_SHOWN_METADATA = ("namespace", "name", "labels", "annotations", "finalizers")
# An override may hold a Secret's value anywhere, and an Application is bookkeeping. Their effects show on members.
_ONLY_NAMED = (OVERRIDE_POLICY.kind, CLUSTER_OVERRIDE_POLICY.kind, APPLICATION.kind)


@dataclass(frozen=True, slots=True)
class Edit:
    """A new or deleted object is whole, and of a changed one only what differs is left. Both are masked."""

    action: str
    subject: str
    cluster: str
    note: str = ""
    before: Object | None = None
    after: Object | None = None


def are_edits(diff: object) -> bool:
    return isinstance(diff, list) and all(isinstance(each, Edit) for each in diff)


def hub_edit(change: Change) -> Edit:
    obj = change.after or change.before
    if obj is None:
        return Edit(change.summary, "", "")
    if obj["kind"] in _ONLY_NAMED:
        return Edit(change.action, str(ObjectKey.of(obj)), change.cluster)
    if is_generated(obj):
        selected = {canonical(each["spec"]["resourceSelectors"]) for each in (change.before, change.after) if each}
        sides = _sides(*(_placement_in(each, selectors=len(selected) > 1) for each in (change.before, change.after)))
        return Edit(change.action, str(ObjectKey.of(obj)), change.cluster, "", *sides)
    return recorded_edit(change)


def _placement_in(policy: Object | None, *, selectors: bool) -> Object | None:
    """Without their selectors, the policies that `placement` writes for each template all share one entry."""
    return policy and {"spec": policy["spec"] if selectors else without(policy["spec"], "resourceSelectors")}


def recorded_edit(change: Change) -> Edit:
    subject = str(ObjectKey.of(change.after or change.before or {}))
    return Edit(change.action, subject, change.cluster, "", *_sides(_shown(change.before), _shown(change.after)))


def member_edit(change: MemberChange) -> Edit:
    note, sides = change.note, (change.before, change.after)
    if change.action is ChangeType.RELEASE:
        note, sides = f"{note}: it stays, and the hub no longer manages it", (None, None)
    elif change.action is ChangeType.UPDATE and change.before is None:
        note, sides = f"{note}: the member has yet to apply its Work", (None, None)
    return Edit(change.action.value, str(change.key), change.cluster, note, *_sides(*sides))


def _shown(obj: Object | None) -> Object | None:
    """Without what the server keeps for itself. A CRD's schema runs to thousands of lines; its digest stands for it."""
    if obj is None:
        return None
    hidden = ("status", "spec") if obj["kind"] == CRD.kind else ("status",)
    metadata = {key: value for key, value in obj["metadata"].items() if key in _SHOWN_METADATA}
    return {**{key: value for key, value in obj.items() if key not in hidden}, "metadata": metadata}


def _sides(before: Object | None, after: Object | None) -> tuple[Object | None, Object | None]:
    before, after = redact_change(before, after)
    return (before, after) if before is None or after is None else differing_parts(before, after)


def differing_parts(before: Object, after: Object) -> tuple[Object | None, Object | None]:
    """What differs, with the keys that lead to it. So members that differ elsewhere have the same change."""
    return (None, None) if same(before, after) else _excerpts(before, after)


def _excerpts(before: Any, after: Any) -> tuple[Any, Any]:
    if isinstance(before, dict) and isinstance(after, dict):
        return _without_common(before, after)
    old, new = _named(before), _named(after)
    if not (old and new and _keeps_order(old, new)):
        return before, after
    old, new = _without_common(old, new)
    return _as_list(old), _as_list(new)


def _without_common(before: Object, after: Object) -> tuple[Object, Object]:
    old, new = dict(before), dict(after)
    for key in before.keys() & after.keys():
        if same(before[key], after[key]):
            del old[key], new[key]
        else:
            old[key], new[key] = _excerpts(before[key], after[key])
    return Excerpt(old) if before else old, Excerpt(new) if after else new


def _as_list(by_name: Object) -> object:
    return [{"name": name, **item} for name, item in by_name.items()] or Excerpt()


def _named(value: Any) -> Object | None:
    """A list such as `containers` or `env`, by its items' names."""
    if not isinstance(value, list) or not all(
        isinstance(item, dict) and isinstance(item.get("name"), str) for item in value
    ):
        return None
    by_name = {item["name"]: item for item in value}
    return by_name if len(by_name) == len(value) else None


def _keeps_order(before: Object, after: Object) -> bool:
    return [name for name in before if name in after] == [name for name in after if name in before]
