"""Explains placement decisions, for conditions and task results."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..._api.field_errors import counted, listing
from ..._api.kinds.placement import UNBOUNDED, Strategy
from .candidates import Candidates
from .filter import Exclusion
from .room import AMPLE

_MAX_RESTRICTIONS = 3


@dataclass(frozen=True, slots=True)
class GroupFailure:
    """An affinity group that could not take the workload."""

    candidates: Candidates
    shortfall: str
    """Empty when no cluster fits at all."""


class Reasons(Mapping[str, str]):
    """Why each cluster was or was not chosen. A sentence is written only when it is read: most never are."""

    def __init__(self, names: Collection[str], explain: Callable[[str], str]) -> None:
        self._names = names
        self._explain = explain

    def __getitem__(self, name: str) -> str:
        if name not in self._names:
            raise KeyError(name)
        return self._explain(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def explain_steady(candidates: Candidates, shares: Mapping[str, int], name: str) -> str:
    if name in shares:
        return _chosen(candidates, shares[name], name)
    obstacle = candidates.obstacle(name)
    return _not_chosen(obstacle.detail if obstacle else "it fits, but placed replicas move only in a rebalance")


def explain_placed(
    candidates: Candidates,
    selected: Collection[str],
    shares: Mapping[str, int],
    failures: Sequence[GroupFailure],
    name: str,
) -> str:
    if name in shares:
        return _chosen(candidates, shares[name], name)
    obstacle = candidates.obstacle(name)
    if obstacle is None:
        return _not_chosen(f"it fits{_room(candidates, name)}, but {_why_unused(candidates, selected, name)}")
    if obstacle.cause is Exclusion.AFFINITY and any(_matches(failure, name) for failure in failures):
        return explain_unplaced(failures, name)
    return _not_chosen(obstacle.detail)


def explain_unplaced(failures: Sequence[GroupFailure], name: str) -> str:
    failure = _best_chance(failures, name)
    if len(failures) > 1 and not _matches(failure, name):
        return _not_chosen("it is in none of the affinity groups that were tried")
    if obstacle := failure.candidates.obstacle(name):
        return _not_chosen(obstacle.detail)
    return _not_chosen(f"it fits{_room(failure.candidates, name)}, but {_shortfall(failure)}")


def summarize(failures: Sequence[GroupFailure], names: Iterable[str]) -> str:
    """Counts the clusters by what stands in the way."""
    obstacles = [_best_chance(failures, name).candidates.obstacle(name) for name in names]
    if not obstacles:
        return "the fleet has no clusters"
    causes = Counter(obstacle.cause for obstacle in obstacles if obstacle)
    summary = f"{len(obstacles) - causes.total()} of {counted(len(obstacles), 'cluster')} fit"
    if shortfalls := [_shortfall(failure) for failure in failures if failure.shortfall]:
        summary += f", but {' and '.join(shortfalls)}"
    counts = ", ".join(cause.counted(causes[cause]) for cause in Exclusion if cause in causes)
    return "; ".join([f"{summary}: {counts}" if counts else summary, *_restrictions(failures)])


def _restrictions(failures: Sequence[GroupFailure]) -> list[str]:
    """A member that is simply full needs no word."""
    clusters = defaultdict(set)
    for candidates in (failure.candidates for failure in failures):
        for name in candidates.measured:
            clusters[candidates.restriction(name)].add(name)
    said = [f"on {listing(sorted(names), 3)}, {clause}" for clause, names in sorted(clusters.items()) if clause]
    return said[:_MAX_RESTRICTIONS]


def _matches(failure: GroupFailure, name: str) -> bool:
    obstacle = failure.candidates.obstacle(name)
    return obstacle is None or obstacle.cause is not Exclusion.AFFINITY


def _best_chance(failures: Sequence[GroupFailure], name: str) -> GroupFailure:
    """The first group that the cluster belongs to."""
    return next((failure for failure in failures if _matches(failure, name)), failures[0])


def _shortfall(failure: GroupFailure) -> str:
    group = failure.candidates.group.name
    return f"{failure.shortfall} in the affinity group {group}" if group else failure.shortfall


def _chosen(candidates: Candidates, share: int, name: str) -> str:
    request = candidates.request
    if not request.divided:
        sentence = "Chosen for a full copy"
    elif request.replicas:
        sentence = f"Chosen for {share} of {counted(request.replicas, 'replica')}{_at_bound(candidates, share, name)}"
    else:
        sentence = "Chosen to hold the workload at 0 replicas"
    if obstacle := candidates.obstacle(name) or candidates.obstacle_to_newcomers(name):
        return f"{sentence}: the workload is already there, although {obstacle.detail}."
    if tier := candidates.screening.tiers[name]:
        return f"{sentence}, in the overflow group {candidates.group.overflow[tier - 1].name}."
    return f"{sentence}, in the affinity group {candidates.group.name}." if candidates.group.name else f"{sentence}."


def _at_bound(candidates: Candidates, share: int, name: str) -> str:
    bounds = candidates.screening.bounds.get(name, UNBOUNDED)
    if share == bounds.most and name not in candidates.request.tolerated:
        return ", the most that replicaBounds allow"
    return ", the least that replicaBounds allow" if share and share == bounds.least else ""


def _not_chosen(clause: str) -> str:
    return f"Not chosen: {clause.rstrip('.')}."


def _room(candidates: Candidates, name: str) -> str:
    room = candidates.measured.get(name, AMPLE)
    if not candidates.request.units or room == AMPLE:
        return ""
    restriction = candidates.restriction(name)
    return f", with room for {room} more" + (f" ({restriction})" if restriction else "")


def _why_unused(candidates: Candidates, selected: Collection[str], name: str) -> str:
    request, screening = candidates.request, candidates.screening
    if name not in selected:
        return "spreadConstraints are met by other clusters"
    if screening.bounds.get(name, UNBOUNDED).most == 0:
        return "replicaBounds allow it no replicas"
    if screening.tiers[name] and name not in candidates.measured:
        return "its overflow group is not needed"
    if request.placement.strategy is Strategy.STATIC_WEIGHTS:
        if name not in screening.weights and not screening.weights.keys().isdisjoint(selected):
            return "staticWeightList gives it no weight"
    elif request.replicas and candidates.measured.get(name) == 0:
        return "it can take no replica" if candidates.restriction(name) else "it is full"
    if not request.replicas:
        return "a workload at 0 replicas stays where it is"
    if request.placement.strategy is Strategy.AGGREGATED:
        return "other clusters can hold all the replicas"
    return "its share comes to 0 replicas"
