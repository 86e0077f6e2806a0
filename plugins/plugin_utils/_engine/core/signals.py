"""In-process signals between the hub controllers and the member controllers: all they share besides the hub's objects.

These only change when something happens, never what: the two sides may as well run in different processes.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Protocol

from ..._api.objects import ObjectKey
from ..._runtime.workqueue import WorkQueue
from .freshness import Freshness


class Prober(Protocol):
    """The part of a member's cluster status controller that the hub controllers may call."""

    @property
    def awaits_count(self) -> bool: ...
    def request(self) -> None: ...


@dataclass(slots=True)
class Signals:
    """The signals of one engine."""

    freshness: Freshness
    probers: dict[str, Prober] = field(default_factory=dict)
    """By member. The member supervisor keeps it current."""
    probe_requests: set[str] = field(default_factory=set)
    """The cluster lifecycle controller answers these for members that nobody serves."""
    workload_queue: WorkQueue[ObjectKey] | None = None
    """The workload controller's; an agent has none."""

    def request_probe(self, member: str) -> None:
        """Asks whoever serves the member, in this process or another, to update its Cluster's status."""
        if prober := self.probers.get(member):
            prober.request()
        self.probe_requests.add(member)
        self.freshness.request_probe(member)

    def is_measuring(self) -> bool:
        """Whether some member's capacity is out of date, and is about to be counted."""
        return any(prober.awaits_count for prober in self.probers.values())

    def has_backlog(self, kind: Hashable) -> bool:
        """Whether edits of this `GroupKind` are queued on the hub side, so that status writes had better wait."""
        return self.workload_queue is not None and self.workload_queue.has_backlog(kind)
