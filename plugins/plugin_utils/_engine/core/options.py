"""The options of one run of the engine."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from ..._api.objects import ObjectKey
from ..._fleet.member_credentials import MemberCredentials
from ..._kube.client import Client
from ..._planning.state.view import WHOLE_HUB, View
from ..._runtime.leader_election import DEFAULT_TIMINGS, LeaseTimings


def _local_time() -> float:
    return time.time()


@dataclass(frozen=True, slots=True)
class EngineOptions:
    access: MemberCredentials = field(default_factory=MemberCredentials)
    clusters: frozenset[str] | None = None
    """The members to serve; None for all."""
    agent_for: str | None = None
    """The pull member beside which this engine runs, and which is all that it serves."""
    member_context: str | None = None
    """An agent's context for its member."""
    long_running: bool = False
    """Whether it shares the members with others of its kind. Any other run takes whatever is free."""
    publishes: bool = False
    """Whether it keeps the Publications. A short run would only leave them to go stale."""
    view: View = WHOLE_HUB
    narrow_for: float = 20
    """For how many seconds a narrow view may keep the Leases from the other namespaces' workloads."""
    probe_interval: float = 10
    probe_timeout: float = 10
    failure_threshold: float = 30
    metrics_interval: float = 15
    """How often a FederatedHPA reads its metrics."""
    resync_interval: float = 300
    eviction_rate: float = 5
    """Workloads a second."""
    confirm_deletions: bool = False
    remove_residuals: bool = False
    deletable: frozenset[tuple[str, ObjectKey]] | None = None
    """If set, the only objects that this run may delete on members, each with its cluster."""
    deletion_window: float = 2
    """Deletions of templates that follow each other within this many seconds are counted together."""
    hub_check_interval: float = 10
    """How often it checks that Karmada has not started, and that the hub was not installed again."""
    lease_timings: LeaseTimings = DEFAULT_TIMINGS
    clock: Callable[[], float] = _local_time
    """The time that is stored on the hub, and that timers are judged by. Unless one is given, it is the hub's."""

    def timed_by(self, hub: Client) -> Self:
        return replace(self, clock=hub.now) if self.clock is _local_time else self

    def hold_on_deletion(self, cluster: str, key: ObjectKey) -> str:
        """For the removal gate; "" where this run may delete the object."""
        is_allowed = self.deletable is None or (cluster, key) in self.deletable
        return "" if is_allowed else "a later run: it is not among the deletions that the repair was allowed"
