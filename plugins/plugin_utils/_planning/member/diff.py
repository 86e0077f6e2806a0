"""Diffs a manifest against its live object, or two statuses, with Secret data masked.

A server rewrites what it is sent: `0.5` becomes `500m`, a zero is dropped, a webhook changes an image's registry.
None of that takes a field from its owner, whereas every edit does. So a value that we still own has not drifted.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ..._api import names
from ..._api.editing import without
from ..._api.errors import InvalidInput
from ..._api.kinds.marks import without_origin
from ..._api.managed_fields import FieldSet, has_keys
from ..._api.objects import Object, annotations_of, canonical
from ..._api.ownership import applied_fields
from ..._api.patches import same
from ..._api.quantities import parse_quantity
from ..._api.redaction import CHANGED_MASK, MASK, redact

_MAX_DIFFERENCES = 10
_MAX_VALUE_LENGTH = 200
_SECRET_FIELDS = ("data", "stringData")
_QUANTITY_FIELDS = ("requests", "limits", "hard", "capacity", "overhead", "sizeLimit", "averageValue")


@dataclass(frozen=True, slots=True)
class Difference:
    """One field whose actual value is not the expected one. None stands for a field that is absent."""

    path: str
    expected: Any
    actual: Any
    pointer: str = field(default="", compare=False)
    """The same place, as `drift.ignorePaths` would name it."""

    def to_json(self) -> Object:
        return {"path": self.path, "expected": self.expected, "actual": self.actual}


@dataclass(frozen=True, slots=True)
class _Place:
    path: str = ""
    secret: bool = False
    quantity: bool = False
    pointer: str = ""

    def field(self, holder: Object, name: str) -> _Place:
        step = f".{name}" if name.isidentifier() else f"[{json.dumps(name)}]"
        secret = self.secret or (holder.get("kind") == "Secret" and name in _SECRET_FIELDS)
        pointer = f"{self.pointer}/{name.replace('~', '~0').replace('/', '~1')}"
        return _Place((self.path + step).removeprefix("."), secret, self.quantity or name in _QUANTITY_FIELDS, pointer)

    def item(self, label: object) -> Self:
        return replace(self, path=f"{self.path}[{label}]", pointer=f"{self.pointer}/*")

    def compare(self, expected: Any, actual: Any) -> Iterator[Difference]:
        if _mean_the_same(expected, actual, as_quantities=self.quantity):
            return
        if self.secret:
            yield Difference(self.path, MASK, None if actual is None else CHANGED_MASK, self.pointer)
        else:
            yield Difference(self.path, _shown(expected), _shown(actual), self.pointer)


def drift(sent: Object, live: Object) -> tuple[Difference, ...]:
    """The fields of `sent` that `live` does not have as they were sent. What only `live` has is the member's own."""
    sent = without_origin(sent)
    annotations = dict(without(annotations_of(sent), names.PULL_SECRETS_ANNOTATION))
    was_applied = annotations.pop(names.DIGEST_ANNOTATION, None) == annotations_of(live).get(names.DIGEST_ANNOTATION)
    wanted = {**sent, "metadata": {**sent["metadata"], "annotations": annotations}}
    return _first(_Drift(was_applied).in_mapping(_Place(), wanted, live, applied_fields(live)))


def status_differences(expected: Object | None, stored: Object | None, root: str = "status") -> tuple[Difference, ...]:
    return _first(_between(_Place(root), expected or {}, stored or {}))


def _between(place: _Place, expected: Any, actual: Any) -> Iterator[Difference]:
    if isinstance(expected or actual, dict) and isinstance(actual or expected, dict):
        expected, actual = expected or {}, actual or {}
        for name in sorted({*expected, *actual}):
            yield from _between(place.field(expected or actual, name), expected.get(name), actual.get(name))
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from _between(place.item(index), *pair)
    else:
        yield from place.compare(expected, actual)


@dataclass(frozen=True, slots=True)
class _Drift:
    """Finds drifted fields. `owned` is our part of `managedFields` at that place, or None where we own nothing."""

    was_applied: bool
    """Whether this very manifest was applied. Otherwise, owning a field says nothing about its value."""

    def in_value(self, place: _Place, wanted: Any, live: Any, owned: FieldSet | None) -> Iterator[Difference]:
        if same(wanted, live):
            return
        if isinstance(wanted, dict) and isinstance(live, dict):
            yield from self.in_mapping(place, wanted, live, owned)
        elif self.was_applied and owned == FieldSet() and not isinstance(wanted, dict):
            return
        elif isinstance(wanted, list) and isinstance(live, list) and (owned or len(wanted) == len(live)):
            yield from self.in_list(place, wanted, live, owned or FieldSet())
        else:
            yield from place.compare(wanted, live)

    def in_mapping(self, place: _Place, wanted: Object, live: Object, owned: FieldSet | None) -> Iterator[Difference]:
        for name, value in wanted.items():
            inner, theirs = place.field(wanted, name), live.get(name)
            fields = owned.child(name) if owned else None
            found = list(self.in_value(inner, value, theirs, fields))
            # A mapping such as `nodeSelector` is owned as a whole, and so is lost to whoever adds a key.
            if not found and owned and fields is None and _was_extended(value, theirs):
                found += inner.compare(value, theirs)
            yield from found

    def in_list(self, place: _Place, wanted: list[Any], live: list[Any], owned: FieldSet) -> Iterator[Difference]:
        for index, item in enumerate(wanted):
            if owned and item in live:
                continue
            identity, fields = owned.identify(item)
            if identity:
                label = ",".join(f"{name}={value}" for name, value in identity.items())
                counterpart = next((other for other in live if has_keys(other, identity)), None)
                yield from self.in_value(place.item(label), item, counterpart, fields)
            else:
                yield from self.in_value(place.item(index), item, live[index] if index < len(live) else None, None)


def _was_extended(wanted: Any, live: Any) -> bool:
    if not (wanted and isinstance(wanted, dict) and isinstance(live, dict)):
        return False
    return live.keys() > wanted.keys() and all(isinstance(value, str) for value in live.values())


def _mean_the_same(expected: Any, actual: Any, *, as_quantities: bool) -> bool:
    if expected is None or actual is None:
        return _is_blank(expected) and _is_blank(actual)
    if expected == actual or not as_quantities:
        return bool(expected == actual)
    try:
        return parse_quantity(str(expected)) == parse_quantity(str(actual))
    except InvalidInput:
        return False


def _is_blank(value: Any) -> bool:
    """Whether a server may leave it out."""
    return all(map(_is_blank, value.values())) if isinstance(value, dict) else not value


def _shown(value: Any) -> Any:
    value = redact(value)
    text = value if isinstance(value, str) else canonical(value).decode()
    return value if len(text) <= _MAX_VALUE_LENGTH else f"{text[:_MAX_VALUE_LENGTH]}..."


def _first(differences: Iterable[Difference]) -> tuple[Difference, ...]:
    return tuple(itertools.islice(differences, _MAX_DIFFERENCES))
