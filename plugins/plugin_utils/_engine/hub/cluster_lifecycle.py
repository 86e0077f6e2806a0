"""Notices a member that nobody serves any more. Its `Ready` is then Unknown, whatever was last said of it.

The member's Lease is the heartbeat. An old probe time alone proves nothing, since the hub may have been down: this
run must itself see the Lease stay empty for a while.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import time

from ..._api import names
from ..._api.conditions import find_condition
from ..._api.kinds.clusters import Observations, is_pulled
from ..._api.objects import Object, dig
from ..._api.resources import CLUSTER, LEASE
from ..._fleet.write_counts import WriteKind
from ..._kube.errors import KubeError
from ..._planning.clusters.readiness import is_unknown, unknown_status
from ..._runtime.leader_election import LEASE_DURATION_SECONDS, LeaderElector, NotLeader
from ..._runtime.writer import CachingWriter
from ..core.context import Context

_CHECK_INTERVAL_SECONDS = 0.5


class ClusterLifecycleController:
    def __init__(self, context: Context, hub_lease: LeaderElector) -> None:
        self._context = context
        self._hub_lease = hub_lease
        self._lease_observer = context.hub_cache.lease_observer
        self._store = CachingWriter(context.hub.urgent().fenced(hub_lease.check))
        # By member, on the monotonic clock.
        self._noticed: dict[str, float] = {}
        self._recorded: dict[str, float] = {}

    def request_probe(self, name: str) -> None:
        self._recorded.pop(name, None)

    def is_within_grace_period(self, name: str) -> bool:
        """Whether its agent stopped in good order so lately that it may merely be between two runs."""
        cluster = self._context.hub_cache[CLUSTER].get("", name)
        if cluster is None or not is_pulled(cluster) or is_unknown(cluster):
            return False
        return not self._lease_observer.is_claimed(names.member_lease(name)) and not self._is_overdue(cluster)

    def has_verdict(self, name: str) -> bool:
        """Whether a run has nothing more to wait for from a pull member that has no agent."""
        cluster = self._context.hub_cache[CLUSTER].get("", name)
        # An agent that still names itself in a lapsed Lease has crashed or hangs, and what it last said is no verdict.
        has_crashed = self._lease_observer.is_claimed(names.member_lease(name))
        if (self._hub_lease.holder and not has_crashed) or self.is_within_grace_period(name):
            return True
        return is_unknown(cluster) and find_condition(cluster, "Ready") is not None

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_INTERVAL_SECONDS)
            silent = {cluster["metadata"]["name"]: cluster for cluster in self._silent_clusters()}
            now = time.monotonic()
            self._noticed = {name: self._noticed.get(name, now) for name in silent}
            self._recorded = {name: when for name, when in self._recorded.items() if name in silent}
            if self._hub_lease.held:
                await asyncio.gather(*(self._record(cluster) for cluster in silent.values() if self._is_due(cluster)))

    def _silent_clusters(self) -> list[Object]:
        hub_cache = self._context.hub_cache
        if not (hub_cache.synced and self._lease_observer.is_current):
            return []
        return [cluster for cluster in hub_cache[CLUSTER].values() if self._is_silent(cluster)]

    def _is_silent(self, cluster: Object) -> bool:
        name, settings = cluster["metadata"]["name"], self._context.settings
        lease = names.member_lease(name)
        if self._lease_observer.holder(lease):
            return False
        if is_pulled(cluster):
            return True
        if settings.clusters is None or name in settings.clusters:
            return False  # This reconciler, or a peer, is about to take it over.
        # Scheduled jobs may each serve a part of the fleet at their own times. Those give their Leases up.
        return settings.long_running or self._lease_observer.is_claimed(lease)

    def _is_overdue(self, cluster: Object) -> bool:
        settings, now = self._context.settings, time.monotonic()
        times = Observations.parse(cluster)
        probed = (times.probed or 0) - times.ahead
        watched = now - self._noticed.get(cluster["metadata"]["name"], now)
        return max(settings.clock() - probed, watched) >= settings.failure_threshold

    def _is_due(self, cluster: Object) -> bool:
        name, settings, now = cluster["metadata"]["name"], self._context.settings, time.monotonic()
        if is_unknown(cluster):
            return now - self._recorded.get(name, -math.inf) >= settings.probe_interval
        return self._is_overdue(cluster) and now - self._noticed[name] >= min(
            settings.failure_threshold, LEASE_DURATION_SECONDS
        )

    async def _record(self, cluster: Object) -> None:
        with contextlib.suppress(KubeError, NotLeader):
            # A watch that has gone deaf looks just like an agent that has.
            lease = names.member_lease(cluster["metadata"]["name"])
            self._lease_observer.note(lease, await self._context.hub.urgent().get(LEASE, names.SYSTEM_NAMESPACE, lease))
            if not self._lease_observer.holder(lease):
                await self._mark_unknown(cluster)

    async def _mark_unknown(self, cluster: Object) -> None:
        context, name = self._context, cluster["metadata"]["name"]
        missing = "its agent does not report" if is_pulled(cluster) else "no reconciler serves it"
        message = f"{name}: {missing}, so its state is not known."
        status = unknown_status(cluster, "ClusterStatusUnknown", message, context.settings.clock())
        # An agent that has spoken meanwhile wins.
        patch = {"metadata": {"resourceVersion": cluster["metadata"]["resourceVersion"]}, "status": status}
        await self._store.patch(context.hub_cache[CLUSTER], cluster, patch, subresource="status")
        self._recorded[name] = time.monotonic()
        if dig(find_condition(cluster, "Ready"), "status") != "Unknown":
            context.journal.count(WriteKind.CLUSTER)
            context.journal.say(f"not ready: {message}")
