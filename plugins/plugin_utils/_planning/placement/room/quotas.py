"""Fits pods into what a member's ResourceQuotas have left."""

from dataclasses import dataclass, replace
from typing import Self

from ...._api.kinds.clusters import parse_amounts
from ...._api.objects import Object
from ...._api.selectors import Requirement
from .footprint import Footprint, PodNeeds, total_of
from .millis import Millis, less, times_in, to_millis


@dataclass(frozen=True, slots=True)
class MemberQuota:
    """One ResourceQuota on a member."""

    name: str
    free: Millis
    """Of the resources that it limits."""
    scopes: tuple[Requirement, ...]

    @classmethod
    def parse(cls, stored: Object) -> Self:
        scopes = map(Requirement.parse, stored.get("scopes") or ())
        return cls(stored["name"], to_millis(parse_amounts(stored.get("free"))), tuple(scopes))

    def count(self, footprint: Footprint) -> int | None:
        """None where it sets these pods no limit."""
        charges = self._charges(footprint)
        return times_in(self.free, charges) if charges else None

    def less(self, footprint: Footprint, units: int) -> Self:
        return replace(self, free=less(self.free, self._charges(footprint), units))

    def _charges(self, footprint: Footprint) -> list[tuple[str, int]]:
        covered = ((pod, count) for pod, count in footprint.pods if all(_is_in(each, pod) for each in self.scopes))
        return [(resource, amount) for resource, amount in total_of(covered).items() if resource in self.free]


def _is_in(scope: Requirement, pod: PodNeeds) -> bool:
    """A binding tells of no deadline and no pod affinity, so a pod counts as having neither."""
    if scope.key == "PriorityClass":
        return scope.matches_values([pod.priority_class] if pod.priority_class else [])
    is_best_effort = all(resource not in ("cpu", "memory") for resource, _amount in pod.requests)
    return scope.key in ("NotTerminating", "BestEffort" if is_best_effort else "NotBestEffort")
