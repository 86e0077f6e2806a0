"""Trims objects before an informer caches them. `managedFields` is most of their size, and little of it is needed."""

import json
from functools import lru_cache

from .._api import names
from .._api.editing import without
from .._api.managed_fields import FieldSet, field_entries, with_entries
from .._api.objects import Object, canonical, dig
from .._api.ownership import is_our_apply, our_entry


def trim_template(template: Object) -> Object:
    """Keeps when it was edited, what others wrote to its status, and what the user chose in a Service."""
    entries = []
    for entry in field_entries(template):
        of_status = entry.get("subresource") == "status"
        if of_status and entry.get("manager") == names.FIELD_MANAGER:
            continue
        keeps_fields = of_status or template["kind"] == "Service"
        entries.append(entry if keeps_fields else without(entry, "fieldsV1"))
    return with_entries(template, entries)


def trim_copy(copy: Object) -> Object:
    """Keeps the fields that we applied, which copies of the same shape share."""
    ours = [entry for entry in field_entries(copy) if is_our_apply(entry)]
    return with_entries(copy, _shared_entries(canonical(FieldSet.of(ours[0]).raw)) if ours else [])


@lru_cache(maxsize=1024)
def _shared_entries(fields: bytes) -> list[Object]:
    return [our_entry(FieldSet(json.loads(fields)))]


def crd_outline(crd: Object) -> Object:
    """A CRD without its schemas."""
    kept = ("name", "uid", "resourceVersion", "deletionTimestamp", "finalizers")
    versions = dig(crd, "spec", "versions", default=())
    return {
        **crd,
        "metadata": {key: value for key, value in crd["metadata"].items() if key in kept},
        "spec": {**crd["spec"], "versions": [{**version, "schema": None} for version in versions]},
    }


def without_managed_fields(obj: Object) -> Object:
    if "managedFields" not in obj["metadata"]:
        return obj
    return {**obj, "metadata": without(obj["metadata"], "managedFields")}
