"""A typed view of a policy's `placement`, with the defaults that Karmada's API server and webhooks would add."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Self

from ..objects import Object, dig
from ..selectors import LabelSelector, Requirement
from .clusters import Cluster, Taint

_ANY_LABELS = LabelSelector()


def field_values(cluster: Cluster, field: str) -> tuple[str, ...]:
    """What a cluster has for `provider`, `region` or `zone`. Only a zone can have several values."""
    if field == "zone":
        return cluster.zones
    value = {"provider": cluster.provider, "region": cluster.region}.get(field)
    return (value,) if value else ()


@dataclass(frozen=True, slots=True)
class ClusterAffinity:
    """A cluster selector. A cluster must match all of its parts, so an empty one matches every cluster."""

    names: frozenset[str] = frozenset()
    exclude: frozenset[str] = frozenset()
    labels: LabelSelector = _ANY_LABELS
    fields: tuple[Requirement, ...] = ()

    @classmethod
    def parse(cls, obj: Object | None) -> Self:
        return cls(
            names=frozenset(dig(obj, "clusterNames", default=())),
            exclude=frozenset(dig(obj, "exclude", default=())),
            labels=LabelSelector.parse(dig(obj, "labelSelector", default={})),
            fields=tuple(map(Requirement.parse, dig(obj, "fieldSelector", "matchExpressions", default=()))),
        )

    def matches(self, cluster: Cluster) -> bool:
        return (
            cluster.name not in self.exclude
            and (not self.names or cluster.name in self.names)
            and self.labels.matches(cluster.labels)
            and all(each.matches_values(field_values(cluster, each.key)) for each in self.fields)
        )


@dataclass(frozen=True, slots=True)
class AffinityGroup:
    """One entry of `clusterAffinities`. A plain `clusterAffinity` is a single group with no name."""

    name: str = ""
    affinity: ClusterAffinity = ClusterAffinity()
    overflow: tuple[AffinityGroup, ...] = ()

    @classmethod
    def parse(cls, obj: Object) -> Self:
        overflow = tuple(map(cls.parse, obj.get("overflowAffinities") or ()))
        return cls(obj.get("affinityName") or "", ClusterAffinity.parse(obj), overflow)


@dataclass(frozen=True, slots=True)
class Toleration:
    """One entry of `clusterTolerations`. An empty key or effect stands for any."""

    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    seconds: int | None = None
    """How long a NoExecute taint is tolerated; None is for ever."""

    @classmethod
    def parse(cls, obj: Object) -> Self:
        return cls(
            key=obj.get("key") or "",
            operator=obj.get("operator") or "Equal",
            value=obj.get("value") or "",
            effect=obj.get("effect") or "",
            seconds=obj.get("tolerationSeconds"),
        )

    def tolerates(self, taint: Taint) -> bool:
        if self.key not in ("", taint.key) or self.effect not in ("", taint.effect):
            return False
        return self.operator == "Exists" or (self.operator == "Equal" and self.value == taint.value)


@dataclass(frozen=True, slots=True)
class SpreadConstraint:
    """Limits how many clusters, or groups of them, a workload is spread over."""

    field: str = "cluster"
    """`cluster`, `region`, `zone` or `provider`; empty for a constraint by label."""
    label: str = ""
    min_groups: int = 1
    max_groups: int | None = None

    @classmethod
    def parse(cls, obj: Object) -> Self:
        label = obj.get("spreadByLabel") or ""
        return cls(
            field=obj.get("spreadByField") or ("" if label else "cluster"),
            label=label,
            min_groups=obj.get("minGroups") or 1,
            max_groups=obj.get("maxGroups") or None,
        )

    @property
    def subject(self) -> str:
        """What it spreads by, for messages."""
        return self.field or f"label {self.label}"

    @property
    def unit(self) -> str:
        """What one of its groups is called."""
        return self.field or f"{self.label} group"

    def domains_of(self, cluster: Cluster) -> tuple[str, ...]:
        """The groups that a cluster can count for."""
        if self.label:
            return (cluster.labels[self.label],) if self.label in cluster.labels else ()
        return field_values(cluster, self.field)


@dataclass(frozen=True, slots=True)
class StaticWeight:
    """One entry of `staticWeightList`: the weight of each cluster that `target` matches."""

    target: ClusterAffinity
    weight: int

    @classmethod
    def parse(cls, obj: Object) -> Self:
        return cls(ClusterAffinity.parse(obj.get("targetCluster")), obj["weight"])


@dataclass(frozen=True, slots=True)
class Bounds:
    """The minimum and maximum replicas for one cluster."""

    least: int = 0
    most: int | None = None

    def clamp(self, count: int) -> int:
        return self.cap(max(count, self.least))

    def cap(self, count: int) -> int:
        return count if self.most is None else min(count, self.most)

    def beyond(self, count: int) -> Bounds:
        """The bounds on what may be added to `count`."""
        return Bounds(max(self.least - count, 0), None if self.most is None else max(self.most - count, 0))


UNBOUNDED = Bounds()


@dataclass(frozen=True, slots=True)
class BoundsRule:
    """One entry of `spec.flotilla.replicaBounds`."""

    target: ClusterAffinity
    bounds: Bounds

    @classmethod
    def parse(cls, obj: Object) -> Self:
        return cls(ClusterAffinity.parse(obj.get("clusters")), Bounds(obj.get("min") or 0, obj.get("max")))


class Strategy(Enum):
    """The `replicaScheduling` strategy: every cluster gets all replicas, or they are divided in one of three ways."""

    DUPLICATED = "Duplicated"
    STATIC_WEIGHTS = "static weights"
    DYNAMIC_WEIGHTS = "dynamic weights"
    AGGREGATED = "Aggregated"

    @classmethod
    def parse(cls, scheduling: Object | None) -> Strategy:
        # No `replicaScheduling` means Duplicated, but an empty one means Divided.
        if scheduling is None or scheduling.get("replicaSchedulingType") == "Duplicated":
            return cls.DUPLICATED
        if scheduling.get("replicaDivisionPreference") == "Aggregated":
            return cls.AGGREGATED
        return cls.DYNAMIC_WEIGHTS if dig(scheduling, "weightPreference", "dynamicWeight") else cls.STATIC_WEIGHTS


@dataclass(frozen=True, slots=True)
class Placement:
    """Says which clusters may run a workload, and how they share its replicas."""

    groups: tuple[AffinityGroup, ...] = (AffinityGroup(),)
    tolerations: tuple[Toleration, ...] = ()
    spread: tuple[SpreadConstraint, ...] = ()
    strategy: Strategy = Strategy.DUPLICATED
    weights: tuple[StaticWeight, ...] = ()
    affinity_label: str = ""
    """`workloadAffinity.affinity.groupByLabelKey`."""
    anti_affinity_label: str = ""
    """`workloadAffinity.antiAffinity.groupByLabelKey`."""
    bounds: tuple[BoundsRule, ...] = ()

    @classmethod
    def parse(cls, obj: Object | None, extensions: Object | None = None) -> Self:
        """`extensions` is the policy's `spec.flotilla`."""
        ordered = tuple(map(AffinityGroup.parse, dig(obj, "clusterAffinities", default=())))
        weights = dig(obj, "replicaScheduling", "weightPreference", "staticWeightList", default=())
        return cls(
            groups=ordered or (AffinityGroup(affinity=ClusterAffinity.parse(dig(obj, "clusterAffinity"))),),
            tolerations=tuple(map(Toleration.parse, dig(obj, "clusterTolerations", default=()))),
            spread=tuple(map(SpreadConstraint.parse, dig(obj, "spreadConstraints", default=()))),
            strategy=Strategy.parse(dig(obj, "replicaScheduling")),
            weights=tuple(map(StaticWeight.parse, weights)),
            affinity_label=dig(obj, "workloadAffinity", "affinity", "groupByLabelKey", default=""),
            anti_affinity_label=dig(obj, "workloadAffinity", "antiAffinity", "groupByLabelKey", default=""),
            bounds=tuple(map(BoundsRule.parse, dig(extensions, "replicaBounds", default=()))),
        )

    @property
    def divided(self) -> bool:
        return self.strategy is not Strategy.DUPLICATED

    @property
    def divides_by_capacity(self) -> bool:
        return self.strategy in (Strategy.DYNAMIC_WEIGHTS, Strategy.AGGREGATED)

    @property
    def spreads(self) -> bool:
        """Whether spread constraints choose among the clusters."""
        return self.strategy is not Strategy.STATIC_WEIGHTS and bool(self.spread)

    @property
    def needs_capacity(self) -> bool:
        """Whether free capacity can affect the result."""
        return self.divides_by_capacity or self.spreads

    @property
    def cluster_spread(self) -> SpreadConstraint:
        return next((constraint for constraint in self.spread if constraint.field == "cluster"), SpreadConstraint())

    @property
    def topology_spread(self) -> SpreadConstraint | None:
        """The one constraint by region, zone, provider or label that counts. As in Karmada, region comes first."""
        by_field = {constraint.field: constraint for constraint in reversed(self.spread)}
        return by_field.get("region") or by_field.get("zone") or by_field.get("provider") or by_field.get("")

    @property
    def warnings(self) -> tuple[str, ...]:
        """One for each field that is set and has no effect."""
        return (*self._spread_warnings(), *self._division_warnings())

    def _spread_warnings(self) -> Iterator[str]:
        if self.spread and self.strategy is Strategy.STATIC_WEIGHTS:
            yield "spreadConstraints are ignored under static weights; use dynamicWeight or Aggregated to apply them"
            return
        topology = self.topology_spread
        for constraint in self.spread:
            if topology and constraint.field != "cluster" and constraint is not topology:
                yield f"the spread constraint by {constraint.subject} is ignored beside the one by {topology.subject}"

    def _division_warnings(self) -> Iterator[str]:
        if self.weights and self.strategy is not Strategy.STATIC_WEIGHTS:
            yield f"staticWeightList is ignored under {self.strategy.value}"
        if self.bounds and not self.divided:
            yield "replicaBounds are ignored under Duplicated; use replicaSchedulingType: Divided"
        if not self.divides_by_capacity and any(group.overflow for group in self.groups):
            yield f"overflowAffinities are ignored under {self.strategy.value}; use dynamicWeight or Aggregated"
