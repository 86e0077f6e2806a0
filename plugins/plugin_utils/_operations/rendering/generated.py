"""Finds what a chart generates anew each time, such as a password or a certificate, and keeps the stored value.

Charts do that themselves with `lookup`, which finds nothing under `helm template`. No message quotes a value.
"""

import base64
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from ..._api.editing import only
from ..._api.errors import InvalidInput
from ..._api.field_errors import FieldError, FieldPath, explain
from ..._api.manifests import Manifest
from ..._api.objects import GroupKind, Object, ObjectKey, canonical, clone, dig, digest
from ..._api.patches import same
from ..._api.resources import CONFIG_MAP, SECRET
from .hooks import Hook, is_run
from .mixed_text import MixedText

_CONFIGURATION = (CONFIG_MAP.group_kind, SECRET.group_kind)
_CHECKSUM = re.compile("[0-9a-f]{32,}")
_OUR_CHECKSUM = "flotilla-"
# Two shorter values may be equal by chance.
_MIN_SHARED_LENGTH = 8
_NAME_SUFFIX_LENGTH = 5


class _Codec(NamedTuple):
    """Between a field's value and the text in which generated parts are looked for."""

    decode: Callable[[Any], str]
    encode: Callable[[str], Any]


_TEXT = _Codec(str.__str__, str)
_JSON = _Codec(json.dumps, json.loads)
_BASE64 = _Codec(
    lambda value: base64.b64decode(value).decode("latin-1"),
    lambda text: base64.b64encode(text.encode("latin-1")).decode(),
)
# As lines, so that an argument is found again when another has been put before it.
_WORDS = _Codec(
    lambda words: "".join(f"{json.dumps(word)}\n" for word in words),
    lambda text: [json.loads(line) for line in text.splitlines()],
)


@dataclass(frozen=True, slots=True)
class _Field:
    """One field whose value is generated, wholly or in part."""

    index: int
    """That of its object in the rendering."""
    key: ObjectKey
    path: FieldPath
    codec: _Codec
    text: MixedText

    @classmethod
    def of(cls, index: int, key: ObjectKey, path: FieldPath, value: Any, other: Any) -> Self:
        is_encoded = path[-1] == "caBundle" or (key.group_kind in _CONFIGURATION and path[0] == _encoded_field(key))
        codec = _WORDS if isinstance(value, list) else _BASE64 if is_encoded else _TEXT
        text, other_text = _decoded(codec, value), _decoded(codec, other)
        if text is None or other_text is None:
            return cls(index, key, path, _JSON, MixedText.whole(json.dumps(value)))
        # These hold times in any format, whose date two renderings share.
        is_opaque = path[-2:-1] in (("annotations",), ("labels",)) and "\n" not in text
        return cls(index, key, path, codec, MixedText.whole(text) if is_opaque else MixedText.of(text, other_text))

    @property
    def is_checksum(self) -> bool:
        is_named_so = "checksum" in str(self.path[-1]).lower()
        return self.path[-2:-1] == ("annotations",) and (is_named_so or bool(_CHECKSUM.match(self.text.generated[0])))

    def texts_in(self, earlier: Sequence[Object], body: Object) -> list[str]:
        """What those earlier forms of `body` have here."""
        values = (_counterpart(obj, body, self.path) for obj in earlier)
        return [text for value in values if value is not None and (text := _decoded(self.codec, value))]

    def __str__(self) -> str:
        return _place(self.key, self.path)


@dataclass(frozen=True, slots=True)
class UnstableRendering:
    """A chart's objects, with the fields in which another rendering differed, if any."""

    manifests: Sequence[Manifest] = field(repr=False)
    fields: Sequence[_Field]

    @classmethod
    def compare(cls, first: Sequence[Manifest], second: Sequence[Manifest]) -> Self:
        keys, other_keys = ([ObjectKey.of(manifest.body) for manifest in each] for each in (first, second))
        if keys != other_keys:
            sources = {manifest.source: ObjectKey.of(manifest.body) for manifest in (*first, *second)}
            odd = set(keys) ^ set(other_keys) or set(keys)
            raise _unkeepable([f"{source}: {key.kind}: metadata.name" for source, key in sources.items() if key in odd])
        fields, reshaped = [], []
        for index, (key, one, other) in enumerate(zip(keys, first, second, strict=True)):
            for path, value, other_value in _differences(one.body, other.body, ()):
                if _is_leaf(value) and _is_leaf(other_value) and path[-1] != "name":
                    fields.append(_Field.of(index, key, path, value, other_value))
                else:
                    reshaped.append(_place(key, path))
        if reshaped:
            raise _unkeepable(reshaped)
        return cls(first, fields)

    @property
    def stable_parts(self) -> list[Manifest]:
        """The same for every rendering of one input."""
        return self._with_values([(each, each.text.fixed) for each in self.fields])

    @property
    def earlier_keys(self) -> set[ObjectKey]:
        """The objects whose stored forms `settled` needs."""
        keys = {each.key for each in self.fields}
        if any(each.is_checksum for each in self.fields):
            keys |= {ObjectKey.of(each.body) for each in self.manifests if GroupKind.of(each.body) in _CONFIGURATION}
        return keys

    def new_places(self, stored: Mapping[ObjectKey, Sequence[Object]], renew: Collection[ObjectKey]) -> set[str]:
        """The fields that have no stored value to keep."""
        return {
            str(each)
            for each in self.fields
            if each.key in renew or not each.texts_in(stored.get(each.key, ()), self.manifests[each.index].body)
        }

    def settled(
        self, stored: Mapping[ObjectKey, Sequence[Object]], siblings: Sequence[Manifest], renew: Collection[ObjectKey]
    ) -> list[Manifest]:
        """With the generated values that are `stored`, or else that other members are about to get.

        What is generated for an object in `renew` is new wherever it occurs.
        """
        renewed = {part for each in self.fields if each.key in renew for part in each.text.generated}
        found = [(each, self._earlier_parts(each, stored.get(each.key, ()), siblings, renewed)) for each in self.fields]
        # A value that the chart uses in a new place must be the one that it has in the old places.
        shared = {
            part: kept
            for each, (parts, _is_stored) in found
            for part, kept in zip(each.text.generated, parts, strict=True)
            if kept is not None and len(part) >= _MIN_SHARED_LENGTH
        }
        values, lost = [], []
        for each, (parts, is_stored) in found:
            pairs = [(new, kept or shared.get(new)) for new, kept in zip(each.text.generated, parts, strict=True)]
            if is_stored and any(kept is None and new not in renewed for new, kept in pairs):
                lost.append(each)
            values.append((each, each.codec.encode(each.text.joined([kept or new for new, kept in pairs]))))
        if lost:
            raise InvalidInput(
                "The chart renders differently each time, and the text around these generated values has changed so "
                "much that the stored ones cannot be kept. Set them in helm.values, or list the objects in "
                f"helm.regenerate to replace them. Nothing was written.\n{explain(lost)}"
            )
        manifests = self._with_values(values)
        return self._with_values([*values, *self._checksums(manifests, stored)])

    def _earlier_parts(
        self, each: _Field, stored: Sequence[Object], siblings: Sequence[Manifest], renewed: Collection[str]
    ) -> tuple[list[str | None], bool]:
        """For each generated part, the value to keep, if any; and whether the field is stored at all."""
        body = self.manifests[each.index].body
        alike = [sibling.body for sibling in siblings if ObjectKey.of(sibling.body) == each.key]
        old, agreed = ([each.text.parts_in(text) for text in each.texts_in(objs, body)] for objs in (stored, alike))
        parts = [
            next(filter(None, (earlier[index] for earlier in (agreed if part in renewed else old + agreed))), None)
            for index, part in enumerate(each.text.generated)
        ]
        return parts, bool(old)

    def _checksums(
        self, manifests: Sequence[Manifest], stored: Mapping[ObjectKey, Sequence[Object]]
    ) -> Iterator[tuple[_Field, str]]:
        """A checksum of configuration must follow the kept values: to keep it too would stop edits restarting pods."""
        keyed = ((ObjectKey.of(manifest.body), manifest.body) for manifest in manifests)
        configuration = {key: _content(body) for key, body in keyed if key.group_kind in _CONFIGURATION}
        generated = {each.key for each in self.fields}
        for each in filter(lambda each: each.is_checksum, self.fields):
            body = manifests[each.index].body
            used = {key: data for key, data in configuration.items() if canonical(key.name) in canonical(body)}
            # One that Helm itself wrote stays until the first edit, so that moving here restarts no pod.
            is_helms = any(not text.startswith(_OUR_CHECKSUM) for text in each.texts_in(stored.get(each.key, ()), body))
            is_edited = any(data not in map(_content, stored.get(key, ())) for key, data in used.items())
            if not generated.isdisjoint(used) and (is_edited or not is_helms):
                yield each, _OUR_CHECKSUM + digest([used[key] for key in sorted(used)])

    def _with_values(self, values: Sequence[tuple[_Field, Any]]) -> list[Manifest]:
        bodies = {each.index: clone(self.manifests[each.index].body) for each in self.fields}
        for each, value in values:
            holder: Any = bodies[each.index]
            for step in each.path[:-1]:
                holder = holder[step]
            holder[each.path[-1]] = value
        return [replace(each, body=bodies.get(index, each.body)) for index, each in enumerate(self.manifests)]


def with_stable_names(first: Sequence[Manifest], second: Sequence[Manifest]) -> tuple[list[Manifest], list[Manifest]]:
    """Charts give a hook a generated name to make it run again, which a release's number does here."""
    renames: tuple[dict[str, str], dict[str, str]] = ({}, {})
    for pair in zip(first, second, strict=False):
        names = [manifest.body["metadata"]["name"] for manifest in pair]
        if names[0] != names[1] and all(is_run(each.body) and Hook.of(each.body) for each in pair):
            text, suffix = MixedText.of(*names), digest([pair[0].source, len(renames[0])])[:_NAME_SUFFIX_LENGTH]
            for renamed, name in zip(renames, names, strict=True):
                renamed[name] = text.joined([suffix] * len(text.generated))
    return [_renamed(each, renames[0]) for each in first], [_renamed(each, renames[1]) for each in second]


def _renamed(manifest: Manifest, names: Mapping[str, str]) -> Manifest:
    if not names:
        return manifest
    pattern = rf"\b(?:{'|'.join(map(re.escape, names))})\b"
    return replace(manifest, body=json.loads(re.sub(pattern, lambda found: names[found[0]], json.dumps(manifest.body))))


def _differences(one: Any, other: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any, Any]]:
    if same(one, other):
        return
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        for key in one:
            yield from _differences(one[key], other[key], (*path, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other) and not _is_leaf(one):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from _differences(pair[0], pair[1], (*path, index))
    else:
        yield path, one, other


def _is_leaf(value: Any) -> bool:
    return all(isinstance(word, str) for word in value) if isinstance(value, list) else not isinstance(value, dict)


def _counterpart(earlier: Any, present: Any, path: FieldPath) -> Any:
    """What `earlier` has where `present` has `path`. An entry with a name is found by that, wherever it has moved."""
    for step in path:
        present = present[step]
        if isinstance(step, str):
            earlier = dig(earlier, step)
            continue
        entries = earlier if isinstance(earlier, list) else []
        named = [entry for entry in entries if dig(entry, "name") == dig(present, "name")]
        earlier = next(iter(named if len(named) <= 1 else entries[step:]), None)
    return earlier


def _decoded(codec: _Codec, value: Any) -> str | None:
    try:
        return codec.decode(value)
    except (TypeError, ValueError):
        return None


def _encoded_field(key: ObjectKey) -> str:
    return "data" if key.group_kind == SECRET.group_kind else "binaryData"


def _content(configuration: Object) -> Object:
    return only(configuration, "data", "binaryData")


def _place(key: ObjectKey, path: FieldPath) -> str:
    return f"{key}: {FieldError(path, '')}".removesuffix(": ")


def _unkeepable(places: Sequence[str]) -> InvalidInput:
    return InvalidInput(
        "The chart renders differently each time, in names or in shape, so every task would replace these. "
        f"Set the values that fix them in helm.values. Nothing was written.\n{explain(places)}"
    )
