"""Copy-on-write edits of objects: only the maps on the path to the change are copied."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

from .objects import Object, dig

_View = TypeVar("_View")


def updated(view: _View, **changes: object) -> _View:
    """`dataclasses.replace`, for where as a rule nothing changes: to compare is far cheaper than to copy."""
    for name, value in changes.items():
        if getattr(view, name) != value:
            return cast(_View, replace(cast(Any, view), **changes))
    return view


def with_value(obj: Object, path: Sequence[str], value: Any) -> Object:
    key, *rest = path
    return {**obj, key: with_value(obj.get(key) or {}, rest, value) if rest else value}


def only(obj: Object, *keys: str) -> Object:
    return {key: obj[key] for key in keys if obj.get(key) is not None}


def without(obj: Object, *keys: str) -> Object:
    if obj.keys().isdisjoint(keys):
        return obj
    return {key: value for key, value in obj.items() if key not in keys}


def without_at(obj: Object, path: Sequence[str], *keys: str) -> Object:
    """Drops keys from the map at `path`, and that map too if they were all it had."""
    found = dig(obj, *path, default={})
    kept = without(found, *keys)
    if kept is found:
        return obj
    if kept:
        return with_value(obj, path, kept)
    *parents, last = path
    return with_value(obj, parents, without(dig(obj, *parents), last)) if parents else without(obj, last)


def without_annotations(obj: Object, *keys: str) -> Object:
    return without_at(obj, ("metadata", "annotations"), *keys)


def with_list(obj: Object, key: str, entries: list[Any]) -> Object:
    """An API server stores no empty list, so neither does this."""
    return {**obj, key: entries} if entries else without(obj, key)
