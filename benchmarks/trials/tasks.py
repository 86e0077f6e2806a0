"""What a `workload` task takes with no reconciler running, beside kubernetes.core applying straight to the members."""

from __future__ import annotations

import asyncio
import json
import statistics
import subprocess
from collections.abc import Iterable, Mapping

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import Object
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import CONFIG_MAP, NAMESPACE

from .. import shop
from ..contenders.flotilla import install, task
from ..race import Figures
from ..shop import DEPLOYMENT
from ..stage import Failed, Server, Stage, staged
from . import Rows, Setup

_SMALL_TASKS = 5


async def deploying(setup: Setup) -> Rows:
    """One application of the race's workloads on three members, and then the same task again."""
    async with staged() as stage:
        await install(stage)
        source = _manifests(stage, setup.workloads, shop.REPLICAS_EACH * len(stage.members))
        options = {"name": "shop", "namespace": shop.NAMESPACE, "placement": {"divide": "evenly"}}
        yield "one workload task", await _twice(stage, setup.workloads, task(stage, "workload", src=source, **options))
    if await _has_kubernetes_core():
        async with staged() as stage:
            source = _manifests(stage, setup.workloads, shop.REPLICAS_EACH)
            tasks = (_directly(member, src=source) for member in stage.members)
            yield "a kubernetes.core.k8s task for each member", await _twice(stage, setup.workloads, *tasks)


async def starting(_setup: Setup) -> Rows:
    """A playbook whose one task puts a new ConfigMap on one member."""
    async with staged() as stage:
        await install(stage)
        member = stage.members[0]
        placement = {"clusters": [member.name]}
        tasks = (task(stage, "workload", definition=each, placement=placement) for each in _config_maps("ours"))
        yield "workload", await _one_by_one(stage, tasks)
        if await _has_kubernetes_core():
            tasks = (_directly(member, definition=each) for each in _config_maps("theirs"))
            yield "kubernetes.core.k8s", await _one_by_one(stage, tasks)


def _directly(member: Server, **options: object) -> dict[str, object]:
    return {"kubernetes.core.k8s": {"kubeconfig": member.kubeconfig, **options}}


def _config_maps(prefix: str) -> list[Object]:
    return [shop.named(CONFIG_MAP, f"{prefix}-{number}", "default", data={"a": "b"}) for number in range(_SMALL_TASKS)]


def _manifests(stage: Stage, count: int, replicas: int) -> str:
    deployments = (shop.deployment(f"web-{number}", replicas) for number in range(count))
    path = stage.folder / "shop.yml"
    path.write_text("\n---\n".join(map(json.dumps, (shop.named(NAMESPACE, shop.NAMESPACE), *deployments))))
    return str(path)


async def _twice(stage: Stage, count: int, *tasks: Mapping[str, object]) -> Figures:
    seconds = await stage.play(*tasks)
    for member in stage.members:
        if (held := len(await member.client.list(DEPLOYMENT, shop.NAMESPACE))) != count:
            raise Failed(f"{member.name} holds {held} of the {count} Deployments.")
    return {"seconds": seconds, "seconds, unchanged": await stage.play(*tasks)}


async def _one_by_one(stage: Stage, tasks: Iterable[Mapping[str, object]]) -> Figures:
    member = stage.members[0].client
    before = len(await member.list(CONFIG_MAP, "default"))
    seconds = [await stage.play(each) for each in tasks]
    if len(await member.list(CONFIG_MAP, "default")) != before + len(seconds):
        raise Failed(f"{member.name} lacks a ConfigMap.")
    return {"ms": 1000 * statistics.median(seconds)}


async def _has_kubernetes_core() -> bool:
    listing = ["ansible-galaxy", "collection", "list", "kubernetes.core"]
    listed = await asyncio.to_thread(subprocess.run, listing, stdin=subprocess.DEVNULL, capture_output=True)
    if not (is_there := b"kubernetes.core " in listed.stdout):
        print("kubernetes.core is not installed, so it is left out.")
    return is_there
