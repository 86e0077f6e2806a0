"""Keeps a task from undoing the replica sync, by which an autoscaled template's count follows its members' total."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._api import names
from ..._api.managed_fields import FieldSet, field_entries
from ..._api.objects import Object, ObjectKey, labels_of
from ..._fleet.hub_queries import read_bindings
from ..._kube.client import Client
from ..admission.checks import ApplyItem


async def keep_synced_counts(
    hub: Client, items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object]
) -> list[ApplyItem]:
    """`items`, with the hub's count wherever the engine set it and would set it again."""
    synced = {item.key: fields for item in items if (fields := _synced_fields(present.get(item.key)))}
    bindings = await read_bindings(hub, {key.namespace for key in synced})
    autoscalers = (binding for binding in bindings.values() if binding.targets)
    scaled = {ObjectKey.from_reference(binding.scales) for binding in autoscalers if binding.scales}

    def follows_members(item: ApplyItem) -> bool:
        binding = bindings.get(item.key)
        retained = item.key in scaled or labels_of(item.body).get(names.RETAIN_REPLICAS_LABEL) == "true"
        return retained and binding is not None and binding.policy_spec.placement.divided

    return [
        replace(item, body=_with_counts(item.body, present[item.key], synced[item.key]))
        if item.key in synced and follows_members(item)
        else item
        for item in items
    ]


def _synced_fields(template: Object | None) -> FieldSet:
    """The sync is the only patch that we make to a template outside its status."""
    for entry in field_entries(template or {}):
        is_our_patch = entry.get("manager") == names.FIELD_MANAGER and entry.get("operation") == "Update"
        if is_our_patch and not entry.get("subresource"):
            return FieldSet.of(entry)
    return FieldSet()


def _with_counts(wanted: Any, live: Any, fields: FieldSet) -> Any:
    if isinstance(wanted, int) and isinstance(live, int):
        return live
    if not (isinstance(wanted, dict) and isinstance(live, dict)):
        return wanted
    owned = {name: inner for name in wanted if (inner := fields.child(name)) is not None}
    return wanted | {name: _with_counts(wanted[name], live.get(name), inner) for name, inner in owned.items()}
