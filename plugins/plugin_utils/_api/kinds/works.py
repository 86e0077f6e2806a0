"""A typed view of a Work: what one member should hold, and what the member controller found there."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Self

from .. import names
from ..conditions import ConditionType, find_condition
from ..editing import only
from ..objects import Object, ObjectKey, annotations_of, dig, is_terminating
from ..patches import sparse
from ..resources import WORK
from .bindings import Binding
from .causes import Cause
from .drift import CONTESTED, DriftPolicy, Pause
from .incarnation import Incarnation
from .karmada import ORIGIN_ANNOTATIONS, WORK_NAME_ANNOTATION, WORK_NAMESPACE_ANNOTATION
from .marks import Marks, binding_label, work_label
from .stored_fields import read_fields, stored_as, write_fields

# Reasons for `Applied` to be false on a Work that has a withdrawal: the removal has begun, or it has not.
DELETING = "Deleting"
REMOVAL_HELD = "RemovalHeld"


class Health(StrEnum):
    """A copy's health, in the values that Karmada stores."""

    HEALTHY = "Healthy"
    UNHEALTHY = "Unhealthy"
    UNKNOWN = "Unknown"


class HealthState(StrEnum):
    """A copy's health, with what Karmada calls Unhealthy told apart."""

    HEALTHY = "Healthy"
    PROGRESSING = "Progressing"
    """It is not healthy, and may become so by itself."""
    FAILED = "Failed"
    """It needs a change, or a person."""
    UNKNOWN = "Unknown"

    @property
    def health(self) -> Health:
        return _HEALTHS.get(self.value, Health.UNHEALTHY)


class Withdrawal(StrEnum):
    """The hub's order for a copy that is no longer wanted. Without one, deleting a Work removes nothing."""

    DELETE = "Delete"
    PURGE = "Purge"
    """Delete, and count the copy as gone only when its pods are."""
    KEEP = "Keep"


_WITHDRAWALS = tuple(Withdrawal)
_HEALTHS = {health.value: health for health in Health}


@dataclass(frozen=True, slots=True)
class Report:
    """The status of one manifest of a Work, as the member controller last saw it."""

    identifier: Object
    status: Object | None = None
    health: Health = Health.UNKNOWN
    message: str = stored_as("message", "")
    """Why the health could not be read."""
    failed: bool = stored_as("failed", False)
    reason: str = stored_as("reason", "")
    """The interpreter's reason for the health."""
    inherited_status: str = stored_as("inheritedStatus", "")
    """A digest of the status, for as long as it is the one from before our last change."""
    template_generation: int | None = stored_as("templateGeneration", None)
    replicas: int | None = stored_as("replicas", None)
    """The member's own count, where it keeps one."""
    receipt: str = stored_as("receipt", "")
    """A digest of what was applied and of the fields that this gave us. Any drift changes it."""
    applied_digest: str = stored_as("digest", "")
    health_since: str = stored_as("healthSince", "")
    """Since when this version of the manifest has had this health."""
    finished: bool = stored_as("finished", False)
    refused_for_good: bool = stored_as("refusedForGood", False)
    """The member refuses the manifest for a cause that no retry changes."""
    incarnation: Incarnation = field(default_factory=Incarnation)
    pause: Pause | None = None
    causes: tuple[Cause, ...] = ()
    """What its pods say, while it is in trouble."""

    @classmethod
    def parse(cls, entry: Object) -> Self:
        ours = entry.get("flotilla") or {}
        return cls(
            identifier=entry["identifier"],
            status=entry.get("status"),
            health=Health(entry.get("health") or Health.UNKNOWN),
            incarnation=Incarnation.parse(ours.get("incarnation")),
            pause=Pause.parse(ours["pause"]) if ours.get("pause") else None,
            causes=tuple(map(Cause.parse, ours.get("causes") or ())),
            **read_fields(cls, ours),
        )

    def to_json(self) -> Object:
        ours = write_fields(
            self,
            incarnation=str(self.incarnation),
            pause=self.pause.to_json() if self.pause else None,
            causes=[cause.to_json() for cause in self.causes],
        )
        entry = {"identifier": self.identifier, "health": self.health.value, "flotilla": ours}
        return entry if self.status is None else {**entry, "status": self.status}

    @property
    def state(self) -> HealthState:
        if self.health is not Health.UNHEALTHY:
            return HealthState(self.health.value)
        return HealthState.FAILED if self.failed or self.finished else HealthState.PROGRESSING

    @property
    def key(self) -> ObjectKey:
        found = self.identifier
        return ObjectKey(found.get("group") or "", found["kind"], found.get("namespace") or "", found["name"])


@dataclass(frozen=True)
class Work:
    """The manifests for one member. Two are equal when they ask the same of it."""

    cluster: str
    name: str
    manifests: tuple[Object, ...]
    overwrite: bool = False
    suspended: bool = False
    preserve: bool = False

    # Ours, under `spec.flotilla`; a standalone Work has none of them.
    template: Object | None = stored_as("template", None)
    """A reference to the template."""
    template_digest: str = stored_as("templateDigest", "")
    revision: str = stored_as("revision", "")
    """Under a staged rollout, the revision that it was rendered from."""
    binding_uid: str = stored_as("bindingUID", "")
    """A restore gives the binding a new UID, and this keeps the old one until the template has been seen again."""
    replicas: int | None = stored_as("replicas", None)
    retain_replicas: bool = stored_as("retainReplicas", False)
    drift: DriftPolicy = field(default_factory=DriftPolicy)
    dependency: bool = stored_as("dependency", False)
    """It is on this member only for the sake of other workloads."""
    withdrawal: Withdrawal | None = None
    successors: tuple[str, ...] = stored_as("successors", ())
    """The members that had taken over when the withdrawal was ordered. It waits while one of them is down."""
    evicted: bool = stored_as("evicted", False)
    """It was left in a graceful eviction, so its withdrawal also waits while no successor is healthy."""
    finished: Health | None = None
    """How its run ended. It is an annotation, which outlives the status and does not outdate it."""

    stored: Object = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def parse(cls, obj: Object) -> Self:
        spec = obj.get("spec") or {}
        ours = spec.get("flotilla") or {}
        return cls(
            cluster=names.cluster_of(obj["metadata"]["namespace"]),
            name=obj["metadata"]["name"],
            manifests=tuple(dig(spec, "workload", "manifests", default=())),
            overwrite=annotations_of(obj).get(names.CONFLICT_RESOLUTION_ANNOTATION) == "overwrite",
            suspended=bool(spec.get("suspendDispatching")),
            preserve=bool(spec.get("preserveResourcesOnDeletion")),
            drift=DriftPolicy.parse(ours.get("drift")),
            withdrawal=Withdrawal(ours["withdrawal"]) if ours.get("withdrawal") in _WITHDRAWALS else None,
            finished=_HEALTHS.get(annotations_of(obj).get(names.FINISHED_ANNOTATION, "")),
            stored=obj,
            **read_fields(cls, ours),
        )

    def to_object(self, binding: Binding | None = None) -> Object:
        ours = write_fields(
            self,
            drift=self.drift.to_json(),
            withdrawal=self.withdrawal.value if self.withdrawal else None,
        )
        spec = {
            "workload": {"manifests": list(self.manifests)},
            "suspendDispatching": self.suspended or None,
            "preserveResourcesOnDeletion": self.preserve or None,
            "flotilla": ours,
        }
        annotations = {names.CONFLICT_RESOLUTION_ANNOTATION: "overwrite" if self.overwrite else "abort"}
        if self.finished:
            annotations[names.FINISHED_ANNOTATION] = self.finished.value
        metadata: Object = {"annotations": annotations}
        if self.key:
            ids = binding_label(self.key) | work_label(self.namespace, self.name)
            metadata["labels"] = names.template_labels(self.key) | ids
        if binding:
            annotations.update(_binding_annotations(binding))
            metadata["finalizers"] = [names.WORK_FINALIZER]
        return WORK.new(self.name, self.namespace, **metadata) | {"spec": sparse(spec)}

    @property
    def namespace(self) -> str:
        return names.execution_namespace(self.cluster)

    @cached_property
    def key(self) -> ObjectKey | None:
        """The template that this Work carries; None for a standalone Work."""
        return ObjectKey.from_reference(self.template) if self.template else None

    @property
    def origin(self) -> Marks:
        """For its copies."""
        own = {WORK_NAMESPACE_ANNOTATION: self.namespace, WORK_NAME_ANNOTATION: self.name}
        of_binding = only(dig(self.stored, "metadata", "annotations", default={}), *ORIGIN_ANNOTATIONS)
        return Marks(binding_label(self.key) if self.key else {}, of_binding | own)

    @property
    def incarnation(self) -> Incarnation:
        return Incarnation.of(self.manifests[0]) if self.template and self.manifests else Incarnation()

    @property
    def terminating(self) -> bool:
        return bool(self.stored) and is_terminating(self.stored)

    @cached_property
    def outcome(self) -> Object | None:
        """The Applied condition, if it speaks of the present spec."""
        condition = find_condition(self.stored, ConditionType.APPLIED)
        generation = dig(self.stored, "metadata", "generation")
        return condition if condition and condition.get("observedGeneration") == generation else None

    @property
    def applied(self) -> bool:
        return self.outcome is not None and self.outcome.get("status") == "True"

    @property
    def last_health(self) -> Health:
        """As it was reported, of whichever version and however long ago."""
        return report.health if (report := self.report) else Health.UNKNOWN

    @property
    def is_refused(self) -> bool:
        """As against being left alone on purpose, or not tried yet."""
        return dig(self.outcome, "reason") in ("AppliedFailed", "Conflict", CONTESTED)

    @property
    def is_refused_for_good(self) -> bool:
        return self.is_refused and any(report.refused_for_good for report in self.reports)

    @cached_property
    def reports(self) -> Sequence[Report]:
        return [Report.parse(entry) for entry in dig(self.stored, "status", "manifestStatuses", default=())]

    @property
    def report(self) -> Report | None:
        """The report on a template's one manifest."""
        return self.reports[0] if self.reports else None

    def pause_at(self, now: float) -> Pause | None:
        """Of the reported pauses that still hold, the first to end."""
        holding = (report.pause for report in self.reports if report.pause and report.pause.holds_at(now))
        return min(holding, key=lambda pause: pause.until or now, default=None)


def _binding_annotations(binding: Binding) -> dict[str, str]:
    namespace, name = binding.full_name
    if namespace:
        return {names.BINDING_NAMESPACE_ANNOTATION: namespace, names.BINDING_NAME_ANNOTATION: name}
    return {names.CLUSTER_BINDING_NAME_ANNOTATION: name}


def has_identity(manifest: Object) -> bool:
    """Whether a Work's manifest, which no server has checked, says which object it is."""
    parts = (manifest.get("apiVersion"), manifest.get("kind"), dig(manifest, "metadata", "name"))
    if not all(isinstance(part, str) and part for part in parts):
        return False
    metadata = manifest["metadata"]
    are_maps = all(isinstance(metadata.get(part) or {}, dict) for part in ("labels", "annotations"))
    return are_maps and isinstance(metadata.get("namespace") or "", str)
