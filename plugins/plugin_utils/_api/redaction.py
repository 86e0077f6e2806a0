"""Redacts objects for output: the values of Secrets are masked, also inside Works and lists.

A mask says nothing about its value, not even a length or a hash, which would let a weak password be guessed.
"""

from collections.abc import Iterator
from typing import Any, TypeVar

from . import names
from .objects import Object, clone, dig

MASK = "********"
CHANGED_MASK = "******** (changed)"

_Json = TypeVar("_Json")
# Each holds a copy or a hash of the whole object.
_REVEALING_ANNOTATIONS = (names.LAST_APPLIED_ANNOTATION, names.DIGEST_ANNOTATION)
# The beginnings of those that are known to hold neither.
_PLAIN_ANNOTATIONS = (
    *(names.OWNER_ANNOTATION, names.APPLICATION_ANNOTATION, names.TEMPLATE_GENERATION_ANNOTATION),
    *("kubernetes.io/service-account.", "meta.helm.sh/", "cert-manager.io/", "argocd.argoproj.io/"),
)


def redact(value: _Json) -> _Json:
    """A copy of `value` with every Secret in it masked, however deep it lies."""
    return redact_change(None, value)[1]


def redact_live(obj: Object) -> Object:
    """For an object that others have written. Many tools keep a copy in an annotation, some of them compressed."""
    masked = redact(obj)
    if _is_secret(obj) or any(_secret_values(obj)):
        annotations = dig(masked, "metadata", "annotations", default={})
        annotations.update({key: MASK for key in annotations if not key.startswith(_PLAIN_ANNOTATIONS)})
    return masked


def redact_change(before: Any, after: _Json) -> tuple[Any, _Json]:
    """Both sides of a diff, masked so that they still differ at each key whose value changed."""
    before, after = clone(before), clone(after)
    previous = {place: holder[key] for place, holder, key in _secret_values(before)}
    for place, holder, key in _secret_values(after):
        holder[key] = MASK if previous.get(place, holder[key]) == holder[key] else CHANGED_MASK
    for _place, holder, key in _secret_values(before):
        holder[key] = MASK
    for holder in _holders_of_secrets([before, after]):
        annotations = dig(holder, "metadata", "annotations")
        if isinstance(annotations, dict):
            annotations.update({key: MASK for key in _REVEALING_ANNOTATIONS if key in annotations})
    return before, after


def _secret_values(value: Any) -> Iterator[tuple[tuple[str, ...], Object, str]]:
    """For each secret value: a place that is the same on both sides of a diff, and the mapping and key that hold it."""
    for secret in filter(_is_secret, _mappings(value)):
        identity = tuple(str(dig(secret, "metadata", part, default="")) for part in ("namespace", "name"))
        for field in ("data", "stringData"):
            if isinstance(secret.get(field), dict):
                yield from (((*identity, field, key), secret[field], key) for key in secret[field])
            elif secret.get(field):
                yield (*identity, field), secret, field


def _holders_of_secrets(value: Any) -> Iterator[Object]:
    return (found for found in _mappings(value) if "metadata" in found and any(map(_is_secret, _mappings(found))))


def _is_secret(mapping: Object) -> bool:
    return mapping.get("kind") == "Secret" and mapping.get("apiVersion", "v1") == "v1"


def _mappings(value: Any) -> Iterator[Object]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for element in value:
            yield from _mappings(element)
