"""What the two halves of one engine share."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from ..._fleet.write_counts import Journal
from ..._kube.client import Client
from ..._planning.state.policy_store import Rules
from ..._planning.state.snapshot import World
from .freshness import Freshness
from .hub_cache import Mirror
from .interpreter_threads import Scripts
from .options import Settings


@dataclass(frozen=True, slots=True)
class Context:
    hub: Client
    hub_id: str
    holder: str
    """This run's name in Leases."""
    settings: Settings
    mirror: Mirror
    freshness: Freshness
    rules: Rules
    scripts: Scripts
    journal: Journal
    request_probe: Callable[[str], None]
    is_measuring: Callable[[], bool]
    """Whether some member's capacity is still that of an earlier run, and is about to be counted."""
    has_backlog: Callable[[Hashable], bool]
    """Whether edits of this `GroupKind` wait for their turn in the hub half."""

    def world(self) -> World:
        world = self.rules.world(self.settings.clock())
        return replace(world, fresh_on=self.freshness.since, without_agent=self.freshness.without_agent)
