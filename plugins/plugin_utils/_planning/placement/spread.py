"""Selects among the candidate clusters by the spread constraints."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from ..._api.field_errors import counted
from ..._api.kinds.placement import SpreadConstraint
from .candidates import Candidates
from .request import NoRoom, Shortfall
from .topology import Demand, Domain, choose_domains

# A domain's score is made of three parts, and any difference in one outweighs those after it.
_MUST_STAY = 10**15
_PER_UNIT_OF_CAPACITY = 1000
_ALL_PRESENT = 100


def select(candidates: Candidates) -> list[str]:
    placement = candidates.request.placement
    if not placement.spreads:
        return candidates.names
    wanted = placement.cluster_spread
    if len(candidates.names) < wanted.min_groups:
        raise Shortfall(f"spreadConstraints need {counted(wanted.min_groups, 'cluster')}")
    names = _with_room_for_components(candidates)
    if len(names) < wanted.min_groups:
        raise NoRoom(None, f"on {counted(wanted.min_groups, 'cluster')}")
    if placement.topology_spread:
        return _across_domains(candidates, names, placement.topology_spread, wanted)
    return _across_clusters(candidates, names, wanted.max_groups)


def _with_room_for_components(candidates: Candidates) -> list[str]:
    """Components cannot be divided. So where capacity counts, a new copy needs the room for all of them."""
    request = candidates.request
    if request.replicas is not None or not (request.components and request.placement.divides_by_capacity):
        return candidates.names
    return [name for name in candidates.names if name in request.present or candidates.room(name)]


def _across_clusters(candidates: Candidates, names: list[str], most: int | None) -> list[str]:
    request = candidates.request
    if most is None or len(names) <= most:
        return names
    if not request.divided:
        kept = [name for name in names if name in request.present]
        return kept if len(kept) == most else candidates.ranked(names, most)

    ranked = candidates.ranked(names)
    selected, others = ranked[:most], ranked[most:]
    replicas = request.replicas or 0
    # While the best do not have the room, the last of them gives way to the roomiest of the others.
    for position in reversed(range(most)):
        if sum(map(candidates.reach, selected)) >= replicas:
            break
        weak, largest = selected[position], max(others, key=candidates.reach)
        if weak not in candidates.stranded and candidates.reach(largest) > candidates.reach(weak):
            selected[position] = largest
            others[others.index(largest)] = weak
    if sum(map(candidates.reach, selected)) < replicas:
        raise NoRoom(replicas, "within the maxGroups of spreadConstraints")
    return selected


def _across_domains(
    candidates: Candidates, names: list[str], topology: SpreadConstraint, wanted: SpreadConstraint
) -> list[str]:
    """The best cluster of each chosen domain, then the best of their other clusters."""
    members: defaultdict[str, list[str]] = defaultdict(list)
    for name in names:
        members[candidates.screening.domains[name]].append(name)
    if len(members) < topology.min_groups:
        raise Shortfall(f"spreadConstraints need {counted(topology.min_groups, topology.unit)}")
    demand = Demand(topology.min_groups, topology.max_groups or len(members), wanted.min_groups)

    chosen = _settled_domains(candidates, members.values(), demand) or _best_domains(candidates, members, demand)
    if not chosen:
        limit = counted(demand.max_domains, topology.unit)
        raise Shortfall(f"spreadConstraints need {counted(wanted.min_groups, 'cluster')} within {limit}")

    leaders = [clusters[0] for clusters in chosen]
    others = (name for clusters in chosen for name in clusters[1:])
    spare = (wanted.max_groups or wanted.min_groups) - len(leaders)
    return leaders + candidates.ranked(others, max(spare, 0))


def _settled_domains(candidates: Candidates, domains: Collection[Sequence[str]], demand: Demand) -> list[Sequence[str]]:
    """The domains that the workload is in, if it keeps them and they meet the demand."""
    held = [clusters for clusters in domains if _must_stay(candidates, clusters)]
    if _keeps_its_domains(candidates) and demand.met_by(len(held), sum(map(len, held))):
        return [candidates.ranked(clusters) for clusters in held]
    return []


def _best_domains(candidates: Candidates, members: Mapping[str, Sequence[str]], demand: Demand) -> list[Sequence[str]]:
    domains = []
    for name, clusters in members.items():
        ranked = candidates.ranked(clusters)
        domains.append(Domain(ranked, _score(candidates, ranked, demand), candidates.lot(name)))
    return [domain.clusters for domain in choose_domains(domains, demand)]


def _keeps_its_domains(candidates: Candidates) -> bool:
    """Full copies are placed again on every reconcile, and would otherwise hop about as capacity moves."""
    request = candidates.request
    return not request.reschedule and not (request.divided and request.replicas)


def _must_stay(candidates: Candidates, clusters: Sequence[str]) -> bool:
    anchors = candidates.request.present.keys() if _keeps_its_domains(candidates) else candidates.stranded
    return not anchors.isdisjoint(clusters)


def _score(candidates: Candidates, ranked: Sequence[str], demand: Demand) -> int:
    """How well a domain can take its part, then how much of the workload it already has."""
    request = candidates.request
    replicas = request.units
    if request.divided:
        part = -(-replicas // demand.min_domains)
        counted = _enough_for(candidates, ranked, part, at_least=max(demand.min_clusters, demand.min_domains))
        capacity = min(part, sum(map(candidates.reach, counted)))
    else:
        counted = [name for name in ranked if candidates.reach(name) >= replicas]
        capacity = len(counted)
    presence = _ALL_PRESENT * sum(name in request.present for name in counted) // len(counted) if counted else 0
    return _MUST_STAY * _must_stay(candidates, ranked) + _PER_UNIT_OF_CAPACITY * capacity + presence


def _enough_for(candidates: Candidates, ranked: Sequence[str], replicas: int, at_least: int) -> Sequence[str]:
    """The first clusters that can hold `replicas` between them, or else all."""
    reach = 0
    for count, name in enumerate(ranked, 1):
        reach += candidates.reach(name)
        if count >= at_least and reach >= replicas:
            return ranked[:count]
    return ranked
