"""Sums what a namespace's workloads request, and refuses growth beyond a quota's `overall`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction

from ...._api.conditions import Condition, ConditionType
from ...._api.kinds.bindings import Binding
from ...._api.objects import dig
from ...._api.quantities import format_quantity, parse_quantity
from ...state.binding_index import BindingIndex
from ...state.snapshot import Snapshot

QUOTA_EXCEEDED = "QuotaExceeded"

_PLAIN_NAMES = ("cpu", "memory", "ephemeral-storage", "pods")
_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")

Usage = Mapping[str, Fraction]


def counted_as(limit: str) -> str | None:
    """The request that a limit is about. None for one that only a member can count, such as `limits.cpu`."""
    name = limit.removeprefix("requests.")
    is_request = name in _PLAIN_NAMES or name.startswith("hugepages-") or (name != limit and "/" in name)
    return name if is_request else None


def usage_of(bindings: Iterable[Binding]) -> Usage:
    """As they are placed. An old copy that waits for its successor does not count, or no failover would fit."""
    total: Counter[str] = Counter()
    for binding in bindings:
        placed = {name: count for name, count in binding.clusters.items() if name not in binding.omitted}
        running = placed.keys() - binding.finished.keys()
        sets = [(each["replicas"] * len(running), each.get("replicaRequirements")) for each in binding.components]
        for pods, needs in sets or [(sum(placed[name] for name in running), binding.requirements)]:
            requests = dig(needs, "resourceRequest", default={}) | {"pods": 1}
            total.update({name: pods * parse_quantity(amount) for name, amount in requests.items()})
    return {name: Fraction(amount) for name, amount in total.items() if amount}


def bindings_in(namespace: str, binding_index: BindingIndex) -> list[Binding]:
    return [binding for key, binding in binding_index.bindings.items() if key.namespace == namespace]


def quota_refusal(
    present: Binding | None, wanted: Binding, snapshot: Snapshot, index: BindingIndex
) -> Condition | None:
    """A workload may always stay as it is or shrink, also in a namespace that is over its quota."""
    quotas = snapshot.quotas.get(wanted.key.namespace)
    if not quotas:
        return None
    before, after = usage_of([present] if present else []), usage_of([wanted])
    growing = {name for name, amount in after.items() if amount > before.get(name, 0)}
    if not growing:
        return None
    others = usage_of(each for each in bindings_in(wanted.key.namespace, index) if each.key != wanted.key)
    causes = [
        f"it would exceed {quota.key}: it requests {shown(name, after[name])} of {limited}, "
        f"and {shown(name, max(limit - others.get(name, 0), Fraction()))} of {shown(name, limit)} is left for it"
        for quota in quotas
        for limited, limit in sorted(quota.overall.items())
        if (name := counted_as(limited)) in growing and name and others.get(name, 0) + after[name] > limit
    ]
    return Condition(ConditionType.SCHEDULED, False, QUOTA_EXCEEDED, "; ".join(causes)) if causes else None


def shown(name: str, amount: Fraction) -> str:
    return min((format_quantity(amount, binary=each) for each in (name.startswith(_IN_BYTES), False)), key=len)
