"""Evicts a workload from clusters that are tainted, or on which it stays unhealthy.

An eviction needs all of: an expired timer, an observation made since then and in this run, a destination that is
seen to be up, and a fleet that mostly is. Its destination is stored in the same write as the eviction itself.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...._api.conditions import Condition, ConditionType, find_condition
from ...._api.editing import updated
from ...._api.kinds.bindings import Binding, Eviction
from ...._api.kinds.policy_spec import PurgeMode
from ...._api.times import format_time
from ...clusters.readiness import looks_down
from ...placement import Decision
from ...state.claim import Interpretation
from ...state.member_status import MemberStatus, status_as_given
from ...state.requeue import RequeueHints
from ..descheduling import Descheduler, with_relevant_ceilings
from ..jobs import unseen_runs, would_run_again
from ..retained_replicas import schedule_with_newcomers
from ..scheduling import Schedule, Scheduler, wants_rebalance
from ..withdrawals import Withdrawals
from .causes import DRAINED, UNHEALTHY, EvictionCause, health_causes, taint_causes
from .failback import fail_back
from .state_preservation import StateUnavailable, preserved_labels


class _Blocked(Exception):
    def __init__(self, reason: str, message: str, full: frozenset[str] = frozenset()) -> None:
        self.condition = Condition(ConditionType.FAILOVER_BLOCKED, True, reason, message)
        self.full = full


class Failover:
    """Schedules one workload, with any evictions. It records the timers and probes that it has to wait for."""

    def __init__(self, scheduler: Scheduler, interpretation: Interpretation, waits: RequeueHints) -> None:
        self._workload = scheduler.workload
        self._interpretation = interpretation
        self._snapshot = scheduler.snapshot
        self._scheduler = scheduler
        self._waits = waits

    def schedule(self, binding: Binding, *, may_evict: bool) -> tuple[Binding, Schedule]:
        placed, schedule = self._schedule(binding, may_evict=may_evict)
        moves = placed.clusters.keys() != binding.clusters.keys()
        if moves and (unseen := unseen_runs(self._workload, binding, self._snapshot, self._waits)):
            message = f"it may have finished on {', '.join(unseen)}, so it moves only after a fresh status from there"
            return binding, Schedule(
                Condition(ConditionType.SCHEDULED, None, "AwaitingObservation", message), watches_fleet=True
            )
        return placed, schedule

    def _schedule(self, binding: Binding, *, may_evict: bool) -> tuple[Binding, Schedule]:
        if skip_condition := self._scheduler.skip_condition(binding):
            return self._settling(binding), Schedule(skip_condition)
        binding = with_relevant_ceilings(self._forgetting_old_failures(binding), self._scheduler)
        excluded = dict(self._excluded(binding))
        blocked, moved, full = None, None, frozenset[str]()
        for due in self._attempts(binding):
            try:
                moved = self._evict(binding, due, excluded)
                break
            except _Blocked as block:
                blocked, full = block.condition, block.full
        awaited = self._waits.explanation(find_condition(binding.stored, ConditionType.FAILOVER_BLOCKED))
        if awaited and not (moved or blocked):
            blocked = Condition(
                ConditionType.FAILOVER_BLOCKED, True, "AwaitingObservation", f"a failover is due, but {awaited}"
            )
        if moved and may_evict:
            binding, schedule = moved
        else:
            binding, schedule = schedule_with_newcomers(self._scheduler, binding, excluded)
        binding = self._settling(binding)
        schedule = updated(
            schedule, blocked=blocked, full=schedule.full | full, throttled=moved is not None and not may_evict
        )
        returned, schedule = fail_back(binding, schedule, excluded, self._scheduler, self._waits, may_evict=may_evict)
        descheduler = Descheduler(self._scheduler, self._copy, self._waits, excluded)
        returned, schedule = descheduler.relieve(returned, schedule, may_evict=may_evict)
        return returned if returned.clusters == binding.clusters else self._settling(returned), schedule

    def _copy(self, cluster: str) -> MemberStatus:
        return status_as_given(cluster, self._workload, self._snapshot, self._interpretation.digest)

    def _forgetting_old_failures(self, binding: Binding) -> Binding:
        if not binding.failed_on:
            return binding
        revision = None if wants_rebalance(binding) else self._interpretation.revision
        return replace(binding, failed_on={name: old for name, old in binding.failed_on.items() if old == revision})

    def _excluded(self, binding: Binding) -> Iterator[tuple[str, str]]:
        """The clusters that the workload would only have to leave again."""
        for name in binding.failed_on.keys() - binding.clusters.keys():
            yield name, "this revision of the application failed there"
        if not binding.policy_spec.placement.tolerations:
            return  # Placement itself passes over every tainted cluster.
        for name, cluster in self._snapshot.clusters.items():
            causes = taint_causes(cluster, binding.policy_spec, self._snapshot) if cluster.taints else ()
            if name not in binding.clusters and any(cause.due <= self._snapshot.now for cause in causes):
                yield name, "the toleration of its taint has run out"

    def _attempts(self, binding: Binding) -> Iterator[dict[str, EvictionCause]]:
        """All that is due, by cluster; then the drains alone, which a failover that is blocked must not hold up."""
        latest_first = sorted(self._causes(binding), key=lambda cause: cause.due, reverse=True)
        expired = list(filter(self._is_due, latest_first))
        due = {cause.cluster: cause for cause in expired}
        drains = {cause.cluster: cause for cause in expired if cause.reason == DRAINED}
        if due:
            yield due
        if drains and drains != due:
            yield drains

    def _is_due(self, cause: EvictionCause) -> bool:
        if not self._waits.has_passed(cause.due, f"its eviction from {cause.cluster} is due"):
            return False
        if cause.reason == UNHEALTHY:
            return self._waits.are_synced([cause.cluster], cause.due)
        return self._waits.is_fresh(cause.cluster, cause.confirmed, cause.due)

    def _causes(self, binding: Binding) -> Iterator[EvictionCause]:
        for name in () if self._scheduler.follows else binding.clusters:
            cluster = self._snapshot.clusters.get(name)
            if cluster is None or not (cluster.taints or binding.policy_spec.failover.application):
                continue
            copy = self._copy(name)
            if copy.finished or name in binding.finished:
                continue  # It has run to its end, and must not run again elsewhere.
            yield from taint_causes(cluster, binding.policy_spec, self._snapshot)
            # The rollout decides about a revision that it is still rolling out.
            if name not in (binding.progress.running if binding.progress else self._scheduler.rolling_out):
                yield from health_causes(cluster, copy, binding.policy_spec)

    def _evict(
        self, binding: Binding, due: dict[str, EvictionCause], excluded: Mapping[str, str]
    ) -> tuple[Binding, Schedule] | None:
        """None while a destination, or half of the fleet, has yet to be seen up."""
        latest = max(cause.due for cause in due.values())
        noticed = max(cause.noticed for cause in due.values())
        is_fleet_up = all(cause.reason == DRAINED for cause in due.values()) or self._is_fleet_seen_up(noticed)
        avoid = {**excluded, **{name: cause.message for name, cause in due.items()}}
        decision = self._scheduler.decide(binding, avoid)
        receivers = self._receivers(binding, decision, due)
        if not (self._waits.are_seen(receivers, latest) and is_fleet_up):
            return None
        labels = self._state_of(due)
        placed, schedule = self._scheduler.record(binding, decision)
        failures = {name: self._interpretation.revision for name, cause in due.items() if cause.reason == UNHEALTHY}
        newcomers = placed.clusters.keys() - binding.clusters.keys() if labels else ()
        evicted = replace(
            placed,
            evictions=(*binding.evictions, *(self._task(due[name], binding) for name in sorted(due))),
            failed_on={**binding.failed_on, **failures},
            preserved_labels={**binding.preserved_labels, **dict.fromkeys(newcomers, labels)},
        )
        return evicted, replace(schedule, evicted=tuple(sorted(due)))

    def _is_fleet_seen_up(self, since: float) -> bool:
        """A member that fails slowly, by hanging, still looks up when one that fails fast is already due."""
        up = [cluster for cluster in self._snapshot.clusters.values() if not looks_down(cluster)]
        total = len(self._snapshot.clusters)
        down = total - len(up)
        if down * 2 > total:
            cause = f"{down} of {total} members look down at once" if total > 1 else "the only member looks down"
            message = f"{cause}, so the reconciler's own network may be at fault"
            raise _Blocked("MostMembersDown", message)
        seen = sum(
            (cluster.observations.seen or 0) >= max(since, self._snapshot.fresh_from(cluster.name)) for cluster in up
        )
        return seen * 2 >= total or self._waits.are_seen([cluster.name for cluster in up], since)

    def _receivers(self, binding: Binding, decision: Decision, due: Mapping[str, EvictionCause]) -> list[str]:
        """The clusters that would take over, if each is fit to."""
        causes = "; ".join(due[name].message for name in sorted(due))
        if decision.clusters is None:
            raise _Blocked("NoDestination", f"{causes}, but it has nowhere to go: {decision.message}", decision.full)
        receivers = [name for name, count in decision.clusters.items() if count > binding.clusters.get(name, -1)]
        only_drained = all(cause.reason == DRAINED for cause in due.values())
        if not receivers and not only_drained:
            raise _Blocked("NoDestination", f"{causes}, but no other cluster would take its place")
        if not receivers and not any(map(self._is_up, decision.clusters)):
            raise _Blocked("NoDestination", f"{causes}, but every other cluster that runs it looks down")
        unhealthy = any(cause.reason == UNHEALTHY for cause in due.values())
        for name in receivers:
            if not self._is_up(name):
                raise _Blocked("NoDestination", f"{causes}, but {name}, where it would go, looks down")
            if unhealthy and name in binding.clusters and not self._copy(name).healthy:
                raise _Blocked("NoDestination", f"{causes}, but it is not healthy on {name} either")
            if self._copy(name).finished:
                raise _Blocked("NoDestination", f"{causes}, but it has finished on {name}, which can take no more")
            if binding.policy_spec.suspends(name):
                raise _Blocked("NoDestination", f"{causes}, but dispatching to {name} is suspended")
        if would_run_again(binding, decision.clusters):
            raise _Blocked("NoDestination", f"{causes}, but moving it would run a part again that has finished")
        return receivers

    def _is_up(self, name: str) -> bool:
        cluster = self._snapshot.clusters[name]
        return cluster.ready and not looks_down(cluster)

    def _state_of(self, due: Mapping[str, EvictionCause]) -> dict[str, str]:
        labels: dict[str, str] = {}
        for name in sorted(due):
            report = self._copy(name).last_report
            try:
                labels |= preserved_labels(due[name].rule, report.status if report else None)
            except StateUnavailable as error:
                raise _Blocked("StateUnavailable", f"{due[name].message}, but {error}") from error
        return labels

    def _task(self, cause: EvictionCause, binding: Binding) -> Eviction:
        mode = cause.rule.purge_mode
        return Eviction(
            cluster=cause.cluster,
            purge_mode=mode,
            reason=cause.reason,
            message=cause.message,
            started=format_time(self._snapshot.now),
            replicas=None if binding.replicas is None else binding.clusters[cause.cluster],
            grace=cause.rule.grace_seconds if mode is PurgeMode.GRACEFULLY else None,
            suppressed=True if mode is PurgeMode.NEVER else None,
        )

    def _settling(self, binding: Binding) -> Binding:
        if binding.preserved_labels:
            kept = {name: labels for name, labels in binding.preserved_labels.items() if name in binding.clusters}
            binding = replace(binding, preserved_labels=kept)
        return Withdrawals(self._workload, self._interpretation.digest, self._snapshot, self._waits).settled(binding)
