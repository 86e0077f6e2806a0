"""Merges a manifest into a live object as a server-side apply would, but on the client, where it can be adjusted.

`managedFields` stands in for both the schema and the last applied manifest: it tells which lists have keys, and which
fields we set before.
"""

from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

from ..._api.managed_fields import FieldSet, identity_of
from ..._api.objects import Object, canonical

LivePath: TypeAlias = tuple[str | int, ...]

_GONE: Any = object()


class Kept(NamedTuple):
    """A field or a list's item that the live object has and the manifest lacks."""

    origin: LivePath
    path: str
    """In the merged object, as a server names it: `spec.ports[1]`."""
    parent: str
    is_owned: bool
    """Another manager set it. Otherwise it is a default, or was added by admission."""

    @property
    def is_item(self) -> bool:
        return isinstance(self.origin[-1], int)


@dataclass(frozen=True, slots=True)
class _Place:
    """Where the merge is. A set of None means that nothing here is owned, and an empty one that all of it is."""

    ours: FieldSet | None
    theirs: FieldSet | None
    origin: LivePath = ()
    path: str = ""

    @property
    def shape(self) -> FieldSet | None:
        known = [fields for fields in (self.ours, self.theirs) if fields is not None]
        return known[0] | known[-1] if known else None

    def field(self, name: str) -> Self:
        ours, theirs = (None if fields is None else fields.child(name) for fields in (self.ours, self.theirs))
        path = f"{self.path}.{name}".removeprefix(".")
        return replace(self, ours=ours, theirs=theirs, origin=(*self.origin, name), path=path)

    def item(self, value: Any, live_index: int, index: int) -> Self:
        ours, theirs = (None if fields is None else fields.item(value) for fields in (self.ours, self.theirs))
        return replace(self, ours=ours, theirs=theirs, origin=(*self.origin, live_index), path=f"{self.path}[{index}]")


class ThreeWayMerge:
    """`result` is `live` with all of `wanted`, without what only we set before, and without `dropped`."""

    def __init__(self, wanted: Object, live: Object, ours: FieldSet, theirs: FieldSet, dropped: Set[LivePath]) -> None:
        self.kept: list[Kept] = []
        self._dropped = dropped
        self.result = self._mapping(wanted, live, _Place(ours, theirs))

    def _value(self, wanted: Any, live: Any, place: _Place) -> Any:
        if place.shape == FieldSet() and live:
            return wanted  # It is atomic.
        if isinstance(wanted, dict) and isinstance(live, dict):
            return self._mapping(wanted, live, place)
        if isinstance(wanted, list) and isinstance(live, list):
            return self._list(wanted, live, place)
        return wanted

    def _mapping(self, wanted: Object, live: Object, place: _Place) -> Object:
        merged = {name: self._value(value, live.get(name), place.field(name)) for name, value in wanted.items()}
        rest = {name: self._leftover(live[name], place.field(name), place) for name in live if name not in wanted}
        return merged | {name: value for name, value in rest.items() if value is not _GONE}

    def _list(self, wanted: list[Any], live: list[Any], place: _Place) -> list[Any]:
        keys = _keys_of(live, place.shape)
        if keys is None:
            return wanted
        wanted_ids, live_ids = ([canonical(identity_of(item, keys)) for item in items] for items in (wanted, live))
        times = Counter(wanted_ids) | Counter(live_ids)
        merged: list[Any] = []

        def keep_others_before(end: int, start: int) -> None:
            for index in (index for index in range(start, end) if live_ids[index] not in wanted_ids):
                kept = self._leftover(live[index], place.item(live[index], index, len(merged)), place)
                merged.extend([] if kept is _GONE else [kept])

        # Others' items keep their place, which matters for init containers.
        passed = 0
        for item, identity in zip(wanted, wanted_ids, strict=True):
            if identity not in live_ids:
                merged.append(item)
                continue
            index = live_ids.index(identity)
            keep_others_before(index, passed)
            passed = max(passed, index)
            inner = place.item(live[index], index, len(merged))
            merged.append(item if times[identity] > 1 else self._value(item, live[index], inner))
        keep_others_before(len(live), passed)
        return merged

    def _leftover(self, live: Any, place: _Place, parent: _Place) -> Any:
        kept = Kept(place.origin, place.path, parent.path, place.theirs is not None)
        # To have edited a field of our item does not make the item theirs.
        is_theirs = place.theirs is not None and (not kept.is_item or place.theirs.owns_itself)
        if place.origin in self._dropped or (place.ours is not None and not is_theirs):
            return _GONE
        self.kept.append(kept)
        is_shared = bool(place.ours) and isinstance(live, dict | list) and not kept.is_item
        return self._value(type(live)(), live, place) if is_shared else live

    def near(self, path: str) -> Iterator[Kept]:
        """What was kept inside the field at `path`, beside it, or beside the list's item that holds it."""
        holder = path.rpartition(".")[0]
        lists = {each.rpartition("[")[0] for each in (path, holder) if each.endswith("]")}
        for kept in self.kept:
            if kept.parent in (lists if kept.is_item else ()) or (kept.parent and kept.parent in (path, holder)):
                yield kept

    def at(self, path: str) -> Iterator[Kept]:
        """What was kept and holds the field at `path`."""
        return (kept for kept in self.kept if f"{path}.".startswith((f"{kept.path}.", f"{kept.path}[")))


def _keys_of(live: list[Any], shape: FieldSet | None) -> tuple[str, ...] | None:
    """None for a list that is replaced whole, and no keys for a set."""
    if shape is None:  # Nobody owns it, so admission added it.
        return ("name",) if all(isinstance(item, dict) and "name" in item for item in live) else None
    return shape.list_keys
