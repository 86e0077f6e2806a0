"""Repairs what JSON loses on its way through Lua: nulls, the type of an empty table, and integers above 2^53."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from ..._api.objects import Object

_Path: TypeAlias = tuple[str, ...]
"""Map keys only: every element of a list has the path of the list."""

_EXACT_INTEGERS = 2**53


def without_empty_tables(value: Any) -> Any:
    """Karmada's rule for a result: one pass, so `{b = {c = {}}}` keeps `b`."""
    if isinstance(value, dict):
        return {key: without_empty_tables(element) for key, element in value.items() if element != []}
    if isinstance(value, list):
        return [without_empty_tables(element) for element in value if element != []]
    return value


def restored(edited: Object, original: Object, others: Iterable[Object] = ()) -> Object:
    """`edited` with every part that the script left alone exactly as in `original`.

    An empty table that the script made or moved takes the type of one at the same path in any of its inputs.
    Without such a model it is dropped, as in Karmada.
    """
    result: Object = _Models([original, *others]).restore(edited, original, ())
    return result


class _Models:
    def __init__(self, inputs: Iterable[Object]) -> None:
        self._empty_maps: set[_Path] = set()
        self._empty_lists: set[_Path] = set()
        self._integers: dict[tuple[_Path, float], int] = {}
        for obj in inputs:
            self._learn(obj, ())

    def _learn(self, value: Any, path: _Path) -> None:
        if _looks_empty(value):
            (self._empty_maps if isinstance(value, dict) else self._empty_lists).add(path)
        elif isinstance(value, dict):
            for key, element in value.items():
                self._learn(element, (*path, key))
        elif isinstance(value, list):
            for element in value:
                self._learn(element, path)
        elif isinstance(value, int) and abs(value) > _EXACT_INTEGERS:
            self._integers.setdefault((path, float(value)), value)

    def restore(self, value: Any, original: Any, path: _Path) -> Any:
        """None for a value that is dropped."""
        if value == []:
            return original if _looks_empty(original) else self._empty(path)
        if isinstance(value, dict):
            return self._map(value, original if isinstance(original, dict) else {}, path)
        if isinstance(value, list):
            return self._list(value, original if isinstance(original, list) else [], path)
        if _is_number(value):
            unchanged = _is_number(original) and float(original) == value
            return original if unchanged else self._integers.get((path, value), value)
        return value

    def _empty(self, path: _Path) -> Any:
        if path in self._empty_maps:
            return {}
        return [] if path in self._empty_lists else None

    def _map(self, value: Object, original: Object, path: _Path) -> Object:
        nulls = {key: None for key, element in original.items() if element is None}
        fields = {key: self.restore(element, original.get(key), (*path, key)) for key, element in value.items()}
        return nulls | {key: element for key, element in fields.items() if element is not None}

    def _list(self, value: list[Any], original: list[Any], path: _Path) -> list[Any]:
        given = [element for element in original if element is not None]
        counterparts = given if len(given) == len(value) else [None] * len(value)
        elements = [self.restore(*pair, path) for pair in zip(value, counterparts, strict=True)]
        if len(given) < len(original) and elements == given:
            return original
        return [element for element in elements if element is not None]


def _looks_empty(value: Any) -> bool:
    elements = value.values() if isinstance(value, dict) else value
    return isinstance(value, dict | list) and all(element is None for element in elements)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
