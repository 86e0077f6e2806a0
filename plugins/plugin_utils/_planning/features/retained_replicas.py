"""Workloads whose members keep their own replica counts."""

from collections.abc import Mapping
from dataclasses import replace

from ..._api import names
from ..._api.kinds.bindings import MAX_REPLICAS, Binding
from ..._api.kinds.works import Work
from ..._api.objects import Object, dig, labels_of
from ..._api.resources import HPA
from ..state.binding_index import BindingIndex
from ..state.snapshot import Snapshot, Workload
from .scheduling import Schedule, Scheduler


def scale_target(workload: Workload) -> Object | None:
    """What the template scales, if it is an autoscaler."""
    target = dig(workload.template, "spec", "scaleTargetRef")
    if workload.key.group_kind != HPA.group_kind or not target:
        return None
    return {
        "apiVersion": target.get("apiVersion") or "v1",
        "kind": target["kind"],
        "namespace": workload.key.namespace,
        "name": target["name"],
    }


def retaining_clusters(
    workload: Workload, template: Object, snapshot: Snapshot, binding_index: BindingIndex
) -> frozenset[str]:
    if labels_of(template).get(names.RETAIN_REPLICAS_LABEL) == "true":
        return frozenset(snapshot.clusters)
    return binding_index.autoscaled_on(workload.key)


def taking_over(workload: Workload, binding: Binding) -> frozenset[str]:
    """The clusters that have yet to apply a count from the hub, as when a move has added to their share."""

    is_moving = bool(binding.evictions or workload.works.keys() - binding.clusters.keys())

    def is_owed(cluster: str, work: Work) -> bool:
        raised = is_moving and binding.clusters[cluster] > (work.replicas or 0)
        return raised or not (work.retain_replicas or work.applied)

    return frozenset(name for name, work in workload.works.items() if name in binding.clusters and is_owed(name, work))


def is_scaled_by_hand(stored: Binding, count: int | None) -> bool:
    """Whether the template's count is neither what it was, nor the members' total that was written to it."""
    return None not in (count, stored.seen_replicas) and count not in (stored.seen_replicas, stored.replicas)


def members_counts(workload: Workload, assigned: Mapping[str, int], retaining: frozenset[str]) -> dict[str, int] | None:
    """`assigned` with the counts that members have chosen, or None where no member has a say yet."""
    chosen = {}
    for cluster in retaining.intersection(assigned, workload.works):
        report = workload.works[cluster].report
        if report and report.replicas is not None and 0 <= report.replicas <= MAX_REPLICAS:
            chosen[cluster] = report.replicas
    return {**assigned, **chosen} if chosen else None


def schedule_with_newcomers(
    scheduler: Scheduler, binding: Binding, avoid: Mapping[str, str]
) -> tuple[Binding, Schedule]:
    """When the members raise their total, one that has a weight and no copy starts at its share of that.

    The others keep their counts, which are not the hub's to lower.
    """
    decision, stored = scheduler.decide(binding, avoid), scheduler.workload.binding
    before = stored.clusters if stored else {}
    has_grown = before.keys() == binding.clusters.keys() and sum(before.values()) < sum(binding.clusters.values())
    if has_grown and decision.clusters == binding.clusters and not scheduler.placement.divides_by_capacity:
        divided = scheduler.decide(replace(binding, clusters=before), avoid)
        if divided.clusters and divided.clusters.keys() > before.keys():
            clusters = {**divided.clusters, **binding.clusters}
            binding, decision = replace(binding, replicas=sum(clusters.values())), replace(divided, clusters=clusters)
    return scheduler.record(binding, decision)
