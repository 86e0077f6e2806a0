"""Maps the plain fields of a typed view to their JSON keys, so that each is declared once."""

from dataclasses import field, fields
from functools import cache
from typing import Any, TypeVar, cast

from ..objects import Object
from ..patches import sparse

_Value = TypeVar("_Value")


def stored_as(key: str, default: _Value, *, shown: bool = True) -> _Value:
    """A dataclass field that is stored under `key`, unless it has its default. That must be empty, false or None."""
    # pylint: disable=invalid-field-call  # Only dataclasses call this.
    metadata = {"key": key, "default": default}
    if default == {}:
        return cast(_Value, field(default_factory=dict, repr=shown, metadata=metadata))
    return field(default=default, repr=shown, metadata=metadata)


def read_fields(view: type, stored: Object) -> dict[str, Any]:
    """The arguments for `view`'s constructor."""
    found = {name: value for name, key, _default in _declared(view) if (value := stored.get(key)) is not None}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in found.items()}


def write_fields(view: object, **others: Any) -> Object:
    """`others` are the keys whose values need converting."""
    view_class: type = type(view)
    found = {key: value for name, key, default in _declared(view_class) if (value := getattr(view, name)) != default}
    return sparse({key: list(value) if isinstance(value, tuple) else value for key, value in found.items()} | others)


@cache
def _declared(view: Any) -> list[tuple[str, str, object]]:
    return [(each.name, each.metadata["key"], each.metadata["default"]) for each in fields(view) if each.metadata]
