"""Condenses a member's Nodes and ResourceQuotas into `status.flotilla.room` of its Cluster.

However large the member, the summary is bounded, and the same state always gives the same summary. What does not fit in
it errs towards more room, since the descheduler can put that right, and nothing can put right a false "no room".
"""

import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Self, TypeAlias

from ...._api.editing import only, without
from ...._api.kinds.clusters import format_amounts, least_of_grades, parse_amounts
from ...._api.objects import Object, canonical, dig, labels_of
from ...._api.patches import sparse
from .grouping import grouped
from .millis import Millis, to_millis

MAX_POOLS = 48
MAX_GROUPS = 128
MAX_QUOTAS = 200
MAX_BYTES = 48 * 1024
"""For the nodes, and again for the quotas."""
_MAX_LABEL_BYTES = 12 * 1024
_NAME_FIELD = "metadata.name"

_Pairs: TypeAlias = tuple[tuple[str, str], ...]
_Taints: TypeAlias = tuple[tuple[str, str, str], ...]
_Pools: TypeAlias = Mapping[tuple[_Pairs, _Taints], Sequence[Millis]]


@dataclass(frozen=True, slots=True)
class NodeRoom:
    """One usable node."""

    labels: Mapping[str, str]
    """With its name, which `matchFields` can ask for."""
    taints: _Taints
    free: Counter[str]

    @classmethod
    def of(cls, node: Object) -> Self:
        """Before any pod is taken off `free`."""
        barring = (each for each in dig(node, "spec", "taints", default=()) if each["effect"] != "PreferNoSchedule")
        return cls(
            labels={**labels_of(node), _NAME_FIELD: node["metadata"]["name"]},
            taints=tuple(sorted((each["key"], each.get("value") or "", each["effect"]) for each in barring)),
            free=Counter(to_millis(parse_amounts(dig(node, "status", "allocatable")))),
        )


def summarize_nodes(nodes: Collection[NodeRoom]) -> Object:
    """Labels are left out, those with the most values first, until the nodes fall into few enough pools."""
    keys = _most_varied_first(nodes)
    cut = bisect.bisect_left(range(len(keys)), True, key=lambda cut: _are_few(_pools(nodes, keys[:cut])))
    pools = _pools(nodes, keys[:cut])
    if len(pools) <= MAX_POOLS:
        shared, groups = _shared_labels(pools), grouped(list(pools.values()), MAX_GROUPS)
        listed = [
            sparse({"labels": without(dict(labels), *shared), "taints": list(map(_taint, taints)), "nodes": own})
            for (labels, taints), own in zip(pools, groups, strict=True)
        ]
        summary = sparse({"labels": shared, "omittedLabels": sorted(keys[:cut])}) | {"pools": listed}
        if len(canonical(summary)) <= MAX_BYTES:
            return summary
    return {"nodesOmitted": "they differ in too many ways, so only their totals count"}


def _most_varied_first(nodes: Collection[NodeRoom]) -> list[str]:
    values = Counter(key for key, _value in {pair for node in nodes for pair in node.labels.items()})
    holders = Counter(key for node in nodes for key in node.labels)
    return sorted(values, key=lambda key: (-values[key] - (holders[key] < len(nodes)), key))


def _pools(nodes: Collection[NodeRoom], omitted: Collection[str]) -> _Pools:
    pools: dict[tuple[_Pairs, _Taints], list[Millis]] = defaultdict(list)
    omitted = set(omitted)
    for node in nodes:
        labels = tuple(sorted(pair for pair in node.labels.items() if pair[0] not in omitted))
        pools[labels, node.taints].append(+node.free)
    return dict(sorted(pools.items()))


def _are_few(pools: _Pools) -> bool:
    if len(pools) > MAX_POOLS:
        return False
    shared = _shared_labels(pools)
    own = [without(dict(labels), *shared) for labels, _taints in pools]
    return len(canonical([shared, own])) <= _MAX_LABEL_BYTES


def _shared_labels(pools: _Pools) -> dict[str, str]:
    holders = Counter(pair for labels, _taints in pools for pair in labels)
    return dict(pair for pair, count in holders.items() if count == len(pools))


def _taint(taint: tuple[str, str, str]) -> Object:
    return sparse(dict(zip(("key", "value", "effect"), taint, strict=True)))


def summarize_quotas(quotas: Collection[Object]) -> Object:
    """Of too many, the fullest are kept."""
    limiting = sorted(filter(_limits, quotas), key=lambda quota: (-_fullness(quota), *_name_of(quota).values()))
    kept = list(map(_quota, limiting[:MAX_QUOTAS]))
    while len(canonical(kept)) > MAX_BYTES:
        del kept[len(kept) * 3 // 4 :]
    summary = sparse({"quotas": sorted(kept, key=lambda each: (each["namespace"], each["name"]))})
    if len(kept) < len(limiting):
        summary["quotasOmitted"] = f"only the fullest {len(kept)} of {len(limiting)} count"
    return summary


def _name_of(quota: Object) -> Object:
    return {part: quota["metadata"][part] for part in ("namespace", "name")}


def _quota(quota: Object) -> Object:
    free: dict[str, Fraction] = {}
    for resource, hard, used in _limits(quota):
        left = max(hard - used, Fraction(0))
        free[resource] = min(left, free.get(resource, left))
    scopes = [{"key": scope, "operator": "Exists"} for scope in dig(quota, "spec", "scopes", default=())]
    for each in dig(quota, "spec", "scopeSelector", "matchExpressions", default=()):
        scopes.append({"key": each["scopeName"], **only(each, "operator", "values")})
    return sparse({**_name_of(quota), "free": format_amounts(free), "scopes": scopes})


def _limits(quota: Object) -> list[tuple[str, Fraction, Fraction]]:
    """Each of its limits on pods: the resource, the most, and how much is used."""
    hard, used = parse_amounts(dig(quota, "spec", "hard")), parse_amounts(dig(quota, "status", "used"))
    return [(resource, hard[name], used.get(name, Fraction(0))) for name in hard for resource in _pod_resource(name)]


def _pod_resource(name: str) -> Iterator[str]:
    """A pod's limit is at least its request, so a quota on limits caps requests too."""
    if name.startswith(("requests.", "limits.")) and name != "requests.storage":
        yield name.partition(".")[2]
    elif name in ("cpu", "memory", "ephemeral-storage", "pods", "count/pods") or name.startswith("hugepages-"):
        yield name.removeprefix("count/")


def _fullness(quota: Object) -> Fraction:
    return max(used / hard if hard else Fraction(1) for _resource, hard, used in _limits(quota))


def is_within_bounds(summary: Object) -> bool:
    """An agent may store any summary, and every placement would pay for a long one."""
    pools = summary.get("pools") or ()
    is_few = len(pools) <= MAX_POOLS and sum(len(pool["nodes"]) for pool in pools) <= MAX_GROUPS
    return is_few and len(canonical(summary)) <= 3 * MAX_BYTES


def count_grades(nodes: Collection[NodeRoom], models: Sequence[Object]) -> list[Object]:
    """`allocatableModelings`: a node has the highest grade whose every `min` it has free, or else the lowest."""
    needed = {grade: to_millis(least).items() for grade, least in least_of_grades(models).items()}
    counts = dict.fromkeys(needed, 0)
    for node in nodes:
        met = (grade for grade, mins in needed.items() if all(node.free[name] >= amount for name, amount in mins))
        counts[max(met, default=min(counts))] += 1
    return [{"grade": grade, "count": count} for grade, count in counts.items()]
