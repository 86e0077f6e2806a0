"""The checks that hold for an object of any kind: its `apiVersion`, `kind` and `metadata`."""

import re
from collections.abc import Iterator
from typing import Any

from ..field_errors import FieldError, FieldPath, did_you_mean, unknown_field, wrong_type
from ..objects import Object, dig

# What a server adds to an object, and an exported manifest still holds.
SERVER_METADATA = (
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
)
_CHOSEN_METADATA = ("name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences")
_METADATA_FIELDS = (*_CHOSEN_METADATA, *SERVER_METADATA)
# Each of these becomes a part of a URL.
_API_VERSION = re.compile(r"([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*"), "must look like v1 or apps/v1"
_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]*"), "must be one word, such as Deployment"
_NAME = re.compile(r"(?!\.\.?\Z)[^/%\x00-\x1f]+"), "cannot hold '/', '%' or a control character, or be '.' or '..'"
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"), "must be up to 63 lower-case letters, digits and '-'"


def title_of(obj: Object) -> str:
    """Such as "Deployment shop/web", from whichever of those parts are valid."""
    kind = _if_valid(obj.get("kind"), _KIND) or "object"
    namespace = _if_valid(dig(obj, "metadata", "namespace"), _NAMESPACE)
    name = _if_valid(dig(obj, "metadata", "name"), _NAME)
    if not name:
        return kind
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"


def _if_valid(value: Any, form: tuple[re.Pattern[str], str]) -> str:
    return value[:253] if isinstance(value, str) and form[0].fullmatch(value) else ""


def envelope_errors(obj: Object) -> Iterator[FieldError]:
    yield from _word_errors(obj, ("apiVersion",), _API_VERSION)
    yield from _word_errors(obj, ("kind",), _KIND)
    metadata = obj.get("metadata")
    if metadata is None:
        yield _missing(obj, ("metadata",))
    elif isinstance(metadata, dict):
        yield from _metadata_errors(metadata)
    else:
        yield wrong_type(("metadata",), "a mapping", metadata)


def _metadata_errors(metadata: Object) -> Iterator[FieldError]:
    for key in metadata:
        if key not in _METADATA_FIELDS:
            yield unknown_field(("metadata", key), _METADATA_FIELDS)
    if metadata.get("generateName") and not metadata.get("name"):
        yield FieldError(("metadata", "name"), "is required; with generateName, each run would make another object")
    else:
        yield from _word_errors(metadata, ("metadata", "name"), _NAME)
    if metadata.get("namespace") not in (None, ""):
        yield from _word_errors(metadata, ("metadata", "namespace"), _NAMESPACE)
    for field in ("labels", "annotations"):
        yield from _string_map_errors(metadata.get(field), ("metadata", field))


def _word_errors(parent: Object, path: tuple[str, ...], form: tuple[re.Pattern[str], str]) -> Iterator[FieldError]:
    value = parent.get(path[-1])
    pattern, demand = form
    if value is None or value == "":
        yield _missing(parent, path)
    elif not isinstance(value, str):
        yield wrong_type(path, "a string", value)
    elif not pattern.fullmatch(value):
        yield FieldError(path, demand)


def _missing(parent: Object, path: tuple[str, ...]) -> FieldError:
    wanted = path[-1]
    lookalikes = (key for key in parent if key not in (wanted, "data", *_METADATA_FIELDS))
    misspelt = next((key for key in lookalikes if did_you_mean(key, [wanted])), None)
    return FieldError(path, f"is required; is {misspelt} misspelt?" if misspelt else "is required")


def _string_map_errors(entries: Any, path: FieldPath) -> Iterator[FieldError]:
    if isinstance(entries, dict):
        for key, value in entries.items():
            if not isinstance(value, str | None):
                yield wrong_type((*path, key), "a string", value)
    elif entries is not None:
        yield wrong_type(path, "a mapping", entries)
