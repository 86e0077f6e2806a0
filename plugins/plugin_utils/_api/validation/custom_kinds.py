"""Compares a custom object with its CRD, for when no server has that CRD yet.

Only what a slip of the pen gives is looked for: unknown and missing fields, wrong types and wrong choices. The server
has the last word.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..field_errors import FieldError, FieldPath, unknown_field, wrong_type
from ..objects import Object, dig

_ENVELOPE = ("apiVersion", "kind", "metadata")
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "object": ((dict,), "a mapping"),
    "array": ((list,), "a list"),
    "string": ((str,), "a string"),
    "boolean": ((bool,), "true or false"),
    "integer": ((int, float), "a number"),
    "number": ((int, float), "a number"),
}


def structural_errors(obj: Object, crd: Object) -> list[FieldError]:
    """`crd` must be one that a server has accepted, if only in a dry run."""
    version = obj["apiVersion"].rpartition("/")[2]
    described = next((each for each in crd["spec"]["versions"] if each["name"] == version), None)
    return list(_faults(obj, dig(described, "schema", "openAPIV3Schema", default={}), ()))


def _faults(value: Any, schema: Object, path: FieldPath) -> Iterator[FieldError]:
    if value is None or schema.get("type") not in _TYPES:
        return
    types, wanted = _TYPES[schema["type"]]
    if type(value) not in types:
        yield wrong_type(path, wanted, value)
    elif "enum" in schema and value not in schema["enum"]:
        yield FieldError(path, f"must be one of {', '.join(map(str, schema['enum']))}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _faults(item, schema.get("items") or {}, (*path, index))
    elif isinstance(value, dict):
        yield from _field_faults(value, schema, path)


def _field_faults(value: Object, schema: Object, path: FieldPath) -> Iterator[FieldError]:
    fields, others = schema.get("properties") or {}, schema.get("additionalProperties")
    is_resource = not path or schema.get("x-kubernetes-embedded-resource")
    for name, entry in value.items():
        if is_resource and name in _ENVELOPE:
            continue
        if name in fields:
            yield from _faults(entry, fields[name], (*path, name))
        elif isinstance(others, dict):
            yield from _faults(entry, others, (*path, name))
        elif not (others or schema.get("x-kubernetes-preserve-unknown-fields")):
            yield unknown_field((*path, name), fields)
    for name in schema.get("required") or ():
        if name not in value and "default" not in fields.get(name, {}):
            yield FieldError((*path, name), "is required")
