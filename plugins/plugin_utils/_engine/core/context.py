"""The context that all controllers of one engine share: the hub's client, the options and the caches."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._fleet.write_counts import WriteCounts
from ..._kube.client import Client
from ..._planning.state.policy_store import PolicyStore
from ..._planning.state.snapshot import Snapshot
from .freshness import Freshness
from .hub_cache import HubCache
from .interpreter_threads import InterpreterThreads
from .options import EngineOptions
from .signals import Signals


@dataclass(frozen=True, slots=True)
class Context:
    hub: Client
    hub_id: str
    holder: str
    """This run's name in Leases."""
    settings: EngineOptions
    hub_cache: HubCache
    freshness: Freshness
    rules: PolicyStore
    scripts: InterpreterThreads
    journal: WriteCounts
    signals: Signals

    def snapshot(self) -> Snapshot:
        snapshot = self.rules.snapshot(self.settings.clock())
        return replace(snapshot, fresh_on=self.freshness.since, without_agent=self.freshness.without_agent)
