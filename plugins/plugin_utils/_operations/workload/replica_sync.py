"""Keeps a task from undoing the counts that the engine sets: by an autoscaler, or to follow the members' total."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ..._api import names
from ..._api.autoscaling.targets import REPLICAS, target_of
from ..._api.errors import MISREAD
from ..._api.managed_fields import FieldSet, field_entries
from ..._api.objects import Object, ObjectKey, dig, labels_of
from ..._api.resources import AUTOSCALERS, FEDERATED_HPA
from ..._fleet.hub_queries import read_bindings
from ..._kube.client import Client
from ..._kube.errors import Forbidden, NotServed
from ..._planning.autoscaling.ownership import autoscaled_counts
from ..admission.checks import ApplyItem
from ..requests.batch import gather_or_cancel


@dataclass(frozen=True, slots=True)
class KeptCounts:
    """The objects of a task whose counts are the engine's, and what it takes to tell which counts."""

    following: Collection[ObjectKey] = ()
    """The templates whose count follows the members' total."""
    autoscalers: Mapping[str, Sequence[Object] | None] = field(default_factory=dict)
    """By namespace; None where they may not be read."""
    coming: Sequence[Object] = ()
    """The task's own FederatedHPAs. A chart drops its `replicas` in the very release that adds one."""

    @classmethod
    async def read(cls, hub: Client, items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object]) -> Self:
        stored = [item for item in items if item.key in present]
        synced = [item for item in stored if _patched_fields(present[item.key])]
        namespaces = sorted({item.key.namespace for item in stored if _may_be_scaled(present[item.key])} - {""})
        autoscalers = await gather_or_cancel(lambda namespace: _autoscalers_in(hub, namespace), namespaces)
        coming = [item.body for item in items if item.resource == FEDERATED_HPA and _has_target(item.body)]
        return cls(await _following_members(hub, synced), dict(zip(namespaces, autoscalers, strict=True)), coming)

    def may_change(self, key: ObjectKey) -> bool:
        """Whether the engine may set one of its counts at any moment."""
        return key in self.following or key in map(target_of, self.autoscalers.get(key.namespace) or ())

    def kept_in(self, item: ApplyItem, live: Object | None) -> ApplyItem:
        """`item`, with the hub's value for each such count."""
        if not live:
            return item
        patched, autoscalers = _patched_fields(live), self.autoscalers.get(item.key.namespace, ())
        if item.key in self.following or autoscalers is None:  # Unread autoscalers are not taken for none.
            return replace(item, body=_with_counts(item.body, live, patched))
        counts = autoscaled_counts(item.body, live, [*autoscalers, *self.coming])
        # Only our patch shows where a custom kind has its replicas.
        fields = FieldSet.naming(counts).under("spec") | (patched if REPLICAS in counts else FieldSet())
        # Until an autoscaler has changed a count, an apply that leaves it out would remove it.
        unpatched = [count for count in counts if patched.child("spec", count) is None]
        return replace(item, body=_with_counts(_naming(item.body, live, unpatched), live, fields))


def _has_target(autoscaler: Object) -> bool:
    """The task's checks have yet to refuse one that is malformed."""
    try:
        return bool(target_of(autoscaler))
    except MISREAD:
        return False


def _naming(wanted: Object, live: Object, counts: Sequence[str]) -> Object:
    """`wanted`, with those of the `counts` that it leaves out."""
    held = {name: count for name in counts if isinstance(count := dig(live, "spec", name), int)}
    return wanted | {"spec": held | wanted["spec"]} if held and isinstance(wanted.get("spec"), dict) else wanted


def _may_be_scaled(live: Object) -> bool:
    is_hpa = ObjectKey.of(live).group_kind == FEDERATED_HPA.group_kind
    return is_hpa or isinstance(dig(live, "spec", REPLICAS), int) or bool(_patched_fields(live))


async def _autoscalers_in(hub: Client, namespace: str) -> list[Object] | None:
    found: list[Object] = []
    try:
        with contextlib.suppress(NotServed):
            for resource in AUTOSCALERS:
                found += await hub.list(resource, namespace)
    except Forbidden:
        return None
    return found


async def _following_members(hub: Client, synced: Sequence[ApplyItem]) -> set[ObjectKey]:
    bindings = await read_bindings(hub, {item.key.namespace for item in synced})
    autoscalers = (binding for binding in bindings.values() if binding.targets)
    scaled = {ObjectKey.from_reference(binding.scales) for binding in autoscalers if binding.scales}

    def follows_members(item: ApplyItem) -> bool:
        binding = bindings.get(item.key)
        retained = item.key in scaled or labels_of(item.body).get(names.RETAIN_REPLICAS_LABEL) == "true"
        return retained and binding is not None and binding.policy_spec.placement.divided

    return {item.key for item in synced if follows_members(item)}


def _patched_fields(obj: Object) -> FieldSet:
    """Counts are the only numbers that we patch outside a status."""
    for entry in field_entries(obj):
        is_our_patch = entry.get("manager") == names.FIELD_MANAGER and entry.get("operation") == "Update"
        if is_our_patch and not entry.get("subresource"):
            return FieldSet.of(entry).without("metadata")
    return FieldSet()


def _with_counts(wanted: Any, live: Any, fields: FieldSet) -> Any:
    if isinstance(wanted, int) and isinstance(live, int):
        return live
    if not (isinstance(wanted, dict) and isinstance(live, dict)):
        return wanted
    owned = {name: inner for name in wanted if (inner := fields.child(name)) is not None}
    return wanted | {name: _with_counts(wanted[name], live.get(name), inner) for name, inner in owned.items()}
