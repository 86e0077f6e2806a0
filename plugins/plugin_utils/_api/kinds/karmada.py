"""Recognizes what Karmada itself writes on a control plane and on members, beyond the API that we share with it."""

import re

from .. import names
from ..objects import Object, ObjectKey, annotations_of, dig, labels_of

# On members' objects, and in the manifests that they were made from. A standalone Work gives only the first of each.
WORK_ID_LABEL = "work.karmada.io/permanent-id"
MANAGED_LABEL = "karmada.io/managed"
BINDING_ID_LABELS = ("resourcebinding.karmada.io/permanent-id", "clusterresourcebinding.karmada.io/permanent-id")
MARK_LABELS = (WORK_ID_LABEL, MANAGED_LABEL, *BINDING_ID_LABELS)
KEY_LISTS = {
    "labels": "resourcetemplate.karmada.io/managed-labels",
    "annotations": "resourcetemplate.karmada.io/managed-annotations",
}
"""The annotations that list which labels and annotations came from the manifest."""
WORK_NAME_ANNOTATION = "work.karmada.io/name"
WORK_NAMESPACE_ANNOTATION = "work.karmada.io/namespace"
_BINDING_NAME_ANNOTATIONS = (names.BINDING_NAME_ANNOTATION, names.CLUSTER_BINDING_NAME_ANNOTATION)
ORIGIN_ANNOTATIONS = (
    WORK_NAME_ANNOTATION,
    WORK_NAMESPACE_ANNOTATION,
    *_BINDING_NAME_ANNOTATIONS,
    names.BINDING_NAMESPACE_ANNOTATION,
)
MARK_ANNOTATIONS = (*KEY_LISTS.values(), *ORIGIN_ANNOTATIONS, "resourcetemplate.karmada.io/uid")

# On templates, and so on their copies: which policy has claimed them.
CLAIM_LABELS = ("propagationpolicy.karmada.io/permanent-id", "clusterpropagationpolicy.karmada.io/permanent-id")
CLAIM_ANNOTATIONS = (
    names.POLICY_NAMESPACE_ANNOTATION,
    names.POLICY_NAME_ANNOTATION,
    names.CLUSTER_POLICY_NAME_ANNOTATION,
)

# On bindings and Works.
PLACEMENT_ANNOTATION = "policy.karmada.io/applied-placement"
DEPENDENCIES_ANNOTATION = "resourcebinding.karmada.io/dependencies"
OVERRIDE_ANNOTATIONS = ("policy.karmada.io/applied-overrides", "policy.karmada.io/applied-cluster-overrides")

_FINALIZER_PREFIX = "karmada.io/"
# A field manager is named after its program, and Karmada's are built with and without the prefix.
_MANAGERS = frozenset({"karmada-controller-manager", "controller-manager", "karmada-agent", "agent"})
_WORK_HASH = "[4-9bcdf]{1,10}"


def is_karmadas_entry(entry: Object) -> bool:
    """For an entry of `managedFields`."""
    return entry.get("manager") in _MANAGERS


def is_karmadas_finalizer(finalizer: str) -> bool:
    return finalizer.startswith(_FINALIZER_PREFIX)


def is_karmadas_group(group: str) -> bool:
    return group.endswith(".karmada.io")


def is_karmadas_work_name(name: str, key: ObjectKey) -> bool:
    """Whether Karmada could have given this name to the Work of a template. A Work keeps it after a takeover."""
    return re.fullmatch(f"{re.escape(key.name.lower().replace(':', '.'))}-{_WORK_HASH}", name) is not None


def comes_from_binding(work: Object) -> bool:
    return not annotations_of(work).keys().isdisjoint(_BINDING_NAME_ANNOTATIONS)


def is_system_work(work: Object) -> bool:
    """One that Karmada made with no binding: for a namespace, its proxy's rights, a quota or a service's endpoints."""
    manifests = dig(work, "spec", "workload", "manifests", default=())
    generated = any(dig(manifest, "metadata", "annotations", WORK_NAME_ANNOTATION) for manifest in manifests)
    return generated and not comes_from_binding(work)


def is_made_from(live: Object, work: Object) -> bool:
    """For a Work that holds a manifest of the same identity."""
    labels, namespace = labels_of(live), work["metadata"]["namespace"]
    if labels.get(WORK_ID_LABEL) == labels_of(work).get(WORK_ID_LABEL):
        return True
    # A Work that was made again has a new ID.
    return labels.get(MANAGED_LABEL) == "true" and annotations_of(live).get(WORK_NAMESPACE_ANNOTATION) == namespace
