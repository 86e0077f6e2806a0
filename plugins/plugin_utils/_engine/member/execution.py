"""Reconciles one Work on its member: applies or removes what it holds, and writes its status."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ..._api import names
from ..._api.errors import FlotillaError, InvalidInput
from ..._api.kind_order import CONTAINER_KINDS
from ..._api.kinds.clusters import is_pulled
from ..._api.kinds.works import DELETING, REMOVAL_HELD, Health, Report, Withdrawal, Work
from ..._api.objects import GroupKind, Object, ObjectKey, dig, is_terminating
from ..._api.ownership import Mark
from ..._api.resources import CLUSTER, NAMESPACE, WORK
from ..._fleet.delete import DeletionPending, RemovalHeld, remove_copy
from ..._fleet.member_connection import KindNotServed, MemberConnection
from ..._fleet.write_counts import WriteKind
from ..._kube.errors import ApiError
from ..._planning.clusters.readiness import looks_down
from ..._planning.member.inventory import in_order, inventory, inventory_annotation, listed_keys
from ..._planning.member.rivals import RepairBackoff
from ..._planning.member.work_status import ApplyFailure, work_status
from ..._planning.removal.gate import RemovalRequest, Successor
from ..._planning.state.admission import admit_work
from ..._planning.state.requeue import RequeueHints
from ..._runtime.leader_election import LeaderElector
from ..._runtime.writer import CachingWriter, finalizers_with
from ..core.context import Context
from .applier import Applier, ApplyResult
from .diagnosis import Diagnosis
from .namespaces import NamespaceUpdater


class ReportedFailure(FlotillaError):
    """A failure that the Work's status on the hub already reports."""


class AwaitingProbe(Exception):
    """A removal has to wait for another member's status, which this run is about to probe."""


class WorkReconciler:
    """Reconciles one member's Works."""

    def __init__(
        self,
        context: Context,
        lease: LeaderElector,
        member: MemberConnection,
        on_applied: Callable[[GroupKind], None],
        requeue_after: Callable[[str, float], None],
        diagnosis: Diagnosis,
    ) -> None:
        self._context = context
        self._member = member
        self._on_applied = on_applied
        self._requeue_after = requeue_after
        self._diagnosis = diagnosis
        self._writer = member.client.fenced(lease.check)
        self._store = CachingWriter(context.hub.fenced(lease.check))
        self._works = context.hub_cache[WORK]
        self._namespaces = NamespaceUpdater(context, member, self._writer)
        self._repairs = RepairBackoff()
        # Reports on what was just applied, by the Work's UID. Their write waits a moment for the member's controller.
        self._unwritten: dict[str, Sequence[Report]] = {}

    def forget(self, work: Work) -> None:
        self._unwritten.pop(work.stored["metadata"]["uid"], None)

    async def sync(self, work: Work) -> bool:
        """False when the status is left to the next reconcile. Raises if it should be tried again."""
        known = self._unwritten.pop(work.stored["metadata"]["uid"], None)
        if work.template and work.terminating and not work.withdrawal:
            return True  # The workload controller decides whether the copy is still wanted.
        namespace_error = await self._namespaces.update(work)
        reports: Sequence[Report]
        try:
            if work.withdrawal or work.terminating:
                await self._retire(work)
                return True
            if work.template is None:
                work = await self._record_inventory(work, {*inventory(work), *listed_keys(work)})
            outcomes = await self._apply(work, known or work.reports)
            reports = [outcome.final_report for outcome in outcomes]
            failures = [outcome.failure for outcome in outcomes if outcome.failure]
            if work.template is None and not work.suspended:
                work, failures = await self._prune(work, failures)
        except RemovalHeld as error:
            outcomes, reports, failures = [], known or work.reports, [ApplyFailure(REMOVAL_HELD, str(error))]
        except (InvalidInput, KindNotServed, DeletionPending, ApiError) as error:
            reason = DELETING if work.withdrawal or work.terminating else "AppliedFailed"
            outcomes, reports, failures = [], known or work.reports, [ApplyFailure(reason, str(error))]
        if any(outcome.wrote for outcome in outcomes) and not failures and known is None:
            self._unwritten[work.stored["metadata"]["uid"]] = reports
            return False
        await self._write_status(work, reports, failures)
        for failure in failures:
            if failure.retry_after:
                self._requeue_after(work.name, failure.retry_after)
        # A script that failed may work next time, and no event need come to say so.
        errors = [failure.message for failure in failures if failure.retry]
        errors += filter(None, (*(outcome.unread for outcome in outcomes), namespace_error))
        if errors:
            raise ReportedFailure("; ".join(errors))
        return True

    async def _apply(self, work: Work, known: Sequence[Report]) -> list[ApplyResult]:
        previous = {report.key: report for report in known}
        outcomes = {}
        for ordinal, manifest in in_order(work.manifests):
            sent = manifest if work.template else self._pruned(manifest)
            applier = Applier(
                self._context, self._member, self._writer, work, sent, self._on_applied, self._repairs, self._diagnosis
            )
            outcomes[ordinal] = await applier.run(ordinal, previous.get(ObjectKey.of(manifest)))
        return [outcomes[ordinal] for ordinal in sorted(outcomes)]

    def _pruned(self, manifest: Object) -> Object:
        return self._context.policy_store.interpreters.of(manifest["apiVersion"], manifest["kind"]).prune(manifest)

    async def _record_inventory(self, work: Work, keys: set[ObjectKey]) -> Work:
        metadata = finalizers_with(work.stored, names.WORK_FINALIZER)
        if not metadata and keys == inventory(work):
            return work
        patch = {"metadata": {**metadata, "annotations": inventory_annotation(keys)}}
        stored = await self._store.patch(self._works, work.stored, patch)
        self._context.write_counts.count(WriteKind.WORK)
        # The reply may hold a later spec, which this reconcile must not report as observed.
        generation = {"generation": work.stored["metadata"]["generation"]}
        return replace(work, stored={**stored, "metadata": stored["metadata"] | generation})

    async def _prune(self, work: Work, failures: list[ApplyFailure]) -> tuple[Work, list[ApplyFailure]]:
        listed = set(listed_keys(work))
        try:
            await self._remove(work, inventory(work) - listed, Withdrawal.KEEP if work.preserve else Withdrawal.DELETE)
        except (KindNotServed, RemovalHeld, DeletionPending, ApiError) as error:
            return work, [*failures, ApplyFailure(DELETING, str(error))]
        return await self._record_inventory(work, listed), failures

    async def _retire(self, work: Work) -> None:
        if work.key and work.withdrawal:
            await self._remove(work, [work.key], work.withdrawal)
        elif not await self._goes_with_namespace(work):
            await self._remove(work, inventory(work), Withdrawal.KEEP if work.preserve else Withdrawal.DELETE)
        await self._store.remove(self._works, work.stored, names.WORK_FINALIZER)
        self._context.write_counts.count(WriteKind.WORK)

    async def _goes_with_namespace(self, work: Work) -> bool:
        """Deleting an execution namespace deletes its Works, but is no order to delete what they hold."""
        namespace = await self._context.hub.get(NAMESPACE, "", work.namespace)
        return namespace is None or is_terminating(namespace)

    async def _remove(self, work: Work, keys: Iterable[ObjectKey], order: Withdrawal) -> None:
        mark = Mark(self._context.hub_id, work.name)
        successors = [self._successor(work, name) for name in work.successors]
        lingering: list[RemovalHeld | DeletionPending] = []
        for key in sorted(keys, key=lambda key: (key.group_kind in CONTAINER_KINDS, key)):
            request = RemovalRequest.ordered(key, order, successors)
            if work.evicted and successors:
                request = request.after_eviction(unhealthy=work.last_health is Health.UNHEALTHY)
            if order is not Withdrawal.KEEP:
                request = replace(request, hold=self._context.options.hold_on_deletion(work.cluster, key))
            try:
                await remove_copy(self._member, self._writer, request, mark, self._context.write_counts)
            except (RemovalHeld, DeletionPending) as error:
                lingering.append(error)
        if lingering:
            raise type(lingering[0])("; ".join(map(str, lingering)))

    def _successor(self, work: Work, name: str) -> Successor:
        """An order may be days old, so each member that it names is looked at again."""
        context, snapshot = self._context, self._context.snapshot()
        if context.options.agent_for:
            return Successor(name, share=1)  # An agent sees no other member, and relies on the hub to take it back.
        stored = self._works.get(names.execution_namespace(name), work.name)
        theirs = admit_work(stored).record if stored else None
        if not snapshot.is_ready(name) or looks_down(snapshot.clusters[name]):
            return Successor(name, share=1, reachable=False)
        if theirs is None or theirs.withdrawal:
            return Successor(name, share=1, shortfall="it has no Work there")
        waits = RequeueHints(snapshot, {name: theirs})
        seen = waits.are_synced([name])
        if waits.probes and self._is_probed(name):
            context.signals.request_probe(name)
            raise AwaitingProbe
        shortfall = "" if theirs.applied else dig(theirs.outcome, "message", default="")
        return Successor(name, share=1, seen=seen, shortfall=shortfall, healthy=theirs.last_health is Health.HEALTHY)

    def _is_probed(self, member: str) -> bool:
        """By this engine, or by a reconciler that is alive."""
        hub_cache, chosen = self._context.hub_cache, self._context.options.clusters
        is_ours = (chosen is None or member in chosen) and not is_pulled(hub_cache[CLUSTER].get("", member))
        return is_ours or bool(hub_cache.lease_observer.holder(names.member_lease(member)))

    async def _write_status(self, work: Work, reports: Sequence[Report], failures: Sequence[ApplyFailure]) -> None:
        status = work_status(work, reports, failures, self._context.options.clock())
        if await self._store.update_status(self._works, work.stored, status):
            self._context.write_counts.count(WriteKind.STATUS)
