"""Fits pods on a member's nodes, one node at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from ...._api.kinds.clusters import Amounts, Taint, parse_amounts
from ...._api.objects import Object
from ...._api.selectors import Requirement
from .footprint import Footprint, PodNeeds
from .millis import Millis, less, times_in, to_millis


class NodeGroup(NamedTuple):
    """Nodes that each have the same room."""

    size: int
    free: Millis


@dataclass(frozen=True, slots=True)
class NodePool:
    """Nodes that admit the same pods."""

    labels: Mapping[str, str]
    unknown_labels: frozenset[str] | None
    """The keys that `labels` says nothing about; None for all. Whatever a pod asks of those counts as met."""
    taints: tuple[Taint, ...]
    groups: tuple[NodeGroup, ...]

    def admits(self, pod: PodNeeds) -> bool:
        is_tolerated = all(any(each.tolerates(taint) for each in pod.tolerations) for taint in self.taints)
        return is_tolerated and any(all(map(self._meets, term)) for term in pod.terms)

    def _meets(self, requirement: Requirement) -> bool:
        if self.unknown_labels is None or requirement.key in self.unknown_labels:
            return True
        if requirement.operator not in ("Gt", "Lt"):
            return requirement.matches(self.labels)
        try:
            value, (bound,) = int(self.labels[requirement.key]), map(int, requirement.values)
        except (KeyError, ValueError):
            return False
        return value > bound if requirement.operator == "Gt" else value < bound


@dataclass(frozen=True, slots=True)
class Nodes:
    """The usable nodes of one member."""

    pools: tuple[NodePool, ...]

    @classmethod
    def parse(cls, summary: Object) -> Self:
        shared, omitted = summary.get("labels") or {}, frozenset(summary.get("omittedLabels") or ())

        def pool(stored: Object) -> NodePool:
            groups = (NodeGroup(each["count"], to_millis(parse_amounts(each.get("free")))) for each in stored["nodes"])
            taints = map(Taint.parse, stored.get("taints") or ())
            return NodePool(shared | (stored.get("labels") or {}), omitted, tuple(taints), tuple(groups))

        return cls(tuple(map(pool, summary["pools"])))

    @classmethod
    def of_grades(cls, grades: Sequence[tuple[int, Amounts]], totals: Millis) -> Self:
        """Only the totals limit a resource that the grades do not name."""
        groups = (NodeGroup(count, {**totals, **to_millis(least)}) for count, least in grades)
        return cls((NodePool({}, None, (), tuple(groups)),))

    def admit(self, footprint: Footprint) -> bool:
        """Whether each pod has a node that it may run on, however full."""
        return all(any(pool.admits(pod) for pool in self.pools) for pod, _count in footprint.pods)

    def count(self, footprint: Footprint) -> int:
        """For components, only the first copy is packed: beyond that, the count merely ranks clusters."""
        if len(footprint.pods) > 1 and not self._holds_one(footprint):
            return 0
        return min(self._count(pod) // count for pod, count in footprint.pods)

    def less(self, footprint: Footprint, units: int) -> Self:
        nodes = self
        for pod, count in self._hardest_first(footprint):
            nodes = nodes._with_pods(pod, count * units)
        return nodes

    def _count(self, pod: PodNeeds) -> int:
        groups = (group for pool in self.pools if pool.admits(pod) for group in pool.groups)
        return sum(group.size * times_in(group.free, pod.requests) for group in groups)

    def _holds_one(self, footprint: Footprint) -> bool:
        nodes = self
        for pod, count in self._hardest_first(footprint):
            if nodes._count(pod) < count:
                return False
            nodes = nodes._with_pods(pod, count)
        return True

    def _hardest_first(self, footprint: Footprint) -> Sequence[tuple[PodNeeds, int]]:
        pods = footprint.pods
        return sorted(pods, key=lambda each: self._count(each[0])) if len(pods) > 1 else pods

    def _with_pods(self, pod: PodNeeds, count: int) -> Self:
        """The fullest nodes take them, which keeps the large gaps for large pods. What does not fit is left out."""
        places = sorted(
            (times_in(group.free, pod.requests), pool_index, group_index)
            for pool_index, pool in enumerate(self.pools)
            if pool.admits(pod)
            for group_index, group in enumerate(pool.groups)
        )
        groups = [list(pool.groups) for pool in self.pools]
        for each_holds, pool_index, group_index in places:
            group = groups[pool_index][group_index]
            if taken := min(count, each_holds * group.size):
                groups[pool_index][group_index], *others = _filled(group, pod, taken, each_holds)
                groups[pool_index] += others
                count -= taken
        pools = (replace(pool, groups=tuple(own)) for pool, own in zip(self.pools, groups, strict=True))
        return type(self)(tuple(pools))


def _filled(group: NodeGroup, pod: PodNeeds, count: int, each_holds: int) -> Iterator[NodeGroup]:
    """The group's nodes that become full, the one that takes the rest, and those that take none."""
    full, rest = divmod(count, each_holds)
    for size, pods in ((full, each_holds), (int(rest > 0), rest), (group.size - full - (rest > 0), 0)):
        if size:
            yield NodeGroup(size, less(group.free, pod.requests, pods))
