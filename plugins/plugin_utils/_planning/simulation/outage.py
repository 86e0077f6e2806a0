"""Simulates an outage: some members go down and stay down, and the engine does what it would about that."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from ..._api.kinds.bindings import Binding
from ..._api.kinds.clusters import Cluster, is_pulled
from ..._api.kinds.placement import field_values
from ..._api.objects import Object, ObjectKey, dig
from ..._api.resources import CLUSTER
from ..._api.times import format_micro_time
from ..clusters.taints import wanted_taints
from ..features.failover.causes import taint_causes
from ..state.admission import readable_cluster
from ..state.snapshot import Snapshot
from ..workload.bind import BindResult
from ..workload.plan import Plan
from .converge import resume
from .planner import OfflinePlanner

SCOPES = ("cluster", "zone", "region", "provider")

# An outage is dated back, so that every toleration of it has run out while no other timer has moved.
_BEGAN = 1.0


def failure_domains(scope: str, clusters: Iterable[Cluster]) -> dict[str, list[str]]:
    """The members of each, by its name. One in several zones is in each of them."""
    domains = defaultdict(list)
    for cluster in clusters:
        for name in (cluster.name,) if scope == "cluster" else set(field_values(cluster, scope)):
            domains[name].append(cluster.name)
    return {name: sorted(domains[name]) for name in sorted(domains)}


@dataclass(frozen=True, slots=True)
class Outage:
    """Where the engine has come to rest."""

    down: frozenset[str]
    planner: OfflinePlanner
    decisions: Mapping[ObjectKey, BindResult]
    """For each workload that had a copy on those members, and any other that was planned again."""
    plans: Mapping[ObjectKey, Plan]
    """Only where a decision has changed anything."""

    @classmethod
    def of(cls, down: Collection[str], before: OfflinePlanner, settled: Mapping[ObjectKey, Plan]) -> Self:
        """`before` has converged, on the `settled` plans, and stays as it is. May run Lua."""
        clusters = (before.templates[ObjectKey(*CLUSTER.group_kind, "", name)] for name in down)
        planner = before.with_clusters(_taken_down(cluster, before.snapshot) for cluster in clusters)
        decisions: dict[ObjectKey, BindResult] = {}
        turns: dict[float, list[ObjectKey]] = defaultdict(list)
        for key, plan in settled.items():
            if not plan.binding.targets.isdisjoint(down):
                bound = planner.try_binding(key)
                decisions[key] = bound or plan.bound
                if bound is None or bound.binding != plan.binding:
                    turns[tolerated_seconds(plan.binding, down, planner.snapshot)].append(key)
        # Those that tolerate it for the shortest time get the survivors' room first.
        plans: dict[ObjectKey, Plan] = {}
        for seconds in sorted(turns):
            waiting = (key for key, plan in plans.items() if plan.bound.held)
            outcomes = resume(planner, {*turns[seconds], *waiting}, {**settled, **plans})
            plans |= {key: outcome.last for key, outcome in outcomes.items()}
        return cls(frozenset(down), planner, decisions | {key: plan.bound for key, plan in plans.items()}, plans)


def tolerated_seconds(binding: Binding, down: Iterable[str], snapshot: Snapshot) -> float:
    """How long its policy lets it stay on those of its members that are down; infinite if it never has to leave."""
    members = (snapshot.clusters[name] for name in down if name in binding.clusters)
    causes = (cause for member in members for cause in taint_causes(member, binding.policy_spec, snapshot))
    return min((cause.due - _BEGAN for cause in causes if cause.due <= snapshot.now), default=math.inf)


def _taken_down(cluster: Object, snapshot: Snapshot) -> Object:
    """A pull member takes its agent along, so nobody is left to say that it is not ready."""
    cluster = readable_cluster(cluster)
    others = [each for each in dig(cluster, "status", "conditions", default=()) if each.get("type") != "Ready"]
    times = {"lastProbeTime": format_micro_time(snapshot.now), "lastSeenTime": format_micro_time(_BEGAN)}
    # It is up for a moment first, so that one that is down already gets new taints too.
    for ready in ("True", "Unknown" if is_pulled(cluster) else "False"):
        conditions = [{"type": "Ready", "status": ready}, *others]
        cluster = {**cluster, "status": {**(cluster.get("status") or {}), "conditions": conditions, "flotilla": times}}
        taints = wanted_taints(cluster, snapshot.taint_policies, _BEGAN)
        cluster = {**cluster, "spec": {**(cluster.get("spec") or {}), "taints": taints}}
    return cluster
