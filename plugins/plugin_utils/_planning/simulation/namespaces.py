"""What the namespace controller would find and write, once the simulated workloads are placed."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..._api.objects import Object, ObjectKey
from ..._api.resources import NAMESPACE, WORK
from ..state.namespace_index import NamespaceIndex, may_be_made
from ..state.snapshot import Snapshot
from ..workload.namespaces import plan_namespace, source_of
from ..workload.notices import Notice
from .converge import SimulatedResult


class SimulatedNamespaces(NamedTuple):
    edited: frozenset[str]
    """Those whose change would be passed on. Only a member knows whether it made them, and so whether they change."""
    notices: list[Notice]


def simulate_namespaces(
    objects: Mapping[ObjectKey, Object],
    real: Mapping[str, Object],
    outcomes: Iterable[SimulatedResult],
    snapshot: Snapshot,
) -> SimulatedNamespaces:
    index, clusters = NamespaceIndex(), dict[str, set[str]]()
    for key, obj in objects.items():
        if key.group_kind == WORK.group_kind:
            index.record(None, obj)
    for outcome in outcomes:
        clusters.setdefault(outcome.last.workload.key.namespace, set()).update(outcome.works)
    plans = [
        plan_namespace(source, clusters[name], snapshot)
        for name in filter(may_be_made, clusters)
        if (source := source_of(objects.get(ObjectKey(*NAMESPACE.group_kind, "", name)), real.get(name)))
    ]
    edited = frozenset(plan.name for plan in plans if plan.writes(index, snapshot.now))
    return SimulatedNamespaces(edited, [notice for plan in plans for notice in plan.notices])
