"""Reads YAML into plain JSON values.

Values are built here from the parser's events. PyYAML's own loaders read words otherwise than kubectl does, let a
repeated key pass, and overflow the C stack on deep nesting before any limit could be checked.
"""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from ..field_errors import FieldPath
from ..objects import Object, clone
from .limits import Budget, Unreadable
from .scalars import Scalar, resolve
from .values import new_key, plain_scalar

_STANDARD = "tag:yaml.org,2002:"
_TAGGED_TYPES = {
    f"{_STANDARD}int": (int,),
    f"{_STANDARD}float": (int, float),
    f"{_STANDARD}bool": (bool,),
    f"{_STANDARD}null": (type(None),),
}


@dataclass(frozen=True, slots=True)
class _Anchored:
    """A value with its size, so that an alias is paid for without being expanded."""

    value: Any
    values: int
    characters: int
    levels: int


def yaml_documents(text: str, budget: Budget) -> Iterator[Any]:
    """The value of each document; None for an empty one."""
    events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    try:
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                budget.spend(())
                yield _Document(events, budget).read()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        raise Unreadable("holds a control character, which YAML does not allow", where=f"line {line}") from None


def _syntax_error(error: yaml.MarkedYAMLError) -> Unreadable:
    # libyaml's messages are fixed phrases. Those of the pure Python parser quote the text.
    cause = f": {error.problem}" if yaml.__with_libyaml__ else ""
    cause = cause.replace("any token", "any token, such as a tab, @, % or `")
    mark, start = error.problem_mark, error.context_mark
    if mark and start and start.line != mark.line:
        cause += f", in what starts on line {start.line + 1}"
    where = f"line {mark.line + 1}, column {mark.column + 1}" if mark else ""
    return Unreadable(f"is not valid YAML or JSON{cause}", where=where)


class _Document:
    def __init__(self, events: Iterator[Any], budget: Budget) -> None:
        self._events = events
        self._budget = budget
        self._anchors: dict[str, _Anchored] = {}
        self._deepest = 0
        self._event: Any = None

    def read(self) -> Any:
        try:
            value = self._value(self._next(), ())
        except Unreadable as error:
            error.where = f"line {self._event.start_mark.line + 1}"
            raise
        # An alias shares its anchor's value, and a patch to one must not change the other.
        return clone(value) if self._anchors else value

    def _next(self) -> Any:
        self._event = next(self._events)
        return self._event

    def _value(self, event: Any, path: FieldPath) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor, path)
        if event.anchor is None:
            return self._content(event, path)
        budget, deepest_outside = self._budget, self._deepest
        values, characters, self._deepest = budget.values, budget.characters, 0
        self._anchors.pop(event.anchor, None)
        value = self._content(event, path)
        size = budget.values - values, budget.characters - characters, self._deepest - len(path)
        self._anchors[event.anchor] = _Anchored(value, *size)
        self._deepest = max(self._deepest, deepest_outside)
        return value

    def _alias(self, anchor: str | None, path: FieldPath) -> Any:
        if anchor not in self._anchors:
            raise Unreadable("is an alias with no anchor earlier in this document; quote text that starts with *", path)
        target = self._anchors[anchor]
        self._budget.spend(path, values=target.values, characters=target.characters, levels=target.levels)
        self._deepest = max(self._deepest, len(path) + target.levels)
        return target.value

    def _content(self, event: Any, path: FieldPath) -> Any:
        self._deepest = max(self._deepest, len(path))
        if isinstance(event, yaml.ScalarEvent):
            self._budget.spend(path, characters=len(event.value))
            return plain_scalar(_scalar(event, path), path)
        self._budget.spend(path)
        return self._mapping(path) if isinstance(event, yaml.MappingStartEvent) else self._sequence(path)

    def _sequence(self, path: FieldPath) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.append(self._value(event, (*path, len(items))))
        return items

    def _mapping(self, path: FieldPath) -> Object:
        mapping: Object = {}
        written: set[str] = set()
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            if _is_merge_key(event):
                # Unlike the YAML standard, kubectl lets a merge replace the keys above it.
                mapping.update(self._merged((*path, "<<")))
                continue
            key = None if isinstance(event, yaml.CollectionStartEvent) else self._value(event, path)
            name = new_key(key, written, path)
            written.add(name)
            mapping[name] = self._value(self._next(), (*path, name))
        return mapping

    def _merged(self, path: FieldPath) -> Object:
        value = self._value(self._next(), path)
        parts = value if isinstance(value, list) else [value]
        if not all(isinstance(part, dict) for part in parts):
            raise Unreadable("must be a mapping, or a list of mappings", path)
        return {key: entry for part in reversed(parts) for key, entry in part.items()}


def _is_merge_key(event: Any) -> bool:
    if not isinstance(event, yaml.ScalarEvent) or event.value != "<<":
        return False
    return event.tag == f"{_STANDARD}merge" or (event.tag is None and not event.style)


def _scalar(event: yaml.ScalarEvent, path: FieldPath) -> Scalar:
    text: str = event.value
    if event.tag is None:
        return text if event.style else resolve(text)
    if event.tag in _TAGGED_TYPES:
        value = resolve(text)
        if type(value) not in _TAGGED_TYPES[event.tag]:
            raise Unreadable("is not of the type that its tag names", path)
        return value
    if event.tag == f"{_STANDARD}binary":
        try:
            return base64.b64decode(text.replace("\n", ""), validate=True).decode(errors="replace")
        except ValueError:
            raise Unreadable("is tagged !!binary, but is not base64", path) from None
    if event.tag == "!vault":
        # kubectl drops a tag that it does not know, which here would deploy the ciphertext.
        raise Unreadable("is a !vault value, which only Ansible's own files can hold; encrypt the whole file", path)
    return text
