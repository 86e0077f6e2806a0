"""Wraps templates in ResourceTemplates, so that a hub that is an ordinary cluster stores them without running them."""

from __future__ import annotations

from collections.abc import Iterator

from .. import names
from ..managed_fields import field_entries
from ..objects import Object, ObjectKey, canonical, dig
from ..patches import without_nulls
from ..resources import WRAPPER

_CHOSEN_METADATA = ("name", "namespace", "labels", "annotations")
_LENT_METADATA = ("uid", "generation", "resourceVersion", "creationTimestamp", "deletionTimestamp", "finalizers")


def wrapper_key(key: ObjectKey) -> ObjectKey:
    """A template has this one place, so there cannot be two of it, and finding nothing there is evidence."""
    return ObjectKey(*WRAPPER.group_kind, key.namespace or names.SYSTEM_NAMESPACE, names.wrapper_name(key))


def wrap(template: Object) -> Object:
    place = wrapper_key(ObjectKey.of(template))
    metadata: Object = {"namespace": place.namespace, "name": place.name}
    if finalizers := template["metadata"].get("finalizers"):
        metadata["finalizers"] = finalizers
    spec = {"template": without_nulls(_as_chosen(template))}
    return {"apiVersion": WRAPPER.api_version, "kind": WRAPPER.kind, "metadata": metadata, "spec": spec}


def unwrap(wrapper: Object) -> Object:
    """The template as a server would hold it, but for defaults. Its envelope must be valid."""
    outer, template = wrapper["metadata"], _as_chosen(wrapper["spec"]["template"])
    metadata = template["metadata"] | {part: outer[part] for part in _LENT_METADATA if part in outer}
    if not metadata.get("namespace") and outer["namespace"] != names.SYSTEM_NAMESPACE:
        metadata["namespace"] = outer["namespace"]
    metadata["managedFields"] = [*map(_inner_entry, field_entries(wrapper)), *_chosen_addresses(template)]
    status = dig(wrapper, "status", "template")
    return {**template, "metadata": metadata, **({} if status is None else {"status": status})}


def _as_chosen(template: Object) -> Object:
    metadata = {part: value for part, value in template["metadata"].items() if part in _CHOSEN_METADATA}
    return {part: value for part, value in template.items() if part != "status"} | {"metadata": metadata}


def _inner_entry(entry: Object) -> Object:
    if "fieldsV1" not in entry:
        return entry
    if entry.get("subresource") == "status":
        return {**entry, "fieldsV1": {"f:status": dig(entry, "fieldsV1", "f:status", "f:template", default={})}}
    return {**entry, "fieldsV1": dig(entry, "fieldsV1", "f:spec", "f:template", default={})}


def _chosen_addresses(template: Object) -> Iterator[Object]:
    """What has no manager in a Service counts as allocated by the hub. In a wrapper, nothing was."""
    if (template["apiVersion"], template["kind"]) == ("v1", "Service"):
        spec = template.get("spec") or {}
        ports: Object = {f"k:{canonical(port).decode()}": {"f:nodePort": {}} for port in spec.get("ports") or ()}
        yield {"fieldsV1": {"f:spec": {**{f"f:{part}": {} for part in spec}, "f:ports": ports}}}
