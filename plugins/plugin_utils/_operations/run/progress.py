"""Prints a run's progress: few enough lines for AWX, and never so few that it takes the job for dead."""

import time
from collections.abc import Callable, Collection, Iterable

from ..._api.conditions import ConditionType
from ..._api.field_errors import counted
from ..._api.objects import ObjectKey
from ..._engine import EngineStatus, Pending
from .explanation import first_line

_SUMMARY_INTERVAL_SECONDS = 2.0
_HEARTBEAT_SECONDS = 30.0
_NOTES_A_SECOND = 5


class ProgressReporter:
    def __init__(self, display: Callable[[str], None]) -> None:
        self.subjects: Callable[[], Collection[ObjectKey]] | None = None
        """The task's own workloads; None for a run that is about the whole hub."""
        self._display = display
        self._began = self._looked = self._summarized = self._second = time.monotonic()
        self._summary = ""
        self._notes = self._skipped = 0

    def _show(self, line: str) -> None:
        self._display(f"[{time.monotonic() - self._began:5.0f}s] {line}")

    def note(self, line: str) -> None:
        now = time.monotonic()
        if now - self._second >= 1:
            self._second, self._notes = now, 0
        self._notes += 1
        if self._notes <= _NOTES_A_SECOND:
            self._show(line)
        else:
            self._skipped += 1

    def tick(self, status: EngineStatus, unmet: Iterable[Pending] = ()) -> None:
        """It reads `unmet` only when a line may be due."""
        if time.monotonic() - self._looked < _SUMMARY_INTERVAL_SECONDS:
            return
        summary = _summary(status, self.subjects() if self.subjects else None, unmet)
        self._looked = time.monotonic()
        if summary != self._summary or self._looked - self._summarized >= _HEARTBEAT_SECONDS:
            self._show(f"{summary} ({counted(self._skipped, 'more event')})" if self._skipped else summary)
            self._summary, self._summarized, self._skipped = summary, time.monotonic(), 0


def _summary(status: EngineStatus, keys: Collection[ObjectKey] | None, unmet: Iterable[Pending]) -> str:
    if not status.is_synced:
        return str(status.hub_error or "reading the hub")
    plans = [status.plans[key] for key in (status.plans if keys is None else keys) if key in status.plans]
    clusters = status.clusters.values()
    healthy = sum(plan.summary.holds(ConditionType.HEALTHY) for plan in plans)
    parts = [
        f"{sum(cluster.ready for cluster in clusters)} of {counted(len(clusters), 'member')} ready",
        f"{counted(len(plans), 'workload')}, {healthy} healthy",
    ]
    if changing := [cluster.name for cluster in clusters if cluster.observations.is_changing]:
        parts.append(f"waiting for the Ready condition of {', '.join(sorted(changing))} to settle")
    if counts := ", ".join(f"{change.value}={count}" for change, count in sorted(status.write_counts.items())):
        parts.append(f"so far: {counts}")
    if status.other_leader:
        parts.append(f"{status.other_leader} holds the Lease")
    if awaited := first_line(unmet):
        parts.append(f"pending: {awaited}")
    return "; ".join(parts)
