"""Simulates the hub controllers: the hub's objects as they would be once those have run and each member is probed."""

from collections.abc import Iterator, Mapping

from ..._api.conditions import find_condition
from ..._api.kinds.clusters import Cluster
from ..._api.objects import GroupKind, Object, ObjectKey
from ..._api.resources import CLUSTER, CLUSTER_TAINT_POLICY, REBALANCER
from ..._api.times import format_micro_time
from ..clusters.readiness import looks_down
from ..clusters.taints import wanted_taints
from ..features.rebalancing import rebalance_request, requests
from ..state.admission import readable_cluster
from ..state.record_index import RecordIndex


def simulate_hub_controllers(objects: Mapping[ObjectKey, Object], now: float) -> Iterator[Object]:
    """Each probe is taken to find what the last one did."""
    taint_policies = _of_kind(objects, CLUSTER_TAINT_POLICY.group_kind)
    rebalanced = {key for rebalancer in _of_kind(objects, REBALANCER.group_kind) for key in requests(rebalancer)}
    bindings = RecordIndex(objects.values()).bindings if rebalanced else {}
    requested = {ObjectKey.of(bindings[key].stored or {}) for key in rebalanced & bindings.keys()}
    for key, obj in objects.items():
        if key.group_kind == CLUSTER.group_kind:
            yield _probed(_tainted(obj, taint_policies, now), now) if readable_cluster(obj) is obj else obj
        elif key in requested:
            yield with_rebalance_request(obj, now)
        else:
            yield obj


def with_rebalance_request(binding: Object, now: float) -> Object:
    return {**binding, "spec": {**binding["spec"], **rebalance_request(now)["spec"]}}


def _of_kind(objects: Mapping[ObjectKey, Object], kind: GroupKind) -> list[Object]:
    return [obj for key, obj in objects.items() if key.group_kind == kind]


def _tainted(cluster: Object, policies: list[Object], now: float) -> Object:
    """A Cluster from a file, which was never probed, has the taints that it was given."""
    if find_condition(cluster, "Ready") is None:
        return cluster
    return {**cluster, "spec": {**(cluster.get("spec") or {}), "taints": wanted_taints(cluster, policies, now)}}


def _probed(cluster: Object, now: float) -> Object:
    view = Cluster.parse(cluster)
    renewed = [] if view.observations.probed is None else ["lastProbeTime"]
    renewed += [] if looks_down(view) else ["lastSeenTime"]
    status = cluster.get("status") or {}
    times = {**(status.get("flotilla") or {}), **dict.fromkeys(renewed, format_micro_time(now))}
    if not looks_down(view):
        times |= view.observations.after_sync(now, dict.fromkeys(view.observations.failing_works, True))
    return {**cluster, "status": {**status, "flotilla": times}}
