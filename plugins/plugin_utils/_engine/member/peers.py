"""Peer discovery: long-running reconcilers hold a Lease each, and so learn whom to share the members with."""

import asyncio
import contextlib
from collections.abc import Iterator

from ..._api import names
from ..._api.objects import Object, annotations_of, digest
from ..._api.resources import LEASE
from ..._kube.errors import KubeError
from ..._runtime.leader_election import DEFAULT_TIMINGS, LeaderElector, renewed_lease
from ..._runtime.writer import CachingWriter
from ..core.context import Context
from .sharding import Peer

_PREFIX = "flotilla-reconciler-"
_CLUSTERS_ANNOTATION = "flotilla.kube/clusters"
# One that crashes soon after each start never gets this far, and so takes no member from the others.
_PROBATION_SECONDS = 5.0
# One that cannot read the hub for this long leaves its members to those that may.
MAX_HUB_OUTAGE_SECONDS = 20.0


class Peers:
    def __init__(self, context: Context, hub_lease: LeaderElector) -> None:
        self._context = context
        self._hub = context.hub.urgent()
        self._writer, self._leases = CachingWriter(self._hub), context.hub_cache[LEASE]
        self._hub_lease = hub_lease
        self._lease_observer = context.hub_cache.lease_observer
        self._name = _PREFIX + digest([context.holder])[:16]
        self._informed = asyncio.Event()
        context.hub_cache.when_synced(self._informed.set)

    def present(self) -> list[Peer]:
        """This reconciler too, unless it is unfit to serve."""
        context = self._context
        found = list(self._others())
        if self._is_fit:
            found.append(Peer(context.holder, context.options.clusters))
        return found

    async def run(self) -> None:
        await self._informed.wait()
        try:
            while True:
                with contextlib.suppress(KubeError, TimeoutError):
                    async with asyncio.timeout(DEFAULT_TIMINGS.renew_interval):
                        if self._is_fit:
                            await self._hub.apply(LEASE, self._own_lease())
                        await self._delete_expired()
                await asyncio.sleep(DEFAULT_TIMINGS.renew_interval)
        finally:
            await self._withdraw()

    @property
    def _is_fit(self) -> bool:
        return self._informed.is_set() and self._context.hub_cache.failing_for < MAX_HUB_OUTAGE_SECONDS

    def _peer_leases(self) -> dict[str, Object]:
        leases = self._lease_observer.leases()
        return {name: lease for name, lease in leases.items() if name.startswith(_PREFIX) and name != self._name}

    def _others(self) -> Iterator[Peer]:
        for name, lease in self._peer_leases().items():
            if identity := self._lease_observer.holder(name):
                listed = annotations_of(lease).get(_CLUSTERS_ANNOTATION)
                clusters = None if listed is None else frozenset(listed.split(","))
                yield Peer(identity, clusters, steady=self._lease_observer.known_for(name) >= _PROBATION_SECONDS)

    def _own_lease(self) -> Object:
        context = self._context
        lease = renewed_lease(self._name, context.holder, self._hub.now())
        if context.options.clusters is not None:
            lease["metadata"]["annotations"] = {_CLUSTERS_ANNOTATION: ",".join(sorted(context.options.clusters))}
        return lease

    async def _delete_expired(self) -> None:
        for name, lease in self._peer_leases().items():
            if self._hub_lease.held and not self._lease_observer.holder(name):
                await self._writer.remove(self._leases, lease)

    async def _withdraw(self) -> None:
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(2):
                if stored := await self._hub.get(LEASE, names.SYSTEM_NAMESPACE, self._name):
                    await self._writer.remove(self._leases, stored)
