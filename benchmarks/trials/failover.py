"""How long it takes to move the workloads off a member that is lost."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Sequence

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.conditions import condition_holds
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import Object, dig
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import BINDING, CLUSTER, PROPAGATION_POLICY
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import retry_on_conflict

from .. import shop
from ..contenders import Contender
from ..contenders.flotilla import flotilla
from ..contenders.karmada import Karmada
from ..meters import Requests, cpu_seconds, writes_ceased
from ..race import Figures, race, warm_up
from ..shop import DEPLOYMENT
from ..stage import Server, Stage, as_users, staged, until
from . import Rows, Setup

_OUR_FLAGS = ("--eviction-rate=10000", "--failure-threshold=1")
_KARMADAS_FLAGS = (
    "--feature-gates=Failover=true",
    "--enable-no-execute-taint-eviction",
    "--resource-eviction-rate=10000",
    "--cluster-failure-threshold=1s",
)
# The outage itself is tolerated, so that the benchmark's own taint makes the eviction due at a known moment.
_TOLERATIONS = [
    {"key": f"cluster.karmada.io/{key}", "operator": "Exists", "effect": "NoExecute"}
    for key in ("not-ready", "unreachable")
]
_FAILOVER = {"failover": {"cluster": {"purgeMode": "Gracefully"}}, "placement": {"clusterTolerations": _TOLERATIONS}}


async def failing_over(setup: Setup) -> Rows:
    """One of three members is lost: from its eviction being due until all workloads are healthy on the other two."""
    for name, engine in setup.engines.items():
        async with staged() as stage, _without_rate_limit(engine)(stage) as processes:
            await warm_up(stage)
            await stage.hub.client.merge_patch(PROPAGATION_POLICY, shop.NAMESPACE, "even", {"spec": _FAILOVER})
            await race(stage, processes, setup.workloads)
            await _lose(stage, stage.members[-1])
            yield name, await _evict(stage, processes)


def _without_rate_limit(engine: Contender) -> Contender:
    if isinstance(engine, Karmada):
        return functools.partial(engine, flags=_KARMADAS_FLAGS)
    return functools.partial(flotilla, flags=_OUR_FLAGS)


async def _lose(stage: Stage, member: Server) -> None:
    """Returns when the engine has noticed, and has finished saying so."""
    member.kill()
    async with stage.hub.watching(CLUSTER, "", lambda cluster: None) as clusters:
        await until(lambda: not condition_holds(clusters.get("", member.name), "Ready"), f"{member.name} was missed")
    await writes_ceased([stage.hub])


async def _evict(stage: Stage, processes: Sequence[int]) -> Figures:
    *survivors, lost = stage.members
    share = shop.REPLICAS_EACH * len(stage.members) // len(survivors)

    def is_healthy_elsewhere(binding: Object) -> bool:
        entries = dig(binding, "status", "aggregatedStatus", default=())
        found = {(each["clusterName"], each.get("health"), dig(each, "status", "readyReplicas")) for each in entries}
        return found >= {(member.name, "Healthy", share) for member in survivors}

    async with contextlib.AsyncExitStack() as watches:
        bindings, *copies = [
            await watches.enter_async_context(server.watching(resource, shop.NAMESPACE, lambda obj: None))
            for server, resource in ((stage.hub, BINDING), *((member, DEPLOYMENT) for member in survivors))
        ]
        requests, engine_cpu = Requests(stage.servers), cpu_seconds(processes)
        await retry_on_conflict(lambda: _taint(stage.hub, lost.name))
        began = time.monotonic()
        await until(
            lambda: all(copy["spec"]["replicas"] == share for held in copies for copy in held.values()),
            "every copy had grown",
        )
        grown = time.monotonic() - began
        await as_users(
            member.client.merge_patch(
                DEPLOYMENT, shop.NAMESPACE, copy["metadata"]["name"], shop.rolled_out(copy), subresource="status"
            )
            for of_one_workload in zip(*(list(held.values()) for held in copies), strict=True)
            for member, copy in zip(survivors, of_one_workload, strict=True)
        )
        await until(lambda: all(map(is_healthy_elsewhere, bindings.values())), "every workload was healthy")
        return {
            "seconds": time.monotonic() - began,
            "until the copies grew": grown,
            "engine CPU s": cpu_seconds(processes) - engine_cpu,
            "writes each": len(requests.writes()) / len(bindings.values()),
        }


async def _taint(hub: Server, member: str) -> None:
    cluster = await hub.client.get(CLUSTER, "", member) or {}
    taint = {"key": "example.com/lost", "effect": "NoExecute", "timeAdded": format_time(hub.client.now())}
    await hub.client.replace(
        CLUSTER, cluster | {"spec": cluster["spec"] | {"taints": [*cluster["spec"].get("taints", ()), taint]}}
    )
