"""Decides when drift is not repaired, and builds the condition that says so."""

from collections.abc import Iterable

from ..._api import names
from ..._api.conditions import Condition, ConditionType
from ..._api.kinds.drift import DRIFTED, PAUSED, DriftPolicy, Pause
from ..._api.objects import Object, annotations_of, is_terminating
from .apply import ApplyConfiguration
from .diff import drift


def skip_repair_condition(
    wanted: ApplyConfiguration, live: Object, policy: DriftPolicy, now: float
) -> Condition | None:
    """None where `wanted` is to be applied. Otherwise nothing is written, and this holds if the copy differs.

    Report only restrains a repair, whereas a pause also holds back a new version.
    """
    pause = Pause.on(live, now)
    paused = pause is not None and pause.holds_at(now)
    was_sent = annotations_of(live).get(names.DIGEST_ANNOTATION) == wanted.digest
    if is_terminating(live) or not (paused or (was_sent and not policy.repairs)):
        return None
    if not was_sent:
        return Condition(ConditionType.DRIFTED, True, PAUSED, f"{pause}, and gets the present manifest then")
    paths = ", ".join(difference.path for difference in drift(wanted.body, live))
    if paused:
        return Condition(ConditionType.DRIFTED, bool(paths), PAUSED, f"{pause}, and was changed there: {paths}")
    message = f"it was changed on the member, and stays so under drift.policy Report: {paths}"
    return Condition(ConditionType.DRIFTED, bool(paths), DRIFTED, message)


def pause_condition(pauses: Iterable[Pause], message: str) -> Condition:
    """For at least one pause."""
    if any(pause.until is not None for pause in pauses):
        return Condition(ConditionType.PAUSED, True, "PausedOnMember", message)
    return Condition(ConditionType.PAUSED, False, "InvalidPause", message)
