"""All bindings and Works, indexed for what one workload's plan needs to know of the others.

Everything here is derived from objects on the hub, so a new run starts with the same answers as the last one had.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

from .._api.bindings import Binding, BindingName
from .._api.clusters import Amounts, Cluster, parse_amounts
from .._api.objects import GroupKind, Object, ObjectKey, dig, labels_of
from .._api.rollouts import Revision
from .._api.selectors import LabelSelector
from .._api.times import parse_time
from .._api.works import Health, Work
from .snapshot import Workload

# How long after a decision its pods may still be missing from a member's count.
_LONGEST_RESERVATION = 30


class _Topic(NamedTuple):
    relation: str
    subject: Hashable


_UNCLAIMED = _Topic("is unclaimed", None)


class _Reservation(NamedTuple):
    until: float
    replicas: int
    requirements: Object | None

    def amounts(self) -> Amounts:
        each = {**parse_amounts(dig(self.requirements, "resourceRequest")), "pods": Fraction(1)}
        return {name: self.replicas * amount for name, amount in each.items()}


class _Reservations:
    """The capacity on one cluster that decisions have taken since it was last measured.

    It is worked out only once somebody asks for it, since most placements never look at capacity.
    """

    def __init__(self) -> None:
        self.outdated: set[ObjectKey] = set()
        self._entries: dict[ObjectKey, _Reservation] = {}
        self._total: dict[str, Fraction] = defaultdict(Fraction)
        self._measured = math.inf

    def put(self, key: ObjectKey, reservation: _Reservation | None) -> None:
        self.outdated.discard(key)
        if old := self._entries.pop(key, None):
            self._count(old, -1)
        if reservation:
            self._entries[key] = reservation
            self._count(reservation, 1)

    def since(self, measured: float) -> Amounts:
        if measured != self._measured:
            self._measured = measured
            self._total.clear()
            for reservation in self._entries.values():
                self._count(reservation, 1)
        return self._total

    def _count(self, reservation: _Reservation, sign: int) -> None:
        if reservation.until > self._measured:
            for name, amount in reservation.amounts().items():
                self._total[name] += sign * amount


class Ledger:
    def __init__(self) -> None:
        self.bindings: dict[ObjectKey, Binding] = {}
        self.works: dict[ObjectKey, dict[str, Work]] = {}
        self.revisions: dict[ObjectKey, dict[str, Revision]] = {}
        self._named: dict[BindingName, ObjectKey] = {}
        self._topics: dict[_Topic, set[ObjectKey]] = defaultdict(set)
        self._reservations: dict[str, _Reservations] = defaultdict(_Reservations)

    def record_binding(self, key: ObjectKey, binding: Binding | None) -> None:
        if old := self.bindings.pop(key, None):
            self._named.pop(old.full_name, None)
            for topic in set(_topics_of(old)):
                self._topics[topic].discard(key)
                if not self._topics[topic]:
                    del self._topics[topic]
            for cluster in old.reserved:
                self._reservations[cluster].put(key, None)
        if binding:
            self.bindings[key] = binding
            self._named[binding.full_name] = key
            for topic in _topics_of(binding):
                self._topics[topic].add(key)
            for cluster in binding.reserved:
                self._reservations[cluster].outdated.add(key)

    def record_work(self, key: ObjectKey, cluster: str, work: Work | None) -> None:
        # Replaced, not changed: a snapshot may be reading the old mapping in another thread.
        works = {name: other for name, other in self.works.pop(key, {}).items() if name != cluster}
        if work:
            works[cluster] = work
        if works:
            self.works[key] = works
        if (binding := self.bindings.get(key)) and cluster in binding.reserved:
            self._reservations[cluster].outdated.add(key)

    def record_revision(self, revision: Revision, *, present: bool = True) -> None:
        kept = {
            digest: other for digest, other in self.revisions.pop(revision.key, {}).items() if digest != revision.digest
        }
        if present:
            kept[revision.digest] = revision
        if kept:
            self.revisions[revision.key] = kept

    def _taken_on(self, cluster: str, since: float) -> Amounts:
        reservations = self._reservations[cluster]
        for key in list(reservations.outdated):
            binding = self.bindings[key]
            until = self.reserved_until(binding, cluster)
            reservations.put(key, _Reservation(until, binding.reserved[cluster], binding.requirements))
        return reservations.since(since)

    def reserved_until(self, binding: Binding, cluster: str) -> float:
        """A count of the cluster's pods that began after this time includes those that the binding last added."""
        decided = parse_time(binding.reserved_at) or 0
        work = self.works.get(binding.key, {}).get(cluster)
        report = work.report if work and work.applied and work.replicas == binding.clusters.get(cluster) else None
        running = parse_time(report.health_since) if report and report.health is Health.HEALTHY else None
        return min(decided + _LONGEST_RESERVATION, running or math.inf)

    def workload(self, key: ObjectKey, template: Object | None) -> Workload:
        return Workload(key, template, self.bindings.get(key), self.works.get(key, {}), self.revisions.get(key, {}))

    def holder_of(self, name: BindingName) -> ObjectKey | None:
        return self._named.get(name)

    def free(self, cluster: Cluster) -> Amounts | None:
        """None for a Cluster that was never probed, as in an offline plan. One that is not measured yet has no room."""
        if cluster.free is None:
            return None if cluster.observations.probed is None else {}
        taken = self._taken_on(cluster.name, cluster.observations.measured or 0)
        return {name: amount - taken.get(name, 0) for name, amount in cluster.free.items()}

    def presence(self, binding: Binding) -> frozenset[str]:
        """Where a workload runs, is about to, or may still."""
        return binding.targets.union(self.works.get(binding.key, ()))

    def dependents(self, key: ObjectKey, template: Object) -> list[Binding]:
        """The bindings that name `template` as a dependency."""
        by_name = self._about("depends on", key)
        by_label = [
            binding
            for binding in self._about("depends on some", (key.group_kind, key.namespace))
            if binding not in by_name and any(selects(wanted, template) for wanted in binding.dependencies)
        ]
        return [binding for binding in by_name + by_label if binding.key != key]

    def listing(self, requirer: BindingName) -> list[Binding]:
        """The bindings whose `requiredBy` names `requirer`."""
        return self._about("required by", requirer)

    def autoscaled_on(self, key: ObjectKey) -> frozenset[str]:
        return frozenset[str]().union(*(binding.targets for binding in self._about("scales", key)))

    def count_unclaimed(self) -> int:
        """The bindings whose copies are to be removed for want of a policy."""
        return len(self._topics.get(_UNCLAIMED, ()))

    def group_mates(self, binding: Binding, relation: str) -> list[Binding]:
        """The others in a binding's `affinityGroup` or `antiAffinityGroup`."""
        group = (binding.key.namespace, binding.affinity_groups.get(relation))
        return [other for other in self._about(relation, group) if other.key != binding.key]

    def _about(self, relation: str, subject: Hashable) -> list[Binding]:
        return [self.bindings[key] for key in sorted(self._topics.get(_Topic(relation, subject), ()))]

    def concerned_by(
        self, binding: Binding, templates: Callable[[GroupKind], Iterable[ObjectKey]]
    ) -> Iterator[ObjectKey]:
        """The workloads whose plans read `binding`. `templates` serves dependencies that are named by label."""
        for dependency in binding.dependencies:
            if dependency.get("name"):
                yield ObjectKey.from_reference(dependency)
            else:
                namespace = dependency.get("namespace") or ""
                yield from (key for key in templates(GroupKind.of(dependency)) if key.namespace == namespace)
        if binding.scales:
            yield ObjectKey.from_reference(binding.scales)
        yield from (dependency.key for dependency in self.listing(binding.full_name))


def selects(dependency: Object, template: Object) -> bool:
    key = ObjectKey.of(template)
    if (GroupKind.of(dependency), dependency.get("namespace") or "") != (key.group_kind, key.namespace):
        return False
    if name := dependency.get("name"):
        return bool(name == key.name)
    return LabelSelector.parse(dependency.get("labelSelector") or {}).matches(labels_of(template))


def _topics_of(binding: Binding) -> Iterator[_Topic]:
    for dependency in binding.dependencies:
        if dependency.get("name"):
            yield _Topic("depends on", ObjectKey.from_reference(dependency))
        else:
            yield _Topic("depends on some", (GroupKind.of(dependency), dependency.get("namespace") or ""))
    for requirer in binding.required_by:
        yield _Topic("required by", requirer.binding)
    for relation, group in binding.affinity_groups.items():
        yield _Topic(relation, (binding.key.namespace, group))
    if binding.scales:
        yield _Topic("scales", ObjectKey.from_reference(binding.scales))
    if binding.unclaimed_since:
        yield _UNCLAIMED
