"""Runs the engine until a goal is met, and tells of its progress on the way."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ..._api.errors import InvalidInput
from ..._api.kinds.clusters import ignored_fields
from ..._api.objects import Object
from ..._api.resources import CLUSTER
from ..._engine.core.options import EngineOptions
from ..._engine.manager import Engine, running
from ..._engine.status import Pending, all_pending
from ..._fleet.write_counts import WriteKind
from ..._kube.client import Client
from ..._kube.errors import Forbidden, NotServed, Unauthorized
from ..._planning.workload.bind import FIELDS_IGNORED
from .progress import ProgressReporter

_POLL_SECONDS = 0.05
# AWX drops a result of over 700 kB.
_MAX_PENDING = 500


@dataclass(frozen=True, slots=True)
class RunResult:
    reached: bool
    counts: Mapping[str, int]
    pending: Sequence[Pending]
    warnings: Sequence[str]
    holder: str
    """Another reconciler that held the hub's Lease at the end."""

    @classmethod
    def of(cls, engine: Engine, reached: bool, pending: Sequence[Pending]) -> RunResult:
        counts = {change.value: engine.context.journal.counts[change] for change in WriteKind}
        ignored = (plan.summary.condition(FIELDS_IGNORED) for plan in engine.workload_controller.plans.values())
        warnings = {found.message for found in ignored if found}
        warnings.update(
            engine.context.journal.warnings, *map(ignored_fields, engine.context.hub_cache[CLUSTER].values())
        )
        return cls(reached, counts, pending, sorted(warnings), engine.lease.holder)

    @property
    def changed(self) -> bool:
        return any(self.counts.values())

    def to_json(self) -> Object:
        return {
            "counts": dict(self.counts),
            "pending": [entry.to_json() for entry in self.pending[:_MAX_PENDING]],
            "pending_count": len(self.pending),
            "lease_holder": self.holder or None,
        }


async def converge(
    hub: Client, settings: EngineOptions, say: Callable[[str], None], *, timeout: float, duration: float | None = None
) -> RunResult:
    """Until nothing is due or, given a `duration`, for that long."""
    progress = ProgressReporter(say)
    async with running(hub, settings, progress.note) as engine:
        limit = timeout if duration is None else duration
        if await attend(engine, progress, lambda: engine.context.hub_cache.synced, limit):
            _require_known_clusters(engine)
        await attend(engine, progress, lambda: duration is None and engine.is_converged, limit - progress.elapsed)
        return RunResult.of(engine, engine.is_converged, all_pending(engine))


async def attend(engine: Engine, progress: ProgressReporter, goal: Callable[[], bool], timeout: float) -> bool:
    """Whether `goal` came to hold in time. A hub that turns us away from the start is an error at once."""
    deadline = time.monotonic() + timeout
    hub_cache, was_synced = engine.context.hub_cache, False
    while True:
        began = time.monotonic()
        if goal():
            return True
        was_synced = was_synced or hub_cache.synced
        if not was_synced and isinstance(hub_cache.error, Forbidden | NotServed | Unauthorized):
            raise hub_cache.error
        if began >= deadline:
            return False
        progress.tick(engine)
        # Asking must never take more than a small share of the engine's time.
        await asyncio.sleep(min(max(_POLL_SECONDS, 20 * (time.monotonic() - began)), deadline - began))


def _require_known_clusters(engine: Engine) -> None:
    context = engine.context
    if unknown := (context.settings.clusters or frozenset[str]()) - context.rules.clusters.keys():
        raise InvalidInput(f"clusters: no member is named {', '.join(sorted(unknown))}.")
