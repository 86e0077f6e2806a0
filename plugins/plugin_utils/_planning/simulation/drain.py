"""Predicts a drain's effects: which workloads stay on purpose, and which are deleted with no replacement."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

from ..._api import names
from ..._api.editing import without
from ..._api.kinds.bindings import Binding
from ..._api.kinds.clusters import Taint
from ..._api.kinds.works import Withdrawal
from ..._api.objects import Object, ObjectKey
from ..features.failover.causes import toleration_seconds
from .converge import SimulatedResult

_DRAIN = Taint(names.DRAIN_TAINT, "NoExecute", added=0)


@dataclass(frozen=True, slots=True)
class DrainEffects:
    """The workloads that a drain does not move, as references to their templates, by key."""

    staying: Mapping[ObjectKey, Object]
    """What tolerates a drain, or has finished on the member, and its dependencies."""
    without_successor: Mapping[ObjectKey, Object]
    """What is deleted there while no other member gains a copy or a replica, and its dependencies."""

    @classmethod
    def of(cls, cluster: str, outcomes: Mapping[ObjectKey, SimulatedResult]) -> Self:
        """`outcomes` are those of a hub on which the member is drained."""
        before = {key: stored for key, each in outcomes.items() if (stored := each.first.workload.binding)}
        after = {key: each.last.binding for key, each in outcomes.items()}
        gone = {
            key: binding
            for key, binding in before.items()
            if cluster not in after[key].targets
            and not after[key].template_deleted
            and outcomes[key].withdrawals.get(cluster) is not Withdrawal.KEEP
        }
        return cls(
            staying=_with_dependencies(after, cluster, lambda binding: _stays(binding, cluster)),
            without_successor=_with_dependencies(
                gone, cluster, lambda binding: not _gains(binding, after[binding.key])
            ),
        )


def _stays(binding: Binding, cluster: str) -> bool:
    return cluster in binding.finished or toleration_seconds(_DRAIN, binding.policy_spec.placement) == float("inf")


def _gains(before: Binding, after: Binding) -> bool:
    return any(count > before.clusters.get(name, -1) for name, count in after.clusters.items())


def _with_dependencies(
    bindings: Mapping[ObjectKey, Binding], cluster: str, is_chosen: Callable[[Binding], bool]
) -> dict[ObjectKey, Object]:
    """The chosen ones among those placed on the member, and what is there for their sake alone."""
    chosen = {each.full_name for each in bindings.values() if cluster in each.clusters and is_chosen(each)}

    def follows(binding: Binding) -> bool:
        needed_by = {requirer.binding for requirer in binding.required_by if cluster in requirer.clusters}
        return cluster not in binding.clusters and bool(needed_by) and needed_by <= chosen

    return {
        key: without(binding.resource, "uid")
        for key, binding in sorted(bindings.items())
        if binding.full_name in chosen or follows(binding)
    }
