"""Whether the service's memory stays flat while workloads come and go."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import statistics
from collections.abc import Sequence

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.applications import ApplicationName
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import Object, dig
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import (
    APPLICATION,
    BINDING,
    CONFIG_MAP,
    NAMESPACE,
    PROPAGATION_POLICY,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.informer import Informer

from .. import applications, shop
from ..contenders.flotilla import flotilla
from ..meters import cpu_seconds, resident_mebibytes
from ..shop import DEPLOYMENT
from ..stage import Server, Stage, staged, until
from . import Rows, Setup

_MEMBERS = 2
_WORKLOADS_OF_A_TENANT = 3
_SECONDS_FOR_THE_WORKLOADS = 600
_SECONDS_BETWEEN_STEPS = 10
_ROWS = 10
_SAMPLES_IN_A_ROW = 12


async def churning(setup: Setup) -> Rows:
    """The service's memory while namespaces come, change and go, with that many workloads in each ten minutes."""
    async with staged(_MEMBERS) as stage, flotilla(stage) as processes, contextlib.AsyncExitStack() as cleanup:
        watches = {each: each.watching(DEPLOYMENT, "", lambda copy: None) for each in stage.members}
        tenants = _Tenants(stage, {each: await cleanup.enter_async_context(watch) for each, watch in watches.items()})
        pause = _SECONDS_FOR_THE_WORKLOADS * _WORKLOADS_OF_A_TENANT / setup.workloads
        arrivals = asyncio.create_task(tenants.keep_arriving(pause))
        cleanup.push_async_callback(asyncio.wait, [arrivals])
        cleanup.callback(arrivals.cancel)
        for row in range(1, _ROWS + 1):
            resident = await _mean_resident(processes, 60 * setup.minutes / _ROWS)
            if arrivals.done():
                arrivals.result()
            yield (
                f"until minute {row * setup.minutes / _ROWS:g}",
                {"MiB": resident, "workloads gone": tenants.workloads_gone, "engine CPU s": cpu_seconds(processes)},
            )


async def _mean_resident(processes: Sequence[int], seconds: float) -> float:
    samples = []
    for _sample in range(_SAMPLES_IN_A_ROW):
        await asyncio.sleep(seconds / _SAMPLES_IN_A_ROW)
        samples.append(resident_mebibytes(processes))
    return statistics.mean(samples)


class _Tenants:
    """Each has a namespace with an application, and a divided Deployment that brings a ConfigMap. No name returns."""

    def __init__(self, stage: Stage, copies: dict[Server, Informer]) -> None:
        self.workloads_gone = 0
        self._hub = stage.hub
        self._copies = copies

    async def keep_arriving(self, pause: float) -> None:
        try:
            async with asyncio.TaskGroup() as lives:
                for number in itertools.count():
                    lives.create_task(self._live(f"tenant-{number}"))
                    await asyncio.sleep(pause)
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _live(self, tenant: str) -> None:
        await self._arrive(tenant)
        await self._run(tenant, release=0)
        await self._edit(tenant)
        await self._run(tenant, release=1)
        await self._leave(tenant)
        self.workloads_gone += _WORKLOADS_OF_A_TENANT

    async def _arrive(self, tenant: str) -> None:
        hub, policy = self._hub.client, shop.even_policy((each.name for each in self._copies), tenant)
        policy["spec"]["resourceSelectors"][0]["name"] = f"{tenant}-web"
        policy["spec"]["propagateDeps"] = True
        web = shop.deployment(f"{tenant}-web", shop.REPLICAS_EACH * _MEMBERS, tenant)
        web["spec"]["template"]["spec"]["volumes"] = [{"name": "settings", "configMap": {"name": tenant}}]
        await hub.create(NAMESPACE, shop.named(NAMESPACE, tenant))
        await hub.create(CONFIG_MAP, shop.named(CONFIG_MAP, tenant, tenant, data={"tenant": tenant}))
        await hub.create(PROPAGATION_POLICY, policy)
        await hub.create(DEPLOYMENT, web)
        await self._store_application(tenant, release=0)

    async def _edit(self, tenant: str) -> None:
        hub, patch = self._hub.client, {"spec": {"template": {"spec": shop.pod_spec(release=1)}}}
        await hub.merge_patch(NAMESPACE, "", tenant, {"metadata": {"labels": {"tenant": tenant}}})
        await hub.merge_patch(DEPLOYMENT, tenant, f"{tenant}-web", patch)
        await self._store_application(tenant, release=1)

    async def _store_application(self, tenant: str, release: int) -> None:
        api = shop.deployment(f"{tenant}-api", shop.REPLICAS_EACH, tenant)
        api["spec"]["template"]["spec"] = shop.pod_spec(release)
        await applications.store(self._hub, ApplicationName(tenant, tenant), [api])

    async def _run(self, tenant: str, release: int) -> None:
        def has_arrived() -> bool:
            held = [dig(copy, "spec", "template", "spec", "containers") for _member, copy in self._copies_of(tenant)]
            return [containers[0]["image"] for containers in held] == [f"shop/web:{release}"] * 2 * _MEMBERS

        await until(has_arrived, f"the members had release {release} of {tenant}")
        for member, copy in self._copies_of(tenant):
            name = copy["metadata"]["name"]
            await member.client.merge_patch(DEPLOYMENT, tenant, name, shop.rolled_out(copy), subresource="status")
        await asyncio.sleep(_SECONDS_BETWEEN_STEPS)

    async def _leave(self, tenant: str) -> None:
        hub = self._hub.client
        await applications.retire(self._hub, ApplicationName(tenant, tenant))
        await hub.request("DELETE", f"{hub.path(DEPLOYMENT, tenant)}/{tenant}-web")
        await until(lambda: not self._copies_of(tenant), f"the copies of {tenant} had gone")
        for resource in (DEPLOYMENT, CONFIG_MAP, PROPAGATION_POLICY, APPLICATION):
            await hub.request("DELETE", hub.path(resource, tenant))

        async def is_unbound() -> bool:
            await asyncio.sleep(1)
            return not await hub.list(BINDING, tenant)

        await until(is_unbound, f"the bindings of {tenant} had gone")
        terminating = await hub.request("DELETE", f"{hub.path(NAMESPACE, '')}/{tenant}")
        await hub.replace(NAMESPACE, terminating | {"spec": {}}, subresource="finalize")  # As its controller would.

    def _copies_of(self, tenant: str) -> list[tuple[Server, Object]]:
        held = ((member, copy) for member, cache in self._copies.items() for copy in cache.values())
        return [(member, copy) for member, copy in held if copy["metadata"]["namespace"] == tenant]
