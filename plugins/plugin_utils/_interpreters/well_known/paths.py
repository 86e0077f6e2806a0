"""Finds values by a dotted path, in an object of any shape.

A step is a field, or `a|b` for several; `*` for each element of a list or map; `**` for every map at any depth; or
`key=value` for the elements of a list, or the map itself, that have that value. The empty path is the object itself.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

from ..._api.errors import InvalidInput

Place: TypeAlias = tuple[str, ...]


def locate(value: Any, path: str) -> list[tuple[Place, Any]]:
    """Each value that is not null, with the keys and indexes that lead to it."""
    found: list[tuple[Place, Any]] = [((), value)]
    for step in filter(None, path.split(".")):
        found = [((*place, *keys), inner) for place, outer in found for keys, inner in _step(outer, step)]
    return [(place, each) for place, each in found if each is not None]


def find(value: Any, path: str) -> list[Any]:
    return [each for _place, each in locate(value, path)]


def first(value: Any, path: str, default: Any = None) -> Any:
    return next(iter(find(value, path)), default)


def number(value: Any, path: str, default: int = 0) -> int:
    """Some kinds take a count as a string too."""
    found = first(value, path, default)
    if isinstance(found, bool) or not str(found).isdecimal():
        raise InvalidInput(f"{path} must be a whole number, 0 or more")
    return int(found)


def _step(value: Any, step: str) -> Iterator[tuple[Place, Any]]:
    if step == "*":
        yield from _children(value)
    elif step == "**":
        yield from _maps_within(value)
    elif "=" in step:
        key, wanted = step.split("=")
        candidates = _children(value) if isinstance(value, list) else [((), value)]
        yield from ((keys, each) for keys, each in candidates if isinstance(each, dict) and each.get(key) == wanted)
    elif isinstance(value, dict):
        yield from (((key,), value.get(key)) for key in step.split("|"))


def _children(value: Any) -> list[tuple[Place, Any]]:
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [((str(key),), each) for key, each in entries]


def _maps_within(value: Any) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict):
        yield (), value
    for keys, child in _children(value):
        yield from (((*keys, *place), each) for place, each in _maps_within(child))
