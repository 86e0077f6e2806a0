"""Turns Python data, from a JSON parser or from a playbook, into plain JSON values."""

import re
import sys
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from ..field_errors import FieldPath
from ..objects import Object
from .limits import Budget, Unreadable
from .scalars import json_number, key_text

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Pairs:
    """A mapping as it was written, where a key may be repeated."""

    entries: Iterable[tuple[Any, Any]]


def plain(value: Any, budget: Budget, path: FieldPath = ()) -> Any:
    """A copy that shares nothing with `value`, and holds only the types of JSON."""
    budget.spend(path, characters=len(value) if isinstance(value, str) else 0)
    if isinstance(value, Pairs):
        return _mapping(value.entries, budget, path)
    if isinstance(value, Mapping):
        return _mapping(value.items(), budget, path)
    if isinstance(value, list | tuple):
        return [plain(item, budget, (*path, index)) for index, item in enumerate(value)]
    return plain_scalar(value, path)


def _mapping(entries: Iterable[tuple[Any, Any]], budget: Budget, path: FieldPath) -> Object:
    mapping: Object = {}
    for key, value in entries:
        name = _text(new_key(key, mapping, path))
        budget.spend(path, values=0, characters=len(name))
        mapping[name] = plain(value, budget, (*path, name))
    return mapping


def new_key(key: object, taken: Container[str], path: FieldPath) -> str:
    name = key_text(key)
    if name is None:
        raise Unreadable("has a key that is null, a list or a mapping; render or quote text that starts with {{", path)
    if name in taken:
        raise Unreadable("is given twice; remove one, or put --- between two objects", (*path, name))
    return name


def plain_scalar(value: Any, path: FieldPath) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, int | float):
        if not abs(value) <= sys.float_info.max:
            raise Unreadable("is not a finite number, so JSON cannot hold it; put it in quotes", path)
        return json_number(value)
    if isinstance(value, date):  # Ansible's YAML reader makes these of unquoted timestamps.
        return value.isoformat().replace("+00:00", "Z")
    raise Unreadable(f"is of the type {type(value).__name__}, which JSON cannot hold", path)


def _text(text: str) -> str:
    return str(text) if text.isascii() else _HALF_A_CHARACTER.sub("\ufffd", str(text))
