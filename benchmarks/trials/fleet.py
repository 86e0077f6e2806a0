"""How the engine grows with its members. They share one API server, through a relay."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence

from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.applications import Application, ApplicationName
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import Object, dig
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import APPLICATION, LEASE
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import MemberCredentials
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.cluster.join import Membership, join
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.open_files import raise_open_file_limit

from .. import applications, shop
from ..contenders.flotilla import members_ready, service, task
from ..meters import Requests, counting_open_files, cpu_seconds, peak_mebibytes, processes_of, writes_ceased
from ..race import Figures
from ..relay import RelayedMember, relayed
from ..shop import DEPLOYMENT
from ..stage import Server, Stage, as_users, staged, until
from . import Rows, Setup

_FEW, _MANY = 10, 100
_OPEN_FILES = 1024
_RECONCILERS = 3
_IDLE_SECONDS = 60
# The machine's speed drifts by more than a hanging member may cost, so runs with and without one take turns.
_TURNS = 3
# In each turn. Together they outlast the failure threshold, so the member's `Ready` changes on the way.
_REPEATS = 3


async def spreading(setup: Setup) -> Rows:
    """A tenth as many applications, each on all of 10 and of 100 members, until the hub calls them healthy."""
    raise_open_file_limit()
    shops = [f"shop-{number}" for number in range(max(setup.workloads // 10, 1))]
    async with _joined(_FEW) as fleet, fleet.reconciler() as processes:
        await fleet.release(processes, ["first"])
        yield f"{_FEW} members", await fleet.release(processes, shops)
    async with _joined(_MANY) as fleet:
        async with fleet.reconciler() as processes:
            await fleet.release(processes, ["first"])
            yield f"{_MANY} members, idle", await fleet.rest(processes)
            yield f"{_MANY} members", await fleet.release(processes, shops)
            async for row in _hang(fleet, processes, shops[::10]):
                yield row
        async for row in _share(fleet):
            yield row


class _Fleet:
    def __init__(self, stage: Stage, members: Sequence[RelayedMember]) -> None:
        self.stage = stage
        self.members = members
        self._releases = Counter[str]()

    def reconciler(self) -> contextlib.AbstractAsyncContextManager[list[int]]:
        return service(self.stage, open_files=_OPEN_FILES)

    async def release(
        self, processes: Sequence[int], shops: Collection[str], members: Sequence[RelayedMember] = ()
    ) -> Figures:
        """Gives each application its next image. Only `members` are waited for; all, if none is given."""
        stage, servers = self.stage, processes_of(self.stage.servers)
        requests, engine_cpu, servers_cpu = Requests(stage.servers), cpu_seconds(processes), cpu_seconds(servers)
        self._releases.update(shops)
        async with counting_open_files(processes[0]) as open_files:
            seconds = await self._roll_out(shops, members or self.members)
        engine_cpu, servers_cpu = cpu_seconds(processes) - engine_cpu, cpu_seconds(servers) - servers_cpu
        await writes_ceased(stage.servers)
        return {
            "seconds": seconds,
            "writes a copy": len(requests.writes()) / len(shops) / len(self.members),
            "peak MiB": peak_mebibytes(processes),
            "open files": max(open_files),
            "engine CPU s": engine_cpu,
            "servers' CPU s": servers_cpu,
        }

    async def rest(self, processes: Sequence[int]) -> Figures:
        """What probes and Leases cost by themselves."""
        meters = {
            "engine CPU s": processes,
            "servers' CPU s": processes_of(self.stage.servers),
            "of that, the hub's": processes_of([self.stage.hub]),
        }
        before = {name: cpu_seconds(measured) for name, measured in meters.items()}
        await asyncio.sleep(_IDLE_SECONDS)
        used = {name: cpu_seconds(measured) - before[name] for name, measured in meters.items()}
        return {"seconds": _IDLE_SECONDS, "peak MiB": peak_mebibytes(processes), **used}

    async def _roll_out(self, shops: Collection[str], members: Sequence[RelayedMember]) -> float:
        hub, (shared,) = self.stage.hub, self.stage.members
        unhealthy, awaited = set(shops), {member.name for member in members}

        def note_application(stored: Object) -> None:
            application, reported = Application.parse(stored), dig(stored, "status", "clusters", default={})
            name = application.name.name
            is_latest = dig(stored, "status", "revision") == self._releases[name]
            if is_latest and awaited <= reported.keys() and all(map(application.is_healthy_on, awaited)):
                unhealthy.discard(name)

        async with _rolling_out(shared), hub.watching(APPLICATION, shop.NAMESPACE, note_application):
            began = time.monotonic()
            await as_users(self._store(name) for name in shops)
            await until(lambda: not unhealthy, "every application was healthy")
            return time.monotonic() - began

    async def _store(self, name: str) -> None:
        web = shop.deployment(name, shop.REPLICAS_EACH)
        web["spec"]["template"]["spec"] = shop.pod_spec(self._releases[name])
        await applications.store(self.stage.hub, ApplicationName(shop.NAMESPACE, name), [web])


@contextlib.asynccontextmanager
async def _rolling_out(server: Server) -> AsyncIterator[None]:
    """Reports each new version of a Deployment as rolled out, at once, so that statuses trickle in."""
    async with asyncio.TaskGroup() as reports:

        def report(copy: Object) -> None:
            metadata = copy["metadata"]
            if dig(copy, "status", "observedGeneration") != metadata["generation"]:
                place = (DEPLOYMENT, metadata["namespace"], metadata["name"])
                reports.create_task(server.client.merge_patch(*place, shop.rolled_out(copy), subresource="status"))

        async with server.watching(DEPLOYMENT, "", report):
            yield


@contextlib.asynccontextmanager
async def _joined(count: int) -> AsyncIterator[_Fleet]:
    async with staged(1) as stage, relayed(stage.members[0], count, stage.folder) as members:
        await stage.play(task(stage, "hub"))
        for member in members:
            membership = Membership(member.name, access=MemberCredentials(str(member.kubeconfig)), credentials="copy")
            await join(stage.hub.client, membership, ChangeRecorder())
        yield _Fleet(stage, members)


async def _hang(fleet: _Fleet, processes: Sequence[int], shops: Collection[str]) -> Rows:
    *others, last = fleet.members
    for _turn in range(_TURNS):
        for _repeat in range(_REPEATS):
            yield "a tenth again, timed on 99", await fleet.release(processes, shops, others)
        with last.hanging():
            for _repeat in range(_REPEATS):
                yield "the same, while the 100th hangs", await fleet.release(processes, shops, others)
        await members_ready(fleet.stage)
        await writes_ceased(fleet.stage.servers)


async def _share(fleet: _Fleet) -> Rows:
    """A reconciler watches, and so holds, the copies of the members whose Leases it has."""
    async with contextlib.AsyncExitStack() as running:
        leases = await running.enter_async_context(
            fleet.stage.hub.watching(LEASE, names.SYSTEM_NAMESPACE, lambda lease: None)
        )

        def shares() -> Counter[str]:
            held = (leases.get(names.SYSTEM_NAMESPACE, names.member_lease(member.name)) for member in fleet.members)
            return Counter(dig(lease, "spec", "holderIdentity", default="") for lease in held)

        def are_even() -> bool:
            found = shares()
            return "" not in found and len(found) == _RECONCILERS and max(found.values()) - min(found.values()) <= 1

        processes = [await running.enter_async_context(fleet.reconciler()) for _each in range(_RECONCILERS)]
        await until(are_even, "the reconcilers had shared the members")
        await until(lambda: all(each.watches == 1 for each in fleet.members), "each member had one watch")
        await writes_ceased(fleet.stage.servers)
        for number, own in enumerate(processes, 1):
            served = next(count for holder, count in shares().items() if f"/{own[0]}/" in holder)
            figures = {"peak MiB": peak_mebibytes(own), "members served": served}
            yield f"reconciler {number} of {_RECONCILERS}", figures
