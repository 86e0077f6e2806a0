"""Brings a workload back to the clusters that its placement prefers, once they have been fit for long enough.

Nothing is given up before the returning copies are healthy: a cluster that is left gets an eviction task, and one
that only shrinks keeps its replicas as a surplus, as after any move.
"""

from collections.abc import Mapping
from dataclasses import replace

from ...._api.kinds.bindings import Binding, Eviction
from ...._api.kinds.policy_spec import PurgeMode
from ...._api.kinds.rollouts import Phase
from ...._api.times import format_micro_time, format_time, parse_time
from ...clusters.readiness import looks_down
from ...placement import Decision
from ...state.requeue import RequeueHints
from ..scheduling import Schedule, Scheduler


def fail_back(
    binding: Binding,
    schedule: Schedule,
    excluded: Mapping[str, str],
    scheduler: Scheduler,
    waits: RequeueHints,
    *,
    may_evict: bool,
) -> tuple[Binding, Schedule]:
    settings = None if scheduler.follows else binding.policy_spec.failback
    if settings is None:
        forgets = binding.displaced_from or binding.failback_since
        return replace(binding, displaced_from=(), failback_since="") if forgets else binding, schedule
    snapshot = scheduler.snapshot
    displaced = {*binding.displaced_from, *schedule.evicted} & snapshot.clusters.keys() - binding.clusters.keys()
    binding = replace(binding, displaced_from=tuple(sorted(displaced)))
    schedule = replace(schedule, watches_fleet=bool(displaced))
    is_busy = _is_busy(binding, schedule) or scheduler.rolling_out
    ideal = None if is_busy else scheduler.decide_within(binding, excluded, binding.ceilings, reschedule=True)
    returning = _returning(binding, ideal, scheduler) if ideal else []
    if ideal is None or not returning:
        return replace(binding, failback_since=""), schedule

    binding = replace(binding, failback_since=binding.failback_since or format_micro_time(snapshot.now))
    fit_since = max(
        parse_time(binding.failback_since) or 0, *(snapshot.clusters[name].ready_since for name in returning)
    )
    due = fit_since + settings.after_seconds
    if not (waits.has_passed(due, "its failback is due") and waits.are_seen(returning, due)):
        return binding, replace(schedule, watches_fleet=True)
    if not may_evict:
        return binding, replace(schedule, throttled=True)
    return _move(binding, ideal, scheduler)


def _is_busy(binding: Binding, schedule: Schedule) -> bool:
    rolling_out = binding.progress is not None and binding.progress.phase is Phase.PROGRESSING
    return schedule.failed or bool(schedule.evicted or schedule.throttled or binding.surplus) or rolling_out


def _returning(binding: Binding, ideal: Decision, scheduler: Scheduler) -> list[str]:
    clusters, placement = scheduler.snapshot.clusters, scheduler.placement
    newcomers = sorted((ideal.clusters or {}).keys() - binding.clusters.keys())
    if any(looks_down(clusters[name]) or binding.policy_spec.suspends(name) for name in newcomers):
        return []
    if not placement.needs_capacity or set(newcomers) & set(binding.displaced_from):
        return newcomers
    # Free capacity shifts all the time, and is by itself no reason to move.
    rank = {group.name: index for index, group in enumerate(placement.groups)}
    return newcomers if rank.get(ideal.affinity_name, 0) < rank.get(binding.affinity_name, 0) else []


def _move(binding: Binding, ideal: Decision, scheduler: Scheduler) -> tuple[Binding, Schedule]:
    moved, schedule = scheduler.record(binding, ideal)
    shrunk = (name for name, count in binding.clusters.items() if moved.clusters.get(name, count) < count)
    left = sorted(binding.clusters.keys() - moved.clusters.keys())
    tasks = [
        Eviction(
            cluster=name,
            purge_mode=PurgeMode.DIRECTLY if binding.policy_spec.failover.forbids_overlap else PurgeMode.GRACEFULLY,
            reason="Failback",
            message=f"it returns to {', '.join(sorted(moved.clusters))}",
            started=format_time(scheduler.snapshot.now),
            replicas=None if binding.replicas is None else binding.clusters[name],
        )
        for name in left
    ]
    returned = replace(
        moved,
        evictions=(*binding.evictions, *tasks),
        displaced_from=tuple(name for name in binding.displaced_from if name not in moved.clusters),
        failback_since="",
    )
    return returned, replace(schedule, evicted=tuple(sorted({*left, *shrunk})))
