"""What a contender costs: its processes as the kernel counts them, and its requests as the API servers do."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from pathlib import Path

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import Object, dig

from .stage import Server

_WRITES = ("create", "update", "patch", "delete")
_BY_THE_CLOCK = ("leases", "clusters", "clusterpublications")
_QUIET_SECONDS = 3
_SAMPLING_SECONDS = 0.2


def processes_of(servers: Iterable[Server]) -> list[int]:
    return [server.process_id(program) for server in servers for program in ("kube-apiserver", "etcd")]


def cpu_seconds(process_ids: Iterable[int]) -> float:
    ticks = 0
    for process in _families(process_ids):
        with contextlib.suppress(FileNotFoundError):
            user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
            ticks += int(user) + int(system)
    return ticks / os.sysconf("SC_CLK_TCK")


def peak_mebibytes(process_ids: Iterable[int]) -> float:
    """The sum of the most that each process has had resident."""
    return _mebibytes(process_ids, "VmHWM:")


def resident_mebibytes(process_ids: Iterable[int]) -> float:
    return _mebibytes(process_ids, "VmRSS:")


def _mebibytes(process_ids: Iterable[int], field: str) -> float:
    lines = (line for process in _families(process_ids) for line in (process / "status").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


@contextlib.asynccontextmanager
async def counting_open_files(process_id: int) -> AsyncIterator[list[int]]:
    """Gives a list that grows by a few samples each second."""
    counts = []

    async def sample() -> None:
        while True:
            counts.append(len(os.listdir(f"/proc/{process_id}/fd")))  # noqa: PTH208
            await asyncio.sleep(_SAMPLING_SECONDS)

    sampling = asyncio.create_task(sample())
    try:
        yield counts
    finally:
        sampling.cancel()


def _families(process_ids: Iterable[int]) -> Iterator[Path]:
    for process in (Path("/proc", str(number)) for number in process_ids):
        yield process
        for children in process.glob("task/*/children"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                yield from _families(map(int, children.read_text().split()))


class Requests:
    """Those that the contender has made since this was created."""

    def __init__(self, servers: Iterable[Server]) -> None:
        self._starts = {server.audit_log: server.audit_log.stat().st_size for server in servers}

    def all(self) -> Iterator[Object]:
        for log, start in self._starts.items():
            with log.open("rb") as lines:
                if start:  # It may lie within a line that was being written.
                    lines.seek(start - 1)
                    lines.readline()
                yield from (json.loads(line) for line in lines if line.endswith(b"\n"))

    def writes(self) -> list[Object]:
        """Refused ones too, but not those that every engine makes by the clock: Leases, and members' probes."""
        return [
            event
            for event in self.all()
            if event["verb"] in _WRITES and dig(event, "objectRef", "resource") not in _BY_THE_CLOCK
        ]


async def writes_ceased(servers: Sequence[Server]) -> None:
    while True:
        requests = Requests(servers)
        await asyncio.sleep(_QUIET_SECONDS)
        if not requests.writes():
            return
