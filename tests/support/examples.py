"""Small templates and policies for tests."""

from __future__ import annotations

from support.api import ref

POLICY_API = "policy.karmada.io/v1alpha1"
NEVER_READY = {"sandbox.flotilla.kube/ready": "false"}


def deployment(namespace, name="web", replicas=2, image="web:1", labels=None, pod_annotations=None, **pod):
    template = {
        "metadata": {"labels": {"app": name}, "annotations": pod_annotations or {}},
        "spec": {"containers": [{"name": "app", "image": image}], **pod},
    }
    obj = ref("apps/v1", "Deployment", name, namespace)
    obj["metadata"]["labels"] = {"app": name, **(labels or {})}
    return obj | {"spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}}


def config_map(namespace, name="settings", **data):
    return ref("v1", "ConfigMap", name, namespace) | {"data": data or {"a": "1"}}


def definition(group, kind="Widget", **subresources):
    """A namespaced CRD that takes any fields."""
    plural = f"{kind.lower()}s"
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}, **subresources},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
    }
    spec = {"group": group, "scope": "Namespaced", "names": {"plural": plural, "kind": kind}, "versions": [version]}
    return ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}") | {"spec": spec}


def on(*clusters):
    """A placement that duplicates."""
    return {"clusterAffinity": {"clusterNames": list(clusters)}}


def weighted(**weights):
    rules = [{"targetCluster": {"clusterNames": [name]}, "weight": weight} for name, weight in weights.items()]
    scheduling = {
        "replicaSchedulingType": "Divided",
        "replicaDivisionPreference": "Weighted",
        "weightPreference": {"staticWeightList": rules},
    }
    return on(*weights) | {"replicaScheduling": scheduling}


def grant(*clusters, namespace="shop", name="grant"):
    members = on(*clusters) if clusters else {}
    return ref("flotilla.kube/v1alpha1", "ClusterGrant", name) | {"spec": {"namespaces": [namespace], **members}}


def quota(namespace="shop", assignments=None, **overall):
    static = [{"clusterName": name, "hard": hard} for name, hard in (assignments or {}).items()]
    spec = {"overall": overall, "staticAssignments": static}
    return ref(POLICY_API, "FederatedResourceQuota", "compute", namespace) | {"spec": spec}


def requesting(workload, **requests):
    workload["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": requests}
    return workload


def policy(templates, placement, name="policy", *, by_name=True, **spec):
    """Selects one template or several. It is cluster-wide where they have no namespace."""
    templates = templates if isinstance(templates, list) else [templates]
    selectors = [
        {"apiVersion": each["apiVersion"], "kind": each["kind"]}
        | ({"name": each["metadata"]["name"]} if by_name else {})
        for each in templates
    ]
    namespace = templates[0]["metadata"].get("namespace")
    kind = "PropagationPolicy" if namespace else "ClusterPropagationPolicy"
    return ref(POLICY_API, kind, name, namespace) | {
        "spec": {"resourceSelectors": selectors, "placement": placement, **spec}
    }


def condition(obj, condition_type):
    """An empty dict where there is none."""
    conditions = (obj or {}).get("status", {}).get("conditions", [])
    return next((found for found in conditions if found["type"] == condition_type), {})


def priority_class(name, value):
    return ref("scheduling.k8s.io/v1", "PriorityClass", name) | {"value": value}


def prioritized(class_name):
    """The keywords that give `policy` a `schedulePriority`."""
    return {"schedulePriority": {"priorityClassSource": "KubePriorityClass", "priorityClassName": class_name}}
