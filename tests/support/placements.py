"""Policies and readings for the tests of placement and failover through the engine."""

from __future__ import annotations

from support.api import ref
from support.examples import POLICY_API, condition

NOT_READY = "cluster.karmada.io/not-ready"
BY_ROOM = {"replicaScheduling": {"weightPreference": {"dynamicWeight": "AvailableReplicas"}}}


def in_turn(*clusters):
    """A primary, and then its backups."""
    return {"clusterAffinities": [{"affinityName": name, "clusterNames": [name]} for name in clusters]}


def tolerating(seconds, key=NOT_READY):
    toleration = {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}
    return {"clusterTolerations": [toleration]}


def application_failover(seconds, **behaviour):
    """Keywords for `policy`."""
    application = {"decisionConditions": {"tolerationSeconds": seconds}, **behaviour}
    return {"failover": {"application": application}, "propagateDeps": True}


def override(template, path, value, *clusters, name="override", operator="add"):
    selector = {"apiVersion": template["apiVersion"], "kind": template["kind"], "name": template["metadata"]["name"]}
    rule = {
        "targetCluster": {"clusterNames": list(clusters)},
        "overriders": {"plaintext": [{"path": path, "operator": operator, "value": value}]},
    }
    spec = {"resourceSelectors": [selector], "overrideRules": [rule]}
    return ref(POLICY_API, "OverridePolicy", name, template["metadata"]["namespace"]) | {"spec": spec}


def job(namespace, name="batch", pod_annotations=None, **spec):
    pod = {"restartPolicy": "Never", "containers": [{"name": "app", "image": "batch:1"}]}
    template = {"metadata": {"annotations": pod_annotations or {}}, "spec": pod}
    return ref("batch/v1", "Job", name, namespace) | {"spec": {"template": template, **spec}}


def mounting(*dependencies):
    """The `volumes` of a pod that needs these ConfigMaps, Secrets and claims."""
    sources = {
        "ConfigMap": ("configMap", "name"),
        "Secret": ("secret", "secretName"),
        "PersistentVolumeClaim": ("persistentVolumeClaim", "claimName"),
    }
    volumes = []
    for dependency in dependencies:
        name, (source, field) = dependency["metadata"]["name"], sources[dependency["kind"]]
        volumes.append({"name": name, source: {field: name}})
    return volumes


def shares(hub, template):
    """As the binding has them."""
    targets = (hub.binding(template) or {"spec": {}})["spec"].get("clusters", ())
    return {target["name"]: target.get("replicas") for target in targets}


def told(hub, template, condition_type):
    return condition(hub.binding(template), condition_type)


def uids(hub, *templates):
    return {
        (cluster, template["kind"], template["metadata"]["name"]): copy["metadata"]["uid"]
        for template in templates
        for cluster, copy in hub.copies(template).items()
    }
