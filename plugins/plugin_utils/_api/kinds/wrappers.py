"""Wraps templates in ResourceTemplates, so that a hub that is an ordinary cluster stores them without running them."""

from collections.abc import Iterator

from .. import names
from ..editing import without
from ..managed_fields import FieldSet, field_entries, has_fields, with_fields
from ..objects import Object, ObjectKey, dig
from ..patches import without_nulls
from ..resources import WRAPPER

_CHOSEN_METADATA = ("name", "namespace", "labels", "annotations")
_INHERITED_METADATA = ("uid", "generation", "resourceVersion", "creationTimestamp", "deletionTimestamp", "finalizers")


def wrapper_key(key: ObjectKey) -> ObjectKey:
    """A template has this one place, so there cannot be two of it, and finding nothing there is evidence."""
    return ObjectKey(*WRAPPER.group_kind, key.namespace or names.SYSTEM_NAMESPACE, names.wrapper_name(key))


def wrap(template: Object) -> Object:
    place = wrapper_key(ObjectKey.of(template))
    wrapper = WRAPPER.new(place.name, place.namespace)
    if finalizers := template["metadata"].get("finalizers"):
        wrapper["metadata"]["finalizers"] = finalizers
    return wrapper | {"spec": {"template": without_nulls(_as_chosen(template))}}


def unwrap(wrapper: Object) -> Object:
    """The template as a server would hold it, but for defaults. Its envelope must be valid."""
    outer, template = wrapper["metadata"], _as_chosen(wrapper["spec"]["template"])
    metadata = template["metadata"] | {part: outer[part] for part in _INHERITED_METADATA if part in outer}
    if not metadata.get("namespace") and outer["namespace"] != names.SYSTEM_NAMESPACE:
        metadata["namespace"] = outer["namespace"]
    metadata["managedFields"] = [*map(_inner_entry, field_entries(wrapper)), *_chosen_addresses(template)]
    status = dig(wrapper, "status", "template")
    return {**template, "metadata": metadata, **({} if status is None else {"status": status})}


def _as_chosen(template: Object) -> Object:
    metadata = {part: value for part, value in template["metadata"].items() if part in _CHOSEN_METADATA}
    return without(template, "status") | {"metadata": metadata}


def _inner_entry(entry: Object) -> Object:
    if not has_fields(entry):
        return entry
    if entry.get("subresource") == "status":
        return with_fields(entry, FieldSet.of(entry).at("status", "template").under("status"))
    return with_fields(entry, FieldSet.of(entry).at("spec", "template"))


def _chosen_addresses(template: Object) -> Iterator[Object]:
    """What has no manager in a Service counts as allocated by the hub. In a wrapper, nothing was."""
    if (template["apiVersion"], template["kind"]) == ("v1", "Service"):
        spec = template.get("spec") or {}
        ports = FieldSet.in_items(spec.get("ports") or (), FieldSet.naming(["nodePort"]))
        yield with_fields({}, (FieldSet.naming(spec) | ports.under("ports")).under("spec"))
