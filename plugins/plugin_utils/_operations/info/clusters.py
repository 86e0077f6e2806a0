"""Builds the report on a member. It is made from the Cluster alone, so it can hold no credential."""

from collections.abc import Collection, Mapping

from ..._api import names
from ..._api.conditions import condition_holds, find_condition
from ..._api.kinds.clusters import Cluster, format_amounts, max_capacity, membership_of
from ..._api.objects import Object, dig, labels_of
from ..._fleet.hub_identity import read_hub_or_karmada_identity
from ..._fleet.hub_view import read_clusters
from ..._kube.client import Client
from ..._planning.state.admission import readable_cluster


async def find_clusters(hub: Client, wanted: Collection[str] | None, labels: Mapping[str, str]) -> list[Object]:
    """The Clusters that have all of `labels` and, unless `wanted` is None, one of those names."""
    await read_hub_or_karmada_identity(hub)
    by_name = {cluster["metadata"]["name"]: cluster for cluster in await read_clusters(hub)}
    return [
        by_name[name]
        for name in sorted(by_name)
        if (wanted is None or name in wanted) and labels.items() <= labels_of(by_name[name]).items()
    ]


def cluster_report(obj: Object, now: float) -> Object:
    obj = readable_cluster(obj)
    cluster = Cluster.parse(obj)
    ready = find_condition(obj, "Ready") or {"reason": "NeverProbed", "message": "the member was never probed"}
    nodes = dig(obj, "status", "nodeSummary")
    return {
        "name": cluster.name,
        "id": dig(obj, "spec", "id", default=""),
        "state": state_of(cluster),
        "ready": condition_holds(obj, "Ready"),
        "reason": ready.get("reason", ""),
        "message": ready.get("message", ""),
        "age": cluster.observations.age_of(cluster.observations.probed, now),
        "last_seen": dig(obj, "status", "flotilla", "lastSeenTime"),
        "kubernetes_version": dig(obj, "status", "kubernetesVersion"),
        "endpoint": dig(obj, "spec", "apiEndpoint", default=""),
        "sync_mode": dig(obj, "spec", "syncMode", default="Push").lower(),
        "credentials": membership_of(obj).get("credentials"),
        "labels": dict(cluster.labels),
        "provider": cluster.provider,
        "region": cluster.region,
        "zones": list(cluster.zones),
        "taints": [{"key": taint.key, "value": taint.value, "effect": taint.effect} for taint in cluster.taints],
        "remedy_actions": dig(obj, "status", "remedyActions", default=[]),
        "nodes": None if nodes is None else {"total": nodes.get("totalNum", 0), "ready": nodes.get("readyNum", 0)},
        "resources": dig(obj, "status", "resourceSummary"),
        "max_capacity": format_amounts(max_capacity(obj)) or None,
        "api_versions": sorted({api_version for api_version, _kind in cluster.apis or ()}),
    }


def state_of(cluster: Cluster) -> str:
    keys = {taint.key for taint in cluster.taints}
    if cluster.leaving:
        return "leaving"
    if names.DRAIN_TAINT in keys:
        return "drained"
    return "cordoned" if names.CORDON_TAINT in keys else "present"
