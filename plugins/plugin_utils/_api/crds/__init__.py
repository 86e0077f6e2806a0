"""The CustomResourceDefinitions of our API: Karmada's groups, kinds and fields, with no need for a webhook."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from .. import resources
from ..names import DIGEST_ANNOTATION
from ..objects import Object, digest
from ..resources import CRD, OWN_RESOURCES, Resource
from . import (
    applications,
    autoscalers,
    clusters,
    customizations,
    extensions,
    grants,
    overrides,
    propagation,
    publications,
    quotas,
    rebalancers,
    remedies,
    webhooks,
    work,
    wrappers,
)
from .schema import Schema, published, string

CRD_LABEL = "flotilla.kube/crd"


@dataclass(frozen=True, slots=True)
class _Kind:
    schema: Schema
    short_name: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    """What `kubectl get` shows: JSONPaths by heading."""
    wide_columns: Mapping[str, str] = field(default_factory=dict)


def _condition(condition_type: str, part: str = "status") -> str:
    return f'.status.conditions[?(@.type=="{condition_type}")].{part}'


_CLUSTER_COLUMNS = {"Version": ".status.kubernetesVersion", "Mode": ".spec.syncMode", "Ready": _condition("Ready")}
_CLUSTER_DETAILS = {"Provider": ".spec.provider", "Region": ".spec.region", "Endpoint": ".spec.apiEndpoint"}
_POLICY_COLUMNS = {
    "Replicas": ".spec.placement.replicaScheduling.replicaSchedulingType",
    "Conflict-Resolution": ".spec.conflictResolution",
    "Priority": ".spec.priority",
}
_BINDING_COLUMNS = {
    "Scheduled": _condition("Scheduled"),
    "FullyApplied": _condition("FullyApplied"),
    "Healthy": _condition("Healthy"),
    "Clusters": ".status.flotilla.clusters",
}
_BINDING_DETAILS = {"Placement": _condition("Scheduled", "message")}
_WORK_COLUMNS = {"Workload-Kind": ".spec.workload.manifests[0].kind", "Applied": _condition("Applied")}
_WORK_DETAILS = {"Message": _condition("Applied", "message")}
_TARGET_COLUMNS = {"Target-API-Version": ".spec.target.apiVersion", "Target-Kind": ".spec.target.kind"}
_WRAPPER_COLUMNS = {
    "Kind": ".spec.template.kind",
    "Ready": _condition("Ready"),
    "Reason": _condition("Ready", "reason"),
}
_WRAPPER_DETAILS = {"Message": _condition("Ready", "message")}
_APPLICATION_COLUMNS = {
    "Health": ".status.health",
    "Revision": ".status.revision",
    "Rollout": _condition("RolledOut", "reason"),
}
_APPLICATION_DETAILS = {"Message": _condition("Healthy", "message")}
_PUBLICATION_COLUMNS = {"Kind": ".spec.object.kind", "Of": ".spec.object.metadata.name"}
_GRANT_COLUMNS = {"Namespaces": ".spec.namespaces", "Members": ".spec.clusterAffinity"}
_SCALED_COLUMNS = {"Reference-Kind": ".spec.scaleTargetRef.kind", "Reference-Name": ".spec.scaleTargetRef.name"}
_HPA_COLUMNS = _SCALED_COLUMNS | {
    "MinPods": ".spec.minReplicas",
    "MaxPods": ".spec.maxReplicas",
    "Replicas": ".status.currentReplicas",
}
_HPA_DETAILS = {"Message": _condition("ScalingActive", "message")}

_KINDS = {
    resources.CLUSTER: _Kind(clusters.CLUSTER, "", _CLUSTER_COLUMNS, _CLUSTER_DETAILS),
    resources.PROPAGATION_POLICY: _Kind(propagation.PROPAGATION_POLICY, "pp", _POLICY_COLUMNS),
    resources.CLUSTER_PROPAGATION_POLICY: _Kind(propagation.PROPAGATION_POLICY, "cpp", _POLICY_COLUMNS),
    resources.OVERRIDE_POLICY: _Kind(overrides.OVERRIDE_POLICY, "op"),
    resources.CLUSTER_OVERRIDE_POLICY: _Kind(overrides.OVERRIDE_POLICY, "cop"),
    resources.CLUSTER_TAINT_POLICY: _Kind(clusters.CLUSTER_TAINT_POLICY),
    resources.BINDING: _Kind(work.BINDING, "rb", _BINDING_COLUMNS, _BINDING_DETAILS),
    resources.CLUSTER_BINDING: _Kind(work.BINDING, "crb", _BINDING_COLUMNS, _BINDING_DETAILS),
    resources.WORK: _Kind(work.WORK, "wk", _WORK_COLUMNS, _WORK_DETAILS),
    resources.CUSTOMIZATION: _Kind(customizations.CUSTOMIZATION, "ric", _TARGET_COLUMNS),
    resources.REBALANCER: _Kind(rebalancers.REBALANCER, "", {"Finished": ".status.finishTime"}),
    resources.FEDERATED_HPA: _Kind(autoscalers.HPA, "fhpa", _HPA_COLUMNS, _HPA_DETAILS),
    resources.CRON_FEDERATED_HPA: _Kind(autoscalers.CRON_HPA, "cronfhpa", _SCALED_COLUMNS),
    resources.REVISION: _Kind(extensions.REVISION, "", {"Kind": ".spec.template.kind", "Of": ".spec.template.name"}),
    resources.APPLICATION: _Kind(applications.APPLICATION, "", _APPLICATION_COLUMNS, _APPLICATION_DETAILS),
    resources.CLUSTER_GRANT: _Kind(grants.CLUSTER_GRANT, "", _GRANT_COLUMNS),
    resources.QUOTA: _Kind(quotas.QUOTA, "", {"Overall": ".status.overall", "Used": ".status.overallUsed"}),
    resources.REMEDY: _Kind(remedies.REMEDY, "", {"Actions": ".spec.actions"}),
    resources.WEBHOOK_CONFIGURATION: _Kind(webhooks.WEBHOOK_CONFIGURATION),
    resources.WRAPPER: _Kind(wrappers.WRAPPER, "", _WRAPPER_COLUMNS, _WRAPPER_DETAILS),
    resources.CLUSTER_PUBLICATION: _Kind(publications.CLUSTER_PUBLICATION, "", _PUBLICATION_COLUMNS),
    resources.PUBLICATION: _Kind(publications.PUBLICATION, "", _PUBLICATION_COLUMNS),
}


def definitions(kinds: Iterable[Resource] = OWN_RESOURCES) -> list[Object]:
    """A CRD for each of `kinds`, annotated with the digest of its spec."""
    return [_definition(resource) for resource in kinds]


def schema_of(resource: Resource) -> Schema:
    schema = _KINDS[resource].schema
    envelope = {"apiVersion": string(), "kind": string(), "metadata": {"type": "object"}}
    return {**schema, "properties": envelope | schema["properties"]}


def _definition(resource: Resource) -> Object:
    kind = _KINDS[resource]
    group, version = resource.api_version.split("/")
    spec = {
        "group": group,
        "scope": "Namespaced" if resource.namespaced else "Cluster",
        "names": {
            "kind": resource.kind,
            "listKind": f"{resource.kind}List",
            "singular": resource.kind.lower(),
            "plural": resource.plural,
            "categories": ["karmada-io"],
            **({"shortNames": [kind.short_name]} if kind.short_name else {}),
        },
        "versions": [
            {
                "name": version,
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": published(schema_of(resource))},
                "additionalPrinterColumns": _columns(kind),
                **({"subresources": {"status": {}}} if "status" in kind.schema["properties"] else {}),
            }
        ],
    }
    crd = CRD.new(resource.crd_name, labels={CRD_LABEL: "true"}, annotations={DIGEST_ANNOTATION: digest(spec)})
    return crd | {"spec": spec}


def _columns(kind: _Kind) -> list[Object]:
    return [
        *({"name": name, "type": "string", "jsonPath": path} for name, path in kind.columns.items()),
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        *(
            {"name": name, "type": "string", "jsonPath": path, "priority": 1}
            for name, path in kind.wide_columns.items()
        ),
    ]
