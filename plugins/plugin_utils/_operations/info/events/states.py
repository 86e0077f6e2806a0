"""What a Cluster, a binding or an Application has to say, and which of that is news. Pure.

Events come from state, never from Kubernetes Events, which are dropped under load and expire. They are built field by
field from names and conditions, so no manifest or credential can get into one.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TypeAlias

from ...._api.conditions import Condition, ConditionType, find_condition
from ...._api.events import cause_to_publish
from ...._api.kinds.applications import Application
from ...._api.kinds.bindings import Binding
from ...._api.kinds.clusters import Observations
from ...._api.kinds.residuals import recorded_residuals
from ...._api.kinds.rollouts import Phase, Progress
from ...._api.objects import GroupKind, Object, ObjectKey, dig, reference_to
from ...._api.resources import CLUSTER, SECRET
from ...._api.times import parse_time
from ...._planning.audit.residuals import NOT_WANTED
from ...._planning.features.rollout.stages import needs_manual_action
from ...._planning.state.admission import admit, readable_cluster


class EventType(StrEnum):
    """Rulebooks match on these, so they are public."""

    CLUSTER_READY = "ClusterReady"
    CLUSTER_NOT_READY = "ClusterNotReady"
    CLUSTER_RECOVERED = "ClusterRecovered"
    CLUSTER_REMOVED = "ClusterRemoved"
    EVICTED = "Evicted"
    EVICTION_ENDED = "EvictionEnded"
    ROLLOUT_PROGRESSING = "RolloutProgressing"
    ROLLOUT_WAITING = "RolloutWaiting"
    ROLLOUT_FAILED = "RolloutFailed"
    ROLLOUT_COMPLETE = "RolloutComplete"
    RESIDUAL = "Residual"
    RESIDUAL_RESOLVED = "ResidualResolved"
    SYNCED = "Synced"
    HUB_UNREADABLE = "HubUnreadable"
    HUB_RECOVERED = "HubRecovered"


@dataclass(frozen=True, slots=True)
class FleetEvent:
    """One thing that is so. It is said again only when its type or its `occasion` changes."""

    type: EventType
    occasion: Hashable = None
    cluster: str = field(default="", compare=False)
    subject: Object = field(default_factory=dict, compare=False)
    """A reference."""
    reason: str = field(default="", compare=False)
    message: str = field(default="", compare=False)
    extra: Object = field(default_factory=dict, compare=False)

    def to_json(self, *, initial: bool = False) -> Object:
        """Every event has these keys, since a template that names a missing one would fail its action."""
        return {
            "type": self.type.value,
            "initial": initial,
            "cluster": self.cluster,
            "api_version": self.subject.get("apiVersion", ""),
            **{part: self.subject.get(part, "") for part in ("kind", "namespace", "name")},
            "reason": self.reason,
            "message": self.message,
            **self.extra,
        }


Topics: TypeAlias = Mapping[Hashable, FleetEvent]
"""The event that stands for the present state of each topic of one object."""

_READINESS, _ROLLOUT = "readiness", "rollout"
_ENDINGS = {
    EventType.CLUSTER_READY: EventType.CLUSTER_REMOVED,
    EventType.CLUSTER_NOT_READY: EventType.CLUSTER_REMOVED,
    EventType.EVICTED: EventType.EVICTION_ENDED,
    EventType.RESIDUAL: EventType.RESIDUAL_RESOLVED,
}


def topics_of(obj: Object | None, before: Topics, now: float) -> Topics:
    """What cannot be read, or has not been brought up to date, stays as it was `before`."""
    if obj is None:
        return {}
    if GroupKind.of(obj) == CLUSTER.group_kind:
        return _of_cluster(obj, before, now)
    admission = admit(obj)
    match None if admission.rejection else admission.record:
        case Binding() as binding:
            is_secret = binding.key.group_kind == SECRET.group_kind
            rollout = _of_rollout(obj, binding.resource, binding.progress, before, about_a_secret=is_secret)
            return {**_of_evictions(binding), **rollout}
        case Application(state=state) if state:
            names_a_secret = SECRET.kind in state.progress.failure
            return _of_rollout(obj, reference_to(obj), state.progress, before, about_a_secret=names_a_secret)
    return before


def news(before: Topics, after: Topics) -> Iterator[FleetEvent]:
    is_removed = _READINESS in before and _READINESS not in after
    # Of a member that has left, nobody knows whether its residuals are gone.
    for topic in [_READINESS] if is_removed else [topic for topic in before if topic not in after]:
        if ending := _ENDINGS.get(before[topic].type):
            yield replace(before[topic], type=ending, reason="", message="")
    for topic, event in after.items():
        earlier = before.get(topic)
        if earlier is None or event.type is not EventType.CLUSTER_READY:
            yield from [event] if event != earlier else ()
        elif earlier.type is EventType.CLUSTER_NOT_READY or _since(event) > _since(earlier):
            # A later transition is an outage that began and ended while the hub could not be watched.
            yield replace(event, type=EventType.CLUSTER_RECOVERED)


def _since(readiness: FleetEvent) -> float:
    return parse_time(readiness.extra["since"]) or 0


def _of_cluster(stored: Object, before: Topics, now: float) -> Topics:
    cluster = readable_cluster(stored)
    ready, name = find_condition(cluster, ConditionType.READY), cluster["metadata"]["name"]
    if ready is None:
        return before
    observations = Observations.parse(cluster)
    readiness = FleetEvent(
        EventType.CLUSTER_READY if ready["status"] == "True" else EventType.CLUSTER_NOT_READY,
        cluster=name,
        subject=reference_to(cluster),
        reason=ready.get("reason", ""),
        message=ready.get("message", ""),
        extra={"since": ready.get("lastTransitionTime"), "age": observations.age_of(observations.probed, now)},
    )
    if cluster is not stored:
        return {**before, _READINESS: readiness}
    residuals: dict[Hashable, FleetEvent] = {
        ObjectKey.from_reference(reference): FleetEvent(
            EventType.RESIDUAL, cluster=name, subject=reference, message=NOT_WANTED
        )
        for reference in recorded_residuals(cluster)
    }
    return {_READINESS: readiness, **residuals}


def _of_evictions(binding: Binding) -> Topics:
    return {
        ("eviction", eviction.cluster): FleetEvent(
            EventType.EVICTED,
            occasion=eviction.started,
            cluster=eviction.cluster,
            subject=binding.resource,
            reason=eviction.reason,
            message=cause_to_publish(eviction.message, binding.key.group_kind == SECRET.group_kind),
            extra={"targets": sorted(binding.clusters)},
        )
        for eviction in binding.evictions
    }


def _of_rollout(
    obj: Object, subject: Object, progress: Progress | None, before: Topics, *, about_a_secret: bool
) -> Topics:
    if progress is None:
        return {}
    about = FleetEvent(
        EventType.ROLLOUT_PROGRESSING, progress.release, subject=subject, extra={"revision": progress.number}
    )
    if progress.has_failed:
        cause = cause_to_publish(progress.failure, about_a_secret)
        failed = replace(about, type=EventType.ROLLOUT_FAILED, occasion=(progress.release, progress.phase))
        return {_ROLLOUT: replace(failed, reason=progress.phase.value, message=cause)}

    # The status follows the spec, so for a moment it may still speak of an earlier stage or revision.
    condition = find_condition(obj, ConditionType.ROLLED_OUT)
    if condition is None or condition.get("observedGeneration") != dig(obj, "metadata", "generation"):
        earlier = before.get(_ROLLOUT)
        is_retried = earlier is not None and earlier.type is EventType.ROLLOUT_FAILED
        return {_ROLLOUT: about if is_retried else earlier} if earlier else {}
    reason = condition.get("reason", "")
    if needs_manual_action(Condition(ConditionType.ROLLED_OUT, False, reason)):
        waiting = replace(about, type=EventType.ROLLOUT_WAITING, occasion=(progress.release, reason, progress.passed))
        return {_ROLLOUT: replace(waiting, reason=reason, message=condition.get("message", ""))}
    is_complete = progress.phase is Phase.COMPLETE and condition["status"] == "True"
    return {_ROLLOUT: replace(about, type=EventType.ROLLOUT_COMPLETE) if is_complete else about}
