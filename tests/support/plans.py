"""Offline plans, through the code of the filter `plan`."""

from __future__ import annotations

from ansible_collections.flotilla.kube.plugins.filter.plan import plan_filter
from support.api import ref


def cluster(name, labels=None, pods=None, **spec):
    """It has a status only where `pods` says how many it has room for."""
    obj = ref("cluster.karmada.io/v1alpha1", "Cluster", name) | {"spec": {"syncMode": "Push", **spec}}
    obj["metadata"]["labels"] = labels or {}
    return obj if pods is None else obj | {"status": {"resourceSummary": {"allocatable": {"pods": str(pods)}}}}


def planned(*objects, **options):
    """The entries by their templates' names."""
    return {entry["template"]["name"]: entry for entry in plan_filter(list(objects), **options)}


def override(template, overriders, name="override", clusters=None):
    selector = {"apiVersion": template["apiVersion"], "kind": template["kind"], "name": template["metadata"]["name"]}
    rule = {"overriders": overriders} | ({"targetCluster": {"clusterNames": clusters}} if clusters else {})
    obj = ref("policy.karmada.io/v1alpha1", "OverridePolicy", name, template["metadata"].get("namespace"))
    return obj | {"spec": {"resourceSelectors": [selector], "overrideRules": [rule]}}


def namespace_override(name, overriders, clusters=None):
    return override(ref("v1", "Namespace", name), overriders, name, clusters) | {"kind": "ClusterOverridePolicy"}


def mounting(config_map):
    """The keywords that make `deployment` depend on a ConfigMap."""
    return {"volumes": [{"name": "config", "configMap": {"name": config_map["metadata"]["name"]}}]}
