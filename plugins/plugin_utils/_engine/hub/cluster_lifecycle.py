"""Sets `Ready` to Unknown on a Cluster that no reconciler or agent serves any more.

The member's Lease is the heartbeat. An old probe time alone proves nothing, since the hub may have been down: this
run must itself see the Lease stay empty for a while.
"""

import contextlib
import math
import time

from ..._api import names
from ..._api.conditions import find_condition
from ..._api.kinds.clusters import Observations, is_pulled
from ..._api.objects import Object, ObjectKey, dig
from ..._api.resources import CLUSTER, LEASE, Resource
from ..._fleet.write_counts import WriteKind
from ..._kube.errors import KubeError
from ..._planning.clusters.readiness import is_unknown, unknown_status
from ..._runtime.controller import Permission, Result
from ..._runtime.leader_election import LEASE_DURATION_SECONDS, NotLeader
from ..._runtime.workqueue import Priority
from ..._runtime.writer import CachingWriter
from ..core.context import Context
from .base import HubController, HubState

_CHECK_INTERVAL_SECONDS = 0.5


class ClusterLifecycleController(HubController):
    """Watches over members' heartbeats. It polls each Cluster, since no event says that a Lease has expired."""

    watches = (CLUSTER,)
    permissions = (Permission([CLUSTER], ["patch"], "status"),)
    workers = 16

    def __init__(self, context: Context, hub: HubState) -> None:
        super().__init__(context, hub)
        self._lease_observer = context.hub_cache.lease_observer
        self._writer = CachingWriter(context.hub.urgent().fenced(hub.lease.check))
        # By member, on the monotonic clock.
        self._noticed: dict[str, float] = {}
        self._recorded: dict[str, float] = {}

    @property
    def depth(self) -> int:
        """Polls are no backlog. A task waits for `has_verdict` instead."""
        return 0

    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        if new and not old:
            self.queue.add_after(ObjectKey.of(new), _CHECK_INTERVAL_SECONDS)

    def enqueue_all(self, priority: Priority = Priority.HIGH) -> None:
        """Each Cluster is being polled already."""

    async def reconcile(self, key: ObjectKey) -> Result:
        cluster = self._cache[CLUSTER].get("", key.name)
        if cluster and self._cache.synced and self._lease_observer.is_current and self._is_silent(cluster):
            self._noticed.setdefault(key.name, time.monotonic())
            if self._hub.lease.held and self._needs_update(cluster):
                await self._record(cluster)
        else:
            self._noticed.pop(key.name, None)
            self._recorded.pop(key.name, None)
        return Result(requeue_after=_CHECK_INTERVAL_SECONDS if cluster else None)

    def is_within_grace_period(self, name: str) -> bool:
        """Whether its agent stopped in good order so lately that it may merely be between two runs."""
        cluster = self._cache[CLUSTER].get("", name)
        if cluster is None or not is_pulled(cluster) or is_unknown(cluster):
            return False
        return not self._lease_observer.is_claimed(names.member_lease(name)) and not self._is_overdue(cluster)

    def has_verdict(self, name: str) -> bool:
        """Whether a run has nothing more to wait for from a pull member that has no agent."""
        cluster = self._cache[CLUSTER].get("", name)
        # An agent that still names itself in a lapsed Lease has crashed or hangs, and what it last said is no verdict.
        has_crashed = self._lease_observer.is_claimed(names.member_lease(name))
        if (self._hub.lease.holder and not has_crashed) or self.is_within_grace_period(name):
            return True
        return is_unknown(cluster) and find_condition(cluster, "Ready") is not None

    def _is_silent(self, cluster: Object) -> bool:
        name, options = cluster["metadata"]["name"], self._context.options
        lease = names.member_lease(name)
        if self._lease_observer.holder(lease):
            return False
        if is_pulled(cluster):
            return True
        if options.clusters is None or name in options.clusters:
            return False  # This reconciler, or a peer, is about to take it over.
        # Scheduled jobs may each serve a part of the fleet at their own times. Those give their Leases up.
        return options.long_running or self._lease_observer.is_claimed(lease)

    def _is_overdue(self, cluster: Object) -> bool:
        options, now = self._context.options, time.monotonic()
        times = Observations.parse(cluster)
        probed = (times.probed or 0) - times.ahead
        watched = now - self._noticed.get(cluster["metadata"]["name"], now)
        return max(options.clock() - probed, watched) >= options.failure_threshold

    def _needs_update(self, cluster: Object) -> bool:
        name, options, now = cluster["metadata"]["name"], self._context.options, time.monotonic()
        if is_unknown(cluster):
            is_requested = name in self._context.signals.probe_requests
            return is_requested or now - self._recorded.get(name, -math.inf) >= options.probe_interval
        return self._is_overdue(cluster) and now - self._noticed[name] >= min(
            options.failure_threshold, LEASE_DURATION_SECONDS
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
        status = unknown_status(cluster, "ClusterStatusUnknown", message, context.options.clock())
        # An agent that has spoken meanwhile wins.
        await self._writer.patch(self._cache[CLUSTER], cluster, {"status": status}, subresource="status", locked=True)
        context.signals.probe_requests.discard(name)
        self._recorded[name] = time.monotonic()
        if dig(find_condition(cluster, "Ready"), "status") != "Unknown":
            context.write_counts.count(WriteKind.CLUSTER)
            context.display(f"not ready: {message}")
