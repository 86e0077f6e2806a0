"""Moves the replicas that a member cannot schedule to members that have room. No replica that runs is moved.

The timer is the time at which a Work's status first told of those pods, so it runs on between runs. The binding keeps
what each such member could schedule as its *ceiling*, and no later move of ours exceeds that: replicas never bounce.
"""

import bisect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..._api.kinds.bindings import Binding
from ..._api.objects import GroupKind, Object, dig
from ..._api.times import format_time, parse_time
from ..clusters.readiness import looks_down
from ..placement import Decision
from ..state.member_status import MemberStatus
from ..state.requeue import RequeueHints
from .scheduling import Schedule, Scheduler, wants_rebalance

# When these scale down, the pods without a node go first. A StatefulSet might stop one that runs.
_KINDS = frozenset(
    {
        GroupKind("", "ReplicationController"),
        GroupKind("apps", "Deployment"),
        GroupKind("apps", "ReplicaSet"),
        GroupKind("apps.kruise.io", "CloneSet"),
        GroupKind("apps.openshift.io", "DeploymentConfig"),
        GroupKind("argoproj.io", "Rollout"),
    }
)


class _Stuck(NamedTuple):
    """The unschedulable replicas on one member."""

    replicas: int
    since: float


def with_relevant_ceilings(binding: Binding, scheduler: Scheduler) -> Binding:
    """A ceiling says nothing of pods with other needs, and a rebalance starts afresh."""
    if not binding.ceilings:
        return binding
    stored = scheduler.workload.binding
    is_alike = stored is not None and stored.requirements == binding.requirements
    holds = is_alike and binding.policy_spec.descheduling and not wants_rebalance(binding)
    kept = {name: most for name, most in binding.ceilings.items() if holds and name in scheduler.snapshot.clusters}
    return replace(binding, ceilings=kept, descheduled_at=binding.descheduled_at if kept else "")


@dataclass(frozen=True, slots=True)
class Descheduler:
    """Deschedules one workload, and notes in `waits` the timers and probes that it has to wait for."""

    scheduler: Scheduler
    copy_on: Callable[[str], MemberStatus]
    waits: RequeueHints
    excluded: Mapping[str, str]

    def relieve(self, binding: Binding, schedule: Schedule, *, may_evict: bool) -> tuple[Binding, Schedule]:
        settings = binding.policy_spec.descheduling
        if settings is None or binding.key.group_kind not in _KINDS or self._is_moving(binding, schedule):
            return binding, schedule
        stuck = {name: found for name in sorted(binding.clusters) if (found := self._stuck_on(name, binding))}
        deadlines = {name: found.since + settings.after_seconds for name, found in stuck.items()}
        due = [name for name, deadline in deadlines.items() if self._is_due(name, deadline)]
        if not due:
            return binding, schedule
        fitting = {name: binding.clusters[name] - found.replicas for name, found in stuck.items()}
        decision = self._largest_move(binding, {name: stuck[name].replicas for name in due}, fitting)
        if decision is None or decision.clusters is None:
            return binding, replace(schedule, watches_fleet=True)
        receivers = [name for name, count in decision.clusters.items() if count > binding.clusters.get(name, 0)]
        if not self.waits.are_seen(receivers, max(deadlines[name] for name in due)):
            return binding, schedule
        if not may_evict:
            return binding, replace(schedule, throttled=True)
        moved, placed = self.scheduler.record(binding, decision)
        relieved = [name for name in due if moved.clusters.get(name, 0) < binding.clusters[name]]
        ceilings = {**binding.ceilings, **{name: fitting[name] for name in relieved}}
        moved = replace(moved, ceilings=ceilings, descheduled_at=format_time(self.scheduler.snapshot.now))
        return moved, replace(placed, evicted=tuple(relieved))

    def _is_moving(self, binding: Binding, schedule: Schedule) -> bool:
        stored = self.scheduler.workload.binding
        has_changed = stored is None or stored.clusters != binding.clusters
        return has_changed or schedule.failed or schedule.throttled or bool(binding.surplus)

    def _stuck_on(self, cluster: str, binding: Binding) -> _Stuck | None:
        work, share = self.scheduler.workload.works.get(cluster), binding.clusters[cluster]
        if work is None or work.replicas != share or work.retain_replicas or binding.policy_spec.suspends(cluster):
            return None
        # A rollout decides about a revision that it is still rolling out.
        if cluster in (binding.progress.running if binding.progress else self.scheduler.rolling_out):
            return None
        copy = self.copy_on(cluster)
        causes = [cause for cause in copy.causes if cause.reason == "Unschedulable" and not cause.outdated]
        if not (causes and copy.current and copy.report) or _is_updating(copy.report.status):
            return None
        ready = dig(copy.report.status, "readyReplicas")
        replicas = min(sum(cause.pods for cause in causes), share - (ready if isinstance(ready, int) else 0))
        since = max(parse_time(cause.since) or self.scheduler.snapshot.now for cause in causes)
        return _Stuck(replicas, since) if replicas > 0 else None

    def _is_due(self, cluster: str, deadline: float) -> bool:
        event = f"its unschedulable replicas on {cluster} are due to move"
        return self.waits.has_passed(deadline, event) and self.waits.are_synced([cluster], deadline)

    def _largest_move(self, binding: Binding, due: Mapping[str, int], fitting: Mapping[str, int]) -> Decision | None:
        """Of as many of the `due` replicas as the other members have room for."""
        clusters = self.scheduler.snapshot.clusters
        unfit = (name for name, each in clusters.items() if looks_down(each) or binding.policy_spec.suspends(name))
        ceilings = {**binding.ceilings, **fitting, **dict.fromkeys(unfit, 0)}

        def move(count: int) -> Decision | None:
            staying = _less(binding.clusters, due, count)
            decision = self.scheduler.decide_within(replace(binding, clusters=staying), self.excluded, ceilings)
            shares = decision.clusters
            return decision if shares and all(shares.get(name, 0) >= staying[name] for name in staying) else None

        counts = range(1, sum(due.values()) + 1)
        if whole := move(len(counts)):
            return whole
        most = bisect.bisect_left(counts, True, key=lambda count: move(count) is None)
        return move(most) if most else None


def _is_updating(status: Object | None) -> bool:
    """With a lower count, a rolling update stops more of the earlier pods, which may be the only ones that run."""
    replicas, updated = dig(status, "replicas"), dig(status, "updatedReplicas")
    return isinstance(replicas, int) and isinstance(updated, int) and updated < replicas


def _less(shares: Mapping[str, int], due: Mapping[str, int], count: int) -> dict[str, int]:
    """`shares` without the first `count` of the `due` replicas."""
    left = dict(shares)
    for name, replicas in due.items():
        taken = min(replicas, count)
        left[name] -= taken
        count -= taken
    return {name: share for name, share in left.items() if share}
