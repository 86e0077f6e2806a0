"""Detects a mass deletion: so many templates gone at once that it looks like an accident.

Each namespace is judged for itself, and as a part of the hub. There, another namespace weighs no more than a few
workloads, so that no single one can set off the hold for others, or keep it from them.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from ..._api.kinds.bindings import Binding
from ..._api.objects import ObjectKey
from ..selection.policies import NAMESPACE_POLICY

# Fewer missing templates than this are never a mass deletion, whatever their share.
MASS_DELETION = 10
_MAX_WEIGHT = MASS_DELETION // 2


@dataclass(frozen=True, slots=True)
class Count:
    """How many of a set of workloads have lost their template or policy, out of how many."""

    missing: int = 0
    total: int = 0

    @property
    def exceeded(self) -> bool:
        return _exceeds_limit(self.missing, self.total)


def _exceeds_limit(missing: Fraction | int, total: int) -> bool:
    return missing >= MASS_DELETION and missing * 2 >= total


@dataclass(frozen=True, slots=True)
class MassDeletionCheck:
    """The counts, by namespace, that decide whether deletions are held."""

    bound: Mapping[str, Count]
    placed: Mapping[str, Count]
    """Only workloads that have Works. Anybody can write a binding, so only these count for other namespaces."""

    @classmethod
    def of(
        cls, bindings: Iterable[Binding], placed: Container[ObjectKey], is_missing: Callable[[ObjectKey], bool]
    ) -> Self:
        # A Namespace that is sent by convention goes only when it is empty, and all of them would outweigh the rest.
        chosen = (binding for binding in bindings if binding.claim != NAMESPACE_POLICY)
        undecided = [binding.key for binding in chosen if not (binding.template_deleted or binding.deletion_confirmed)]
        missing = set(filter(is_missing, undecided))
        return cls(_counts(undecided, missing), _counts([key for key in undecided if key in placed], missing))

    def exceeded_in(self, namespace: str) -> Count | None:
        """The count that holds this namespace's deletions, if one does."""
        own = self.bound.get(namespace, Count())
        if own.exceeded:
            return own
        others = [count for name, count in self.placed.items() if name != namespace and count.total]
        missing = sum(
            Fraction(each.missing * min(each.total, _MAX_WEIGHT), each.total) for each in others if each.missing
        )
        if not _exceeds_limit(own.missing + missing, own.total + sum(min(each.total, _MAX_WEIGHT) for each in others)):
            return None
        return Count(sum(each.missing for each in (own, *others)), sum(each.total for each in (own, *others)))


def _counts(keys: list[ObjectKey], missing: Container[ObjectKey]) -> dict[str, Count]:
    gone = Counter(key.namespace for key in keys if key in missing)
    return {name: Count(gone[name], total) for name, total in Counter(key.namespace for key in keys).items()}
