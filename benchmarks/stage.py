"""A hub and members for one measurement: API servers without controllers, so that only the engine's work is timed."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import Object
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import Resource
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.informer import Informer
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.sandbox import ClusterAccess, Sandbox
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.settings import ClusterRequest, Role

_USERS = 8
_PATIENCE = 600


class Failed(Exception):
    """A measurement that gave no figure."""


class Server:
    """`client` acts as the user. A contender signs in with `kubeconfig`, and only its requests are in `audit_log`."""

    def __init__(self, name: str, access: ClusterAccess) -> None:
        self.name = name
        self.url = access.url
        self.kubeconfig = access.engine_kubeconfig
        self.folder = Path(access.kubeconfig).parent
        self.audit_log = Path(access.audit_log or "")
        self.client = Client(Connection(kubeconfig=access.kubeconfig), name=name, concurrency=_USERS, timeout=300)

    @property
    def token(self) -> str:
        return str(json.loads(Path(self.kubeconfig).read_text())["users"][0]["user"]["token"])

    def process_id(self, program: str) -> int:
        return int((self.folder / f"{program}.pid").read_text())

    def kill(self) -> None:
        os.kill(self.process_id("kube-apiserver"), signal.SIGKILL)

    @contextlib.asynccontextmanager
    async def watching(
        self, resource: Resource, namespace: str, on_change: Callable[[Object], None]
    ) -> AsyncIterator[Informer]:
        def changed(_old: Object | None, new: Object | None) -> None:
            if new:
                on_change(new)

        cache = Informer(self.client.urgent(), resource, namespace=namespace, on_change=changed)
        task = asyncio.create_task(cache.run())
        try:
            await until(lambda: cache.synced, f"{self.name} lists its {resource.plural}")
            yield cache
        finally:
            task.cancel()
            await asyncio.wait([task])


@dataclass(frozen=True)
class Stage:
    folder: Path
    hub: Server
    members: Sequence[Server]

    @property
    def servers(self) -> list[Server]:
        return [self.hub, *self.members]

    @contextlib.contextmanager
    def running(self, name: str, *command: object) -> Iterator[int]:
        """Gives the id of a process that lives as long as the block."""
        log = self.folder / f"{name}.log"
        with log.open("a") as output:
            process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            yield process.pid
        except Failed as failure:
            failure.add_note(f"The log of {name} ends:\n{log.read_text()[-1500:]}")
            raise
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()
            process.wait()

    async def play(self, *tasks: Mapping[str, object]) -> float:
        """The seconds that `ansible-playbook` takes over these tasks, from its start to its exit."""
        playbook = self.folder / "playbook.yml"
        playbook.write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
        began = time.monotonic()
        process = await asyncio.create_subprocess_exec(
            "ansible-playbook", playbook, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        output, _errors = await process.communicate()
        if process.returncode:
            raise Failed(f"ansible-playbook failed:\n{output.decode()[-1500:]}")
        return time.monotonic() - began


@contextlib.asynccontextmanager
async def staged(members: int = 3) -> AsyncIterator[Stage]:
    names = ["hub", *(f"member{number}" for number in range(1, members + 1))]
    with tempfile.TemporaryDirectory(prefix="flotilla-bench-") as folder:
        sandbox = Sandbox(Path(folder, "sandbox"))
        async with contextlib.AsyncExitStack() as cleanup:
            cleanup.callback(sandbox.remove)
            requests = [ClusterRequest(name, role=Role.BARE, audit_log=True) for name in names]
            clusters = (await asyncio.to_thread(sandbox.ensure, requests)).clusters
            hub, *others = servers = [Server(name, clusters[name]) for name in names]
            for server in servers:
                await cleanup.enter_async_context(server.client)
            yield Stage(Path(folder), hub, others)


async def until(check: Callable[[], object], what: str, patience: float = _PATIENCE) -> None:
    deadline = time.monotonic() + patience
    while not (await result if asyncio.iscoroutine(result := check()) else result):
        if time.monotonic() > deadline:
            raise Failed(f"It took over {patience:g} s until {what}.")
        await asyncio.sleep(0.02)


async def as_users(requests: Iterable[Awaitable[object]]) -> None:
    """Makes the requests in their order, a few at a time."""
    queue = iter(requests)

    async def user() -> None:
        for request in queue:
            await request

    await asyncio.gather(*(user() for _user in range(_USERS)))
