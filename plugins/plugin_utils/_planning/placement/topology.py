"""Chooses among failure domains: regions, zones, providers or the values of a label.

The choice is defined over all combinations of domains, but found by dynamic programming, in polynomial time.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._api.kinds.clusters import Cluster
from ..._api.kinds.placement import SpreadConstraint


@dataclass(frozen=True, slots=True)
class Domain:
    """One region, zone or provider, with its candidate clusters. `lot` breaks a tie in `score`."""

    clusters: Sequence[str]
    """Best first."""
    score: int
    lot: bytes


@dataclass(frozen=True, slots=True)
class Demand:
    """How many domains, and how many clusters in all, the spread constraints require."""

    min_domains: int
    max_domains: int
    min_clusters: int

    def met_by(self, domains: int, clusters: int) -> bool:
        return self.min_domains <= domains <= self.max_domains and clusters >= self.min_clusters


class _Combination(NamedTuple):
    """A set of domains. Of two, the better compares as the greater."""

    score: int = 0
    clusters: int = 0
    members: int = 0
    """One bit for each domain; an earlier domain has a higher bit."""


def assign_domains(clusters: Iterable[Cluster], constraint: SpreadConstraint) -> dict[str, str]:
    """Each cluster's domain. One in several zones counts for the zone with the fewest clusters so far."""
    options = {cluster.name: constraint.domains_of(cluster) for cluster in clusters}
    assigned = {}
    sizes: Counter[str] = Counter()
    for name in sorted(options, key=lambda name: len(options[name])):
        assigned[name] = min(sorted(options[name]), key=lambda domain: sizes[domain])
        sizes[assigned[name]] += 1
    return assigned


def choose_domains(domains: Iterable[Domain], demand: Demand) -> list[Domain]:
    """The best combination, less the worst domains that it can do without. Empty if none meets the demand."""
    chosen: list[Domain] = []
    for domain in sorted(_best_combination(domains, demand), key=lambda domain: (-domain.score, domain.lot)):
        chosen.append(domain)
        if demand.met_by(len(chosen), sum(len(member.clusters) for member in chosen)):
            break
    return chosen


def _best_combination(domains: Iterable[Domain], demand: Demand) -> list[Domain]:
    """A combination grows from its smallest domain to its largest, and stops as soon as it meets the demand."""
    ordered = sorted(domains, key=lambda domain: (len(domain.clusters), -domain.score, domain.lot))
    bits = [1 << position for position in reversed(range(len(ordered)))]
    best = _Combination()
    # Combinations that are as far from the demand can grow in the same ways, so only the best of them is kept.
    growing = {(0, 0): _Combination()}
    for domain, bit in zip(ordered, bits, strict=True):
        for (count, _clusters), base in list(growing.items()):
            grown = _Combination(base.score + domain.score, base.clusters + len(domain.clusters), base.members | bit)
            if demand.met_by(count + 1, grown.clusters):
                best = max(best, grown)
            elif count + 1 < demand.max_domains:
                progress = (count + 1, min(grown.clusters, demand.min_clusters))
                growing[progress] = max(grown, growing.get(progress, grown))
    return [domain for domain, bit in zip(ordered, bits, strict=True) if best.members & bit]
