"""The context that all controllers of one engine share: the hub's client, the options and the caches."""

from dataclasses import dataclass, field, replace

from ..._fleet.write_counts import WriteCounts
from ..._kube.client import Client
from ..._planning.state.namespace_index import NamespaceIndex
from ..._planning.state.policy_store import PolicyStore
from ..._planning.state.snapshot import Snapshot
from .focus import Focus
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
    options: EngineOptions
    hub_cache: HubCache
    freshness: Freshness
    policy_store: PolicyStore
    threads: InterpreterThreads
    write_counts: WriteCounts
    signals: Signals
    focus: Focus = field(default_factory=Focus)
    namespace_index: NamespaceIndex = field(default_factory=NamespaceIndex)

    def display(self, line: str) -> None:
        self.write_counts.display(line)

    def snapshot(self) -> Snapshot:
        snapshot = self.policy_store.snapshot(self.options.clock())
        if self.focus.syncs:
            snapshot = replace(
                snapshot, clusters={name: self.focus.as_synced(each) for name, each in snapshot.clusters.items()}
            )
        return replace(snapshot, fresh_on=self.freshness.since, without_agent=self.freshness.without_agent)
