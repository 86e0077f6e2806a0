"""Generates propagation policies from a task's inline placement options.

Each template gets a policy of its own, named after it. So the policy is the same whichever task writes it and
whatever else that task holds: no two tasks share one, and a new placement edits the policy that holds the claim.
An application knows which objects are its own, so those in its namespace share one, which is named after it.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..._api import names
from ..._api.editing import with_value, without
from ..._api.errors import MISREAD, InvalidInput
from ..._api.kinds.applications import ApplicationName
from ..._api.kinds.clusters import Cluster
from ..._api.kinds.hubs import is_reserved_namespace
from ..._api.kinds.placement import Placement
from ..._api.names import GENERATED_LABEL, SHARED_LABEL
from ..._api.objects import Object, ObjectKey, annotations_of, dig, labels_of, reference_to
from ..._api.patches import merged, sparse
from ..._api.resources import CLUSTER_PROPAGATION_POLICY, PROPAGATION_POLICY, Resource

# Above the priorities that people usually write, and with room for a policy that must outrank every task.
PRIORITY = 1000

_HOOK_ANNOTATIONS = ("helm.sh/hook", "argocd.argoproj.io/hook")
_DIVISIONS: Mapping[str, Object] = {
    "evenly": {"replicaDivisionPreference": "Weighted"},
    "by_capacity": {
        "replicaDivisionPreference": "Weighted",
        "weightPreference": {"dynamicWeight": "AvailableReplicas"},
    },
    "packed": {"replicaDivisionPreference": "Aggregated"},
}
_FAILOVERS: Mapping[str, Object] = {
    "cluster": {"purgeMode": "Gracefully"},
    "application": {"purgeMode": "Gracefully", "decisionConditions": {}},
}


@dataclass(frozen=True)
class InlinePlacement:
    """The placement options of a task, which are the short form of a propagation policy."""

    clusters: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    labels: Mapping[str, Any] = field(default_factory=dict)
    weights: Mapping[str, Any] | None = None
    divide: str = ""
    failover: Sequence[str] = ()
    propagate_deps: bool | None = None
    conflict_resolution: str = "abort"
    preserve_on_deletion: bool = False
    stay_on_drain: bool = False
    rollout: Object | None = None
    spec: Object = field(default_factory=dict)

    def __post_init__(self) -> None:
        # In a policy, an empty list of names means every cluster.
        if self.clusters is not None and not self.clusters:
            raise InvalidInput("placement.clusters cannot be empty. Leave it out to use every member.")
        if "resourceSelectors" in self.spec:
            raise InvalidInput("placement.spec cannot hold resourceSelectors: placement selects the task's templates.")
        if self.rollout is not None and dig(self.spec, "flotilla", "rollout") is not None:
            raise InvalidInput("placement takes rollout or spec.flotilla.rollout, not both.")
        if self.weights is not None:
            self._check_weights(self.weights)

    def _check_weights(self, weights: Mapping[str, Any]) -> None:
        if self.divide:
            raise InvalidInput("placement takes weights or divide, not both.")
        if wrong := [name for name, weight in weights.items() if not str(weight).isdecimal()]:
            raise InvalidInput(f"placement.weights.{wrong[0]} must be a whole number, 0 or more.")
        if not self._shares:
            raise InvalidInput("placement.weights must give some member a weight above 0.")
        if self.clusters is not None and set(self.clusters) != set(weights):
            raise InvalidInput("placement.clusters and placement.weights name different members. Give weights alone.")

    @property
    def named_clusters(self) -> set[str]:
        return {*(self.clusters or ()), *(self.weights or ()), *self.exclude}

    def allows(self, cluster: Object) -> bool:
        """By its affinity. A placement that cannot be read is refused later."""
        with contextlib.suppress(*MISREAD):
            groups = Placement.parse(self.policy_spec.get("placement")).groups
            return any(
                each.affinity.matches(Cluster.parse(cluster)) for group in groups for each in (group, *group.overflow)
            )
        return True

    @cached_property
    def policy_spec(self) -> Object:
        """Without selectors."""
        spec: Object = merged(self._short_form(), self.spec)
        return _tolerating_drain(spec) if self.stay_on_drain else spec

    def policy_for(self, template: Object) -> Object:
        return own_policy(reference_to(template), self._spec_for(template))

    def policies_for(self, templates: Sequence[Object], application: ApplicationName | None) -> list[Object]:
        own, sharing = [], []
        for template in sorted(templates, key=ObjectKey.of):
            is_at_home = application and ObjectKey.of(template).namespace == application.namespace
            if is_at_home and self._spec_for(template) == self.policy_spec:
                sharing.append(reference_to(template))
            else:
                own.append(self.policy_for(template))
        if not (application and sharing):
            return own
        shared = _policy(application.key, sharing, self.policy_spec)
        return [*own, with_value(shared, ("metadata", "labels", SHARED_LABEL), "true")]

    def _spec_for(self, template: Object) -> Object:
        spec = self.policy_spec
        if _is_hook(template) and isinstance(spec.get("placement"), dict):
            return {**spec, "placement": without(spec["placement"], "replicaScheduling")}
        return spec

    @property
    def _shares(self) -> dict[str, int]:
        return {name: int(weight) for name, weight in sorted((self.weights or {}).items()) if int(weight)}

    def _short_form(self) -> Object:
        affinity = {
            "clusterNames": sorted(self._shares or set(self.clusters or ())),
            "exclude": sorted(set(self.exclude)),
            "labelSelector": sparse({"matchLabels": dict(self.labels)}),
        }
        brings_dependencies = "application" in self.failover if self.propagate_deps is None else self.propagate_deps
        policy_spec = {
            "priority": PRIORITY,
            "preemption": "Always",
            "placement": sparse({"clusterAffinity": sparse(affinity), "replicaScheduling": self._scheduling()}),
            "failover": {cause: _FAILOVERS[cause] for cause in self.failover},
            "propagateDeps": brings_dependencies or None,
            "conflictResolution": self.conflict_resolution.capitalize(),
            "preserveResourcesOnDeletion": self.preserve_on_deletion or None,
            "flotilla": None if self.rollout is None else {"rollout": self.rollout},
        }
        return sparse(policy_spec)

    def _scheduling(self) -> Object:
        if self.divide:
            return {"replicaSchedulingType": "Divided", **_DIVISIONS[self.divide]}
        if not self._shares:
            return {}
        weights = [{"targetCluster": {"clusterNames": [name]}, "weight": share} for name, share in self._shares.items()]
        return {
            "replicaSchedulingType": "Divided",
            "replicaDivisionPreference": "Weighted",
            "weightPreference": {"staticWeightList": weights},
        }


def policy_resource(template: ObjectKey) -> Resource:
    is_namespaced = template.namespace and not is_reserved_namespace(template.namespace)
    return PROPAGATION_POLICY if is_namespaced else CLUSTER_PROPAGATION_POLICY


def policy_key(template: ObjectKey) -> ObjectKey:
    resource = policy_resource(template)
    return ObjectKey(
        *resource.group_kind, template.namespace if resource.namespaced else "", names.unique_name(template)
    )


def own_policy(template: Object, spec: Object) -> Object:
    """`template` is a reference."""
    return _policy(ObjectKey.from_reference(template), [template], spec)


def templates_named_in(policy: Object) -> dict[ObjectKey, Object]:
    """Each with its selector."""
    selectors = dig(policy, "spec", "resourceSelectors", default=())
    return {ObjectKey.from_reference(selector): selector for selector in selectors if selector.get("name")}


def _policy(named_after: ObjectKey, selectors: Sequence[Object], spec: Object) -> Object:
    resource, key = policy_resource(named_after), policy_key(named_after)
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": sparse({"namespace": key.namespace, "name": key.name, "labels": {GENERATED_LABEL: "true"}}),
        "spec": {"resourceSelectors": selectors, **without(spec, "resourceSelectors")},
    }


def is_generated(policy: Object) -> bool:
    return labels_of(policy).get(GENERATED_LABEL) == "true"


def _is_hook(template: Object) -> bool:
    """One that an application runs. As under Helm, it runs on every member, and so is never divided."""
    annotations = annotations_of(template)
    return names.WAVE_ANNOTATION in annotations and any(name in annotations for name in _HOOK_ANNOTATIONS)


def _tolerating_drain(spec: Object) -> Object:
    """The cordon too, so that an add-on's new objects reach a drained member."""
    path = ("placement", "clusterTolerations")
    given = dig(spec, *path, default=[])
    ours = [{"key": key, "operator": "Exists"} for key in (names.CORDON_TAINT, names.DRAIN_TAINT)]
    is_healthy = isinstance(given, list) and isinstance(
        spec.get("placement", {}), dict
    )  # Else validation says why not.
    return with_value(spec, path, [*given, *ours]) if is_healthy else spec
