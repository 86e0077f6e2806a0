"""The taints that a Cluster should have: those that follow `Ready`, and those of ClusterTaintPolicies."""

from collections.abc import Iterable, Iterator

from ..._api import names
from ..._api.conditions import find_condition
from ..._api.kinds.clusters import Cluster, Taint
from ..._api.kinds.placement import ClusterAffinity
from ..._api.objects import Object, dig, is_terminating
from ..._api.patches import sparse
from ..._api.times import format_time

_BY_READY_STATUS = {"False": names.NOT_READY_TAINT, "Unknown": names.UNREACHABLE_TAINT}
_READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}


def wanted_taints(cluster: Object, policies: Iterable[Object], now: float) -> list[Object]:
    """A taint that stays keeps its place and its `timeAdded`, from which tolerations count."""
    present = {_identity(taint): taint for taint in dig(cluster, "spec", "taints", default=())}
    wanted = {identity: taint for identity, taint in present.items() if identity[0] not in _BY_READY_STATUS.values()}
    for spec in _specs_for(Cluster.parse(cluster), policies):
        taints = {_identity(taint): sparse(taint) for taint in spec["taints"]}
        if _all_hold(spec.get("addOnConditions"), cluster):
            wanted = {**taints, **wanted}
        if _all_hold(spec.get("removeOnConditions"), cluster):
            wanted = {identity: taint for identity, taint in wanted.items() if identity not in taints}
    if key := _BY_READY_STATUS.get(dig(find_condition(cluster, "Ready"), "status")):
        wanted |= {(key, effect): {"key": key, "effect": effect} for effect in ("NoSchedule", "NoExecute")}
    kept = [taint for identity, taint in present.items() if identity in wanted]
    added = [taint for identity, taint in wanted.items() if identity not in present]
    return [_stamped(taint, now) for taint in kept + added]


def ends_with_outage(taint: Taint, cluster: Cluster, policies: Iterable[Object]) -> bool:
    """Whether the taint goes as soon as the member is ready, and so says no more than that it was down."""
    return taint.key in _BY_READY_STATUS.values() or any(
        (taint.key, taint.effect) in map(_identity, spec["taints"])
        and _all_hold(spec.get("removeOnConditions"), _READY)
        for spec in _specs_for(cluster, policies)
    )


def _specs_for(cluster: Cluster, policies: Iterable[Object]) -> Iterator[Object]:
    for policy in sorted(policies, key=lambda policy: str(policy["metadata"]["name"])):
        if not is_terminating(policy) and ClusterAffinity.parse(policy["spec"].get("targetClusters")).matches(cluster):
            yield policy["spec"]


def _identity(taint: Object) -> tuple[str, str]:
    return taint["key"], taint["effect"]


def _stamped(taint: Object, now: float) -> Object:
    needs_time = taint["effect"] == "NoExecute" and not taint.get("timeAdded")
    return {**taint, "timeAdded": format_time(now)} if needs_time else taint


def _all_hold(matches: list[Object] | None, cluster: Object) -> bool:
    def holds(match: Object) -> bool:
        condition = find_condition(cluster, match["conditionType"])
        return condition is not None and (condition["status"] in match["statusValues"]) == (match["operator"] == "In")

    return bool(matches) and all(map(holds, matches or ()))
