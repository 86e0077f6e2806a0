"""JSON merge patches, and the sparse JSON that API servers store."""

from typing import Any, TypeVar

from .objects import Object, canonical

_Json = TypeVar("_Json")


def merge_diff(old: Object, new: Object) -> Object:
    """The merge patch that turns `old` into `new`; empty when nothing differs."""
    if same(old, new):
        return {}
    patch: Object = {key: None for key, value in old.items() if value is not None and new.get(key) is None}
    for key, value in new.items():
        before = old.get(key)
        if isinstance(value, dict) and isinstance(before, dict):
            if inner := merge_diff(before, value):
                patch[key] = inner
        elif value is not None and not same(before, value):
            patch[key] = value
    return patch


def same(left: Any, right: Any) -> bool:
    return left is right or (left == right and (isinstance(left, str) or canonical(left) == canonical(right)))


def is_part_of(part: object, whole: object) -> bool:
    """Whether `whole` is `part` with nothing but more fields, such as a server's defaults."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(is_part_of(value, whole.get(name)) for name, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) == len(whole) and all(map(is_part_of, part, whole))
    return part == whole or (whole is None and not part)


def sparse(fields: Object) -> Object:
    """`fields` without those that are unset or empty. Zero and false stay."""
    return {key: value for key, value in fields.items() if value or isinstance(value, int)}


def without_nulls(value: _Json) -> _Json:
    """A merge patch reads null as "remove", so whatever we store by patch must hold none."""
    # Most objects have none, and serialising is far quicker than walking.
    stripped: _Json = _strip_nulls(value) if b":null" in canonical(value) else value
    return stripped


def _strip_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strip_nulls(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return [_strip_nulls(inner) for inner in value]
    return value


def merged(base: Any, patch: Any) -> Any:
    """As by a JSON merge patch: mappings merge, null removes, and anything else replaces."""
    if not isinstance(patch, dict):
        return patch
    base = base if isinstance(base, dict) else {}
    result = base | {key: merged(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in result.items() if value is not None}
