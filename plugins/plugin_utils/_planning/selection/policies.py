"""Selects the propagation policy that governs a template, and excludes the objects that no policy may select."""

from collections.abc import Iterable, Mapping

from ..._api import names
from ..._api.kinds.hubs import (
    HUB_ONLY_ANNOTATION,
    HubIdentity,
    is_hubs_namespace,
    is_reserved_namespace,
    is_system_namespace,
)
from ..._api.kinds.policies import PolicyRef, PropagationPolicy
from ..._api.kinds.wrappers import as_wrapped, is_wrapped
from ..._api.objects import GroupKind, Object, ObjectKey, annotations_of, labels_of
from ..._api.resources import CLUSTER_PROPAGATION_POLICY, CLUSTER_ROLE_BINDING, CRD, NAMESPACE
from .index import SelectorIndex

_KARMADA_GROUPS = ("apps", "autoscaling", "cluster", "config", "networking", "policy", "remedy", "work")
_OWN_GROUPS = frozenset({"flotilla.kube", *(f"{group}.karmada.io" for group in _KARMADA_GROUPS)})
# It sends every Namespace everywhere, and so gives way to any policy that says where one belongs.
NAMESPACE_POLICY = PolicyRef(CLUSTER_PROPAGATION_POLICY.kind, "", names.NAMESPACE_POLICY)

# What each cluster makes for itself: whole kinds, objects with a fixed name, and objects that carry a mark.
_LOCAL_KINDS = frozenset(
    {
        GroupKind("", "ComponentStatus"),
        GroupKind("", "Event"),
        GroupKind("", "Node"),
        GroupKind("coordination.k8s.io", "Lease"),
        GroupKind("coordination.k8s.io", "LeaseCandidate"),
        GroupKind("events.k8s.io", "Event"),
        GroupKind("networking.k8s.io", "IPAddress"),
        GroupKind("resource.k8s.io", "ResourceSlice"),
        GroupKind("storage.k8s.io", "CSINode"),
        GroupKind("storage.k8s.io", "CSIStorageCapacity"),
        GroupKind("storage.k8s.io", "VolumeAttachment"),
    }
)
_IN_EVERY_NAMESPACE = frozenset(
    {
        ("", "ConfigMap", "kube-root-ca.crt"),
        ("", "ConfigMap", "openshift-service-ca.crt"),
    }
)
# Each cluster makes it too, but people do give it pull secrets. A wrapper shows that this is meant.
_DEFAULT_ACCOUNT = ("", "ServiceAccount", "default")
_IN_EVERY_CLUSTER = frozenset(
    {
        ObjectKey("", "ConfigMap", "kube-public", "cluster-info"),
        ObjectKey("", "ConfigMap", "kube-system", "extension-apiserver-authentication"),
        ObjectKey("", "ConfigMap", "kube-system", "kube-apiserver-legacy-service-account-token-tracking"),
        ObjectKey("", "Endpoints", "default", "kubernetes"),
        ObjectKey("", "Namespace", "", "default"),
        ObjectKey("", "Service", "default", "kubernetes"),
        ObjectKey("discovery.k8s.io", "EndpointSlice", "default", "kubernetes"),
        ObjectKey("networking.k8s.io", "ServiceCIDR", "", "kubernetes"),
        ObjectKey("scheduling.k8s.io", "PriorityClass", "", "system-cluster-critical"),
        ObjectKey("scheduling.k8s.io", "PriorityClass", "", "system-node-critical"),
    }
)


def is_selectable_kind(kind: GroupKind) -> bool:
    return kind.group not in _OWN_GROUPS and kind not in _LOCAL_KINDS


def governing_namespace(key: ObjectKey) -> str:
    """The namespace that the object is in, or is."""
    return key.name if key.group_kind == NAMESPACE.group_kind else key.namespace


def why_out_of_reach(template: Object, hub: HubIdentity) -> str | None:
    """Why this hub cannot propagate the object, even from a wrapper."""
    key = ObjectKey.of(template)
    namespace = governing_namespace(key)
    if is_system_namespace(namespace) and namespace not in hub.system_namespaces:
        return (
            f"the namespace {namespace} is reserved, "
            "unless an administrator lists it in system_namespaces of flotilla.kube.hub"
        )
    if key == ObjectKey(*CLUSTER_ROLE_BINDING.group_kind, "", names.member_account(hub.id)):
        return "it is the hub's access to its members"
    if is_system_namespace(namespace) and names.SERVED_HUB_ANNOTATION in annotations_of(template):
        return "it is a part of a reconciler"
    return exclusion_reason(as_wrapped(template))


def exclusion_reason(template: Object) -> str | None:
    """Why no policy can select this object and nothing can bring it along as a dependency, if that is so.

    In a system namespace, the hub's real objects are its own. A wrapper there has passed `why_out_of_reach`.
    """
    key = ObjectKey.of(template)
    namespace = governing_namespace(key)
    if is_hubs_namespace(namespace) or (is_system_namespace(namespace) and not is_wrapped(template)):
        return f"the namespace {namespace} is reserved"
    if annotations_of(template).get(HUB_ONLY_ANNOTATION) == "true":
        return f"it has the annotation {HUB_ONLY_ANNOTATION}"
    # A CRD is named <plural>.<group>.
    group = key.name.partition(".")[2] if key.group_kind == CRD.group_kind else key.group
    if group in _OWN_GROUPS:
        return f"{group} is the hub's own API"
    if (
        key.group_kind in _LOCAL_KINDS
        or key in _IN_EVERY_CLUSTER
        or (key.group, key.kind, key.name) in _IN_EVERY_NAMESPACE
        or ((key.group, key.kind, key.name) == _DEFAULT_ACCOUNT and not is_wrapped(template))
        or _is_bootstrap_token(key)
        or _is_marked_local(template, key.group)
    ):
        return "each cluster makes its own"
    return None


def may_follow(template: Object, dependent: ObjectKey) -> bool:
    """Whether `dependent` can bring it along. A namespace's own policies place nothing of a system namespace."""
    is_administered = not dependent.namespace or is_reserved_namespace(dependent.namespace)
    is_reserved = is_reserved_namespace(governing_namespace(ObjectKey.of(template)))
    return (is_administered or not is_reserved) and not exclusion_reason(template)


class Policies:
    """The propagation policies at one moment. A policy that is being deleted is already not among them."""

    def __init__(self, policies: Iterable[PropagationPolicy]) -> None:
        self._by_ref = {policy.ref: policy for policy in policies if not policy.terminating}
        self._index = SelectorIndex(self._by_ref.values())
        self._kinds = _kinds_named(self._by_ref.values())
        self.priority_class_names = frozenset(policy.priority_class for policy in self._by_ref.values()) - {""}

    @property
    def refs(self) -> frozenset[PolicyRef]:
        return frozenset(self._by_ref)

    def get(self, ref: PolicyRef) -> PropagationPolicy | None:
        return self._by_ref.get(ref)

    def select(self, template: Object, claim: PolicyRef | None = None) -> PropagationPolicy | None:
        """The policy that governs `template`, given the one that has governed it so far."""
        if exclusion_reason(template):
            return None
        matches = {
            policy.ref: match for policy in self._index.candidates(template) if (match := policy.match(template))
        }
        if len(matches) > 1:
            matches.pop(NAMESPACE_POLICY, None)
        contenders = [self._by_ref[ref] for ref in matches]
        if claim is not None and claim in matches:
            holder = self._by_ref[claim]
            contenders = [rival for rival in contenders if _preempts(rival, holder)] or [holder]
        return min(
            contenders,
            key=lambda policy: (not policy.ref.namespace, -policy.priority, -matches[policy.ref], policy.ref.name),
            default=None,
        )

    def kinds(self) -> Mapping[GroupKind, frozenset[str]]:
        """The kinds that could be selected, each with the apiVersions under which policies name it."""
        return self._kinds


def _kinds_named(policies: Iterable[PropagationPolicy]) -> Mapping[GroupKind, frozenset[str]]:
    named: dict[GroupKind, set[str]] = {}
    for policy in policies:
        for selector in policy.selectors:
            named.setdefault(selector.group_kind, set()).add(selector.api_version)
    return {kind: frozenset(versions) for kind, versions in named.items() if is_selectable_kind(kind)}


def _preempts(rival: PropagationPolicy, holder: PropagationPolicy) -> bool:
    """Only scope and priority count: a closer selector wins a template that is free, not one that is claimed."""
    rival_rank, holder_rank = ((bool(policy.ref.namespace), policy.priority) for policy in (rival, holder))
    return rival.preempts and rival_rank > holder_rank


def _is_bootstrap_token(key: ObjectKey) -> bool:
    return key[:3] == ("", "Secret", "kube-system") and key.name.startswith("bootstrap-token-")


def _is_marked_local(template: Object, group: str) -> bool:
    labels = labels_of(template)
    match group:
        case "rbac.authorization.k8s.io":
            return labels.get("kubernetes.io/bootstrapping") == "rbac-defaults"
        case "apiregistration.k8s.io":
            return "kube-aggregator.kubernetes.io/automanaged" in labels
        case "flowcontrol.apiserver.k8s.io":
            return annotations_of(template).get("apf.kubernetes.io/autoupdate-spec") == "true"
        case "discovery.k8s.io":
            return labels.get("endpointslice.kubernetes.io/managed-by", "").endswith("-controller.k8s.io")
        case "":
            return labels.get("endpoints.kubernetes.io/managed-by") == "endpoint-controller"
    return False
