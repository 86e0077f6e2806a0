"""A quick check that a stored value has the types that its schema gives it, for objects that the engine reads all day.

A hub's CRDs may be older than the code, or Karmada's, so being stored proves nothing. Unlike `validation`, this lets
through all that the typed views cope with: unknown fields, nulls, broken rules, and unknown choices
other than those that become an enum.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

from ..crds.schema import FREE_FORM, INT_OR_STRING, Schema
from ..errors import InvalidInput
from ..field_errors import FieldError, wrong_type
from ..kinds.rollouts import Phase
from ..kinds.works import Health
from ..objects import canonical
from ..quantities import parse_quantity
from ..times import format_time, parse_time

Check: TypeAlias = Callable[[Any], FieldError | None]
"""Gives the first fault in a value."""

_INT64 = 2**63
_ENUMS = [{member.value for member in enum} for enum in (Health, Phase)]


def check_for(schema: Schema) -> Check:
    if schema.get(INT_OR_STRING):
        return _quantity
    if "properties" in schema:
        return _record(schema)
    if "additionalProperties" in schema:
        return _map(check_for(schema["additionalProperties"]))
    if "items" in schema:
        return _list(check_for(schema["items"]))
    if schema.get("type") == "integer":
        return _integer(schema.get("minimum", -_INT64), schema.get("maximum", _INT64 - 1))
    if set(schema.get("enum", ())) in _ENUMS:
        return _choice(schema["enum"])
    if FREE_FORM in schema:
        return _free_form if "type" in schema else _json
    return _time if schema.get("format") == "date-time" else _SIMPLE[schema["type"]]


def _below(step: str | int, fault: FieldError) -> FieldError:
    return FieldError((step, *fault.path), fault.problem)


def _record(schema: Schema) -> Check:
    fields = {name: check_for(field) for name, field in schema["properties"].items()}
    required = schema.get("required", ())

    def check(value: Any) -> FieldError | None:
        if not isinstance(value, dict):
            return wrong_type((), "a mapping", value)
        for name in required:
            if value.get(name) is None:
                return FieldError((name,), "is required")
        for name, entry in value.items():
            if entry is not None and name in fields and (fault := fields[name](entry)):
                return _below(name, fault)
        return None

    return check


def _map(check_entry: Check) -> Check:
    def check(value: Any) -> FieldError | None:
        if not isinstance(value, dict):
            return wrong_type((), "a mapping", value)
        return next((_below(key, fault) for key, entry in value.items() if (fault := check_entry(entry))), None)

    return check


def _list(check_item: Check) -> Check:
    def check(value: Any) -> FieldError | None:
        if not isinstance(value, list):
            return wrong_type((), "a list", value)
        return next((_below(index, fault) for index, item in enumerate(value) if (fault := check_item(item))), None)

    return check


def _integer(least: int, most: int) -> Check:
    def check(value: Any) -> FieldError | None:
        if type(value) is int and least <= value <= most:
            return None
        return FieldError((), f"must be a whole number from {least} to {most}")

    return check


def _choice(choices: list[str]) -> Check:
    return lambda value: (
        None if value == "" or value in choices else FieldError((), f"must be one of {', '.join(choices)}")
    )


def _of_type(wanted: type, name: str) -> Check:
    return lambda value: None if isinstance(value, wanted) else wrong_type((), name, value)


_SIMPLE = {
    "string": _of_type(str, "a string"),
    "boolean": _of_type(bool, "true or false"),
    "object": _of_type(dict, "a mapping"),
}


def _json(value: Any) -> FieldError | None:
    try:
        canonical(value)
    except TypeError:
        return FieldError((), "is nested too deeply, or holds too large a number")
    return None


def _free_form(value: Any) -> FieldError | None:
    return _SIMPLE["object"](value) or _json(value)


def _quantity(value: Any) -> FieldError | None:
    try:
        parse_quantity(value)
    except (InvalidInput, TypeError):
        return FieldError((), "must be a quantity, such as 500m or 1Gi")
    return None


def _time(value: Any) -> FieldError | None:
    return None if isinstance(value, str) and _is_time(value) else FieldError((), "must be a time")


@lru_cache(maxsize=1024)
def _is_time(text: str) -> bool:
    """It must also survive being written back, which a time near the year 1 or 9999 may not."""
    try:
        format_time(parse_time(text) or 0)
    except (OverflowError, OSError, ValueError):
        return False
    return True
