"""Status conditions, and how they are stored so that an unchanged one costs no write."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from .objects import Object, dig
from .times import format_time

_MAX_MESSAGE_LENGTH = 2048


class ConditionType(StrEnum):
    """The types of condition that the engine writes."""

    # Of a Cluster or a ResourceTemplate.
    READY = "Ready"
    # Of a Work.
    APPLIED = "Applied"
    DISPATCHING = "Dispatching"
    PAUSED = "Paused"
    # Of an autoscaler.
    ABLE_TO_SCALE = "AbleToScale"
    SCALING_ACTIVE = "ScalingActive"
    SCALING_LIMITED = "ScalingLimited"
    # Of a binding.
    ACCEPTED = "Accepted"
    CLAIMED = "Claimed"
    CLEANED_UP = "CleanedUp"
    DELETION_HELD = "DeletionHeld"
    DRIFTED = "Drifted"
    FAILOVER_BLOCKED = "FailoverBlocked"
    FIELDS_IGNORED = "FieldsIgnored"
    FULLY_APPLIED = "FullyApplied"
    GRANTED = "Granted"
    HEALTHY = "Healthy"
    INTERPRETED = "Interpreted"
    PLANNED = "Planned"
    ROLLED_OUT = "RolledOut"
    SCALE_DOWN_HELD = "ScaleDownHeld"
    SCHEDULED = "Scheduled"
    TEMPLATE_KNOWN = "TemplateKnown"
    TEMPLATE_UPDATED = "TemplateUpdated"


@dataclass(frozen=True, slots=True)
class Condition:
    """One entry of `status.conditions`, without its `lastTransitionTime`."""

    type: ConditionType
    holds: bool | None
    """None is stored as Unknown."""
    reason: str
    message: str = ""
    observed_generation: int | None = None


def find_condition(obj: Object | None, condition_type: str) -> Object | None:
    conditions: list[Object] = dig(obj, "status", "conditions", default=[])
    return next((found for found in conditions if found.get("type") == condition_type), None)


def condition_holds(obj: Object | None, condition_type: str) -> bool:
    found = find_condition(obj, condition_type)
    return found is not None and found.get("status") == "True"


def stored_conditions(conditions: Iterable[Condition], previous: Object | None, now: float) -> list[Object]:
    """The JSON form of `conditions`, each keeping its transition time in `previous` unless it flipped."""
    stored = []
    for condition in conditions:
        status = "Unknown" if condition.holds is None else str(condition.holds)
        old = find_condition(previous, condition.type) or {}
        since = old.get("lastTransitionTime") if old.get("status") == status else None
        entry: Object = {
            "type": condition.type.value,
            "status": status,
            "reason": condition.reason,
            "message": condition.message[:_MAX_MESSAGE_LENGTH],
            "lastTransitionTime": since or format_time(now),
        }
        if condition.observed_generation is not None:
            entry["observedGeneration"] = condition.observed_generation
        stored.append(entry)
    return stored
