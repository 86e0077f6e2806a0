"""Runs the engine inside a task until a goal is met, and reports its progress on the way."""

import asyncio
import contextlib
import itertools
import math
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..._api.objects import Object, ObjectKey
from ..._engine import Engine, EngineOptions, EngineStatus, Pending, running
from ..._fleet.hub_queries import require_members
from ..._fleet.write_counts import WriteKind
from ..._kube.client import Client
from ..._kube.errors import Forbidden, NotServed, Unauthorized
from .explanation import explain_pending
from .progress import ProgressReporter

Goal = Callable[[], Iterable[Pending]]
"""Gives what is still unmet. A poll stops at the first entry that waiting can help, so give the cheap ones first."""

UNFINISHED = Pending("NotConverged", "the engine still had work to do")
_NO_RECONCILER = Pending(
    "NoReconciler", "no reconciler is running, so nothing moves and this status may be old; ask the hub's administrator"
)

_POLL_SECONDS = 0.05
# AWX drops a result of over 700 kB.
_MAX_PENDING = 500


@dataclass(frozen=True, slots=True)
class RunResult:
    """The outcome of an engine run: whether it reached its goal, what it wrote, and what is still pending."""

    reached: bool
    counts: Mapping[str, int]
    pending: Sequence[Pending]
    warnings: Sequence[str]
    holder: str
    """Another reconciler that held the hub's Lease at the end."""
    unmet: Sequence[Pending] = ()
    """What the task was still waiting for."""

    @property
    def changed(self) -> bool:
        return any(self.counts.values())

    @property
    def causes(self) -> str:
        """Why the goal was not reached, for a message."""
        return explain_pending([*self.pending, *self.unmet])

    def to_json(self) -> Object:
        return {
            "counts": dict(self.counts),
            "pending": [entry.to_json() for entry in self.pending[:_MAX_PENDING]],
            "pending_count": len(self.pending),
            "lease_holder": self.holder or None,
        }


class EngineRun:
    """An engine that runs for a task."""

    def __init__(
        self, engine: Engine, progress: ProgressReporter, timeout: float, *, only_follows: bool = False
    ) -> None:
        self.engine = engine
        self.status = engine.status
        self._progress = progress
        self._only_follows = only_follows
        self._deadline = time.monotonic() + timeout

    def report_on(self, keys: Callable[[], Collection[ObjectKey]]) -> None:
        """From now on, progress counts only these workloads."""
        self._progress.subjects = keys

    async def run_until(self, goal: Goal, at_most: float = math.inf) -> list[Pending]:
        """Returns what is unmet: nothing, only terminal entries, or all that is left when the time is up."""
        deadline = min(self._deadline, time.monotonic() + at_most)
        status, was_synced = self.status, False
        while True:
            began = time.monotonic()
            polled, unmet = itertools.tee(goal())
            if all(entry.terminal for entry in polled):
                return list(unmet)
            was_synced = was_synced or status.is_synced
            # A hub that refuses us from the start is an error at once.
            if not was_synced and isinstance(status.hub_error, Forbidden | NotServed | Unauthorized):
                raise status.hub_error
            if began >= deadline:
                return list(self._explained(unmet)) or [UNFINISHED]
            self._progress.tick(status, self._explained(unmet))
            # Asking must never take more than a small share of the engine's time.
            await asyncio.sleep(min(max(_POLL_SECONDS, 20 * (time.monotonic() - began)), deadline - began))

    def _explained(self, unmet: Iterable[Pending]) -> Iterator[Pending]:
        """A reconciler that has stopped outweighs whatever it last reported."""
        if self._only_follows and self.status.is_synced and not self.status.other_leader:
            yield _NO_RECONCILER
        yield from (entry for entry in unmet if entry is not UNFINISHED)

    def result(
        self,
        reached: bool,
        pending: Sequence[Pending],
        unmet: Sequence[Pending] = (),
        about: Collection[ObjectKey] | None = (),
    ) -> RunResult:
        """It has the warnings `about` these objects. None stands for the whole hub."""
        counts = {kind.value: self.status.write_counts[kind] for kind in WriteKind}
        return RunResult(reached, counts, pending, self.status.warnings(about), self.status.other_leader, unmet)


@dataclass(frozen=True, slots=True)
class Runner:
    """Starts a task's engine. `timeout` covers all the waits of one run together."""

    hub: Client
    options: EngineOptions
    display: Callable[[str], None]
    timeout: float

    @contextlib.asynccontextmanager
    async def start(self) -> AsyncIterator[EngineRun]:
        progress = ProgressReporter(self.display)
        async with running(self.hub, self.options, progress.note) as engine:
            yield EngineRun(engine, progress, self.timeout, only_follows=self.options.view.is_confined)

    async def converge(self, duration: float | None = None) -> RunResult:
        """Until nothing is left to do or, given a `duration`, for that long."""
        async with (self if duration is None else replace(self, timeout=duration)).start() as run:
            status = run.status
            if not await run.run_until(status.hub_pending):
                require_members(status.unknown_members, status.clusters)
            unmet = await run.run_until(
                lambda: backlog_unless(status.is_converged, status) if duration is None else [UNFINISHED]
            )
            return run.result(status.is_converged, status.pending(), unmet, about=None)


def unfinished_unless(is_done: bool) -> list[Pending]:
    return [] if is_done else [UNFINISHED]


def backlog_unless(is_done: bool, status: EngineStatus) -> Iterator[Pending]:
    """Like `unfinished_unless`, but a wait that times out also learns what the engine is busy with."""
    if is_done:
        return
    yield UNFINISHED
    for name in sorted(status.clusters):
        if not status.has_dispatched(name):
            yield waiting_for("a probe, or for its Ready condition to settle", name)
    if queued := sum(status.queue_depths.values()):
        yield waiting_for(f"queued objects to be reconciled ({queued})")


def waiting_for(awaited: str, cluster: str | None = None) -> Pending:
    return Pending(UNFINISHED.reason, f"still waiting for {awaited}", cluster)
