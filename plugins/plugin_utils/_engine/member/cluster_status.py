"""Probes one member, and updates its Cluster's status."""

import asyncio
import contextlib
import math
import random
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from ..._api import names
from ..._api.conditions import condition_holds, find_condition
from ..._api.errors import FlotillaError, describe
from ..._api.kinds.clusters import PROBE_ANSWER, PROBE_REQUEST, Observations, with_capacity
from ..._api.objects import GroupKind, Object, dig
from ..._api.patches import merge_diff
from ..._api.resources import CLUSTER, CRD, RESOURCE_QUOTA, SECRET
from ..._api.times import format_micro_time
from ..._fleet.capacity import measure
from ..._fleet.member_connection import MemberConnection
from ..._fleet.member_credentials import secret_name
from ..._fleet.probe import ProbeResult, probe, probed_status, rebuild_rejection
from ..._fleet.write_counts import WriteKind
from ..._kube.credentials import Connection, endpoint_of
from ..._planning.clusters.readiness import CHANGING_SINCE, Readiness, readiness
from ..._runtime.leader_election import LeaderElector
from ..._runtime.waiting import wait_for_event
from ..._runtime.writer import CachingWriter
from ..core.context import Context
from .residual_record import ResidualRecord

_MIN_PROBE_INTERVAL_SECONDS = 0.5
_CAPACITY_INTERVAL_SECONDS = 60.0
# How long a member that is back may take to catch up, before it is called Ready all the same.
_CATCH_UP_SECONDS = 5.0
# A CRD that was just applied takes a moment to show in discovery, so this many probes follow it closely.
_PROBES_FOR_NEW_KINDS = 2
# The list is part of the Cluster. Beyond this, the member's `lastSyncTime` stands still instead.
_MAX_STALE_WORKS = 1000
_PAUSE_WHILE_AWAITED = 1.0
# Up to so many members may all be probed at the same moment.
_MAX_IN_STEP = 16


class Backlog(NamedTuple):
    """How far the status of a member's Works lags behind the member."""

    stale: dict[str, bool]
    """The Works that are set aside so as to hold up no other, each with whether its reconciles keep failing."""
    lag: float
    """For how long the oldest change of any other Work has been on its way to the hub."""


class Connector(Protocol):
    """The part of the member controller that the cluster status controller calls: its connection and its backlog."""

    async def connect(self, connection: Connection) -> MemberConnection: ...
    def make_contact(self) -> None: ...
    def note_recovery(self) -> None: ...
    async def lose_contact(self) -> None: ...
    async def has_caught_up(self, timeout: float) -> bool: ...
    def backlog(self) -> Backlog: ...


class ClusterStatusController:
    """Probes one member, and writes the result to its Cluster."""

    def __init__(self, name: str, context: Context, lease: LeaderElector, connector: Connector) -> None:
        self.problem = ""
        """Why the last probe failed, or could not be recorded."""
        self._name = name
        self._context = context
        self._lease = lease
        self._connector = connector
        self._store = CachingWriter(context.hub.urgent().fenced(lease.check))
        self._residuals = ResidualRecord(name, context, lease)
        self._requested = asyncio.Event()
        self._phase = random.random()
        self._owed_probes = 1
        self._flip_at: float | None = None
        self._measuring: asyncio.Task[None] | None = None
        self._measured = -math.inf
        self._counted = self._recorded = False
        self._in_touch = self._lagging = False
        self._failing_works: set[str] = set()
        # When a task's request was taken up, until `lastSyncTime` has got that far.
        self._awaited_sync: float | None = None

    @property
    def settled(self) -> bool:
        """Whether the Cluster's status says what this run has seen, with no change of `Ready` pending."""
        measuring = self._measuring is not None and not self._measuring.done()
        return not self._owed_probes and self._flip_at is None and not measuring

    @property
    def awaits_count(self) -> bool:
        """Whether this run is about to learn the member's capacity, or the kinds that it serves."""
        return not ((self._counted and self._recorded) or self.problem or self._lease.holder)

    def request(self) -> None:
        self._owed_probes = max(self._owed_probes, 1)
        self._requested.set()

    def note_caught_up(self) -> None:
        """A short run would otherwise end without ever recording that the hub's status is up to date."""
        if self._lagging:
            self._lagging = False
            self.request()

    def note_reported(self, work: str) -> None:
        if work in self._failing_works:
            self._failing_works.remove(work)
            self.request()

    def note_failing(self, work: str) -> None:
        if work not in self._failing_works:
            self.request()

    def note_applied(self, kind: GroupKind) -> None:
        """Some objects change where others can be placed."""
        if kind == CRD.group_kind:
            self._owed_probes = _PROBES_FOR_NEW_KINDS + 1
            self._requested.set()
        elif kind == RESOURCE_QUOTA.group_kind:
            self._measured, self._counted = -math.inf, False
            self.request()

    async def run(self) -> None:
        options = self._context.options
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._requested.clear()
                began = time.monotonic()
                cluster = self._context.hub_cache[CLUSTER].get("", self._name)
                if cluster and self._lease.held and self._context.hub_cache.synced:
                    await self._observe(cluster, tasks)
                    await asyncio.sleep(
                        min(_MIN_PROBE_INTERVAL_SECONDS, options.probe_interval) - (time.monotonic() - began)
                    )
                    if self._owed_probes:
                        continue
                pause = self._next_probe(began) - time.monotonic()
                if self._flip_at is not None and self._lease.held:
                    pause = min(pause, max(self._flip_at - options.clock(), _MIN_PROBE_INTERVAL_SECONDS))
                if self._awaited_sync is not None and self._in_touch and self._lease.held:
                    pause = min(pause, _PAUSE_WHILE_AWAITED)
                await wait_for_event(self._requested, pause)

    def _next_probe(self, began: float) -> float:
        """In a large fleet each has its own moment in the interval, or the hub would get all statuses at once."""
        interval, is_large = self._context.options.probe_interval, len(self._context.signals.probers) > _MAX_IN_STEP
        return began + interval - ((began - self._phase * interval) % interval if is_large else 0)

    async def _observe(self, cluster: Object, tasks: asyncio.TaskGroup) -> None:
        options, focus, view = self._context.options, self._context.focus, self._context.focus.view
        now, request = options.clock(), dig(cluster, "status", "flotilla", PROBE_REQUEST)
        if request != dig(cluster, "status", "flotilla", PROBE_ANSWER):
            self._awaited_sync = now
        try:
            member, result = await self._probe(cluster)
            state = readiness(cluster, result.ok, options.failure_threshold, now)
            if not view.is_whole and state.ready != condition_holds(cluster, "Ready"):
                focus.widen(f"the readiness of {self._name} changes for all its workloads")
            if focus.view != view:
                return  # The next probe follows when the whole hub has been read.
            if member and result.ok:
                self._connector.make_contact()
                self._measure_if_due(member, cluster, tasks)
                if result.catalog:
                    member.forget_unserved(result.catalog)
            else:
                await self._connector.lose_contact()
            returning = state.ready and find_condition(cluster, "Ready") and not condition_holds(cluster, "Ready")
            if returning:
                self._connector.note_recovery()
            # What the hub holds from before the outage must not count again before it has been refreshed.
            caught_up = await self._connector.has_caught_up(_CATCH_UP_SECONDS if returning or not self._in_touch else 0)
            self._in_touch, self._lagging = result.ok, result.ok and not caught_up
            await self._record(result, state, caught_up and focus.view == view, now, request)
        except Exception as error:  # The next probe tries again.
            self.problem = describe(error)
            return
        self.problem = "" if result.ok else result.message
        self._recorded = True
        self._flip_at = None if state.changing_since is None else state.changing_since + options.failure_threshold
        self._owed_probes = max(self._owed_probes - 1, int(self._requested.is_set()), 0)

    async def _probe(self, cluster: Object) -> tuple[MemberConnection | None, ProbeResult]:
        context = self._context
        name = secret_name(cluster)
        secret = context.hub_cache[SECRET].get(names.CREDENTIALS_NAMESPACE, name) if name else None
        try:
            member = await self._connector.connect(context.options.access.connection(cluster, secret))
        except FlotillaError as error:
            return None, ProbeResult.failed(error)
        timeout = context.options.probe_timeout
        result = await probe(member.client, member.discovery, dig(cluster, "spec", "id", default=""), timeout)
        if result.unexpected_kube_system is None:
            return member, result
        await self._connector.lose_contact()
        fleet = context.hub_cache[CLUSTER].values()
        skew = round(member.client.now() - context.hub.now(), 2)
        if doubt := rebuild_rejection(
            cluster, result.unexpected_kube_system, endpoint_of(member.connection), fleet, skew
        ):
            return member, replace(result, message=f"{result.message} It is not taken for rebuilt, because {doubt}.")
        new_id = result.unexpected_kube_system["metadata"]["uid"]
        await self._accept_rebuilt(cluster, new_id)
        return member, await probe(member.client, member.discovery, new_id, timeout)

    async def _accept_rebuilt(self, cluster: Object, new_id: str) -> None:
        self._context.focus.widen(f"{self._name} has lost the copies of every namespace")
        await self._store.patch(self._context.hub_cache[CLUSTER], cluster, {"spec": {"id": new_id}}, locked=True)
        self._measured = -math.inf
        self._context.write_counts.count(WriteKind.CLUSTER)
        self._context.display(f"{self._name} came back empty, as the cluster {new_id}, and gets its objects again")

    async def _record(
        self, result: ProbeResult, state: Readiness, caught_up: bool, now: float, request: object
    ) -> None:
        cluster = self._context.hub_cache[CLUSTER].get("", self._name)
        if cluster is None:
            return
        status = probed_status(cluster, result, state.ready, None, now)
        status["flotilla"][CHANGING_SINCE] = state.changing_since and format_micro_time(state.changing_since)
        status["flotilla"][PROBE_ANSWER] = request
        if caught_up and self._context.focus.is_narrow:
            synced = {"status": {"flotilla": status["flotilla"] | self._sync_fields(cluster, now)}}
            self._context.focus.syncs[self._name] = Observations.parse(cluster | synced)
        elif caught_up:
            status["flotilla"] |= self._sync_fields(cluster, now)
        self._context.freshness.expect_own_probe(self._name, status["flotilla"]["lastProbeTime"])
        await self._patch_status(cluster, status)
        if dig(find_condition(cluster, "Ready"), "status") != str(state.ready):
            self._context.write_counts.count(WriteKind.CLUSTER)
            self._context.display(f"{self._name} is ready" if state.ready else f"not ready: {result.message}")

    def _sync_fields(self, cluster: Object, now: float) -> Object:
        (stale, lag), stored = self._connector.backlog(), Observations.parse(cluster)
        self._failing_works = {name for name, is_failing in stale.items() if is_failing or name in stored.failing_works}
        if len(stale) > _MAX_STALE_WORKS:
            return {}
        # News that still waits for its turn is not on the hub, so nothing may be judged by what is.
        synced = min(now, self._context.options.clock() - lag)
        if synced >= (self._awaited_sync or 0) and stale.keys() == self._failing_works:
            self._awaited_sync = None
        return stored.after_sync(synced, {name: name in self._failing_works for name in stale})

    async def _patch_status(self, cluster: Object, status: Object) -> None:
        cache, patch = self._context.hub_cache[CLUSTER], merge_diff(cluster.get("status") or {}, status)
        # The list of conditions is sent whole, and others may keep conditions in it.
        await self._store.patch(cache, cluster, {"status": patch}, subresource="status", locked="conditions" in patch)

    def _measure_if_due(self, member: MemberConnection, cluster: Object, tasks: asyncio.TaskGroup) -> None:
        if time.monotonic() - self._measured >= _CAPACITY_INTERVAL_SECONDS and (
            not self._measuring or self._measuring.done()
        ):
            self._measured = time.monotonic()
            self._measuring = tasks.create_task(self._measure(member, dig(cluster, "spec", "resourceModels") or ()))

    async def _measure(self, member: MemberConnection, models: Sequence[Object]) -> None:
        """Beside the probes, since counting a large member's pods takes a while."""
        began = self._context.options.clock()
        try:
            capacity = await measure(member.client, models)
            if cluster := self._context.hub_cache[CLUSTER].get("", self._name):
                await self._patch_status(cluster, with_capacity(cluster.get("status") or {}, capacity, began))
        except Exception as error:  # The old figures stand, with their age.
            self._context.display(f"the capacity of {self._name} could not be measured: {describe(error)}")
        self._counted = self._measured > -math.inf
        with contextlib.suppress(FlotillaError):  # They stay recorded until a run can tell.
            await self._residuals.drop_resolved(member)
        if not self._counted:  # It was out of date before it ended.
            self.request()
