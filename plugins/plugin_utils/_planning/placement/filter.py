"""Filters clusters by a policy's placement and a workload's kind, like the scheduler's filter phase."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum

from ..._api.kinds.clusters import Cluster, Taint
from ..._api.kinds.placement import AffinityGroup, Bounds, Placement
from ..._api.names import NOT_READY_TAINT
from .topology import assign_domains

_NOT_READY = Taint(NOT_READY_TAINT, "NoSchedule")


class Exclusion(Enum):
    """Why a cluster is filtered out. Each value is the text after a count: of one cluster, and of several."""

    AFFINITY = ("excluded by clusterAffinity", "excluded by clusterAffinity")
    NOT_GRANTED = ("is not granted to the namespace", "are not granted to the namespace")
    LEAVING = ("is leaving the fleet", "are leaving the fleet")
    AVOIDED = ("is barred by an eviction", "are barred by an eviction")
    TOPOLOGY = ("lacks a field that spreadConstraints need", "lack a field that spreadConstraints need")
    NOT_READY = ("is not ready", "are not ready")
    TAINT = ("has an untolerated taint", "have an untolerated taint")
    API = ("does not serve the kind", "do not serve the kind")
    WORKLOAD_AFFINITY = ("excluded by workload affinity", "excluded by workload affinity")
    WORKLOAD_ANTI_AFFINITY = ("excluded by workload anti-affinity", "excluded by workload anti-affinity")

    def counted(self, count: int) -> str:
        one, several = self.value
        return f"{count} {one if count == 1 else several}"


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Why one cluster is filtered out, with the detail for its message."""

    cause: Exclusion
    detail: str
    """A clause, such as "it is not ready"."""


@dataclass(frozen=True, slots=True)
class FilterResult:
    """The clusters that a policy allows, with their weights and bounds, and why it excludes the others."""

    tiers: Mapping[str, int]
    """The clusters that the policy allows, by name: 0 in the group itself, then 1, 2, ... in its overflow groups."""
    excluded: Mapping[str, Obstacle]
    """All the others."""
    closed: Mapping[str, Obstacle]
    """Allowed clusters that keep what they have, but take no newcomer."""
    weights: Mapping[str, int]
    """The static weights of the allowed clusters that have one."""
    domains: Mapping[str, str]
    """The failure domain that each allowed cluster counts for, where the policy spreads over any."""
    bounds: Mapping[str, Bounds]
    """The replica bounds of the allowed clusters that have any."""


def filter_clusters(
    clusters: Collection[Cluster], placement: Placement, group: AffinityGroup, api_version: str, kind: str
) -> FilterResult:
    tiers, excluded, closed, weights, bounds = {}, {}, {}, {}, {}
    outside = f"the affinity group {group.name}" if group.name else "clusterAffinity"
    mismatch = Obstacle(Exclusion.AFFINITY, f"it does not match {outside}")
    for cluster in clusters:
        tier = tier_of(cluster, group)
        if tier is None:
            excluded[cluster.name] = mismatch
        elif obstacle := _unusable(cluster, placement):
            excluded[cluster.name] = obstacle
        else:
            tiers[cluster.name] = tier
            if obstacle := _closed(cluster, placement, api_version, kind):
                closed[cluster.name] = obstacle
            if matching := [rule.weight for rule in placement.weights if rule.target.matches(cluster)]:
                weights[cluster.name] = max(matching)
            first = next((rule for rule in placement.bounds if rule.target.matches(cluster)), None)
            if first and placement.divided:
                bounds[cluster.name] = first.bounds
    # Closed clusters take part, so that a taint on one cannot change the zone that another counts for.
    allowed = (cluster for cluster in clusters if cluster.name in tiers)
    topology = placement.topology_spread if placement.spreads else None
    domains = assign_domains(allowed, topology) if topology else {}
    return FilterResult(tiers, excluded, closed, weights, domains, bounds)


def tier_of(cluster: Cluster, group: AffinityGroup) -> int | None:
    tiers = enumerate((group, *group.overflow))
    return next((tier for tier, member in tiers if member.affinity.matches(cluster)), None)


def is_down(cluster: Cluster, placement: Placement) -> bool:
    """Not ready, under a policy that minds."""
    return not cluster.ready and not _tolerated(_NOT_READY, placement)


def why_not_granted(namespace: str, members: str) -> str:
    return f"no ClusterGrant gives {members} to the namespace {namespace}"


def _tolerated(taint: Taint, placement: Placement) -> bool:
    return any(toleration.tolerates(taint) for toleration in placement.tolerations)


def _unusable(cluster: Cluster, placement: Placement) -> Obstacle | None:
    if cluster.leaving:
        return Obstacle(Exclusion.LEAVING, "it is leaving the fleet")
    for constraint in placement.spread:
        # As in Karmada, a field is needed even by a constraint that is otherwise ignored.
        is_needed = constraint.field or (placement.spreads and constraint is placement.topology_spread)
        if is_needed and constraint.field != "cluster" and not constraint.domains_of(cluster):
            return Obstacle(Exclusion.TOPOLOGY, f"it has no {constraint.subject}, which spreadConstraints need")
    return None


def _closed(cluster: Cluster, placement: Placement, api_version: str, kind: str) -> Obstacle | None:
    if is_down(cluster, placement):
        return Obstacle(Exclusion.NOT_READY, "it is not ready")
    for taint in cluster.taints:
        if taint.effect in ("NoSchedule", "NoExecute") and not _tolerated(taint, placement):
            return Obstacle(Exclusion.TAINT, f"its taint {taint} is not tolerated")
    if not cluster.serves(api_version, kind):
        return Obstacle(Exclusion.API, f"it does not serve {kind} in {api_version}")
    return None
