"""The scope of a list or a watch: a resource, a namespace, and label and field selectors."""

import functools
import re
from dataclasses import dataclass

from .._api.objects import Object, dig, labels_of
from .._api.resources import Resource
from .._api.selectors import Requirement

_COMMA_BETWEEN_TERMS = re.compile(r",(?![^(]*\))")
_TERM = re.compile(r"\s*(!?)\s*([^\s!=(]+)\s*(==|=|!=|in\b|notin\b|)\s*\(?([^)]*)\)?\s*")
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", "": "Exists", "!": "DoesNotExist"}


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
        return all(label.matches(labels_of(obj)) for label in _parse(self.labels)) and all(
            field.matches_values([_field_value(obj, field.key)]) for field in _parse(self.fields)
        )


@functools.lru_cache(maxsize=256)
def _parse(selector: str) -> tuple[Requirement, ...]:
    requirements = []
    for text in _COMMA_BETWEEN_TERMS.split(selector):
        if match := _TERM.fullmatch(text):
            negation, key, operator, listed = match.groups()
            values = frozenset(value.strip() for value in listed.split(","))
            requirements.append(Requirement(key, _OPERATORS[operator or negation], values))
    return tuple(requirements)


def _field_value(obj: Object, path: str) -> str:
    value = dig(obj, *path.split("."), default="")
    return str(value).lower() if isinstance(value, bool) else str(value)
