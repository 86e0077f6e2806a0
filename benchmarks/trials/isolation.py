"""What the engine pays for trouble that is not its own."""

from __future__ import annotations

import time

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import dig
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.quantities import parse_quantity
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import CLUSTER, POD
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import parse_time

from .. import shop
from ..contenders.flotilla import install, service
from ..meters import peak_mebibytes
from ..stage import Stage, as_users, staged, until
from . import Rows, Setup

_PODS_FOR_A_WORKLOAD = 40


async def crowding(setup: Setup) -> Rows:
    """The engine's memory once it has measured a member that runs other people's Pods."""
    async with staged(1) as stage:
        await install(stage)
        for count in (0, _PODS_FOR_A_WORKLOAD * setup.workloads):
            pods = (shop.named(POD, f"theirs-{number}", "default", spec=shop.pod_spec()) for number in range(count))
            await as_users(stage.members[0].client.create(POD, pod) for pod in pods)
            began = time.time()
            async with service(stage) as processes:
                await _counted(stage, count, began)
                yield f"{count} Pods", {"peak MiB": peak_mebibytes(processes)}


async def _counted(stage: Stage, count: int, since: float) -> None:
    async def is_counted() -> bool:
        status = dig(await stage.hub.client.get(CLUSTER, "", stage.members[0].name), "status")
        pods = parse_quantity(dig(status, "resourceSummary", "allocating", "pods", default=0))
        return pods == count and (parse_time(dig(status, "flotilla", "lastCapacityTime")) or 0) > since

    await until(is_counted, "the Pods were counted", 120)
