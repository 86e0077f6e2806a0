"""Checks that `replicaBounds` can be met, and if not, gives the numbers that say why."""

from collections.abc import Collection, Mapping

from ..._api.field_errors import counted
from ..._api.kinds.placement import Bounds
from .candidates import Candidates
from .request import NoRoom, PlacementRequest, Shortfall

_MAX_NAMED = 8


def bounds_on(candidates: Candidates, selected: Collection[str]) -> dict[str, Bounds]:
    """Of those selected clusters that have any."""
    known = candidates.screening.bounds
    return {name: known[name] for name in selected if name in known} if known else {}


def require_satisfiable(request: PlacementRequest, clusters: Collection[str], bounds: Mapping[str, Bounds]) -> None:
    replicas = request.replicas or 0
    floors = {name: bound.least for name, bound in bounds.items() if bound.least}
    if sum(floors.values()) > replicas:
        raise Shortfall(f"replicaBounds need at least {_added_up(floors)} and the workload has {replicas}")
    ceilings = {name: bound.most for name, bound in bounds.items() if bound.most is not None}
    if len(ceilings) == len(clusters) and sum(ceilings.values()) < replicas:
        raise Shortfall(
            f"{limits_of(request, ceilings)} allow at most {_added_up(ceilings)} and the workload has {replicas}"
        )


def limits_of(request: PlacementRequest, bounded: Collection[str]) -> str:
    """What it is that caps the replicas on the `bounded` clusters."""
    causes = {"withdrawn grants" if name in request.tolerated else "replicaBounds" for name in bounded}
    return " and ".join(sorted(causes))


def within_reach(candidates: Candidates, bounds: Mapping[str, Bounds]) -> dict[str, Bounds]:
    """Where capacity counts, a cluster needs the room for its least. One that is down is only held to what it has."""
    reachable = {}
    for name, bound in bounds.items():
        reach = candidates.reach(name)
        if reach < bound.least and name not in candidates.stranded:
            raise NoRoom(bound.least, f"on {name}, the least that replicaBounds allow there")
        reachable[name] = Bounds(min(bound.least, reach), bound.most)
    return reachable


def _added_up(counts: Mapping[str, int]) -> str:
    parts = [f"{counts[name]} on {name}" for name in sorted(counts)]
    if len(parts) > _MAX_NAMED:
        parts[_MAX_NAMED:] = ["..."]
    total = sum(counts.values())
    return f"{counted(total, 'replica')} ({', '.join(parts)})"
