"""The labels, annotations and names by which Karmada's tools, and scripts written for them, find related objects.

Karmada draws each permanent ID at random. Here it follows from the object's name, so it is known before the object
exists, and is the same after a restore.
"""

import uuid
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from .. import names
from ..editing import only, without_annotations, without_at
from ..objects import Object, ObjectKey, annotations_of, labels_of
from ..patches import merge_diff, sparse
from ..resources import CLUSTER_PROPAGATION_POLICY, PROPAGATION_POLICY
from . import karmada
from .policies import PolicyRef

_ID_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_DNS, "flotilla.kube")
# Kubernetes' alphabet for generated names has these in the places of the digits 0 to 9.
_SAFE_DIGITS = str.maketrans("0123456789", "456789bcdf")


class Marks(NamedTuple):
    """Labels and annotations that belong together."""

    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}


@lru_cache(maxsize=256)
def permanent_id(key: ObjectKey) -> str:
    return str(uuid.uuid5(_ID_NAMESPACE, "/".join(key)))


def claim_marks(policy: PolicyRef | None) -> Marks:
    """For what the policy has claimed. The policy itself has the label."""
    if policy is None:
        return Marks()
    in_namespace, cluster_wide = karmada.CLAIM_LABELS
    if not policy.namespace:
        return Marks({cluster_wide: permanent_id(policy.key)}, {names.CLUSTER_POLICY_NAME_ANNOTATION: policy.name})
    annotations = {names.POLICY_NAMESPACE_ANNOTATION: policy.namespace, names.POLICY_NAME_ANNOTATION: policy.name}
    return Marks({in_namespace: permanent_id(policy.key)}, annotations)


def claim_named_in(obj: Object) -> PolicyRef | None:
    annotations = annotations_of(obj)
    if name := annotations.get(names.POLICY_NAME_ANNOTATION):
        return PolicyRef(PROPAGATION_POLICY.kind, annotations.get(names.POLICY_NAMESPACE_ANNOTATION, ""), name)
    if name := annotations.get(names.CLUSTER_POLICY_NAME_ANNOTATION):
        return PolicyRef(CLUSTER_PROPAGATION_POLICY.kind, "", name)
    return None


def has_our_claim(template: Object) -> bool:
    """As against marks that came with a manifest, as from an export."""
    labels = only(labels_of(template), *karmada.CLAIM_LABELS)
    return bool(labels) and labels == claim_marks(claim_named_in(template)).labels


def without_our_claim(template: Object) -> Object:
    if not has_our_claim(template):
        return template
    unlabelled = without_at(template, ("metadata", "labels"), *karmada.CLAIM_LABELS)
    return without_annotations(unlabelled, *karmada.CLAIM_ANNOTATIONS)


def claim_patch(template: Object, policy: PolicyRef | None) -> Object:
    """The merge patch after which the template names this policy, or none of ours. Empty if it does already."""
    if policy is None and not has_our_claim(template):
        return {}
    wanted = claim_marks(policy)
    labels = merge_diff(only(labels_of(template), *karmada.CLAIM_LABELS), dict(wanted.labels))
    annotations = merge_diff(only(annotations_of(template), *karmada.CLAIM_ANNOTATIONS), dict(wanted.annotations))
    return sparse({"metadata": sparse({"labels": labels, "annotations": annotations})})


def binding_label(template: ObjectKey) -> dict[str, str]:
    """For the template's binding, Works and copies."""
    in_namespace, cluster_wide = karmada.BINDING_ID_LABELS
    return {in_namespace if template.namespace else cluster_wide: permanent_id(template)}


def work_label(namespace: str, name: str) -> dict[str, str]:
    """For the Work alone. On a copy, it says that Karmada itself has made that."""
    return {karmada.WORK_ID_LABEL: permanent_id(ObjectKey("work.karmada.io", "Work", namespace, name))}


def without_origin(copy: Object) -> Object:
    """Without the marks that say which binding and Work it comes from."""
    unlabelled = without_at(copy, ("metadata", "labels"), *karmada.BINDING_ID_LABELS)
    return without_annotations(unlabelled, *karmada.ORIGIN_ANNOTATIONS)


def karmadas_work_name(template: ObjectKey) -> str:
    """Two templates can have the same, and for some it is no valid name."""
    name = template.name.lower().replace(":", ".")
    checksum = 0x811C9DC5  # FNV-1a, in 32 bits.
    for byte in "-".join(filter(None, (template.namespace, name, template.kind.lower()))).encode():
        checksum = (checksum ^ byte) * 0x01000193 % 2**32
    return f"{name}-{str(checksum).translate(_SAFE_DIGITS)}"
