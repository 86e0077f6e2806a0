"""The reasons that Karmada's clients expect in a binding's `Scheduled` when room is short.

They are only stored. A task's results have one reason, `NoClusterFit`, whatever it is that keeps a workload unplaced.
"""

from dataclasses import replace

from ..._api.conditions import Condition, ConditionType
from ..._api.kinds.placement import Placement
from ..placement.request import NO_ROOM

_NO_FIT = "NoClusterFit"
_UNSCHEDULABLE = "Unschedulable"
_UNSELECTABLE = "SchedulerError"
# That reason is also Karmada's for any other error, so its clients tell them apart by these words.
_MARKER = "no enough resource: "


def as_stored(condition: Condition, placement: Placement) -> Condition:
    if condition.reason != _NO_FIT or NO_ROOM not in condition.message:
        return condition
    if placement.spreads and not placement.topology_spread:
        return replace(condition, reason=_UNSELECTABLE, message=_MARKER + condition.message)
    return replace(condition, reason=_UNSCHEDULABLE)


def as_reported(condition: Condition) -> Condition:
    if condition.type != ConditionType.SCHEDULED:
        return condition
    return replace(condition, reason=reported_reason(condition.reason), message=condition.message.removeprefix(_MARKER))


def reported_reason(stored: str) -> str:
    return _NO_FIT if stored in (_UNSCHEDULABLE, _UNSELECTABLE) else stored
