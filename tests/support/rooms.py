"""Clusters whose status sums up some nodes and quotas, as a probe of a member would."""

from __future__ import annotations

from collections import Counter

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import format_amounts, parse_amounts
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.placement.room.summary import (
    NodeRoom,
    summarize_nodes,
    summarize_quotas,
)
from support.api import ref
from support.examples import deployment
from support.plans import cluster


def node(name="n", labels=None, taints=(), **free):
    obj = ref("v1", "Node", name) | {"spec": {"taints": taints}, "status": {"allocatable": {"pods": 100, **free}}}
    obj["metadata"]["labels"] = labels or {}
    return obj


def quota(hard, used=None, name="compute", namespace="shop", **spec):
    return ref("v1", "ResourceQuota", name, namespace) | {"spec": {"hard": hard, **spec}, "status": {"used": used}}


def member(name, *nodes, quotas=(), **spec):
    totals = Counter()
    for each in nodes:
        totals.update(parse_amounts(each["status"]["allocatable"]))
    room = summarize_nodes(list(map(NodeRoom.of, nodes))) | summarize_quotas(quotas)
    status = {"resourceSummary": {"allocatable": format_amounts(totals)}, "flotilla": {"room": room}}
    return cluster(name, **spec) | {"status": status}


def needing(cpu, name="web", replicas=1, **pod):
    workload = deployment("shop", name, replicas, **pod)
    workload["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": str(cpu)}}
    return workload
