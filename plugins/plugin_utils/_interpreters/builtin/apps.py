"""Interpreters for Deployments, ReplicaSets, ReplicationControllers, StatefulSets and DaemonSets."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ..._api.editing import only, with_list
from ..._api.names import TEMPLATE_GENERATION_ANNOTATION
from ..._api.objects import Object, annotations_of, dig
from ..._api.patches import without_nulls
from ..conventions import condition_with
from ..interpreter import Dependency, Interpreter, Replicas, StatusItem, read_count, settled_generation, statuses_of
from ..merging import merge_conditions, reported, totals
from ..verdict import NOT_OBSERVED, Verdict, cause_in, failed, healthy, progressing
from .pod_trouble import without_pod_name
from .pods import pod_dependencies, pod_requirements

_REPLICAS = ("spec", "replicas")
_ON_DELETE = "its update strategy is OnDelete"

# Anyone can write the annotation, and a server stores no number beyond 64 bits.
_MAX_DIGITS = 18


class _PodCounter(Interpreter, ABC):
    """The base for kinds whose controller counts their pods in their status."""

    def health(self, observed: Object) -> Verdict:
        return NOT_OBSERVED if self.is_behind(observed) else self._judge(observed, observed.get("status") or {})

    def is_behind(self, observed: Object) -> bool:
        return bool(dig(observed, "status", "observedGeneration") != dig(observed, "metadata", "generation"))

    @abstractmethod
    def _judge(self, observed: Object, status: Object) -> Verdict:
        """By a status that is known to be current."""


class ReplicationController(_PodCounter):
    """As in Karmada, it is not divided, and brings no dependencies."""

    def _judge(self, observed: Object, status: Object) -> Verdict:
        return _too_few_available(observed, _wanted(observed)) or healthy()


class _PodController(_PodCounter):
    """The base for those whose pod template is read, and whose counts are summed."""

    counters: tuple[str, ...] = ()
    """Stored even at zero."""
    optional_counters: tuple[str, ...] = ()
    also_reflected: tuple[str, ...] = ()

    def dependencies(self, obj: Object) -> list[Dependency]:
        return pod_dependencies(dig(obj, "spec", "template", default={}), obj["metadata"].get("namespace") or "")

    def reflect(self, observed: Object) -> Object | None:
        fields = (*self.counters, *self.optional_counters, *self.also_reflected, "conditions", "observedGeneration")
        status = {**only(observed.get("status") or {}, *fields), **only(observed["metadata"], "generation")}
        template_generation = annotations_of(observed).get(TEMPLATE_GENERATION_ANNOTATION, "")
        if template_generation.isdecimal() and len(template_generation) <= _MAX_DIGITS:
            status["resourceTemplateGeneration"] = int(template_generation)
        return without_nulls(status)

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object:
        statuses = statuses_of(items)
        # An API server refuses to lower a collision count, should anyone have set one.
        status = only(template.get("status") or {}, "observedGeneration", "collisionCount")
        status |= totals(statuses, always=self.counters, unless_zero=self.optional_counters)
        if generation := settled_generation(template, items):
            status["observedGeneration"] = generation
        return with_list(status, "conditions", merge_conditions(statuses))


class _Replicated(_PodController):
    def __init__(self) -> None:
        super().__init__(_REPLICAS, ("status", "replicas"))

    def replicas(self, obj: Object) -> Replicas:
        return Replicas(_wanted(obj), pod_requirements(dig(obj, "spec", "template", default={})))


class Deployment(_Replicated):
    optional_counters = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas")
    server_annotations = ("deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history")

    def undated_status(self, observed: Object) -> object:
        """The controller carries this condition into a new generation, until that makes progress."""
        return _missed_deadline(observed)

    def _judge(self, observed: Object, status: Object) -> Verdict:
        wanted, updated = _wanted(observed), status.get("updatedReplicas", 0)
        if dig(observed, "spec", "paused"):
            lasting = f"it is paused, and {_share(updated, wanted, 'updated')}"
            return _too_few_available(observed, wanted, "it is paused") or healthy(lasting)
        problem: Verdict | None
        if updated < wanted:
            problem = _shortfall(observed, _share(updated, wanted, "updated"))
        elif (old := status.get("replicas", 0) - updated) > 0:
            # While old pods remain, they may be the available ones.
            problem = _shortfall(observed, f"{old} of {status['replicas']} replicas are old, and have yet to go")
        else:
            problem = _too_few_available(observed, updated)
        if missed := _missed_deadline(observed):
            return failed(f"{cause_in(missed)} ({problem.reason})" if problem else cause_in(missed))
        return problem or healthy()


class ReplicaSet(_Replicated):
    counters = ("replicas",)
    optional_counters = ("fullyLabeledReplicas", "readyReplicas", "availableReplicas")

    def _judge(self, observed: Object, status: Object) -> Verdict:
        return _too_few_available(observed, _wanted(observed)) or healthy()


class StatefulSet(_Replicated):
    counters = ("replicas", "availableReplicas")
    optional_counters = ("readyReplicas", "currentReplicas", "updatedReplicas")
    also_reflected = ("currentRevision", "updateRevision")

    def dependencies(self, obj: Object) -> list[Dependency]:
        # A claim template takes the place of the volume that has its name.
        templated = {dig(claim, "metadata", "name") for claim in dig(obj, "spec", "volumeClaimTemplates", default=())}
        return [
            dependency
            for dependency in super().dependencies(obj)
            if dependency.kind != "PersistentVolumeClaim" or dependency.name not in templated
        ]

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object:
        # `kubectl rollout status` waits for the two revisions to be equal, so a member where they differ decides.
        revisions = [only(status, *self.also_reflected) for status in reported(statuses_of(items))]
        updating = [pair for pair in revisions if pair.get("currentRevision") != pair.get("updateRevision")]
        agreed = revisions if all(pair == revisions[0] for pair in revisions) else []
        return super().aggregate(template, items) | next(iter(updating or agreed), {})

    def _judge(self, observed: Object, status: Object) -> Verdict:
        wanted, updated = _wanted(observed), status.get("updatedReplicas", 0)
        partition = dig(observed, "spec", "updateStrategy", "rollingUpdate", "partition", default=0)
        due, rule = (
            (0, _ON_DELETE) if _is_on_delete(observed) else (wanted - partition, f"its partition is {partition}")
        )
        if updated < due:
            return progressing(_share(updated, due, "updated"))
        lasting = f"{rule}, and {_share(updated, wanted, 'updated')}" if updated < wanted else ""
        return _too_few_available(observed, max(wanted, updated)) or healthy(lasting)


class DaemonSet(_PodController):
    counters = ("currentNumberScheduled", "desiredNumberScheduled", "numberMisscheduled", "numberReady")
    optional_counters = ("updatedNumberScheduled", "numberAvailable", "numberUnavailable")
    server_annotations = ("deprecated.daemonset.template.generation",)

    def _judge(self, observed: Object, status: Object) -> Verdict:
        wanted, updated = status.get("desiredNumberScheduled", 0), status.get("updatedNumberScheduled", 0)
        updates = _share(updated, wanted, "updated", "pods")
        if updated < wanted and not _is_on_delete(observed):
            return progressing(updates)
        if (available := status.get("numberAvailable", 0)) < (needed := max(wanted, updated)):
            return progressing(_share(available, needed, "available", "pods"))
        return healthy(f"{_ON_DELETE}, and {updates}" if updated < wanted else "")


def _share(count: int, total: int, adjective: str, noun: str = "replicas") -> str:
    return f"{count} of {total} {noun} are {adjective}"


def _too_few_available(observed: Object, needed: int, circumstance: str = "") -> Verdict | None:
    available = dig(observed, "status", "availableReplicas", default=0)
    if available >= needed:
        return None
    return _shortfall(observed, ", and ".join(filter(None, (circumstance, _share(available, needed, "available")))))


def _shortfall(observed: Object, reason: str) -> Verdict:
    """Pods that cannot be created are tried again, and a quota or a ServiceAccount may be on its way."""
    failure = condition_with(observed, "ReplicaFailure", "True")
    if failure is None:
        return progressing(reason)
    refusal = {**failure, "message": without_pod_name(failure.get("message") or "")}
    return progressing(f"{reason}; {cause_in(refusal, 'ReplicaFailure')}")


def _missed_deadline(deployment: Object) -> Object | None:
    condition = condition_with(deployment, "Progressing", "False")
    return condition if dig(condition, "reason") == "ProgressDeadlineExceeded" else None


def _is_on_delete(obj: Object) -> bool:
    return bool(dig(obj, "spec", "updateStrategy", "type") == "OnDelete")


def _wanted(obj: Object) -> int:
    count = read_count(obj, _REPLICAS)
    return 1 if count is None else count
