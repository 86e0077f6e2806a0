"""Reads and edits `metadata.managedFields`, in which an API server records who set each field."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from .objects import Object, canonical, dig

_DEFAULT_KEYS = {"protocol": "TCP"}


@dataclass(frozen=True, slots=True)
class FieldSet:
    """The fields that one manager owns in a value. An empty set stands for a value that is owned as a whole."""

    raw: Object = field(default_factory=dict)
    """As in `fieldsV1`: `f:` names a field, `k:` a list's item by its keys, `v:` a set's item, "." the value itself."""

    @classmethod
    def of(cls, entry: Object) -> Self:
        return cls(entry.get("fieldsV1") or {})

    @classmethod
    def naming(cls, names: Iterable[str]) -> Self:
        return cls({f"f:{name}": {} for name in names})

    @classmethod
    def in_items(cls, items: Iterable[Object], owned: FieldSet) -> Self:
        """Of a list: `owned` in each item that has these keys."""
        return cls({f"k:{canonical(keys).decode()}": owned.raw for keys in items})

    def __bool__(self) -> bool:
        return bool(self.raw)

    def __or__(self, other: FieldSet) -> FieldSet:
        return FieldSet(_union(self.raw, other.raw))

    def __sub__(self, other: FieldSet) -> FieldSet:
        return FieldSet(_difference(self.raw, other.raw))

    def child(self, *path: str) -> FieldSet | None:
        """None where nothing at `path` is owned."""
        found = dig(self.raw, *(f"f:{name}" for name in path))
        return None if found is None else FieldSet(found)

    def at(self, *path: str) -> FieldSet:
        """Empty where nothing at `path` is owned."""
        return self.child(*path) or FieldSet()

    def under(self, *path: str) -> FieldSet:
        """The set that has this one as its `child` at `path`."""
        return FieldSet({f"f:{path[-1]}": self.raw}).under(*path[:-1]) if path else self

    def without(self, *names: str) -> FieldSet:
        dropped = FieldSet.naming(names).raw
        return FieldSet({name: inner for name, inner in self.raw.items() if name not in dropped})

    def items(self) -> list[tuple[Object, FieldSet]]:
        """Of a list: the keys of each item, and what is owned in it."""
        return [(json.loads(name[2:]), FieldSet(inner)) for name, inner in self.raw.items() if name.startswith("k:")]

    @property
    def owns_itself(self) -> bool:
        """As against only some of the value's fields."""
        return not self.raw or "." in self.raw

    @property
    def list_keys(self) -> tuple[str, ...] | None:
        """Of a list: the fields that identify its items. Empty for a set, and None for a list that is atomic."""
        if known := self.items():
            return tuple(known[0][0])
        return () if any(name.startswith("v:") for name in self.raw) else None

    def item(self, value: Any) -> FieldSet | None:
        """Of a list: what is owned in this item of it."""
        name = self._name_of(value)
        return None if name is None else FieldSet(self.raw[name])

    def _name_of(self, item: Any) -> str | None:
        identity = identity_of(item, self.list_keys or ())
        return next((name for name in self.raw if name[:2] in ("k:", "v:") and json.loads(name[2:]) == identity), None)

    def covering(self, value: Any) -> FieldSet:
        """The set that an apply of `value` would own. This one tells which of its lists and maps are atomic."""

        def inside(known: Object | None, part: Any) -> Object:
            return {} if known == {} else FieldSet(known or {}).covering(part).raw

        if isinstance(value, dict):
            return FieldSet({f"f:{name}": inside(self.raw.get(f"f:{name}"), part) for name, part in value.items()})
        items = {name: item for item in value if (name := self._name_of(item))} if isinstance(value, list) else {}
        inner = {name: inside(self.raw[name], item) for name, item in items.items()}
        return FieldSet({name: {".": {}, **fields} if fields else {} for name, fields in inner.items()})

    def identify(self, item: Any, *default_keys: str) -> tuple[Object, FieldSet | None]:
        """The keys of an item of a manifest's list, and what is owned in it."""
        if not isinstance(item, dict):
            return {}, None
        known = self.items()
        for keys, owned in known:
            if _may_have_keys(item, keys):
                return keys, owned
        return {name: item[name] for name in (known[0][0] if known else default_keys) if name in item}, None

    def restricted_to(self, value: Any) -> FieldSet:
        """Without the fields and items that `value` lacks."""
        kept = {}
        for name, inner in self.raw.items():
            form, _colon, step = name.partition(":")
            if form == "f" and isinstance(value, dict) and step in value:
                kept[name] = FieldSet(inner).restricted_to(value[step]).raw
            elif form == "k" and isinstance(value, list):
                if matching := [item for item in value if _may_have_keys(item, json.loads(step))]:
                    kept[name] = FieldSet(inner).restricted_to(matching[0]).raw
            elif form in (".", "v"):
                kept[name] = inner
        return FieldSet(kept)

    def extract(self, value: Any) -> Any:
        """The part of `value` that is owned. Lists are taken whole."""
        if not (self and isinstance(value, dict)):
            return value
        return {key: owned.extract(inner) for key, inner in value.items() if (owned := self.child(key)) is not None}


def field_entries(obj: Object) -> list[Object]:
    entries: list[Object] = dig(obj, "metadata", "managedFields", default=[])
    return entries


def entries_owning(obj: Object, *path: str) -> list[Object]:
    return [entry for entry in field_entries(obj) if FieldSet.of(entry).child(*path) is not None]


def has_fields(entry: Object) -> bool:
    """A cache may have trimmed them."""
    return "fieldsV1" in entry


def with_fields(entry: Object, fields: FieldSet) -> Object:
    return {**entry, "fieldsV1": fields.raw}


def with_entries(obj: Object, entries: list[Object]) -> Object:
    return {**obj, "metadata": {**obj["metadata"], "managedFields": entries}}


def untracked(patch: Object) -> Object:
    """A merge patch after which the server records no managers for the object, and so has less to do for each write."""
    return with_entries({"metadata": {}, **patch}, [{}])


def has_keys(item: Any, keys: Object) -> bool:
    return isinstance(item, dict) and keys.items() <= item.items()


def identity_of(item: Any, keys: Sequence[str]) -> Any:
    """What tells an item from the others of its list. Without keys, that is all of it."""
    if not (keys and isinstance(item, dict)):
        return item
    return {name: value for name in keys if (value := item.get(name, _DEFAULT_KEYS.get(name))) is not None}


def _may_have_keys(item: Any, keys: Object) -> bool:
    """A manifest may leave out a key that the server defaults."""
    if not isinstance(item, dict) or item.keys().isdisjoint(keys):
        return False
    return has_keys(keys | _DEFAULT_KEYS | item, keys)


def _union(left: Object, right: Object) -> Object:
    return {name: _union(left.get(name, {}), right.get(name, {})) for name in {**left, **right}}


def _difference(left: Object, right: Object) -> Object:
    """Drops "." too. Whoever kept it would keep an empty shell of the value once the other had removed its contents."""
    rest = {}
    for name, inner in left.items():
        if name != "." and name not in right:
            rest[name] = inner
        elif name != "." and (remaining := _difference(inner, right[name])):
            rest[name] = remaining
    return rest
