"""The controller of one member: its Lease, its connection, and the queue of its Works."""

import asyncio
from functools import partial

from ..._api import names
from ..._api.conditions import ConditionType, find_condition
from ..._api.errors import describe
from ..._api.kinds.works import Work
from ..._api.objects import GroupKind, Object, annotations_of, dig
from ..._api.ownership import Mark, applied_fields
from ..._api.resources import WORK
from ..._fleet.member_connection import MemberConnection
from ..._kube.credentials import Connection
from ..._kube.errors import ApiError, Unreachable
from ..._runtime.informer import Informer
from ..._runtime.leader_election import LeaderElector
from ..._runtime.open_files import requests_for_each
from ..._runtime.waiting import wait_for_event
from ..._runtime.workqueue import Priority, WorkQueue
from ..core.context import Context
from .cluster_status import Backlog, ClusterStatusController
from .diagnosis import Diagnosis
from .execution import AwaitingProbe, ReportedFailure, WorkReconciler
from .residual_scan import ResidualScanner

_WORKERS = 16
# A reconcile whose event is older than this no longer holds back the `lastSyncTime` of the other Works.
_SLOW_RECONCILE_SECONDS = 3.0
_PROBE_POLL_SECONDS = 0.1


class MemberController:
    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self.namespace = names.execution_namespace(name)
        self.queue: WorkQueue[str] = WorkQueue(
            self._reconcile, width=_WORKERS, lane_of=self._lane_of, expects_edits=context.signals.has_backlog
        )
        self.lease = LeaderElector(
            context.hub,
            names.member_lease(name),
            context.holder,
            self._lease_acquired,
            self.resume,
            timings=context.options.lease_timings,
        )
        self.monitor = ClusterStatusController(name, context, self.lease, self)
        self.recovery = ResidualScanner(name, context, self.lease, lambda: self._member if self.connected else None)
        self.connected = False
        """Whether the last probe succeeded. While it has not, no Work is touched."""
        self.unreported: dict[str, str] = {}
        """The Works whose last reconcile failed without storing a status, and why."""
        self._context = context
        self._member: MemberConnection | None = None
        self._reconciler: WorkReconciler | None = None
        self._diagnosis = Diagnosis(context.options.clock, partial(self.queue.add_after, priority=Priority.LOW))
        self._works: dict[str, Work] = {}
        # The Works that have not been reconciled since the member was connected.
        self._unswept: set[str] = set()
        self._swept = asyncio.Event()
        self._view = context.focus.view

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for part in (self.lease, self.queue, self.monitor, self.recovery):
                    tasks.create_task(part.run())
        finally:
            if self._member:
                await self._member.close()

    @property
    def works(self) -> list[Work]:
        return [self._works[name] for name in sorted(self._works)]

    def work_changed(self, old: Object | None, new: Object | None, work: Work | None) -> None:
        """`work` is what counts of `new`."""
        name = (new or old or {})["metadata"]["name"]
        if work:
            self._works[name] = work
        else:
            self._forget(name)
        if self._context.hub_cache[WORK].own_writes.is_echo(old, new) or not self.connected:
            return
        edited = dig(old, "metadata", "generation") != dig(new, "metadata", "generation")
        self.queue.add(name, Priority.HIGH if edited else Priority.LOW)

    def _forget(self, name: str) -> None:
        work = self._works.pop(name, None)
        self._diagnosis.forget(name)
        if work and self._reconciler:
            self._reconciler.forget(work)
        namespace = work.key.namespace if work and work.key else ""
        if self._member and self.name not in self._context.namespace_index.clusters(namespace):
            self._member.namespace_versions.pop(namespace, None)

    def has_swept(self, name: str) -> bool:
        """Whether this run has brought the Work's status up to date."""
        return self.connected and name not in self._unswept and name not in self.unreported

    def resume(self) -> None:
        """Enqueues whatever was skipped without the Lease, or while the hub could not be read."""
        if self._view != self._context.focus.view:
            self._view, self.connected = self._context.focus.view, False  # The next probe begins another sweep.
            if self._member:
                self._member.limit_to(self._view.namespace)
        self.monitor.request()
        self.enqueue_all()

    def enqueue_all(self, priority: Priority = Priority.HIGH) -> None:
        for name in sorted(self._works):
            self.queue.add(name, priority)

    # What the monitor reports and asks.

    async def connect(self, connection: Connection) -> MemberConnection:
        """The one link for probes and work. It is renewed for new credentials, or to leave sockets for new members."""
        concurrency = requests_for_each(len(self._context.signals.probers))
        if self._member is None or self._member.connection != connection or self._member.concurrency > concurrency:
            await self.lose_contact()
            if self._member:
                await self._member.close()
            self._member = MemberConnection(
                self.name, connection, self._context.hub_id, self._copy_changed, self._cache_changed, concurrency
            )
            self._member.limit_to(self._view.namespace)
            self._reconciler = WorkReconciler(
                self._context,
                self.lease,
                self._member,
                self.monitor.note_applied,
                self.queue.add_after,
                self._diagnosis,
            )
        return self._member

    def make_contact(self) -> None:
        if self.connected or self._member is None:
            return
        self._member.relist()
        self.connected = True
        self._unswept = set(self._works)
        self._swept.clear()
        self.enqueue_all()

    def note_recovery(self) -> None:
        self.recovery.request()

    async def lose_contact(self) -> None:
        self.connected = False
        if self._member:
            await self._member.client.reset()

    async def has_caught_up(self, timeout: float) -> bool:
        """Whether the status of every Work that is not set aside reflects the member."""
        if self._unswept:
            await wait_for_event(self._swept, timeout)
        is_swept = self._unswept <= self.backlog().stale.keys()
        return self.connected and is_swept and self._member is not None and self._member.is_listening

    def backlog(self) -> Backlog:
        lags, failures = self.queue.lags(), self.queue.failures
        stale = {
            name: False for name, lag in lags.items() if lag > _SLOW_RECONCILE_SECONDS and self.queue.is_running(name)
        }
        stale |= {name: name in failures and failures[name].tries > 1 for name in self.unreported}
        return Backlog(stale, max((lag for name, lag in lags.items() if name not in stale), default=0))

    def _lease_acquired(self) -> None:
        self.connected = False
        self.monitor.request()

    def _lane_of(self, name: str) -> GroupKind | None:
        work = self._works.get(name)
        return work.key.group_kind if work and work.key else None

    def _copy_changed(self, old: Object | None, new: Object | None) -> None:
        priority = _priority_of_copy(old, new)
        for mark in {Mark.named_in(copy) for copy in (old, new) if copy}:
            if mark and mark.work in self._works:
                self.queue.add(mark.work, priority)

    def _cache_changed(self, cache: Informer) -> None:
        if cache.synced != self.connected and (cache.synced or isinstance(cache.error, Unreachable)):
            self.monitor.request()
        if cache.synced or isinstance(cache.error, ApiError):
            self.enqueue_kinds({cache.resource.group_kind})

    def enqueue_kinds(self, kinds: set[GroupKind]) -> None:
        for work in self.works:
            if work.key is None or work.key.group_kind in kinds:
                self.queue.add(work.name, Priority.NORMAL)

    async def _reconcile(self, name: str) -> None:
        hub_cache = self._context.hub_cache
        if not (self.connected and self.lease.held and hub_cache.synced and self._reconciler):
            return  # All Works are enqueued again when that changes.
        work = self._works.get(name)
        began = self._context.options.clock()
        try:
            if work and not await self._reconciler.sync(work):
                self.queue.follow_up(name)
                return
        except AwaitingProbe:
            self.queue.add_after(name, _PROBE_POLL_SECONDS, awaited=True)
        except ReportedFailure:
            self._count_as_swept(name)
            raise
        except Exception as error:
            if name in self.unreported:
                self.monitor.note_failing(name)
            self.unreported[name] = describe(error)
            self._end_sweep_of(name)
            if isinstance(error, Unreachable):
                self.monitor.request()
            raise
        finally:
            self._wake_after_pause(name, began)
        self._count_as_swept(name)

    def _wake_after_pause(self, name: str, began: float) -> None:
        """Also for a pause that has ended since the reconcile `began`, which may still have obeyed it."""
        work = self._works.get(name)
        if (
            work
            and find_condition(work.stored, ConditionType.PAUSED)
            and (pause := work.pause_at(began))
            and pause.until
        ):
            self.queue.add_after(name, pause.until - self._context.options.clock())

    def _count_as_swept(self, name: str) -> None:
        self.unreported.pop(name, None)
        self.monitor.note_reported(name)
        self._end_sweep_of(name)

    def _end_sweep_of(self, name: str) -> None:
        self._unswept.discard(name)
        if not self._unswept:
            self._swept.set()
            self.monitor.note_caught_up()


def _priority_of_copy(old: Object | None, new: Object | None) -> Priority:
    if old is None:
        return Priority.LOW
    if new is None or applied_fields(old) != applied_fields(new):
        return Priority.HIGH  # Drift.
    is_our_write = len({annotations_of(copy).get(names.DIGEST_ANNOTATION) for copy in (old, new)}) > 1
    return Priority.LOW if is_our_write else Priority.NORMAL
