"""Decides when a rejected object freezes a workload: nothing is placed, rendered or removed for it."""

from ..._api.conditions import Condition, ConditionType
from ..._api.kinds.bindings import Binding
from ..._api.resources import CLUSTER_OVERRIDE_POLICY, OVERRIDE_POLICY
from .admission import INVALID
from .snapshot import Snapshot

_OVERRIDES = (OVERRIDE_POLICY.kind, CLUSTER_OVERRIDE_POLICY.kind)


def own_rejection(binding: Binding) -> Condition | None:
    return Condition(ConditionType.ACCEPTED, False, INVALID, binding.error) if binding.error else None


def blocking_rejection(binding: Binding, snapshot: Snapshot) -> Condition | None:
    """Nobody can tell what an unreadable override policy selects, so it may be anything within its reach."""
    if rejection := own_rejection(binding):
        return rejection
    for policy in snapshot.unreadable_policies:
        _group, kind, namespace, name = policy.key
        if (kind, namespace, name) == binding.claim or (
            kind in _OVERRIDES and namespace in ("", binding.key.namespace)
        ):
            return policy.condition
    return None
