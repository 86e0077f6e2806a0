"""A typed view of a ResourceBinding or ClusterResourceBinding: the hub's record of where one template goes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from .. import names
from ..editing import without
from ..objects import Object, ObjectKey, dig, is_terminating
from ..patches import sparse
from ..resources import BINDING, CLUSTER_BINDING, Resource
from .incarnation import Incarnation
from .marks import binding_label, claim_marks, claim_named_in
from .policies import PolicyRef
from .policy_spec import PolicySpec, PurgeMode
from .rollouts import Controls, Progress
from .stored_fields import read_fields, stored_as, write_fields

MAX_REPLICAS = 2**31 - 1

# Stored in front of `knownAs`. Release 0.1.0 reads no wrapper on a native hub, and would take the template for deleted;
# but a `knownAs` that is not the binding's UID makes it hold that deletion.
_WRAPPED = "wrapped:"


class BindingName(NamedTuple):
    """Names a binding. A ClusterResourceBinding has no namespace."""

    namespace: str
    name: str


@dataclass(frozen=True, slots=True)
class Eviction:
    """A graceful eviction task: the copy on a cluster that the workload has left stays until it is safe to remove."""

    cluster: str
    purge_mode: str
    """A `PurgeMode`. The CRD allows any other text, which is kept and counts as graceful."""
    reason: str = stored_as("reason", "")
    message: str = stored_as("message", "")
    started: str = stored_as("creationTimestamp", "")
    replicas: int | None = stored_as("replicas", None)
    grace: int | None = stored_as("gracePeriodSeconds", None)
    suppressed: bool | None = stored_as("suppressDeletion", None)
    """Under `purgeMode: Never`, true until a person sets it to false."""

    @classmethod
    def parse(cls, task: Object) -> Self:
        return cls(task["fromCluster"], task.get("purgeMode") or PurgeMode.GRACEFULLY, **read_fields(cls, task))

    def to_json(self) -> Object:
        return write_fields(
            self, fromCluster=self.cluster, purgeMode=str(self.purge_mode), producer=names.FIELD_MANAGER
        )

    @property
    def is_graceful(self) -> bool:
        return self.purge_mode != PurgeMode.DIRECTLY


@dataclass(frozen=True, slots=True)
class Requirer:
    """One entry of `requiredBy`: another binding that needs this one's template on some clusters."""

    binding: BindingName
    clusters: tuple[str, ...]

    @classmethod
    def parse(cls, entry: Object) -> Self:
        clusters = tuple(target["name"] for target in entry.get("clusters") or ())
        return cls(BindingName(entry.get("namespace") or "", entry["name"]), clusters)

    def to_json(self) -> Object:
        return sparse({**self.binding._asdict(), "clusters": [{"name": name} for name in self.clusters]})


@dataclass(frozen=True, slots=True)
class Binding:
    """Where one template is placed. Two are equal when storing one over the other would change nothing."""

    name: str
    resource: Object
    claim: PolicyRef | None = None
    policy_spec: PolicySpec = field(default_factory=PolicySpec)
    replicas: int | None = None
    requirements: Object | None = None
    """Without the `namespace`, which is added when it is stored. So a binding that lacks it is not written for that."""
    components: tuple[Object, ...] = ()
    priority: int | None = None
    affinity_groups: Mapping[str, str] = field(default_factory=dict)
    clusters: Mapping[str, int] = field(default_factory=dict)
    evictions: tuple[Eviction, ...] = ()
    required_by: tuple[Requirer, ...] = ()

    # The rest is ours, under `spec.flotilla`. The template:
    incarnation: Incarnation = field(default_factory=Incarnation)
    wrapped: bool = False
    """On a native hub, whether a ResourceTemplate held the template when it was last seen."""
    known_as: str = ""
    """Its UID when it last met its template. Kept only with dependencies or a finished run, which can outlast Works."""
    activated_for: str = stored_as("activatedFor", "")
    """Under a lazy policy, the digest of the template when the policy spec was last copied."""
    dependencies: tuple[Object, ...] = stored_as("dependencies", ())
    scales: Object | None = stored_as("scales", None)
    """For an autoscaler, a reference to its target."""
    seen_replicas: int | None = stored_as("seenReplicas", None)
    """Where members keep their own counts, the template's count when it was last seen. It tells an edit from a lag."""
    unclaimed_since: str = stored_as("unclaimedSince", "")
    """Under `unclaimed: Remove`, since when no policy has selected the template."""
    template_deleted: bool = stored_as("templateDeleted", False)
    # Scheduling:
    placed_for: str = stored_as("placedFor", "")
    """The digest of the placement that `clusters` was decided under."""
    affinity_name: str = stored_as("affinityName", "")
    rebalanced_at: str = stored_as("rebalancedAt", "")
    """The last `rescheduleTriggeredAt` that was carried out."""
    reserved: Mapping[str, int] = stored_as("reserved", {})
    reserved_at: str = stored_as("reservedAt", "")
    """Replicas that were added at this time, and that a member's measured capacity may not count yet."""
    surplus: Mapping[str, int] = stored_as("surplus", {})
    """The counts that clusters keep, above their shares, until others have taken those replicas over."""
    moved_at: str = stored_as("movedAt", "")
    """When it last left a cluster, or passed replicas on. Its successors must have been seen since."""
    ceilings: Mapping[str, int] = stored_as("ceilings", {})
    descheduled_at: str = stored_as("descheduledAt", "")
    """The replicas that clusters could schedule when the rest were taken from them, and when that last happened."""
    # Failover and failback:
    failed_on: Mapping[str, str] = stored_as("failedOn", {})
    """The clusters where the application failed, and the revision that did."""
    preserved_labels: Mapping[str, Mapping[str, str]] = stored_as("preservedLabels", {})
    displaced_from: tuple[str, ...] = stored_as("displacedFrom", ())
    failback_since: str = stored_as("failbackSince", "")
    """Since when the clusters that the placement prefers have been fit to take the workload back."""
    # Jobs and Pods:
    first_run: str = stored_as("firstRun", "")
    """For a Job or a Pod, a digest of what it was to run when its template was made."""
    finished: Mapping[str, Object] = stored_as("finished", {})
    """The clusters on which it has run to its end, each with the `health` and `status` that it ended with."""
    # Staged rollouts:
    progress: Progress | None = None
    controls: Controls = field(default_factory=Controls)
    omitted: tuple[str, ...] = stored_as("omitted", ())
    """The clusters on which its application's release does not have it."""

    error: str = ""
    """Set where a part of the stored object could not be read, and is missing from this view."""
    stored: Object | None = field(default=None, compare=False, repr=False)
    """The object on the hub that this view was made from, or that it is to replace."""

    @classmethod
    def parse(cls, obj: Object) -> Self:
        """For an object that is known to be valid. What is read from a hub goes through `admit`."""
        spec = obj["spec"]
        ours = spec.get("flotilla") or {}
        known_as, priority = ours.get("knownAs") or "", dig(spec, "schedulePriority", "priority")
        return cls(
            name=obj["metadata"]["name"],
            resource=spec["resource"],
            claim=claim_named_in(obj),
            policy_spec=PolicySpec.parse(spec, ours.get("policy")),
            replicas=spec.get("replicas"),
            requirements=without_namespace(spec.get("replicaRequirements")),
            components=tuple(spec.get("components") or ()),
            priority=priority if isinstance(priority, int) else None,
            affinity_groups=spec.get("workloadAffinityGroups") or {},
            clusters={target["name"]: target.get("replicas") or 0 for target in spec.get("clusters") or ()},
            evictions=tuple(map(Eviction.parse, spec.get("gracefulEvictionTasks") or ())),
            required_by=tuple(map(Requirer.parse, spec.get("requiredBy") or ())),
            incarnation=Incarnation.parse(ours.get("incarnation")),
            wrapped=known_as.startswith(_WRAPPED),
            known_as=known_as.removeprefix(_WRAPPED),
            progress=Progress.parse(ours["rollout"]) if ours.get("rollout") else None,
            controls=Controls.parse(ours.get("rolloutControls") or {}),
            stored=obj,
            **read_fields(cls, ours),
        )

    def to_object(self) -> Object:
        ours = write_fields(
            self,
            policy=self.policy_spec.raw_extensions,
            incarnation=str(self.incarnation),
            knownAs=_WRAPPED + self.known_as if self.wrapped else self.known_as,
            rollout=self.progress.to_json() if self.progress else None,
            rolloutControls=self.controls.to_json(),
        )
        spec = {
            "resource": self.resource,
            **self.policy_spec.to_json(),
            "replicas": self.replicas,
            "replicaRequirements": self.requirements and self.requirements | sparse({"namespace": self.key.namespace}),
            "components": list(self.components),
            "schedulePriority": sparse({"priority": self.priority}),
            "workloadAffinityGroups": self.affinity_groups,
            "clusters": [self._target(name) for name in sorted(self.clusters)],
            "gracefulEvictionTasks": [eviction.to_json() for eviction in self.evictions],
            "requiredBy": [requirer.to_json() for requirer in self.required_by],
        }
        claim = claim_marks(self.claim)
        metadata = {
            "labels": {**claim.labels, **binding_label(self.key)},
            "annotations": dict(claim.annotations),
            "finalizers": [names.BINDING_FINALIZER],
        }
        # `flotilla` stays when it is empty, since the hub may refuse its removal.
        spec = sparse(spec) | {"flotilla": ours}
        return self.api.new(self.name, self.full_name.namespace, **metadata) | {"spec": spec}

    def _target(self, cluster: str) -> Object:
        return {"name": cluster} if self.replicas is None else {"name": cluster, "replicas": self.clusters[cluster]}

    def units_on(self, cluster: str) -> int:
        """How many times its footprint one of its clusters holds: its replicas there, or one copy of its components."""
        is_whole = self.replicas is None and bool(self.components)
        return int(cluster in self.clusters) if is_whole else self.clusters.get(cluster, 0)

    def share_of(self, cluster: str) -> int:
        """The replicas that one of its own clusters is to run now."""
        return max(self.clusters[cluster], min(self.surplus.get(cluster, 0), self.replicas or 0))

    @property
    def key(self) -> ObjectKey:
        return ObjectKey.from_reference(self.resource)

    @property
    def full_name(self) -> BindingName:
        return BindingName(self.resource.get("namespace") or "", self.name)

    @property
    def api(self) -> Resource:
        return BINDING if self.resource.get("namespace") else CLUSTER_BINDING

    @property
    def targets(self) -> frozenset[str]:
        """Where a copy is wanted, for its own sake or as a dependency."""
        return (
            frozenset(self.clusters)
            .difference(self.omitted)
            .union(*(requirer.clusters for requirer in self.required_by))
        )

    @property
    def uid(self) -> str:
        return str(dig(self.stored, "metadata", "uid", default=""))

    @property
    def terminating(self) -> bool:
        return self.stored is not None and is_terminating(self.stored)

    @property
    def rebalance_request(self) -> str:
        return str(dig(self.stored, "spec", "rescheduleTriggeredAt", default=""))

    @property
    def scheduling_suspended(self) -> bool:
        return bool(dig(self.stored, "spec", "suspension", "scheduling"))

    @property
    def deletion_confirmed(self) -> bool:
        """A confirmation names the template's UID, so it never covers a later template of the same name."""
        confirmed = dig(self.stored, "metadata", "annotations", names.CONFIRMED_ANNOTATION)
        return confirmed is not None and confirmed == self.resource.get("uid")


def without_namespace(requirements: Object | None) -> Object | None:
    return without(requirements or {}, "namespace") or None
