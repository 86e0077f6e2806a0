"""Checks that Karmada's controllers are stopped. They can run without Leases, so they also get canary objects."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import NamedTuple

from ..._api import names
from ..._api.objects import Object, ObjectKey, dig
from ..._api.resources import BINDING, LEASE, REBALANCER, Resource
from ..._fleet.karmada_guard import KarmadaIsRunning, is_karmadas_lease
from ..._kube.client import Client
from ..._kube.errors import ApiError, NotServed
from ..._runtime.leader_election import live_holder

WATCH_SECONDS = 5.0
"""Karmada renews a Lease every two seconds."""

_NOTHING = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": names.SYSTEM_NAMESPACE, "name": "flotilla-nothing"}


class _Canary(NamedTuple):
    """A harmless object, which a running Karmada component gives a status."""

    program: str
    resource: Resource
    metadata: Object
    spec: Object

    @property
    def namespace(self) -> str:
        return names.SYSTEM_NAMESPACE if self.resource.namespaced else ""

    async def create(self, hub: Client) -> None:
        await self.remove(hub)
        canary = self.resource.new(names.TAKEOVER, self.namespace, **self.metadata)
        await hub.create(self.resource, {**canary, "spec": self.spec})

    async def remove(self, hub: Client) -> bool:
        """Whether it had got a status."""
        with contextlib.suppress(NotServed):
            if found := await hub.get(self.resource, self.namespace, names.TAKEOVER):
                await hub.delete(self.resource, self.namespace, names.TAKEOVER, uid=found["metadata"]["uid"])
                return bool(found.get("status"))
        return False


_CANARIES = (
    _Canary("controller manager", REBALANCER, {}, {"workloads": [_NOTHING]}),
    _Canary(
        "scheduler",
        BINDING,
        {"labels": {"binding.karmada.io/managed-by": names.FIELD_MANAGER}},
        {"resource": _NOTHING, "placement": {"clusterAffinity": {"clusterNames": ["no.cluster"]}}},
    ),
)


async def refuse_held_leases(hub: Client) -> dict[ObjectKey, Object]:
    leases = await _leases(hub)
    for key, lease in leases.items():
        if holder := await live_holder(hub, lease):
            raise _running(f"{holder} holds the {key}")
    return leases


async def ensure_karmada_idle(hub: Client, seconds: float, warn: Callable[[str], None]) -> None:
    before = await refuse_held_leases(hub)
    for canary in _CANARIES:
        try:
            await canary.create(hub)
        except ApiError as error:
            warn(
                f"Only its Lease shows that Karmada's {canary.program} is stopped, since no test could be made: {error}"
            )
    await asyncio.sleep(seconds)
    answered = [canary for canary in _CANARIES if await canary.remove(hub)]
    if answered:
        raise _running(f"its {answered[0].program} has just answered a {answered[0].resource.kind} made as a test")
    for key, lease in (await _leases(hub)).items():
        if dig(lease, "spec", "renewTime") != dig(before.get(key), "spec", "renewTime"):
            raise _running(f"the {key} is being renewed")


async def _leases(hub: Client) -> dict[ObjectKey, Object]:
    return {ObjectKey.of(lease): lease for lease in await hub.list(LEASE) if is_karmadas_lease(lease)}


def _running(evidence: str) -> KarmadaIsRunning:
    return KarmadaIsRunning(
        f"Karmada is running: {evidence}. Nothing was changed. Stop its controller manager, scheduler, descheduler "
        "and agents, wait for their Leases to lapse, and run this again."
    )
