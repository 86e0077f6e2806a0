"""Estimates how much of a workload fits in a cluster: the least that its totals, its nodes and its quotas allow."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeAlias

from ...._api.errors import InvalidInput
from ...._api.kinds.clusters import Cluster
from .footprint import Footprint
from .millis import Millis, less, times_in, to_millis
from .nodes import Nodes
from .quotas import MemberQuota
from .summary import is_within_bounds

AMPLE = 2**31
"""More than any workload's replicas: the room in a cluster that was never measured."""


@dataclass(frozen=True, slots=True)
class Room:
    """What one cluster has free."""

    totals: Millis | None = None
    """None where nothing was measured."""
    nodes: Nodes | None = None
    """None where only the totals are known."""
    quotas: Mapping[str, Sequence[MemberQuota]] = field(default_factory=dict)
    """By namespace."""

    @classmethod
    def of(cls, cluster: Cluster) -> Self:
        """One that was never probed, as in an offline plan, has ample room. One that is not measured yet has none."""
        if cluster.free is None:
            return cls(None if cluster.observations.probed is None else {})
        totals = to_millis(cluster.free)
        if not is_within_bounds(cluster.room):
            return cls(totals)
        try:
            return cls(totals, _nodes_of(cluster, totals), _quotas_of(cluster))
        except InvalidInput:  # One agent's absurd quantity must not stop every placement.
            return cls(totals)

    def count(self, footprint: Footprint) -> int:
        """How many more of its units fit."""
        if self.totals is None or not footprint.pods:
            return AMPLE
        count = min(AMPLE, times_in(self.totals, footprint.total.items()))
        if count and self.nodes:
            count = min(count, self.nodes.count(footprint))
        allowed = (quota.count(footprint) for quota in self.quotas.get(footprint.namespace, ()))
        return min([count, *(each for each in allowed if each is not None)])

    def less(self, footprint: Footprint, units: int) -> Self:
        if self.totals is None:
            return self
        quotas = self.quotas
        if own := quotas.get(footprint.namespace):
            quotas = {**quotas, footprint.namespace: [quota.less(footprint, units) for quota in own]}
        nodes = self.nodes.less(footprint, units) if self.nodes else None
        return type(self)(less(self.totals, footprint.total.items(), units), nodes, quotas)

    def restriction(self, footprint: Footprint) -> str:
        """What limits these pods in a cluster that may well look empty, as a clause; otherwise ""."""
        if self.nodes and self.nodes.pools and not self.nodes.admit(footprint):
            return "no node suits its node selector, node affinity and tolerations"
        count, quotas = self.count(footprint), self.quotas.get(footprint.namespace, ())
        tightest = next((quota for quota in quotas if quota.count(footprint) == count), None)
        return f"the ResourceQuota {tightest.name} limits it" if tightest else ""


RoomOf: TypeAlias = Callable[[str], Room]
"""A cluster's room by its name."""


def _nodes_of(cluster: Cluster, totals: Millis) -> Nodes | None:
    if cluster.can_grow:  # Nobody knows what its next nodes will be like.
        return None
    if "pools" in cluster.room:
        return Nodes.parse(cluster.room)
    return Nodes.of_grades(cluster.grades, totals) if cluster.grades else None


def _quotas_of(cluster: Cluster) -> dict[str, list[MemberQuota]]:
    quotas = defaultdict(list)
    for stored in cluster.room.get("quotas") or ():
        quotas[stored["namespace"]].append(MemberQuota.parse(stored))
    return dict(quotas)
