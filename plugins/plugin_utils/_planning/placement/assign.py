"""Divides a workload's replicas among the selected clusters."""

from collections.abc import Mapping

from ..._api.kinds.placement import UNBOUNDED, Bounds, Strategy
from .apportionment import split_within
from .bounds import bounds_on, limits_of, require_satisfiable, within_reach
from .candidates import Candidates
from .request import NoRoom


def divide(candidates: Candidates, selected: list[str]) -> dict[str, int]:
    request = candidates.request
    if not request.divided:
        return dict.fromkeys(selected, request.replicas or 0)
    if request.indivisible:
        return {_best_for_whole(candidates, selected, request.replicas or 0): request.replicas or 0}
    if not request.replicas:
        return dict.fromkeys(_resting_places(candidates, selected), 0)
    if request.placement.divides_by_capacity:
        shares = _fill_tiers(candidates, selected, request.replicas)
    else:
        shares = _by_static_weights(candidates, selected, request.replicas)
    return {name: share for name, share in shares.items() if share}


def _best_for_whole(candidates: Candidates, selected: list[str], replicas: int) -> str:
    """Where it is already, or else the cluster that would have got the most."""
    bounds, present = bounds_on(candidates, selected), candidates.request.present
    if candidates.request.placement.divides_by_capacity:
        ranked = [name for name in candidates.ranked(selected) if candidates.reach(name) >= replicas]
    else:
        weights = _static_weights(candidates, selected)
        ranked = list(candidates.in_order(weights, key=lambda name: (name not in present, -weights[name])))
    for name in ranked:
        if bounds.get(name, UNBOUNDED).cap(replicas) == replicas:
            return name
    raise NoRoom(replicas, "on one cluster")


def _resting_places(candidates: Candidates, selected: list[str]) -> list[str]:
    """A workload at 0 stays where it is, or else waits where its replicas could go."""
    if kept := [name for name in selected if name in candidates.request.present]:
        return kept
    if candidates.request.placement.divides_by_capacity:
        return _by_tier(candidates, selected)[0]
    return list(_static_weights(candidates, selected))


def _static_weights(candidates: Candidates, selected: list[str]) -> dict[str, int]:
    """A cluster without a weight gets nothing, unless none has one."""
    weights = candidates.screening.weights
    return {name: weights[name] for name in selected if weights.get(name, 0) > 0} or dict.fromkeys(selected, 1)


def _by_static_weights(candidates: Candidates, selected: list[str], replicas: int) -> dict[str, int]:
    weights, bounds = _static_weights(candidates, selected), bounds_on(candidates, selected)
    for name in sorted(bounds.keys() - weights.keys()):
        # Without a weight, it gets its least and no more.
        weights[name], bounds[name] = 0, Bounds(bounds[name].least, bounds[name].least)
    require_satisfiable(candidates.request, weights, bounds)
    return split_within(replicas, weights, bounds, candidates.request.key)


def _by_tier(candidates: Candidates, selected: list[str]) -> list[list[str]]:
    if not candidates.group.overflow:
        return [selected]
    tiers = candidates.screening.tiers
    in_use = sorted({tiers[name] for name in selected})
    return [[name for name in selected if tiers[name] == tier] for tier in in_use]


def _fill_tiers(candidates: Candidates, selected: list[str], replicas: int) -> dict[str, int]:
    """Each overflow group takes only what those before it cannot hold, or what its bounds demand."""
    bounds = bounds_on(candidates, selected)
    require_satisfiable(candidates.request, selected, bounds)
    bounds = within_reach(candidates, bounds)
    shares: dict[str, int] = {}
    unplaced, promised = replicas, sum(bound.least for bound in bounds.values())
    for tier in _by_tier(candidates, selected):
        own = {name: bounds[name] for name in tier if name in bounds}
        promised -= sum(bound.least for bound in own.values())
        taken = min(unplaced - promised, sum(map(candidates.reach, tier)))
        shares |= _resize(candidates, taken, tier, own)
        unplaced -= taken
        if not unplaced:
            return shares
    raise NoRoom(replicas, f"within {limits_of(candidates.request, bounds)}" if bounds else "")


def _resize(candidates: Candidates, total: int, tier: list[str], bounds: Mapping[str, Bounds]) -> dict[str, int]:
    """Growing moves no replica, and shrinking starts none. Only a rebalance or a broken bound does both."""
    held = candidates.request.present
    room = {name: candidates.room(name) for name in tier}
    kept = {name: bounds.get(name, UNBOUNDED).cap(held[name]) for name in tier if held.get(name)}
    if candidates.request.reschedule:
        kept = {name: share for name, share in kept.items() if name in candidates.stranded}
        room = {name: free + held.get(name, 0) for name, free in room.items() if name not in kept}

    within_bounds = kept | {name: bound.clamp(kept.get(name, 0)) for name, bound in bounds.items()}
    if total < sum(within_bounds.values()):
        return _share_out(candidates, total, within_bounds, bounds)
    rest = {name: bound.beyond(kept.get(name, 0)) for name, bound in bounds.items() if name in room}
    preferred = frozenset(kept.keys() & room.keys())
    added = _share_out(candidates, total - sum(kept.values()), room, rest, preferred)
    return added | {name: share + added.get(name, 0) for name, share in kept.items()}


def _share_out(
    candidates: Candidates,
    total: int,
    limits: Mapping[str, int],
    bounds: Mapping[str, Bounds],
    preferred: frozenset[str] = frozenset(),
) -> dict[str, int]:
    """In proportion to what each cluster can take."""
    if candidates.request.placement.strategy is Strategy.AGGREGATED:
        limits = {name: limits[name] for name in _fewest(candidates, total, limits, bounds, preferred)}
    return split_within(total, limits, bounds, candidates.request.key)


def _fewest(
    candidates: Candidates,
    total: int,
    limits: Mapping[str, int],
    bounds: Mapping[str, Bounds],
    preferred: frozenset[str],
) -> list[str]:
    """The clusters that have a least, and as few others as suffice, `preferred` first."""
    usable = {**limits, **{name: bound.cap(limits[name]) for name, bound in bounds.items()}}
    fewest = [name for name, bound in bounds.items() if bound.least]
    missing = total - sum(usable.pop(name) for name in fewest)
    for name in candidates.in_order(usable, key=lambda name: (name not in preferred, -usable[name])):
        if missing <= 0:
            break
        fewest.append(name)
        missing -= usable[name]
    return fewest
