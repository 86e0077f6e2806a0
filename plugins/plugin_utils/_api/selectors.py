"""Label selectors."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from .errors import MISREAD
from .objects import Object

_SPELLINGS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


@dataclass(frozen=True, slots=True)
class Requirement:
    """One requirement of a selector, as in `matchExpressions`."""

    key: str
    operator: str
    values: frozenset[str]

    @classmethod
    def parse(cls, expression: Object) -> Self:
        return cls(expression["key"], expression["operator"], frozenset(expression.get("values") or ()))

    def __str__(self) -> str:
        """As a list request takes it."""
        return _SPELLINGS[self.operator].format(self.key, ",".join(sorted(self.values)))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.matches_values((labels[self.key],) if self.key in labels else ())

    def matches_values(self, values: Collection[str]) -> bool:
        """`values` are all that an object has for the key."""
        match self.operator:
            case "In":
                return not self.values.isdisjoint(values)
            case "NotIn":
                return self.values.isdisjoint(values)
            case "Exists":
                return bool(values)
            case "DoesNotExist":
                return not values
        return False


@dataclass(frozen=True, slots=True)
class LabelSelector:
    """A label selector. It matches when all of its requirements do, so an empty one matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def parse(cls, selector: Object) -> Self:
        exact = sorted((selector.get("matchLabels") or {}).items())
        return cls(
            (
                *(Requirement(key, "In", frozenset([value])) for key, value in exact),
                *map(Requirement.parse, selector.get("matchExpressions") or ()),
            )
        )

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


def selector_text(workload: Object) -> str:
    """Of its `spec.selector`. That of a Service is a plain map, and a custom kind's may be anything.

    It is "" where there is none that can be read, which must not be taken for every pod.
    """
    try:
        selector = workload["spec"]["selector"]
        is_plain = not selector.keys() & {"matchLabels", "matchExpressions"}
        return str(LabelSelector.parse({"matchLabels": selector} if is_plain else selector))
    except MISREAD:
        return ""
