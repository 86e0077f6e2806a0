"""Interpreters for claims, volumes and their attachments. Each member binds claims to volumes by itself."""

from collections.abc import Sequence

from ..._api.editing import only, with_value, without_annotations, without_at
from ..._api.objects import GroupKind, Object, annotations_of, dig
from ..._api.ownership import applied_fields
from ..interpreter import Interpreter, StatusItem, statuses_of
from ..merging import common_fields, worst_phase
from ..verdict import Verdict, cause_in, failed, healthy, progressing

_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
_PROVISIONING_ANNOTATIONS = (
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
    "volume.beta.kubernetes.io/storage-provisioner",
)
_BINDING_ANNOTATIONS = (_BOUND_BY_CONTROLLER, "pv.kubernetes.io/bind-completed", *_PROVISIONING_ANNOTATIONS)

# These two claims look alike. Only their StorageClass, which an interpreter does not see, tells them apart.
UNPROVISIONED = progressing("it is not bound, and no provisioner of its StorageClass has taken it up")
AWAITS_CONSUMER = healthy("its StorageClass binds it when a pod first uses it")


def unprovisioned_class(observed: Object) -> str:
    """The StorageClass of a pending claim that nothing has acted on; "" for any other object."""
    if GroupKind.of(observed) != GroupKind("", "PersistentVolumeClaim") or dig(observed, "spec", "volumeName"):
        return ""
    is_untouched = dig(observed, "metadata", "annotations", default={}).keys().isdisjoint(_PROVISIONING_ANNOTATIONS)
    is_pending = dig(observed, "status", "phase") == "Pending"
    return str(dig(observed, "spec", "storageClassName", default="")) if is_pending and is_untouched else ""


class PersistentVolumeClaim(Interpreter):
    def prune(self, obj: Object) -> Object:
        claim = without_annotations(super().prune(obj), *_BINDING_ANNOTATIONS)
        chosen = dig(claim, "spec", "volumeName") and _BOUND_BY_CONTROLLER not in annotations_of(obj)
        return claim if chosen else without_at(claim, ("spec",), "volumeName")

    def retain(self, desired: Object, observed: Object) -> Object:
        return _keep_binding(desired, observed, "volumeName")

    def health(self, observed: Object) -> Verdict:
        phase = dig(observed, "status", "phase")
        if phase == "Lost":
            return failed("it has lost its volume")
        if phase == "Bound":
            return healthy()
        return UNPROVISIONED if unprovisioned_class(observed) else progressing("it is not bound yet")

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object:
        statuses = statuses_of(items)
        phase = worst_phase(statuses, ("Lost", "Pending", "Bound"))
        return {"phase": phase, **only(common_fields(statuses), "accessModes", "capacity")}


class PersistentVolume(Interpreter):
    def prune(self, obj: Object) -> Object:
        volume = without_annotations(super().prune(obj), _BOUND_BY_CONTROLLER)
        if _BOUND_BY_CONTROLLER in annotations_of(obj):
            return without_at(volume, ("spec",), "claimRef")
        return without_at(volume, ("spec", "claimRef"), "uid", "resourceVersion")

    def retain(self, desired: Object, observed: Object) -> Object:
        wanted, actual = (dig(volume, "spec", "claimRef", default={}) for volume in (desired, observed))
        # A reservation may change until the member has bound it, which is when it gains a UID.
        if (wanted and wanted.items() <= actual.items()) or "uid" not in actual:
            return desired
        return _keep_binding(desired, observed, "claimRef")

    def health(self, observed: Object) -> Verdict:
        phase = dig(observed, "status", "phase")
        if phase == "Failed":
            return failed(cause_in(observed["status"], "it could not be reclaimed"))
        return progressing("it is not available yet") if phase == "Pending" else healthy()

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object:
        phase = worst_phase(statuses_of(items), ("Failed", "Pending", "Available", "Bound", "Released"))
        # The API server keeps this time itself.
        return {"phase": phase, **only(template.get("status") or {}, "lastPhaseTransitionTime")}


class VolumeAttachment(Interpreter):
    def health(self, observed: Object) -> Verdict:
        if dig(observed, "status", "attached"):
            return healthy()
        return progressing(cause_in(dig(observed, "status", "attachError", default={}), "it is not attached yet"))


def _keep_binding(desired: Object, observed: Object, field: str) -> Object:
    """Apply leaves the field alone unless `desired` has it, or we took it from a controller that we did not know."""
    wanted, actual = dig(desired, "spec", field), dig(observed, "spec", field)
    if not actual or wanted == actual or (wanted is None and applied_fields(observed).child("spec", field) is None):
        return desired
    return with_value(desired, ("spec", field), actual)
