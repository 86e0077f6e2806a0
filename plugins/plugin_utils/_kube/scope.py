"""The scope of a list or a watch: a resource, a namespace, and label and field selectors."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from typing import Any

from .._api.objects import Object, dig, labels_of
from .._api.resources import Resource

_COMMA_BETWEEN_TERMS = re.compile(r",(?![^(]*\))")
_TERM = re.compile(r"\s*(!?)\s*([^\s!=(]+)\s*(==|=|!=|in\b|notin\b|)\s*\(?([^)]*)\)?\s*")


@dataclass(frozen=True, slots=True)
class Scope:
    resource: Resource
    namespace: str = ""
    labels: str = ""
    fields: str = ""

    @property
    def params(self) -> dict[str, str]:
        return {"labelSelector": self.labels, "fieldSelector": self.fields}

    def holds(self, obj: Object) -> bool:
        """Whether the server would report `obj`, an object of this resource."""
        if self.resource.namespaced and self.namespace and obj["metadata"].get("namespace") != self.namespace:
            return False
        labels = labels_of(obj)
        return all(term.accepts(labels.get(term.key)) for term in _parse(self.labels)) and all(
            term.accepts(_as_text(dig(obj, *term.key.split("."), default=""))) for term in _parse(self.fields)
        )


@dataclass(frozen=True, slots=True)
class _Term:
    key: str
    # None asks only whether the key is there.
    values: frozenset[str] | None
    negated: bool

    def accepts(self, value: str | None) -> bool:
        found = value is not None if self.values is None else value in self.values
        return found != self.negated


@functools.lru_cache(maxsize=256)
def _parse(selector: str) -> tuple[_Term, ...]:
    terms = []
    for text in _COMMA_BETWEEN_TERMS.split(selector):
        if match := _TERM.fullmatch(text):
            absent, key, operator, listed = match.groups()
            values = frozenset(value.strip() for value in listed.split(",")) if operator else None
            terms.append(_Term(key, values, negated=bool(absent) or operator in ("!=", "notin")))
    return tuple(terms)


def _as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
