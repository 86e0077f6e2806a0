"""How long one edit takes."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import statistics
import time

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import Object
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.waiting import wait_for_event

from .. import shop
from ..contenders import Contender
from ..contenders.flotilla import flotilla
from ..race import Figures, race, warm_up
from ..shop import DEPLOYMENT
from ..stage import Failed, Stage, staged
from . import Rows, Setup

_EDITS = 100
# Long enough for the last edit's status to have been written, and for a resync to be at full speed again.
_QUIET = 0.7
_PATIENCE = 60


async def editing(setup: Setup) -> Rows:
    """From a new image in one of the race's templates until all three members have it."""
    resyncing: Contender = functools.partial(flotilla, flags=("--resync-interval", "0.1"))
    for name, contender in {**setup.engines, "flotilla, resyncing without pause": resyncing}.items():
        async with staged() as stage, contender(stage) as processes:
            await warm_up(stage)
            await race(stage, processes, setup.workloads)
            yield name, await _edit(stage, setup.workloads)


async def _edit(stage: Stage, workloads: int) -> Figures:
    release, behind, arrived, delays = 0, set[str](), asyncio.Event(), []

    def note(member: str, copy: Object) -> None:
        if copy["spec"]["template"]["spec"]["containers"][0]["image"].endswith(f":{release}"):
            behind.discard(member)
            if not behind:
                arrived.set()

    async with contextlib.AsyncExitStack() as watches:
        for member in stage.members:
            watch = member.watching(DEPLOYMENT, shop.NAMESPACE, functools.partial(note, member.name))
            await watches.enter_async_context(watch)
        for release in range(1, _EDITS + 1):
            await asyncio.sleep(_QUIET)
            behind.update(member.name for member in stage.members)
            arrived.clear()
            patch = {"spec": {"template": {"spec": shop.pod_spec(release)}}}
            began = time.monotonic()
            await stage.hub.client.merge_patch(DEPLOYMENT, shop.NAMESPACE, f"web-{release % workloads}", patch)
            await wait_for_event(arrived, _PATIENCE)
            if behind:
                raise Failed(f"An edit did not reach {', '.join(behind)} within {_PATIENCE} s.")
            delays.append(1000 * (time.monotonic() - began))
    percentiles = statistics.quantiles(delays, n=100, method="inclusive")
    return {"median ms": percentiles[49], "99th percentile ms": percentiles[98]}
