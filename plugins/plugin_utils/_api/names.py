"""Every name that is stored on a hub or a member. Releases must go on reading all of them."""

import re

from .objects import ObjectKey, digest

FIELD_MANAGER = "flotilla"
# Where a patch stands in for an apply, this owns its fields until the next write hands them to the other.
PATCH_MANAGER = "flotilla-patch"

SYSTEM_NAMESPACE = "karmada-system"
CREDENTIALS_NAMESPACE = "karmada-cluster"
EXECUTION_PREFIX = "karmada-es-"

# In the system namespace: the ConfigMap that holds the hub's ID, and the Leases.
HUB_IDENTITY = "flotilla-hub"
HUB_LEASE = "flotilla-hub"
MEMBER_LEASE = "flotilla-member"

# Under karmada_conventions: the ClusterPropagationPolicy that sends Namespaces to every member.
NAMESPACE_POLICY = "flotilla-namespaces"

# In a pull member's execution namespace: its agent's ServiceAccount.
AGENT_ACCOUNT = "flotilla-agent"

# In the system namespace, while a takeover from Karmada is under way: its ConfigMap. The saved Clusters have the label.
TAKEOVER = "flotilla-takeover"
SAVED_CLUSTER_LABEL = "flotilla.kube/saved-cluster"

# On members' objects. The label and the annotation together are the ownership mark.
HUB_LABEL = "flotilla.kube/hub"
OWNER_ANNOTATION = "flotilla.kube/owner"
DIGEST_ANNOTATION = "flotilla.kube/digest"
ADOPTABLE_ANNOTATION = "flotilla.kube/adoptable-by"
TEMPLATE_GENERATION_ANNOTATION = "resourcetemplate.karmada.io/generation"
INCARNATION_ANNOTATION = "flotilla.kube/incarnation"
PAUSE_ANNOTATION = "flotilla.kube/pause-until"
# On a namespace that was made on demand: the version and the digest of what it was last given.
NAMESPACE_VERSION_ANNOTATION = "flotilla.kube/namespace-version"
PULL_SECRETS_ANNOTATION = "flotilla.kube/sent-pull-secrets"
WITHHELD_TTL_ANNOTATION = "flotilla.kube/ttl-seconds-after-finished"

# On templates, set by users.
LAST_APPLIED_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration"
APPLICATION_ANNOTATION = "flotilla.kube/application"
ONLY_ON_ANNOTATION = "flotilla.kube/only-on"
PRUNE_ANNOTATION = "flotilla.kube/prune"
WAVE_ANNOTATION = "flotilla.kube/wave"
ARGO_WAVE_ANNOTATION = "argocd.argoproj.io/sync-wave"
RECREATE_ANNOTATION = "flotilla.kube/recreate"
RETAIN_REPLICAS_LABEL = "resourcetemplate.karmada.io/retain-replicas"
DELETION_PROTECTED_LABEL = "resourcetemplate.karmada.io/deletion-protected"
CONFLICT_RESOLUTION_ANNOTATION = "work.karmada.io/conflict-resolution"

# On what a CronFederatedHPA scales: the firing that last set each count.
FIRED_ANNOTATION = "flotilla.kube/fired"

# On a customization that holds one of Argo CD's health scripts: the name of its set.
HEALTH_SCRIPTS_LABEL = "flotilla.kube/health-scripts"

# On pod templates, to restart their pods, or to make a hook another run.
CONFIG_DIGEST_ANNOTATION = "flotilla.kube/config-digest"
RELEASE_ANNOTATION = "flotilla.kube/release"
RESTARTED_ANNOTATION = "kubectl.kubernetes.io/restartedAt"

# On bindings and Works.
BINDING_FINALIZER = "karmada.io/binding-controller"
WORK_FINALIZER = "karmada.io/execution-controller"
CONFIRMED_ANNOTATION = "flotilla.kube/deletion-confirmed"
POLICY_NAMESPACE_ANNOTATION = "propagationpolicy.karmada.io/namespace"
POLICY_NAME_ANNOTATION = "propagationpolicy.karmada.io/name"
CLUSTER_POLICY_NAME_ANNOTATION = "clusterpropagationpolicy.karmada.io/name"
BINDING_NAMESPACE_ANNOTATION = "resourcebinding.karmada.io/namespace"
BINDING_NAME_ANNOTATION = "resourcebinding.karmada.io/name"
CLUSTER_BINDING_NAME_ANNOTATION = "clusterresourcebinding.karmada.io/name"
FINISHED_ANNOTATION = "flotilla.kube/finished"
INVENTORY_ANNOTATION = "flotilla.kube/inventory"
# As an annotation it needs no new CRD, and a change of it does not outdate the Work's status.
NAMESPACE_ANNOTATION = "flotilla.kube/namespace"
# On revisions too.
TEMPLATE_NAMESPACE_LABEL = "flotilla.kube/template-namespace"

# On a FederatedResourceQuota that has Works, and on each of those.
QUOTA_FINALIZER = "flotilla.kube/quota"
QUOTA_ANNOTATION = "flotilla.kube/quota"

# On a binding: a task that may read no Work asks for a fresh status.
STATUS_REQUEST_ANNOTATION = "flotilla.kube/status-request"
# On a policy that `placement` made.
GENERATED_LABEL = "flotilla.kube/placement"
# On such a policy, if an application's objects share it.
SHARED_LABEL = "flotilla.kube/shared"

# On what runs a reconciler: the ID of the hub that it serves, and where its pods are.
SERVED_HUB_ANNOTATION = "flotilla.kube/served-hub"
PODS_ANNOTATION = "flotilla.kube/pods"
# On a Cluster, or on the namespace kube-system of its member.
MAX_CAPACITY_ANNOTATION = "flotilla.kube/max-capacity"

# On Clusters.
NOT_READY_TAINT = "cluster.karmada.io/not-ready"
UNREACHABLE_TAINT = "cluster.karmada.io/unreachable"
CORDON_TAINT = "cluster.karmada.io/unschedulable"
DRAIN_TAINT = "flotilla.kube/drained"
MEMBERSHIP_ANNOTATION = "flotilla.kube/membership"

_MAX_NAME_LENGTH = 253
_SUBDOMAIN = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")


def execution_namespace(cluster: str) -> str:
    return EXECUTION_PREFIX + cluster


def member_lease(cluster: str) -> str:
    """It is in the system namespace, so that it outlives a deleted execution namespace."""
    return f"{MEMBER_LEASE}-{cluster}"


def member_account(hub_id: str) -> str:
    """The hub's ServiceAccount on a member, its token, and the ClusterRoleBinding that owns both."""
    return f"flotilla-{hub_id}"


def cluster_of(execution_namespace: str) -> str:
    return execution_namespace.removeprefix(EXECUTION_PREFIX)


def template_labels(key: ObjectKey) -> dict[str, str]:
    """For its Works and revisions. A Namespace counts as in itself, since its contents wait for it."""
    return {TEMPLATE_NAMESPACE_LABEL: key.name if key.group_kind == ("", "Namespace") else key.namespace}


def binding_names(key: ObjectKey) -> tuple[str, ...]:
    """The names that a template's binding may have, best first; the last is unique to the template."""
    plain = f"{key.name}-{key.kind}".lower().replace(":", ".")
    return (plain, unique_name(key)) if is_valid_name(plain) else (unique_name(key),)


def wrapper_name(key: ObjectKey) -> str:
    """Such as web.deployment.apps. A name with a dot would make that ambiguous, and a unique name has none."""
    plain = ".".join(filter(None, (key.name, key.kind.lower(), key.group)))
    return plain if "." not in key.name and is_valid_name(plain) else unique_name(key)


def is_valid_name(name: str) -> bool:
    return len(name) <= _MAX_NAME_LENGTH and _SUBDOMAIN.fullmatch(name) is not None


def unique_name(key: ObjectKey) -> str:
    """A valid, readable name that no other template shares. It names the template's Works."""
    readable = re.sub(r"[^a-z0-9]+", "-", f"{key.name}-{key.kind}".lower())[:200].strip("-")
    return f"{readable}-{digest(list(key))[:12]}"
