"""Deployments are created on the hub, reach the members, become ready there, and show as ready on the hub."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Sequence
from typing import TypeAlias

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.wrappers import wrap
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import Object, dig
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import NAMESPACE, PROPAGATION_POLICY, WRAPPER

from . import shop
from .meters import Requests, cpu_seconds, peak_mebibytes, processes_of
from .shop import DEPLOYMENT
from .stage import Failed, Stage, as_users, until

Figures: TypeAlias = dict[str, float]

# Writes that follow the finish count too.
_AFTERMATH = 3


async def warm_up(stage: Stage, *, wrapped: bool = False) -> None:
    """One workload goes first, so that no engine is timed while it connects."""
    hub = stage.hub.client
    await hub.create(NAMESPACE, shop.named(NAMESPACE, shop.NAMESPACE))
    await hub.create(PROPAGATION_POLICY, shop.even_policy(member.name for member in stage.members))
    await _create(stage, "first", wrapped)

    async def has_arrived() -> bool:
        return all([await member.client.get(DEPLOYMENT, shop.NAMESPACE, "first") for member in stage.members])

    await until(has_arrived, "the first workload reached the members", 120)
    await asyncio.sleep(_AFTERMATH)


async def race(stage: Stage, processes: Sequence[int], count: int, *, wrapped: bool = False) -> Figures:
    servers = processes_of(stage.servers)
    requests, engine_cpu, servers_cpu = Requests(stage.servers), cpu_seconds(processes), cpu_seconds(servers)
    names = [f"web-{number}" for number in range(count)]
    seconds = await _run(stage, names, wrapped)
    engine_cpu, servers_cpu = cpu_seconds(processes) - engine_cpu, cpu_seconds(servers) - servers_cpu
    await asyncio.sleep(_AFTERMATH)
    writes = requests.writes()
    if len(writes) < count:
        raise Failed("The audit logs do not show the engine's writes.")
    return {
        "seconds": seconds,
        "writes each": len(writes) / count,
        "conflicts": sum(dig(write, "responseStatus", "code") == 409 for write in writes),
        "peak MiB": peak_mebibytes(processes),
        "engine CPU s": engine_cpu,
        "servers' CPU s": servers_cpu,
    }


async def _create(stage: Stage, name: str, wrapped: bool) -> None:
    template = shop.deployment(name, shop.REPLICAS_EACH * len(stage.members))
    await (
        stage.hub.client.create(WRAPPER, wrap(template)) if wrapped else stage.hub.client.create(DEPLOYMENT, template)
    )


async def _run(stage: Stage, names: Sequence[str], wrapped: bool) -> float:
    unready = set(names)

    def note_status(stored: Object) -> None:
        template = stored["spec"]["template"] if wrapped else stored
        status = dig(stored, "status", "template") if wrapped else stored["status"]
        if dig(status, "readyReplicas") == shop.REPLICAS_EACH * len(stage.members):
            unready.discard(template["metadata"]["name"])

    async with contextlib.AsyncExitStack() as watches:
        await watches.enter_async_context(
            stage.hub.watching(WRAPPER if wrapped else DEPLOYMENT, shop.NAMESPACE, note_status)
        )
        copies = {
            member: await watches.enter_async_context(member.watching(DEPLOYMENT, shop.NAMESPACE, lambda copy: None))
            for member in stage.members
        }
        began = time.monotonic()
        await as_users(_create(stage, name, wrapped) for name in names)
        await until(lambda: all(len(held.values()) > len(names) for held in copies.values()), "every copy existed")
        await as_users(
            member.client.merge_patch(
                DEPLOYMENT,
                shop.NAMESPACE,
                name,
                shop.rolled_out(held.get(shop.NAMESPACE, name) or {}),
                subresource="status",
            )
            for name in names
            for member, held in copies.items()
        )
        await until(lambda: not unready, "every template was ready")
        return time.monotonic() - began
