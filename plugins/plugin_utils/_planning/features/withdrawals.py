"""Asks the removal gate whether one workload's old copies and surplus replicas may go."""

from collections.abc import Container, Mapping
from dataclasses import replace

from ..._api.kinds.applications import is_marked_to_be_kept
from ..._api.kinds.bindings import Binding, Eviction
from ..._api.kinds.policy_spec import FailoverRule
from ..._api.kinds.works import DELETING, Health, Withdrawal, Work
from ..._api.objects import dig
from ..._api.times import format_time, parse_time
from ..clusters.readiness import looks_down
from ..removal.gate import Contents, RemovalCause, RemovalDecision, RemovalRequest, Successor, decide_removal
from ..removal.protection import is_protected
from ..state.member_status import status_as_given
from ..state.requeue import RequeueHints
from ..state.snapshot import Snapshot, Workload
from .jobs import unseen_runs

_SUSPENDED = "dispatching to this member is resumed"
_IN_USE = "its application's pods have left this member"
_UNWRITTEN = "its Work is not written yet"


class Withdrawals:
    """Decides one workload's removals, and notes in `waits` the timers and probes on which they depend."""

    def __init__(
        self,
        workload: Workload,
        template_digest: str,
        snapshot: Snapshot,
        waits: RequeueHints,
        occupied: Container[str] = (),
    ) -> None:
        """`occupied` has the members on which the pods of its application may run."""
        self._occupied = occupied
        self._workload = workload
        self._template_digest = template_digest
        self._snapshot = snapshot
        self._waits = waits

    def settled(self, binding: Binding) -> Binding:
        """With the surplus and the eviction tasks that the gate still holds, and no others."""
        surplus = self._surplus(binding)
        if not (binding.evictions or binding.surplus or surplus):
            return binding
        binding = replace(binding, surplus=surplus)
        return replace(
            binding,
            surplus={} if self.scale_down(binding).allowed else surplus,
            evictions=tuple(task for task in binding.evictions if not self._is_over(task, binding)),
        )

    def _surplus(self, binding: Binding) -> dict[str, int]:
        """What clusters run above their shares because others are to take it over. Scaling down alone leaves none."""
        shares = binding.clusters
        works = {name: work for name, work in self._workload.works.items() if not (work.withdrawal or work.dependency)}
        total = binding.replicas or 0
        given = {name: total if work.replicas is None else work.replicas for name, work in works.items()}
        running = dict(binding.surplus)
        has_moved = self._workload.binding is not None and self._workload.binding.moved_at != binding.moved_at
        if binding.surplus or has_moved or any(share > given.get(name, 0) for name, share in shares.items()):
            running |= {name: count for name, count in given.items() if not works[name].retain_replicas}
        return {name: count for name, count in running.items() if min(count, total) > shares.get(name, total)}

    def scale_down(self, binding: Binding) -> RemovalDecision:
        """Whether the clusters that keep a surplus may drop to their shares."""
        if not binding.surplus:
            return RemovalDecision(Withdrawal.KEEP)
        unsent = {name: _UNWRITTEN for name in binding.clusters if not self._has_share(name, binding)}
        request = self._move(binding, unsent, directly=binding.policy_spec.failover.forbids_overlap)
        fails_back = binding.policy_spec.failback is not None and not request.directly
        # Descheduled replicas never ran, and their member is unhealthy for as long as it keeps them.
        return decide_removal(replace(request, needs_health=fails_back and not _was_descheduled(binding)))

    def decisions(self, binding: Binding, obstacles: Mapping[str, str]) -> dict[str, RemovalDecision]:
        """For each Work that is not wanted. `obstacles` says why a target cannot be sent its share."""
        targets, snapshot = binding.targets, self._snapshot
        return {
            cluster: self._decide(work, binding, obstacles)
            for cluster, work in self._workload.works.items()
            if cluster not in targets or snapshot.is_leaving(cluster)
        }

    def _decide(self, work: Work, binding: Binding, obstacles: Mapping[str, str]) -> RemovalDecision:
        request = self._request(work, binding, obstacles)
        if work.withdrawal is None or self._snapshot.is_leaving(work.cluster):
            return decide_removal(request)
        if request.cause is RemovalCause.MOVED and dig(work.outcome, "reason") == DELETING:
            return RemovalDecision(work.withdrawal, successors=work.successors, evicted=work.evicted)
        # An order stands unless a successor has failed since, or it would now take something along.
        successors = [self._as_last_known(each) for each in request.successors]
        directly = work.withdrawal is Withdrawal.PURGE
        decision = decide_removal(replace(request, successors=successors, directly=directly, hold=""))
        return decision if decision.note else replace(decision, order=work.withdrawal)

    def _as_last_known(self, successor: Successor) -> Successor:
        work = self._workload.works.get(successor.cluster)
        if work and work.outcome is None and work.report:  # It is being updated.
            successor = replace(successor, shortfall="", healthy=work.last_health is Health.HEALTHY)
        return replace(successor, seen=True)

    def _request(self, work: Work, binding: Binding, obstacles: Mapping[str, str]) -> RemovalRequest:
        key, policy_spec, cluster = self._workload.key, binding.policy_spec, work.cluster
        is_leaving = self._snapshot.is_leaving(cluster)
        # With its Work would go the only word that a run has ended there.
        is_unseen = is_leaving and cluster in unseen_runs(self._workload, binding, self._snapshot, self._waits)
        unseen = "a reconciler has seen whether it has finished" if is_unseen else ""
        if is_leaving and not self._snapshot.clusters[cluster].removes_workloads:
            return RemovalRequest(key, RemovalCause.MEMBER_REMOVED, preserve=True, hold=unseen)
        if binding.template_deleted:
            contents = self._workload.contents.get(cluster, Contents())
            return RemovalRequest(key, RemovalCause.DELETED, preserve=policy_spec.preserve, contents=contents)
        if cluster in binding.omitted:
            template = self._workload.template
            is_kept = any(map(is_marked_to_be_kept, filter(None, (template, *work.manifests))))
            is_kept = is_kept or bool(template and is_protected(template))
            hold = _SUSPENDED if policy_spec.suspends(cluster) else ""
            return RemovalRequest(key, RemovalCause.PRUNED, preserve=policy_spec.preserve or is_kept, hold=hold)
        directly = self._goes_first(work, binding)
        if is_leaving:
            return RemovalRequest(
                key, RemovalCause.MEMBER_REMOVED, preserve=policy_spec.preserve, directly=directly, hold=unseen
            )
        task = next((task for task in binding.evictions if task.cluster == cluster), None)
        if task and task.is_graceful:
            request = self._eviction(task, binding)
        elif binding.clusters or binding.claim:
            request = self._move(binding, obstacles, directly=directly)
            if self._was_evicted(work):
                request = request.after_eviction(unhealthy=work.last_health is Health.UNHEALTHY)
        else:
            request = RemovalRequest(key, RemovalCause.UNNEEDED, preserve=policy_spec.preserve, directly=directly)
        # Under `Directly`, the pods that are to start elsewhere may be waiting for it.
        is_in_use = binding.replicas is None and cluster in self._occupied and not directly
        return replace(request, hold=request.hold or _hold(work, binding) or (_IN_USE if is_in_use else ""))

    def _goes_first(self, work: Work, binding: Binding) -> bool:
        """After a graceful eviction the successor runs already, and must not wait for a dead member to grow."""
        overlapped = work.evicted or self._graceful_task(work) is not None
        return (
            binding.policy_spec.failover.forbids_overlap
            and not overlapped
            and not (binding.claim is None and binding.policy_spec.preserve)
        )

    def _was_evicted(self, work: Work) -> bool:
        """As against being removed by a user, under `purgeMode: Never`."""
        task = self._graceful_task(work)
        return work.evicted or (task is not None and task.suppressed is None)

    def _graceful_task(self, work: Work) -> Eviction | None:
        """In the stored binding, which still has a task that this plan ends."""
        tasks = self._workload.binding.evictions if self._workload.binding else ()
        return next((task for task in tasks if task.cluster == work.cluster and task.is_graceful), None)

    def _move(self, binding: Binding, obstacles: Mapping[str, str], *, directly: bool) -> RemovalRequest:
        return RemovalRequest(
            key=self._workload.key,
            cause=RemovalCause.MOVED,
            successors=[self._successor(name, binding, obstacles.get(name, "")) for name in sorted(binding.clusters)],
            replicas=min(binding.replicas or 0, sum(binding.clusters.values())),
            preserve=binding.policy_spec.preserve,
            directly=directly,
        )

    def _eviction(self, task: Eviction, binding: Binding) -> RemovalRequest:
        request = self._move(binding, {}, directly=False)
        if task.suppressed is not None:
            hold = "suppressDeletion is set to false in the binding's eviction task" if task.suppressed else ""
            return replace(request, hold=hold)
        grace = FailoverRule.grace_seconds if task.grace is None else task.grace
        if all(each.healthy for each in request.successors):
            return replace(request, needs_health=True)
        grace_ends = (parse_time(task.started) or 0) + grace
        grace_over = self._waits.has_passed(grace_ends, f"the grace period of its eviction from {task.cluster} ends")
        old = status_as_given(task.cluster, self._workload, self._snapshot, self._template_digest)
        unhealthy = grace_over and old.health is Health.UNHEALTHY and self._is_seen(task.cluster, binding)
        return replace(request, needs_health=True, grace_over=grace_over, unhealthy=unhealthy)

    def _is_over(self, task: Eviction, binding: Binding) -> bool:
        old = task.cluster
        if old in binding.clusters or old not in self._workload.works or self._snapshot.is_leaving(old):
            return True
        return task.is_graceful and decide_removal(self._eviction(task, binding)).allowed

    def _successor(self, cluster: str, binding: Binding, obstacle: str) -> Successor:
        copy = status_as_given(cluster, self._workload, self._snapshot, self._template_digest)
        reachable = copy.reachable and not looks_down(self._snapshot.clusters[cluster])
        shortfall = copy.message or ("" if self._has_share(cluster, binding) else obstacle or _UNWRITTEN)
        # A look that comes before the member has its share would be wasted.
        is_worth_a_look = reachable and (not shortfall or binding.policy_spec.failover.forbids_overlap)
        return Successor(
            cluster=cluster,
            share=binding.clusters[cluster],
            reachable=reachable,
            seen=is_worth_a_look and self._is_seen(cluster, binding),
            obstacle=obstacle or ("dispatching is suspended" if binding.policy_spec.suspends(cluster) else ""),
            shortfall=shortfall,
            healthy=reachable and not shortfall and copy.healthy,
        )

    def _has_share(self, cluster: str, binding: Binding) -> bool:
        work = self._workload.works.get(cluster)
        return work is not None and (work.replicas or 0) == binding.share_of(cluster)

    def _is_seen(self, cluster: str, binding: Binding) -> bool:
        is_up = not looks_down(self._snapshot.clusters[cluster])
        return is_up and self._waits.are_synced([cluster], parse_time(binding.moved_at) or 0)


def _was_descheduled(binding: Binding) -> bool:
    """Whether that was its last move."""
    return bool(binding.descheduled_at) and binding.descheduled_at == format_time(parse_time(binding.moved_at) or 0)


def _hold(work: Work, binding: Binding) -> str:
    if binding.policy_spec.suspends(work.cluster):
        return _SUSPENDED
    if work.binding_uid != binding.uid and (work.dependency or not binding.clusters):
        return "its new binding knows which workloads need it"
    return ""
