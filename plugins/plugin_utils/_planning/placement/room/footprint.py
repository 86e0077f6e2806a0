"""What a workload's pods ask of a cluster, from its `replicaRequirements` or its `components`."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from ...._api.kinds.clusters import parse_amounts
from ...._api.kinds.placement import Toleration
from ...._api.objects import Object, dig
from ...._api.selectors import LabelSelector, Requirement
from .millis import ONE, Millis


@dataclass(frozen=True, slots=True)
class PodNeeds:
    """One pod: what it requests, and which nodes it may run on."""

    requests: tuple[tuple[str, int], ...]
    """In thousandths, and with one of `pods`."""
    terms: tuple[tuple[Requirement, ...], ...]
    """A node must meet all the requirements of any one of these."""
    tolerations: tuple[Toleration, ...]
    priority_class: str

    @classmethod
    def parse(cls, requirements: Object | None) -> Self:
        """No server may have checked them, and others' placements subtract them. So each name is taken as text."""
        amounts = parse_amounts(dig(requirements, "resourceRequest"))
        requests = {resource: math.ceil(amount * ONE) for resource, amount in amounts.items() if amount > 0}
        claim = dig(requirements, "nodeClaim", default={})
        # Members with accelerators add these at admission, so templates for them often leave them out.
        implied = (Toleration(resource, "Exists", effect="NoSchedule") for resource in requests if "/" in resource)
        return cls(
            requests=tuple(sorted({**requests, "pods": ONE}.items())),
            terms=_terms(claim),
            tolerations=(*map(_toleration, claim.get("tolerations") or ()), *implied),
            priority_class=str(dig(requirements, "priorityClassName", default="")),
        )


@dataclass(frozen=True)
class Footprint:
    """The pods of one unit of a workload: a replica, or a whole copy of one that has components."""

    namespace: str
    pods: tuple[tuple[PodNeeds, int], ...]
    """Each with how many there are."""

    @classmethod
    def of_replica(cls, namespace: str, requirements: Object | None) -> Self:
        return cls(namespace, ((PodNeeds.parse(requirements), 1),))

    @classmethod
    def of_components(cls, namespace: str, components: Sequence[Object]) -> Self:
        running = (each for each in components if (each.get("replicas") or 0) > 0)
        return cls(
            namespace, tuple((PodNeeds.parse(each.get("replicaRequirements")), each["replicas"]) for each in running)
        )

    @classmethod
    def of(cls, namespace: str, replicas: int | None, requirements: Object | None, parts: Sequence[Object]) -> Self:
        """Replicas can be divided, so they count where a kind has both."""
        return cls.of_components(namespace, parts) if replicas is None else cls.of_replica(namespace, requirements)

    @cached_property
    def total(self) -> Millis:
        return total_of(self.pods)


def total_of(pods: Iterable[tuple[PodNeeds, int]]) -> Millis:
    total = Counter[str]()
    for pod, count in pods:
        total.update({resource: amount * count for resource, amount in pod.requests})
    return dict(total)


def _toleration(stored: Object) -> Toleration:
    return Toleration.parse({name: str(stored.get(name) or "") for name in ("key", "operator", "value", "effect")})


def _requirement(stored: Object) -> Requirement:
    return Requirement(str(stored["key"]), str(stored["operator"]), frozenset(map(str, stored.get("values") or ())))


def _terms(claim: Object) -> tuple[tuple[Requirement, ...], ...]:
    """As in Kubernetes, an empty term matches no node."""
    selector = LabelSelector.parse({"matchLabels": claim.get("nodeSelector")}).requirements
    terms = dig(claim, "hardNodeAffinity", "nodeSelectorTerms")
    if not terms:
        return (selector,)
    expressions = ([*(term.get("matchExpressions") or ()), *(term.get("matchFields") or ())] for term in terms)
    return tuple((*selector, *map(_requirement, each)) for each in expressions if each)
