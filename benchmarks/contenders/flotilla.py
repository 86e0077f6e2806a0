"""This collection's service, with its defaults."""

from __future__ import annotations

import contextlib
import resource
import sys
from collections.abc import AsyncIterator, Sequence

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.conditions import condition_holds
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import CLUSTER
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.arguments import MODULE

from ..stage import Stage, until


def task(stage: Stage, module: str, **options: object) -> dict[str, object]:
    return {f"flotilla.kube.{module}": {"kubeconfig": stage.hub.kubeconfig, **options}}


async def install(stage: Stage, templates: str = "native") -> None:
    joins = (
        task(stage, "cluster", name=member.name, member_kubeconfig=member.kubeconfig, credentials="copy")
        for member in stage.members
    )
    await stage.play(task(stage, "hub", templates=templates), *joins)


@contextlib.asynccontextmanager
async def service(stage: Stage, flags: Sequence[str] = (), open_files: int = 0) -> AsyncIterator[list[int]]:
    """`open_files` is a hard limit."""
    command = (sys.executable, "-m", MODULE, "--kubeconfig", stage.hub.kubeconfig, "--listen", "127.0.0.1:0", *flags)
    with stage.running("flotilla", *command) as process:
        if open_files:
            resource.prlimit(process, resource.RLIMIT_NOFILE, (open_files, open_files))
        await members_ready(stage)
        yield [process]


@contextlib.asynccontextmanager
async def flotilla(stage: Stage, flags: Sequence[str] = ()) -> AsyncIterator[list[int]]:
    await install(stage)
    async with service(stage, flags) as processes:
        yield processes


async def members_ready(stage: Stage) -> None:
    async def are_ready() -> bool:
        return all(condition_holds(cluster, "Ready") for cluster in await stage.hub.client.list(CLUSTER))

    await until(are_ready, "all members were ready", 120)
