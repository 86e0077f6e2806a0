"""Label selectors."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from .objects import Object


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
        if self.operator in ("In", "NotIn"):
            return f"{self.key} {self.operator.lower()} ({','.join(sorted(self.values))})"
        return self.key if self.operator == "Exists" else f"!{self.key}"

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
