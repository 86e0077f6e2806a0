"""Drills outages on the hub as an audit has read it, for a limited time."""

import math
import time
from collections.abc import Sequence

from ..._api.errors import describe
from ..._interpreters.lua import LuaPool
from ..._planning.simulation.converge import simulate
from ..._planning.simulation.drill import Drills, drill_each
from ..._planning.simulation.hub_controllers import simulate_hub_controllers
from ..._planning.simulation.planner import OfflinePlanner
from ..snapshot import HubSnapshot


def run_drills(snapshot: HubSnapshot, lua: LuaPool, scopes: Sequence[str], timeout: float) -> list[Drills]:
    """Blocks. No drill begins after `timeout` seconds."""
    deadline, now = time.monotonic() + timeout, math.ceil(snapshot.clock())
    try:
        planner = OfflinePlanner(simulate_hub_controllers(snapshot.objects, now), lua, now, snapshot.coverage)
        outcomes = simulate(planner)
        return [drill_each(scope, planner, outcomes, lambda: time.monotonic() < deadline) for scope in scopes]
    except Exception as error:  # What the audit has found is worth more than a drill.
        return [Drills(scope, [], [f"The drills failed: {describe(error)}"]) for scope in scopes]
