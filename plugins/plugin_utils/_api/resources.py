"""API resources: where a server serves a kind, and the resources that the collection itself relies on."""

from dataclasses import dataclass, field
from functools import cached_property

from .objects import GroupKind, Object, group_of


@dataclass(frozen=True)
class Resource:
    """An API resource in one version, as `kubectl api-resources` lists it."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool
    # Known only for a resource that came from discovery.
    verbs: frozenset[str] = field(default=frozenset(), compare=False)
    subresources: frozenset[str] = field(default=frozenset(), compare=False)

    @cached_property
    def group_kind(self) -> GroupKind:
        return GroupKind(group_of(self.api_version), self.kind)

    @property
    def crd_name(self) -> str:
        return f"{self.plural}.{group_of(self.api_version)}"

    def new(self, name: str, namespace: str = "", **metadata: object) -> Object:
        """An object of this kind that has nothing but metadata."""
        scope = {"namespace": namespace} if namespace else {}
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": name, **scope, **metadata}}


_POLICY = "policy.karmada.io/v1alpha1"

CLUSTER = Resource("cluster.karmada.io/v1alpha1", "Cluster", "clusters", False)
PROPAGATION_POLICY = Resource(_POLICY, "PropagationPolicy", "propagationpolicies", True)
CLUSTER_PROPAGATION_POLICY = Resource(_POLICY, "ClusterPropagationPolicy", "clusterpropagationpolicies", False)
OVERRIDE_POLICY = Resource(_POLICY, "OverridePolicy", "overridepolicies", True)
CLUSTER_OVERRIDE_POLICY = Resource(_POLICY, "ClusterOverridePolicy", "clusteroverridepolicies", False)
CLUSTER_TAINT_POLICY = Resource(_POLICY, "ClusterTaintPolicy", "clustertaintpolicies", False)
BINDING = Resource("work.karmada.io/v1alpha2", "ResourceBinding", "resourcebindings", True)
CLUSTER_BINDING = Resource("work.karmada.io/v1alpha2", "ClusterResourceBinding", "clusterresourcebindings", False)
WORK = Resource("work.karmada.io/v1alpha1", "Work", "works", True)
CUSTOMIZATION = Resource(
    "config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", "resourceinterpretercustomizations", False
)
REBALANCER = Resource("apps.karmada.io/v1alpha1", "WorkloadRebalancer", "workloadrebalancers", False)
FEDERATED_HPA = Resource("autoscaling.karmada.io/v1alpha1", "FederatedHPA", "federatedhpas", True)
CRON_FEDERATED_HPA = Resource("autoscaling.karmada.io/v1alpha1", "CronFederatedHPA", "cronfederatedhpas", True)
AUTOSCALERS = (FEDERATED_HPA, CRON_FEDERATED_HPA)
REVISION = Resource("flotilla.kube/v1alpha1", "WorkloadRevision", "workloadrevisions", True)
APPLICATION = Resource("flotilla.kube/v1alpha1", "Application", "applications", True)
CLUSTER_GRANT = Resource("flotilla.kube/v1alpha1", "ClusterGrant", "clustergrants", False)
QUOTA = Resource(_POLICY, "FederatedResourceQuota", "federatedresourcequotas", True)
REMEDY = Resource("remedy.karmada.io/v1alpha1", "Remedy", "remedies", False)
WEBHOOK_CONFIGURATION = Resource(
    CUSTOMIZATION.api_version,
    "ResourceInterpreterWebhookConfiguration",
    "resourceinterpreterwebhookconfigurations",
    False,
)

# A hub of release 0.1.0 lacks these kinds until `hub` has run again.
OPTIONAL_RESOURCES = (APPLICATION, *AUTOSCALERS, QUOTA, REMEDY)
"""The rest goes on without them, since a role that was written for that release may not read them."""
PUBLIC_RESOURCES = (CLUSTER_GRANT, WEBHOOK_CONFIGURATION)
"""Where one is defined, nothing is planned without reading it. So every user of the hub may."""

OWN_RESOURCES = (
    CLUSTER,
    PROPAGATION_POLICY,
    CLUSTER_PROPAGATION_POLICY,
    OVERRIDE_POLICY,
    CLUSTER_OVERRIDE_POLICY,
    CLUSTER_TAINT_POLICY,
    BINDING,
    CLUSTER_BINDING,
    WORK,
    CUSTOMIZATION,
    REBALANCER,
    REVISION,
    *OPTIONAL_RESOURCES,
    *PUBLIC_RESOURCES,
)

OWN_KINDS = frozenset(resource.group_kind for resource in OWN_RESOURCES)
OVERRIDE_KINDS = (OVERRIDE_POLICY.group_kind, CLUSTER_OVERRIDE_POLICY.group_kind)
BINDING_KINDS = (BINDING.group_kind, CLUSTER_BINDING.group_kind)

WRAPPER = Resource("flotilla.kube/v1alpha1", "ResourceTemplate", "resourcetemplates", True)
"""It stands for a template, and so is not among `OWN_RESOURCES`. A native hub of release 0.1.0 lacks it."""

# These stand for a cluster-wide object, for those who may not read that. Nothing is decided by them.
CLUSTER_PUBLICATION = Resource("flotilla.kube/v1alpha1", "ClusterPublication", "clusterpublications", False)
PUBLICATION = Resource("flotilla.kube/v1alpha1", "Publication", "publications", True)

HUB_API = (*OWN_RESOURCES, WRAPPER, CLUSTER_PUBLICATION, PUBLICATION)

_ADMISSION = "admissionregistration.k8s.io/v1"

ADMISSION_POLICY = Resource(_ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)
ADMISSION_POLICY_BINDING = Resource(
    _ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", False
)
API_SERVICE = Resource("apiregistration.k8s.io/v1", "APIService", "apiservices", False)
CLAIM = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", True)
CLUSTER_ROLE_BINDING = Resource("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings", False)
CONFIG_MAP = Resource("v1", "ConfigMap", "configmaps", True)
CRD = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False)
EVENT = Resource("v1", "Event", "events", True)
HPA = Resource("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", True)
JOB = Resource("batch/v1", "Job", "jobs", True)
LEASE = Resource("coordination.k8s.io/v1", "Lease", "leases", True)
NAMESPACE = Resource("v1", "Namespace", "namespaces", False)
NODE = Resource("v1", "Node", "nodes", False)
POD = Resource("v1", "Pod", "pods", True)
PRIORITY_CLASS = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False)
REPLICA_SET = Resource("apps/v1", "ReplicaSet", "replicasets", True)
RESOURCE_QUOTA = Resource("v1", "ResourceQuota", "resourcequotas", True)
SECRET = Resource("v1", "Secret", "secrets", True)
SERVICE_ACCOUNT = Resource("v1", "ServiceAccount", "serviceaccounts", True)
STATEFUL_SET = Resource("apps/v1", "StatefulSet", "statefulsets", True)

RESTARTABLE_KINDS = tuple(GroupKind("apps", kind) for kind in ("DaemonSet", "Deployment", "StatefulSet"))
