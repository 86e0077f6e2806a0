"""A typed view of a Cluster."""

import contextlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Self, TypeAlias

from ..conditions import find_condition
from ..editing import with_value, without, without_annotations
from ..errors import InvalidInput
from ..max_capacity import parse_max_capacity
from ..names import MAX_CAPACITY_ANNOTATION, MEMBERSHIP_ANNOTATION
from ..objects import Object, annotations_of, canonical, dig, is_terminating, labels_of
from ..quantities import format_quantity, parse_quantity
from ..times import format_micro_time, parse_time
from ..write_times import PROBE, written_by
from .hubs import CLUSTER_FINALIZER

PULL = "Pull"

PROBE_REQUEST = "probeRequest"
"""A task that needs a probe stores a new token here, under `status.flotilla`."""
PROBE_ANSWER = "answeredProbeRequest"
"""The token that was there when the last probe began."""
STALE_WORKS = "staleWorks"
MAX_CAPACITY = "maxCapacity"
"""What the member itself says that it can grow to."""
ROOM = "room"
"""The summary of its nodes and ResourceQuotas."""
_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")

Amounts: TypeAlias = Mapping[str, Fraction]
"""Quantities by resource name: `cpu`, `memory`, `pods`, ..."""


@dataclass(frozen=True, slots=True)
class Taint:
    """One taint of a Cluster."""

    key: str
    effect: str
    value: str = ""
    added: float | None = None

    @classmethod
    def parse(cls, taint: Object) -> Self:
        return cls(taint["key"], taint["effect"], taint.get("value") or "", parse_time(taint.get("timeAdded")))

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


@dataclass(frozen=True, slots=True)
class Observations:
    """The times of a member's last probe, sync and capacity count. These move with every probe."""

    probed: float | None = None
    seen: float | None = None
    """The last probe that succeeded."""
    synced: float | None = None
    """The last time at which the status of every Work but the stale ones was known to reflect the member."""
    measured: float | None = None
    """When the count of its capacity began."""
    is_changing: bool = False
    """Its probes disagree with `Ready`, and the threshold has not passed yet."""
    stale_works: Mapping[str, float | None] = field(default_factory=dict)
    """The Works that `synced` does not cover, each with its own time."""
    failing_works: frozenset[str] = frozenset()
    """Those of them whose reconciles keep failing."""
    ahead: float = 0.0
    """By how much, at least, the clock that wrote these times was ahead of the hub's."""

    @classmethod
    def parse(cls, cluster: Object) -> Self:
        times = dig(cluster, "status", "flotilla", default={})
        probed, stamped = parse_time(times.get("lastProbeTime")), written_by(cluster, PROBE)
        stale = _stale_works(times)

        def past(text: object) -> float | None:
            """A time after the last probe's was left by another clock, and says nothing."""
            with contextlib.suppress(ValueError):
                time = parse_time(text) if isinstance(text, str) else None
                return None if time and probed and time > probed else time
            return None

        return cls(
            probed=probed,
            seen=past(times.get("lastSeenTime")),
            synced=past(times.get("lastSyncTime")),
            measured=parse_time(times.get("lastCapacityTime")),
            is_changing="changingSince" in times,
            stale_works={name: past(dig(entry, "lastSyncTime")) for name, entry in stale.items()},
            failing_works=frozenset(name for name, entry in stale.items() if dig(entry, "failing")),
            ahead=max(probed - stamped, 0) if probed and stamped else 0,
        )

    def synced_for(self, work: str) -> float | None:
        return self.stale_works.get(work, self.synced)

    def age_of(self, time: float | None, now: float) -> float | None:
        """In seconds, of a time that this member's reconciler wrote. `now` is by the hub's clock."""
        return None if time is None else round(max(now - time + self.ahead, 0.0), 1)

    def after_sync(self, synced: float, stale: Mapping[str, bool]) -> Object:
        """The fields that record a sync of all Works but the `stale`, each given with whether it keeps failing."""
        works: Object = {}
        for name, is_failing in stale.items():
            last = self.synced_for(name)
            works[name] = {"failing": is_failing}
            works[name] |= {"lastSyncTime": format_micro_time(last)} if last else {}
        time = format_micro_time(synced)
        return {"lastSyncTime": time, STALE_WORKS: {"asOf": time, "works": works} if works else None}


@dataclass(frozen=True, slots=True)
class Cluster:
    """A member cluster. Two are equal unless they differ in something that could move or change a placed workload."""

    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    provider: str = ""
    region: str = ""
    zones: tuple[str, ...] = ()
    taints: tuple[Taint, ...] = ()
    ready: bool = True
    ready_since: float = field(default=0.0, compare=False)
    leaving: bool = False
    removes_workloads: bool = False
    """Whether its copies are deleted when it leaves, or only orphaned."""
    apis: frozenset[tuple[str, str]] | None = None
    """The served (apiVersion, kind) pairs; None for a Cluster with no status, which counts as serving any."""
    free: Amounts | None = field(default=None, compare=False)
    """Allocatable, or what its nodes can grow to, less what pods hold or wait for; None where nothing was measured."""
    can_grow: bool = field(default=False, compare=False)
    """Whether `free` counts nodes that it does not have yet."""
    room: Object = field(default_factory=dict, compare=False)
    """The summary of its nodes and ResourceQuotas, as stored; empty where the last count made none."""
    grades: tuple[tuple[int, Amounts], ...] = field(default=(), compare=False)
    """For each of its `resourceModels`, how many nodes have that grade, and the least that each has free."""
    observations: Observations = field(default_factory=Observations, compare=False)

    @classmethod
    def parse(cls, obj: Object) -> Self:
        spec, status = obj.get("spec") or {}, obj.get("status") or {}
        ready, most = find_condition(obj, "Ready"), max_capacity(obj)
        return cls(
            name=obj["metadata"]["name"],
            labels=labels_of(obj),
            annotations=without(annotations_of(obj), MEMBERSHIP_ANNOTATION),
            provider=spec.get("provider") or "",
            region=spec.get("region") or "",
            zones=tuple(spec.get("zones") or ([spec["zone"]] if spec.get("zone") else ())),
            taints=tuple(map(Taint.parse, spec.get("taints") or ())),
            ready=ready is None or ready["status"] == "True",
            ready_since=parse_time(dig(ready, "lastTransitionTime")) or 0.0,
            leaving=is_terminating(obj),
            removes_workloads=membership_of(obj).get("workloads") == "remove",
            apis=_served(status),
            free=_free(status.get("resourceSummary"), most),
            can_grow=bool(most),
            room=_room(status.get("flotilla") or {}),
            grades=_grades(spec, status),
            observations=Observations.parse(obj),
        )

    @property
    def capacity(self) -> object:
        """Differs whenever the room in it may."""
        return (
            self.free,
            self.can_grow,
            self.room,
            self.grades,
            self.observations.measured,
            not self.observations.probed,
        )

    def serves(self, api_version: str, kind: str) -> bool:
        return self.apis is None or (api_version, kind) in self.apis


def membership_of(cluster: Object | None) -> Object:
    """A Cluster's `spec.flotilla`. A typed client's update drops that, and keeps its copy in an annotation."""
    stored: Object | None = dig(cluster, "spec", "flotilla")
    if stored is not None:
        return stored
    try:
        copy = json.loads(dig(cluster, "metadata", "annotations", MEMBERSHIP_ANNOTATION, default="{}"))
    except (RecursionError, ValueError):
        return {}
    return {key: copy[key] for key in ("credentials", "context", "workloads") if isinstance(dig(copy, key), str)}


def with_membership(cluster: Object, membership: Object) -> Object:
    if not membership:
        return {**without_annotations(cluster, MEMBERSHIP_ANNOTATION), "spec": without(cluster["spec"], "flotilla")}
    copied = with_value(cluster, ("metadata", "annotations", MEMBERSHIP_ANNOTATION), canonical(membership).decode())
    return with_value(copied, ("spec", "flotilla"), membership)


def as_joined(cluster: Object) -> Object:
    """With the finalizer that tells its deletion from a restore that left it out, and with its membership whole.

    A removal that was killed before it deleted the Cluster must not decide about a later one, so `workloads` goes.
    """
    finalizers = list(dict.fromkeys([*dig(cluster, "metadata", "finalizers", default=()), CLUSTER_FINALIZER]))
    held = with_value({"spec": {}, **cluster}, ("metadata", "finalizers"), finalizers)
    return with_membership(held, without(membership_of(cluster), "workloads"))


def ignored_fields(cluster: Object) -> list[str]:
    """A warning for each field of a Cluster that is set and has no effect."""
    name = cluster["metadata"]["name"]
    unused = {"impersonatorSecretRef": "there is no proxy to members"}
    ignored = {f"spec.{part}": why for part, why in unused.items() if dig(cluster, "spec", part)}
    try:
        _max_capacity(cluster)
    except InvalidInput as error:
        ignored[f"the annotation {MAX_CAPACITY_ANNOTATION}"] = str(error)
    return [f"Cluster {name}: {what} is ignored: {why}" for what, why in ignored.items()]


def max_capacity(cluster: Object) -> Amounts:
    """What its nodes can grow to; empty if nobody says so, or not in a form that can be read."""
    try:
        return _max_capacity(cluster)
    except InvalidInput:
        return {}


def _max_capacity(cluster: Object) -> Amounts:
    text = annotations_of(cluster).get(MAX_CAPACITY_ANNOTATION) or dig(cluster, "status", "flotilla", MAX_CAPACITY)
    return parse_max_capacity(str(text)) if text else {}


def parse_amounts(quantities: Mapping[str, str | float] | None) -> dict[str, Fraction]:
    return {name: parse_quantity(quantity) for name, quantity in (quantities or {}).items()}


def format_amounts(amounts: Mapping[str, Fraction | int]) -> dict[str, str]:
    return {
        name: format_quantity(Fraction(amounts[name]), binary=name.startswith(_IN_BYTES)) for name in sorted(amounts)
    }


def _stale_works(times: Object) -> Object:
    """A reconciler of an earlier release leaves the list behind, but moves the time on only if no Work is stale."""
    works = dig(times, STALE_WORKS, "works")
    return works if isinstance(works, dict) and dig(times, STALE_WORKS, "asOf") == times.get("lastSyncTime") else {}


def with_capacity(status: Object, capacity: Object, began: float) -> Object:
    """A Cluster's status with the result of a count that `began` then."""
    time = format_micro_time(began)
    ours = {**(status.get("flotilla") or {}), "lastCapacityTime": time, ROOM: {**capacity.get(ROOM, {}), "asOf": time}}
    return {**status, **without(capacity, ROOM), "flotilla": ours}


def _room(ours: Object) -> Object:
    """A reconciler of an earlier release leaves the summary behind, and moves only the time on."""
    room = ours.get(ROOM) or {}
    return room if room.get("asOf") == ours.get("lastCapacityTime") else {}


def _grades(spec: Object, status: Object) -> tuple[tuple[int, Amounts], ...]:
    counts = {each["grade"]: each["count"] for each in dig(status, "resourceSummary", "allocatableModelings") or ()}
    least = least_of_grades(spec.get("resourceModels") or ()) if counts else {}
    return tuple((counts.get(grade, 0), amounts) for grade, amounts in least.items())


def least_of_grades(models: Iterable[Object]) -> dict[int, Amounts]:
    """What a node of each grade has free at least, in their order. The lowest begins at 0, whatever it says."""
    ordered = sorted(models, key=lambda model: model["grade"])
    return {
        model["grade"]: parse_amounts({each["name"]: each["min"] if rank else 0 for each in model["ranges"]})
        for rank, model in enumerate(ordered)
    }


def _served(status: Object) -> frozenset[tuple[str, str]] | None:
    if "apiEnablements" not in status:
        return None
    return frozenset(
        (group["groupVersion"], resource["kind"])
        for group in status["apiEnablements"] or ()
        for resource in group.get("resources") or ()
    )


def _free(summary: Object | None, most: Amounts) -> Amounts | None:
    if summary is None:
        return None
    allocatable, allocated, allocating = (
        parse_amounts(dig(summary, part)) for part in ("allocatable", "allocated", "allocating")
    )
    allocatable |= {name: max(amount, allocatable.get(name, amount)) for name, amount in most.items()}
    return {name: total - allocated.get(name, 0) - allocating.get(name, 0) for name, total in allocatable.items()}


def is_pulled(cluster: Object | None) -> bool:
    return bool(dig(cluster, "spec", "syncMode") == PULL)
