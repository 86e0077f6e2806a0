"""Interpreters for Deployments, ReplicaSets, StatefulSets and DaemonSets."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ..._api.editing import only, with_list
from ..._api.names import TEMPLATE_GENERATION_ANNOTATION
from ..._api.objects import Object, annotations_of, dig
from ..._api.patches import without_nulls
from ..interpreter import Dependency, Interpreter, Replicas, StatusItem, read_count, settled_generation, statuses_of
from ..merging import merge_conditions, reported, totals
from .pods import pod_dependencies, pod_requirements

_REPLICAS = ("spec", "replicas")

# Anyone can write the annotation, and a server stores no number beyond 64 bits.
_MAX_DIGITS = 18


class _PodController(Interpreter, ABC):
    """The base for kinds that run pods from `spec.template`, and count them in their status."""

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

    def healthy(self, observed: Object) -> bool:
        status = observed.get("status") or {}
        current = status.get("observedGeneration") == observed["metadata"].get("generation")
        return current and self._rolled_out(observed, status)

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object:
        statuses = statuses_of(items)
        # An API server refuses to lower a collision count, should anyone have set one.
        status = only(template.get("status") or {}, "observedGeneration", "collisionCount")
        status |= totals(statuses, always=self.counters, unless_zero=self.optional_counters)
        if generation := settled_generation(template, items):
            status["observedGeneration"] = generation
        return with_list(status, "conditions", merge_conditions(statuses))

    @abstractmethod
    def _rolled_out(self, observed: Object, status: Object) -> bool:
        """Whether the wanted pods are there, by a status that is known to be current."""


class _Replicated(_PodController):
    def __init__(self) -> None:
        super().__init__(_REPLICAS, ("status", "replicas"))

    def replicas(self, obj: Object) -> Replicas:
        return Replicas(_wanted(obj), pod_requirements(dig(obj, "spec", "template", default={})))


class Deployment(_Replicated):
    optional_counters = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas")
    server_annotations = ("deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history")

    def _rolled_out(self, observed: Object, status: Object) -> bool:
        updated: int = status.get("updatedReplicas", 0)
        # While old pods remain, they may be the available ones.
        only_new_pods = status.get("replicas", 0) <= updated
        return bool(only_new_pods and status.get("availableReplicas", 0) >= updated >= _wanted(observed))


class ReplicaSet(_Replicated):
    counters = ("replicas",)
    optional_counters = ("fullyLabeledReplicas", "readyReplicas", "availableReplicas")

    def _rolled_out(self, observed: Object, status: Object) -> bool:
        return bool(status.get("availableReplicas", 0) >= _wanted(observed))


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

    def _rolled_out(self, observed: Object, status: Object) -> bool:
        wanted, updated = _wanted(observed), status.get("updatedReplicas", 0)
        held_back = dig(observed, "spec", "updateStrategy", "rollingUpdate", "partition", default=0)
        return bool(updated >= wanted - held_back and status.get("availableReplicas", 0) >= max(wanted, updated))


class DaemonSet(_PodController):
    counters = ("currentNumberScheduled", "desiredNumberScheduled", "numberMisscheduled", "numberReady")
    optional_counters = ("updatedNumberScheduled", "numberAvailable", "numberUnavailable")
    server_annotations = ("deprecated.daemonset.template.generation",)

    def _rolled_out(self, observed: Object, status: Object) -> bool:
        updated = status.get("updatedNumberScheduled", 0)
        return bool(status.get("numberAvailable", 0) >= updated >= status.get("desiredNumberScheduled", 0))


def _wanted(obj: Object) -> int:
    count = read_count(obj, _REPLICAS)
    return 1 if count is None else count
