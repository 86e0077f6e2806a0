"""`schedulePriority`: of the workloads that wait for room at the same time, the highest priority is placed first."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..._api.conditions import Condition, ConditionType
from ..._api.kinds.bindings import Binding
from ..._api.objects import GroupKind, Object
from ..._api.resources import PRIORITY_CLASS
from ..state.claim import Claim
from ..state.snapshot import Snapshot

_IN_EVERY_CLUSTER = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


@dataclass(frozen=True, slots=True)
class Prioritized:
    """A workload's priority, or why it has none."""

    value: int | None
    warnings: tuple[str, ...] = ()
    hold: Condition | None = None


def values_of(objects: Iterable[Object]) -> dict[str, int]:
    """Of the PriorityClasses among them, by name. No server has checked a wrapped one."""
    classes = (obj for obj in objects if GroupKind.of(obj) == PRIORITY_CLASS.group_kind)
    values = {obj["metadata"]["name"]: obj.get("value") or 0 for obj in classes}
    return _IN_EVERY_CLUSTER | {name: value for name, value in values.items() if isinstance(value, int)}


def prioritize(binding: Binding, claim: Claim, snapshot: Snapshot) -> Prioritized:
    """A missing class holds only a new workload: one that runs must still be updated, and fail over."""
    name, classes = claim.priority_class, snapshot.priority_classes
    if not name:
        return Prioritized(binding.priority if name is None else None)
    if classes is not None and name in classes:
        return Prioritized(classes[name])
    fault = "cannot be read" if classes is None else "is not on the hub"
    cause = f"spec.schedulePriority of {claim.policy} names the PriorityClass {name}, which {fault}"
    if classes is None or binding.stored or binding.targets:
        return Prioritized(binding.priority, (f"{cause}, so the workload keeps its last priority",))
    return Prioritized(None, hold=Condition(ConditionType.SCHEDULED, False, "MissingPriorityClass", cause))


def rank_of(template: Object | None, binding: Binding | None, snapshot: Snapshot) -> int:
    """The priority that its next plan will give it, at a fraction of the cost of that plan."""
    if template is None or not snapshot.policies.priority_class_names:
        return 0
    policy = snapshot.policies.select(template, binding.claim if binding else None)
    if policy is None or not policy.priority_class:
        return 0
    last = binding.priority if binding else None
    return (snapshot.priority_classes or {}).get(policy.priority_class, last or 0)
