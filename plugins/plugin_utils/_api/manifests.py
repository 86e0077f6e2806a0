"""Reads Kubernetes objects from files and from inline data, as kubectl reads them.

No error quotes a value: the input may be a Secret.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .errors import InvalidInput
from .field_errors import refusal, wrong_type
from .objects import Object
from .reading.documents import decoded, documents
from .reading.limits import Budget, Unreadable
from .reading.values import plain
from .validation.envelope import envelope_errors, title_of


@dataclass(frozen=True, slots=True)
class Manifest:
    """One object that the user gave."""

    source: str
    """Where it was found, such as "app.yml, document 3"."""
    body: Object


def read_manifests(data: bytes | str, source: str) -> list[Manifest]:
    """The objects in YAML or JSON text, in order, with lists flattened."""
    return list(_in_text(data, source, Budget()))


def manifests_from(value: Any, source: str) -> list[Manifest]:
    """The objects in inline data: an object, YAML or JSON text, or a list of any of these."""
    return list(_in_data(value, source, Budget()))


def parse_yaml(text: str, source: str = "the text") -> Any:
    """The value of one YAML or JSON document; None where there is none."""
    with _reading(source):
        found = [document for document in documents(decoded(text), Budget()) if document is not None]
    if len(found) > 1:
        raise InvalidInput(f"{source}: holds {len(found)} documents, where one is expected")
    return found[0] if found else None


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise refusal(f"{source}, {error.where}" if error.where else source, [error.field_error]) from None


def _in_text(data: bytes | str, source: str, budget: Budget) -> Iterator[Manifest]:
    with _reading(source):
        # kubectl ends the last line, which shows in a block of text at the end of a file.
        found = documents(decoded(data).removesuffix("\n") + "\n", budget)
    for number, document in enumerate(found, 1):
        yield from _flattened(document, f"{source}, document {number}")


def _in_data(value: Any, source: str, budget: Budget) -> Iterator[Manifest]:
    entries = _numbered(value, source) if isinstance(value, list | tuple) else [(value, source)]
    for entry, place in entries:
        if isinstance(entry, str | bytes):
            yield from _in_text(entry, place, budget)
        else:
            with _reading(place):
                document = plain(entry, budget)
            yield from _flattened(document, place)


def _numbered(items: list[Any] | tuple[Any, ...], source: str) -> list[tuple[Any, str]]:
    return [(item, f"{source}, item {number}") for number, item in enumerate(items, 1)]


def _flattened(value: Any, source: str) -> Iterator[Manifest]:
    if value is None:
        return
    if not isinstance(value, dict | list):
        raise refusal(source, [wrong_type((), "an object with apiVersion, kind and metadata", value)])
    if isinstance(value, dict) and not _is_list(value):
        yield _checked(value, source)
        return
    for item, place in _numbered(value if isinstance(value, list) else _items(value, source), source):
        yield from _flattened(item, place)


def _is_list(obj: Object) -> bool:
    """A custom kind may end in List too, but has no `items`."""
    return isinstance(obj.get("kind"), str) and obj["kind"].endswith("List") and "items" in obj


def _items(listing: Object, source: str) -> list[Any]:
    items = [] if listing["items"] is None else listing["items"]
    if not isinstance(items, list):
        raise refusal(source, [wrong_type(("items",), "a list", items)])
    if listing["kind"] == "List":
        return items
    # A server leaves the type out of the items of a typed list.
    implied = {"apiVersion": listing.get("apiVersion"), "kind": listing["kind"].removesuffix("List")}
    return [implied | item if isinstance(item, dict) else item for item in items]


def _checked(obj: Object, source: str) -> Manifest:
    if errors := list(envelope_errors(obj)):
        raise refusal(f"{source}: {title_of(obj)}", errors)
    # A server stores a label or an annotation that has no value as "".
    emptied = {
        field: {key: value or "" for key, value in entries.items()}
        for field in ("labels", "annotations")
        if (entries := obj["metadata"].get(field))
    }
    return Manifest(source, obj | {"metadata": obj["metadata"] | emptied})
