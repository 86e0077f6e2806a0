"""Tells which kinds are built in and which are cluster-scoped, as far as that is known without API discovery."""

from collections.abc import Iterable

from .definitions import defined_kind
from .objects import GroupKind, Object, dig
from .resources import CRD, OWN_RESOURCES

_BUILT_IN = {
    "": "ComponentStatus Namespace Node PersistentVolume",
    "admissionregistration.k8s.io": (
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration "
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration"
    ),
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "internal.apiserver.k8s.io": "StorageVersion",
    "networking.k8s.io": "IPAddress IngressClass ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io": "DeviceClass DeviceTaintRule ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    "storagemigration.k8s.io": "StorageVersionMigration",
}
_BUILT_IN_GROUPS = {*_BUILT_IN, "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io"}


def is_built_in(kind: GroupKind) -> bool:
    """A CRD's group has a dot, and may well end in k8s.io."""
    return "." not in kind.group or kind.group in _BUILT_IN_GROUPS


def cluster_scoped_kinds(objects: Iterable[Object]) -> set[GroupKind]:
    """Kubernetes' own, ours, and those of the CRDs among `objects`."""
    kinds = {GroupKind(group, kind) for group, listed in _BUILT_IN.items() for kind in listed.split()}
    kinds |= {resource.group_kind for resource in OWN_RESOURCES if not resource.namespaced}
    crds = (obj for obj in objects if GroupKind.of(obj) == CRD.group_kind)
    return kinds | {defined_kind(crd) for crd in crds if dig(crd, "spec", "scope") == "Cluster"}
