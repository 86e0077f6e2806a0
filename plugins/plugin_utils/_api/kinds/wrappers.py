"""Wraps templates in ResourceTemplates, so that a hub stores them without acting on them."""

import json
from collections.abc import Iterator

from .. import names
from ..editing import only, without
from ..managed_fields import FieldSet, field_entries, has_fields, with_entries, with_fields
from ..objects import Object, ObjectKey, annotations_of, canonical, dig, digest
from ..ownership import with_metadata
from ..patches import same, sparse, without_nulls
from ..resources import WRAPPER
from .hubs import NATIVE, WRAPPED

_CHOSEN_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")
_INHERITED_METADATA = ("uid", "resourceVersion", "creationTimestamp", "deletionTimestamp")
# Marks a template that came out of a wrapper. No server accepts this operation, so no native object can claim it.
_WRAP = "Wrap"
# The fields of `spec` whose change restarts pods, or makes a Job another run.
_POD_FIELDS = ("template", "completions", "containers", "initContainers")
# Two versions of a larger template would not fit in one wrapper.
_MAX_KEPT_BYTES = 500_000


def wrapper_key(key: ObjectKey) -> ObjectKey:
    """A template has this one place, so there cannot be two of it, and finding nothing there is evidence."""
    return ObjectKey(*WRAPPER.group_kind, key.namespace or names.SYSTEM_NAMESPACE, names.wrapper_name(key))


def wrap(template: Object, origin: Object | None = None) -> Object:
    """`origin` is what `moved_from` gave, for a template that was native before."""
    place = wrapper_key(ObjectKey.of(template))
    given = without_nulls(_as_chosen(template))
    # What was kept may be a Secret's old data. Pods keep theirs, so that a Job whose edit is undone is the same run.
    if origin and not pod_fields(given) and origin.get("digest") != _digest(given):
        origin = without(origin, "template", "digest", "podsDigest")
    spec = sparse({"template": given, "movedFrom": origin})
    return WRAPPER.new(place.name, place.namespace) | {"spec": spec}


def moved_from(native: Object, generation: int, manifest: Object, delivered: Object | None) -> Object:
    """What a wrapper keeps of a native template, so that the engine and the members see no change in it.

    `delivered` is what members would get of `manifest` as a native template, with the hub's defaults.
    """
    origin: Object = {"uid": native["metadata"]["uid"], "generation": generation}
    if native["kind"] == "PersistentVolumeClaim":
        origin |= only(native["spec"], "storageClassName")
    given = wrap(manifest)["spec"]["template"]
    if delivered is None or same(delivered, given) or len(canonical(delivered)) > _MAX_KEPT_BYTES:
        return origin
    return origin | {"template": delivered, "digest": _digest(given), "podsDigest": _digest(pod_fields(given))}


def unwrap(wrapper: Object, form: str = WRAPPED) -> Object:
    """The template as a server would hold it, but for defaults. Its envelope must be valid. `form` is the hub's."""
    outer, origin = wrapper["metadata"], dig(wrapper, "spec", "movedFrom", default={})
    template = _with_kept_defaults(_as_chosen(wrapper["spec"]["template"]), origin)
    if storage_class := only(origin, "storageClassName"):
        template = template | {"spec": storage_class | template["spec"]}
    metadata = template["metadata"] | only(outer, *_INHERITED_METADATA) | only(origin, "uid")
    if generation := outer.get("generation", 1) - 1 + origin.get("generation", 1):
        metadata["generation"] = generation
    if not metadata.get("namespace") and outer["namespace"] != names.SYSTEM_NAMESPACE:
        metadata["namespace"] = outer["namespace"]
    metadata["managedFields"] = [*map(_inner_entry, field_entries(wrapper)), *_chosen_addresses(template)]
    status = dig(wrapper, "status", "template")
    return as_wrapped({**template, "metadata": metadata, **({} if status is None else {"status": status})}, form)


def as_wrapped(template: Object, form: str = WRAPPED) -> Object:
    """`template`, marked as one that a wrapper holds on a hub of this form."""
    return with_entries(template, [*field_entries(template), {"operation": _WRAP, "manager": form}])


def is_wrapped(template: Object) -> bool:
    return _hubs_form(template) is not None


def is_wrapped_on_native_hub(template: Object) -> bool:
    return _hubs_form(template) == NATIVE


def _hubs_form(template: Object) -> str | None:
    return next((entry.get("manager") for entry in field_entries(template) if dig(entry, "operation") == _WRAP), None)


def _with_kept_defaults(template: Object, origin: Object) -> Object:
    """They last until the template is edited, and those of its pods until the pods are."""
    kept = origin.get("template")
    if not kept:
        return template
    if _digest(template) == origin.get("digest"):
        described = only(kept["metadata"], "labels", "annotations")
        metadata = without(template["metadata"], "labels", "annotations") | described
        unsent = only(annotations_of(template), names.APPLICATION_ANNOTATION, names.FIRED_ANNOTATION)
        return with_metadata({**kept, **only(template, "apiVersion", "kind"), "metadata": metadata}, annotations=unsent)
    pods = pod_fields(template)
    if pods and _digest(pods) == origin.get("podsDigest"):
        return template | {"spec": template["spec"] | pod_fields(kept)}
    return template


def pod_fields(template: Object) -> Object:
    spec = template.get("spec")
    return only(spec, *_POD_FIELDS) if isinstance(spec, dict) else {}


def _digest(value: Object) -> str:
    """The same before and after a server has stored the value, which turns 1.0 into 1."""
    return digest(json.loads(canonical(value), parse_float=lambda text: json.loads(text.removesuffix(".0"))))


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
