"""Counts a run's writes by kind, and reports the few that deserve a line of output."""

from collections import Counter
from collections.abc import Callable
from enum import StrEnum

from .._kube.server_warnings import warning_listener


class WriteKind(StrEnum):
    """What a write is counted as. The values are the keys of the `counts` that modules return."""

    BINDING = "bindings"
    WORK = "works"
    APPLIED = "applied"
    DELETED = "deleted"
    RELEASED = "released"
    STATUS = "statuses"
    CLUSTER = "clusters"
    EVICTION = "evictions"


class WriteCounts:
    """The writes of one run."""

    def __init__(self, display: Callable[[str], None]) -> None:
        self.display = display
        self.counts: Counter[WriteKind] = Counter()

    def count(self, change: WriteKind) -> None:
        self.counts[change] += 1

    def warn(self, line: str) -> None:
        """For what was done otherwise than asked. It goes to the task's warnings, or to the service's log."""
        warning_listener.get()(line)
