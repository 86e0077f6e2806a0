"""All bindings and Works, indexed for what one workload's plan needs to know of the others.

Everything here is derived from objects on the hub, so a new run starts with the same answers as the last one had.
A namespace's users can write its bindings, so what one says counts in another namespace only as far as its template
bears it out.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, Self

from ..._api.errors import MISREAD
from ..._api.kinds.bindings import MAX_REPLICAS, Binding, BindingName
from ..._api.kinds.clusters import Cluster
from ..._api.kinds.rollouts import Revision
from ..._api.kinds.works import Health, Work
from ..._api.objects import GroupKind, Object, ObjectKey, labels_of
from ..._api.resources import BINDING, CLUSTER_BINDING
from ..._api.selectors import LabelSelector
from ..._api.times import parse_time
from ..._interpreters.interpreter import InterpreterError
from ..._interpreters.registry import Interpreters
from ..placement.room import Footprint, Room
from ..removal.containers import recorded_contents
from ..removal.mass_deletion import Count, MassDeletionCheck
from .claim import Interpretation
from .record_index import RecordChange, RecordIndex
from .reservations import Reservation, Reservations
from .snapshot import Workload

# How long after a decision its pods may still be missing from a member's count.
_MAX_RESERVATION_SECONDS = 30
# An operator starts components one after another.
_MAX_COMPONENT_RESERVATION_SECONDS = 300


class _Topic(NamedTuple):
    relation: str
    subject: Hashable


class _Derived(NamedTuple):
    foreign_dependencies: tuple[Object, ...]
    requirements: Object | None
    components: tuple[Object, ...]


class BindingIndex:
    def __init__(
        self,
        template_of: Callable[[ObjectKey], Object | None],
        interpreters: Callable[[], Interpreters],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.stored = RecordIndex()
        """What the hub holds. The rest also counts decisions that are not stored yet."""
        self.bindings: dict[ObjectKey, Binding] = {}
        self.works: dict[ObjectKey, dict[str, Work]] = {}
        self.revisions: dict[ObjectKey, dict[str, Revision]] = {}
        self._named: dict[BindingName, ObjectKey] = {}
        self._topics: dict[_Topic, set[ObjectKey]] = defaultdict(set)
        self._reservations: dict[str, Reservations] = defaultdict(Reservations)
        self._placed: dict[str, set[ObjectKey]] = defaultdict(set)
        self._derived: dict[ObjectKey, _Derived] = {}
        self._template_of = template_of
        self._interpreters = interpreters
        self._clock = clock

    def copy(self) -> Self:
        """One whose decisions leave this one as it is. The two share `stored`."""
        other: Self = type(self)(self._template_of, self._interpreters, self._clock)
        other.stored, other.revisions, other._derived = self.stored, dict(self.revisions), dict(self._derived)
        for key, works in self.works.items():
            other.record_works(key, works)
        for key, binding in self.bindings.items():
            other.record_binding(key, binding)
        return other

    def record(self, obj: Object, *, present: bool = True) -> list[RecordChange]:
        """Takes in or removes a stored binding, Work or revision."""
        changes = self.stored.record(obj, present=present)
        for key, old, new in changes:
            record = new or old
            if isinstance(record, Binding):
                self.record_binding(key, record if new else None)
                if new is None:
                    self.forget_derived(key)
            elif isinstance(record, Work):
                self.record_work(key, record.cluster, record if new else None)
            elif record:
                self.record_revision(record, present=new is not None)
        return changes

    def record_derived(self, key: ObjectKey, interpretation: Interpretation) -> None:
        """What the interpreter has just said of a template."""
        foreign = tuple(each for each in interpretation.dependencies if _is_foreign(key, each))
        derived = _Derived(foreign, interpretation.requirements, interpretation.components)
        if derived != self._derived.get(key):
            self._derived[key] = derived
            self.review_reservations(key)

    def forget_derived(self, key: ObjectKey) -> None:
        self._derived.pop(key, None)

    def foreign_dependencies(self, key: ObjectKey) -> tuple[Object, ...]:
        """Those outside its namespace that the interpreter has named in this run."""
        return self._derived[key].foreign_dependencies if key in self._derived else ()

    def review_reservations(self, key: ObjectKey) -> None:
        """For when the template that they are checked against has changed."""
        for cluster in self.bindings[key].reserved if key in self.bindings else ():
            self._reservations[cluster].outdated.add(key)

    def record_binding(self, key: ObjectKey, binding: Binding | None) -> None:
        if old := self.bindings.pop(key, None):
            if self._named.get(old.full_name) == key:
                del self._named[old.full_name]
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
        works = dict(self.works.get(key, {}))
        works.pop(cluster, None)
        self._put_works(key, {**works, cluster: work} if work else works)
        if key in self.bindings and cluster in self.bindings[key].reserved:
            self._reservations[cluster].outdated.add(key)

    def record_works(self, key: ObjectKey, works: dict[str, Work]) -> None:
        self._put_works(key, works)
        self.review_reservations(key)

    def _put_works(self, key: ObjectKey, works: dict[str, Work]) -> None:
        if works:
            self.works[key] = works
            self._placed[key.namespace].add(key)
        else:
            self.works.pop(key, None)
            self._placed[key.namespace].discard(key)
            if not self._placed[key.namespace]:
                del self._placed[key.namespace]

    def record_revision(self, revision: Revision, *, present: bool = True) -> None:
        kept = {
            digest: other for digest, other in self.revisions.pop(revision.key, {}).items() if digest != revision.digest
        }
        if present:
            kept[revision.digest] = revision
        if kept:
            self.revisions[revision.key] = kept

    def _reservation(self, binding: Binding, cluster: str) -> Reservation | None:
        """Never more than the template asks for, nor from a time that has not come."""
        key, template = binding.key, self._template_of(binding.key)
        is_postdated = (parse_time(binding.reserved_at) or 0) > self._clock() + _MAX_RESERVATION_SECONDS
        if template is None or binding.error or is_postdated:
            return None
        units = min(binding.reserved[cluster], binding.units_on(cluster))
        interpreter = self._interpreters().of(template["apiVersion"], template["kind"])
        if interpreter.scripted:  # No script may run here.
            known = self._derived.get(key) or binding
            footprint = Footprint.of(key.namespace, binding.replicas, known.requirements, known.components)
        elif replicas := interpreter.replicas(template):
            units, footprint = min(units, replicas.count), Footprint.of_replica(key.namespace, replicas.requirements)
        else:
            units, footprint = min(units, 1), Footprint.of_components(key.namespace, interpreter.components(template))
        is_sound = 0 < units <= MAX_REPLICAS and footprint.pods
        return Reservation(self.reserved_until(binding, cluster), units, footprint) if is_sound else None

    def reserved_until(self, binding: Binding, cluster: str) -> float:
        """A count of the cluster's pods that began after this time includes those that the binding last added."""
        decided = parse_time(binding.reserved_at) or 0
        work = self.works.get(binding.key, {}).get(cluster)
        report = (
            work.report if work and work.applied and (work.replicas or 0) == binding.clusters.get(cluster) else None
        )
        running = parse_time(report.health_since) if report and report.health is Health.HEALTHY else None
        longest = _MAX_COMPONENT_RESERVATION_SECONDS if binding.replicas is None else _MAX_RESERVATION_SECONDS
        return min(decided + longest, running or math.inf)

    def workload(self, key: ObjectKey, template: Object | None) -> Workload:
        binding, works, revisions = self.bindings.get(key), self.works.get(key, {}), self.revisions.get(key, {})
        contents = recorded_contents(key, self.works, self.bindings) if template is None else {}
        return Workload(key, template, binding, works, revisions, contents)

    def holder_of(self, name: BindingName) -> ObjectKey | None:
        return self._named.get(name)

    def is_taken(self, name: BindingName) -> bool:
        api = BINDING if name.namespace else CLUSTER_BINDING
        return name in self._named or ObjectKey(*api.group_kind, *name) in self.stored.rejections

    def is_readable(self, name: BindingName) -> bool:
        return name in self._named and not self.bindings[self._named[name]].error

    def room(self, cluster: Cluster) -> Room:
        """What it had free when it was last measured, less what has been placed there since."""
        reservations = self._reservations[cluster.name]
        for key in sorted(reservations.outdated):
            try:
                reservations.put(key, self._reservation(self.bindings[key], cluster.name))
            except (InterpreterError, *MISREAD):  # Its own plan reports that.
                reservations.put(key, None)
        return reservations.room_in(cluster)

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
        entitled = (self._as_entitled(binding, key, template) for binding in by_name + by_label if binding.key != key)
        return list(filter(None, entitled))

    def _as_entitled(self, dependent: Binding, key: ObjectKey, template: Object) -> Binding | None:
        """Only an interpreter can name a dependency in another namespace.

        Until it has in this run, the dependent keeps what the dependency's own binding has granted it, and no more.
        """
        if dependent.key.namespace in ("", key.namespace):
            return dependent
        named = [*self.foreign_dependencies(dependent.key)]
        named += (each for revision in self.revisions.get(dependent.key, {}).values() for each in revision.dependencies)
        if any(selects(dependency, template) for dependency in named):
            return dependent
        entries = self.bindings[key].required_by if key in self.bindings else ()
        granted = {name for entry in entries if entry.binding == dependent.full_name for name in entry.clusters}
        if not granted:
            return None
        evictions = tuple(task for task in dependent.evictions if task.cluster in granted)
        return replace(
            dependent, clusters=dict.fromkeys(dependent.targets & granted, 0), required_by=(), evictions=evictions
        )

    def listing(self, requirer: BindingName) -> list[Binding]:
        """The bindings whose `requiredBy` names `requirer`, and that have cause to or are about to be corrected."""
        holder = self.bindings.get(self._named[requirer]) if requirer in self._named else None
        reached = {
            (GroupKind.of(each), each.get("namespace") or "") for each in (holder.dependencies if holder else ())
        }
        return [
            binding
            for binding in self._about("required by", requirer)
            if binding.key.namespace in ("", requirer.namespace)
            or (binding.key.group_kind, binding.key.namespace) in reached
            or (not binding.error and self._template_of(binding.key) is not None)
        ]

    def autoscaled_on(self, key: ObjectKey) -> frozenset[str]:
        return frozenset[str]().union(*(binding.targets for binding in self._about("scales", key)))

    def unclaimed_check(self, namespace: str) -> MassDeletionCheck:
        """Of the bindings whose copies are to be removed for want of a policy."""

        def unclaimed(name: str) -> set[ObjectKey]:
            return self._topics.get(_Topic("is unclaimed in", name), set())

        own = Count(len(unclaimed(namespace)), len(self._topics.get(_Topic("is in", namespace), ())))
        placed = {name: Count(len(unclaimed(name) & keys), len(keys)) for name, keys in self._placed.items()}
        return MassDeletionCheck({namespace: own}, placed)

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


def _is_foreign(dependent: ObjectKey, dependency: Object) -> bool:
    return dependent.namespace not in ("", dependency.get("namespace") or "")


def _topics_of(binding: Binding) -> Iterator[_Topic]:
    yield _Topic("is in", binding.key.namespace)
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
        yield _Topic("is unclaimed in", binding.key.namespace)
