"""How long many workloads take."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import (
    BINDING,
    CUSTOMIZATION,
    WORK,
)

from .. import shop
from ..contenders.flotilla import flotilla, install, service, task
from ..contenders.limit import limit
from ..meters import Requests
from ..race import Figures, race, warm_up
from ..shop import DEPLOYMENT
from ..stage import Failed, Stage, staged
from . import Rows, Setup

# The race before them takes too long to repeat for each.
_IDLE_RUNS = 3


async def racing(setup: Setup) -> Rows:
    """Workloads divided over three members, from their creation until their status is on the hub."""
    for name, contender in {**setup.engines, "the limit": limit}.items():
        async with staged() as stage, contender(stage) as processes:
            await warm_up(stage)
            yield name, await race(stage, processes, setup.workloads)
    async with staged() as stage:
        await install(stage, templates="wrapped")
        async with service(stage) as processes:
            await warm_up(stage, wrapped=True)
            yield "flotilla, on a wrapped hub", await race(stage, processes, setup.workloads, wrapped=True)


async def scripting(setup: Setup) -> Rows:
    """The race, with five operations in Lua."""
    async with staged() as stage, flotilla(stage) as processes:
        await stage.hub.client.create(CUSTOMIZATION, shop.lua_interpreter())
        await warm_up(stage)
        figures = await race(stage, processes, setup.workloads)
        if not all(map(shop.has_met_lua, await stage.hub.client.list(DEPLOYMENT, shop.NAMESPACE))):
            raise Failed("The Lua interpreter was not used.")
        yield "flotilla, with Lua", figures


async def scaling(setup: Setup) -> Rows:
    """The race with ten times the workloads, and then runs over them that find nothing to do."""
    count = 10 * setup.workloads
    async with staged() as stage:
        async with flotilla(stage) as processes:
            await warm_up(stage)
            yield f"the race, of {count}", await race(stage, processes, count)
        for _round in range(_IDLE_RUNS):
            yield "a bare list of the objects", {"seconds": await _list_everything(stage)}
            yield "one reconcile task", await _idle_run(stage, "reconcile")
        yield "one audit task", await _idle_run(stage, "audit")


async def _idle_run(stage: Stage, module: str) -> Figures:
    requests = Requests(stage.servers)
    seconds = await stage.play(task(stage, module))
    return {"seconds": seconds, "writes": len(requests.writes())}


async def _list_everything(stage: Stage) -> float:
    lists = [(stage.hub, BINDING), (stage.hub, WORK), *((server, DEPLOYMENT) for server in stage.servers)]

    async def read(pages: AsyncIterator[object]) -> None:
        async for _page in pages:
            pass

    began = time.monotonic()
    await asyncio.gather(*(read(server.client.pages(resource)) for server, resource in lists))
    return time.monotonic() - began
