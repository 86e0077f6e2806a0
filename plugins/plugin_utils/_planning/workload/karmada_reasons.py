"""The reasons that Karmada's clients expect in a binding's `Scheduled` when room is short.

They are only stored. A task's results have one reason, `NoClusterFit`, whatever it is that keeps a workload unplaced.
"""

from dataclasses import replace

from ..._api.conditions import Condition, ConditionType
from ..placement.request import NO_ROOM, WITHIN_MAX_GROUPS

_NO_FIT = "NoClusterFit"
_UNSCHEDULABLE = "Unschedulable"
_UNSELECTABLE = "SchedulerError"
# That reason is also Karmada's for any other error, so its clients tell them apart by these words.
_MARKER = " (no enough resource)"


def as_stored(condition: Condition) -> Condition:
    if condition.reason != _NO_FIT or NO_ROOM not in condition.message:
        return condition
    if WITHIN_MAX_GROUPS in condition.message:
        return replace(condition, reason=_UNSELECTABLE, message=condition.message + _MARKER)
    return replace(condition, reason=_UNSCHEDULABLE)


def as_reported(condition: Condition) -> Condition:
    if condition.type != ConditionType.SCHEDULED:
        return condition
    return replace(condition, reason=reported_reason(condition.reason), message=condition.message.removesuffix(_MARKER))


def reported_reason(stored: str) -> str:
    return _NO_FIT if stored in (_UNSCHEDULABLE, _UNSELECTABLE) else stored
