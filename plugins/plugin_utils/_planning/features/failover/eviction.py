"""Moves a workload away from clusters in distress, and decides when the copies that it left may go.

An eviction needs all of: an expired timer, an observation made since then and in this run, a destination that is
seen to be up, and a fleet that mostly is. Its destination is stored in the same write as the eviction itself.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...._api.conditions import Condition, find_condition
from ...._api.kinds.bindings import Binding, Eviction
from ...._api.times import format_time
from ...clusters.readiness import looks_down
from ...placement import Decision
from ...state.claim import Facts
from ...state.member_status import Copy, copy_as_given
from ...state.requeue import Waits
from ...state.snapshot import Workload, World
from ..jobs import would_run_again
from ..scheduling import Schedule, Scheduler, wants_rebalance
from ..withdrawals import DEFAULT_GRACE_SECONDS, Withdrawals
from .causes import DRAINED, UNHEALTHY, Distress, health_distress, purge_mode, taint_distress
from .failback import fail_back
from .state_preservation import StateUnavailable, preserved_labels


class _Blocked(Exception):
    def __init__(self, reason: str, message: str) -> None:
        self.condition = Condition("FailoverBlocked", True, reason, message)


class Failover:
    """One workload's scheduling at one moment. It notes on the way what it has to wait for."""

    def __init__(self, workload: Workload, facts: Facts, world: World, scheduler: Scheduler, waits: Waits) -> None:
        self._workload = workload
        self._facts = facts
        self._world = world
        self._scheduler = scheduler
        self._waits = waits

    def schedule(self, binding: Binding, *, may_evict: bool) -> tuple[Binding, Schedule]:
        if abstention := self._scheduler.abstention(binding):
            return self._settling(binding), Schedule(abstention)
        binding = self._forgetting_old_failures(binding)
        shunned = dict(self._shunned(binding))
        blocked, moved = None, None
        for due in self._attempts(binding):
            try:
                moved = self._evict(binding, due, shunned)
                break
            except _Blocked as block:
                blocked = block.condition
        awaited = self._waits.explanation(find_condition(binding.stored, "FailoverBlocked"))
        if awaited and not (moved or blocked):
            blocked = Condition("FailoverBlocked", True, "AwaitingObservation", f"a failover is due, but {awaited}")
        if moved and may_evict:
            binding, schedule = moved
        else:
            binding, schedule = self._scheduler.record(binding, self._scheduler.decide(binding, shunned))
        binding = self._settling(binding)
        schedule = replace(schedule, blocked=blocked, throttled=moved is not None and not may_evict)
        return fail_back(binding, schedule, shunned, self._scheduler, self._waits, may_evict=may_evict)

    def _copy(self, cluster: str) -> Copy:
        return copy_as_given(cluster, self._workload, self._world, self._facts.digest)

    def _forgetting_old_failures(self, binding: Binding) -> Binding:
        if not binding.failed_on:
            return binding
        revision = None if wants_rebalance(binding) else self._facts.revision
        return replace(binding, failed_on={name: old for name, old in binding.failed_on.items() if old == revision})

    def _shunned(self, binding: Binding) -> Iterator[tuple[str, str]]:
        """The clusters that the workload would only have to leave again."""
        for name in binding.failed_on.keys() - binding.clusters.keys():
            yield name, "this revision of the application failed there"
        placement = self._scheduler.placement
        if not placement.tolerations:
            return  # Placement itself passes over every tainted cluster.
        for name, cluster in self._world.clusters.items():
            distresses = taint_distress(cluster, binding.terms, placement, self._world) if cluster.taints else ()
            if name not in binding.clusters and any(distress.due <= self._world.now for distress in distresses):
                yield name, "the toleration of its taint has run out"

    def _attempts(self, binding: Binding) -> Iterator[dict[str, Distress]]:
        """All that is due, by cluster; then the drains alone, which a failover that is blocked must not hold up."""
        latest_first = sorted(self._distresses(binding), key=lambda distress: distress.due, reverse=True)
        ripe = list(filter(self._is_due, latest_first))
        due = {distress.cluster: distress for distress in ripe}
        drains = {distress.cluster: distress for distress in ripe if distress.reason == DRAINED}
        if due:
            yield due
        if drains and drains != due:
            yield drains

    def _is_due(self, distress: Distress) -> bool:
        waits = self._waits
        if not waits.has_passed(distress.due):
            return False
        if distress.reason == UNHEALTHY:
            return waits.are_synced([distress.cluster], distress.due)
        return waits.is_fresh(distress.cluster, distress.confirmed, distress.due)

    def _distresses(self, binding: Binding) -> Iterator[Distress]:
        for name in binding.clusters:
            cluster = self._world.clusters.get(name)
            if cluster is None or not (cluster.taints or binding.terms.failover):
                continue
            copy = self._copy(name)
            if copy.finished or name in binding.finished:
                continue  # It has run to its end, and must not run again elsewhere.
            yield from taint_distress(cluster, binding.terms, self._scheduler.placement, self._world)
            # A revision that is on trial is the rollout's to judge.
            if binding.progress is None or name not in binding.progress.running:
                yield from health_distress(cluster, copy, binding.terms)

    def _evict(
        self, binding: Binding, due: dict[str, Distress], shunned: Mapping[str, str]
    ) -> tuple[Binding, Schedule] | None:
        """None while a destination, or half of the fleet, has yet to be seen up."""
        latest = max(distress.due for distress in due.values())
        noticed = max(distress.noticed for distress in due.values())
        calm = all(distress.reason == DRAINED for distress in due.values()) or self._is_fleet_seen_up(noticed)
        avoid = {**shunned, **{name: distress.message for name, distress in due.items()}}
        decision = self._scheduler.decide(binding, avoid)
        receivers = self._receivers(binding, decision, due)
        if not (self._waits.are_seen(receivers, latest) and calm):
            return None
        labels = self._state_of(due)
        placed, schedule = self._scheduler.record(binding, decision)
        failures = {name: self._facts.revision for name, distress in due.items() if distress.reason == UNHEALTHY}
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
        up = [cluster for cluster in self._world.clusters.values() if not looks_down(cluster)]
        total = len(self._world.clusters)
        down = total - len(up)
        if down * 2 > total:
            message = f"{down} of {total} members look down at once, so the fault may be on the reconciler's side"
            raise _Blocked("MostMembersDown", message)
        seen = sum(
            (cluster.observations.seen or 0) >= max(since, self._world.fresh_from(cluster.name)) for cluster in up
        )
        return seen * 2 >= total or self._waits.are_seen([cluster.name for cluster in up], since)

    def _receivers(self, binding: Binding, decision: Decision, due: Mapping[str, Distress]) -> list[str]:
        """The clusters that would take over, if each is fit to."""
        causes = "; ".join(due[name].message for name in sorted(due))
        if decision.clusters is None:
            raise _Blocked("NoDestination", f"{causes}, but it has nowhere to go: {decision.message}")
        receivers = [name for name, count in decision.clusters.items() if count > binding.clusters.get(name, -1)]
        only_drained = all(distress.reason == DRAINED for distress in due.values())
        if not receivers and not only_drained:
            raise _Blocked("NoDestination", f"{causes}, but no other cluster would take its place")
        if not receivers and not any(map(self._is_up, decision.clusters)):
            raise _Blocked("NoDestination", f"{causes}, but every other cluster that runs it looks down")
        sick = any(distress.reason == UNHEALTHY for distress in due.values())
        for name in receivers:
            if not self._is_up(name):
                raise _Blocked("NoDestination", f"{causes}, but {name}, where it would go, looks down")
            if sick and name in binding.clusters and not self._copy(name).healthy:
                raise _Blocked("NoDestination", f"{causes}, but it is not healthy on {name} either")
            if self._copy(name).finished:
                raise _Blocked("NoDestination", f"{causes}, but it has finished on {name}, which can take no more")
            if binding.terms.suspends(name):
                raise _Blocked("NoDestination", f"{causes}, but dispatching to {name} is suspended")
        if would_run_again(binding, decision.clusters):
            raise _Blocked("NoDestination", f"{causes}, but moving it would run a part again that has finished")
        return receivers

    def _is_up(self, name: str) -> bool:
        cluster = self._world.clusters[name]
        return cluster.ready and not looks_down(cluster)

    def _state_of(self, due: Mapping[str, Distress]) -> dict[str, str]:
        labels: dict[str, str] = {}
        for name in sorted(due):
            report = self._copy(name).last_report
            try:
                labels |= preserved_labels(due[name].behaviour, report.status if report else None)
            except StateUnavailable as error:
                raise _Blocked("StateUnavailable", f"{due[name].message}, but {error}") from error
        return labels

    def _task(self, distress: Distress, binding: Binding) -> Eviction:
        mode = purge_mode(distress.behaviour)
        return Eviction(
            cluster=distress.cluster,
            purge_mode=mode,
            reason=distress.reason,
            message=distress.message,
            started=format_time(self._world.now),
            replicas=None if binding.replicas is None else binding.clusters[distress.cluster],
            grace=distress.behaviour.get("gracePeriodSeconds", DEFAULT_GRACE_SECONDS) if mode == "Gracefully" else None,
            suppressed=True if mode == "Never" else None,
        )

    def _settling(self, binding: Binding) -> Binding:
        if binding.preserved_labels:
            kept = {name: labels for name, labels in binding.preserved_labels.items() if name in binding.clusters}
            binding = replace(binding, preserved_labels=kept)
        return Withdrawals(self._workload, self._facts.digest, self._world, self._waits).settled(binding)
