"""The health checks from which the catalog builds a kind's rules."""

import math
from collections.abc import Callable

from ..._api.objects import Object
from ..conventions import condition_with, unless_outdated
from ..verdict import Verdict, described, failed, healthy, progressing
from .description import Check, StatusPhase
from .paths import find, first, number


def when(path: str, value: object, verdict: Verdict) -> Check:
    return lambda observed: verdict if value in find(observed, path) else None


def unless(excuse: Callable[[Object], object], check: Check) -> Check:
    return lambda observed: None if excuse(observed) else check(observed)


def has(path: str, otherwise: str, detail: str = "") -> Check:
    """`detail` is the path of the controller's own words."""

    def check(observed: Object) -> Verdict | None:
        words = first(observed, detail) if detail else None
        return None if any(find(observed, path)) else progressing(_with_detail(otherwise, words))

    return check


def needs(condition_type: str) -> Check:
    """Progressing until the condition is true. The conventions take a missing one for nothing to wait for."""

    def check(observed: Object) -> Verdict | None:
        condition = first(observed, f"status.conditions.type={condition_type}")
        if condition is None:
            return progressing(f"its controller has not reported {condition_type}")
        verdict = healthy() if condition.get("status") == "True" else progressing(described(condition))
        verdict = unless_outdated(verdict, condition, observed)
        return None if verdict.is_healthy else verdict

    return check


def fails_on(condition_type: str, status: str = "True", *reasons: str) -> Check:
    """For any reason, if none is given."""
    return _on(condition_type, status, reasons, lambda condition: failed(described(condition)))


def waits_on(condition_type: str, status: str = "True", *reasons: str) -> Check:
    return _on(condition_type, status, reasons, lambda condition: progressing(described(condition)))


def rests_on(condition_type: str, reason: str = "") -> Check:
    return _on(condition_type, "True", (), lambda _condition: healthy(reason))


def _on(condition_type: str, status: str, reasons: tuple[str, ...], judge: Callable[[Object], Verdict]) -> Check:
    def check(observed: Object) -> Verdict | None:
        condition = condition_with(observed, condition_type, status)
        if condition is None or (reasons and condition.get("reason") not in reasons):
            return None
        return unless_outdated(judge(condition), condition, observed)

    return check


def reaches(count: str, goal: str, what: str, *, but_for: str = "") -> Check:
    """Progressing while a status field is below `goal`. `but_for` is a partition: a number or a percentage."""

    def check(observed: Object) -> Verdict | None:
        wanted = number(observed, goal, default=1 if goal.startswith("spec.") else 0)
        if but_for:
            wanted -= _partition(first(observed, but_for, 0), wanted)
        reached = number(observed, f"status.{count}")
        return progressing(f"{reached} of {wanted} {what}") if reached < wanted else None

    return check


UNREPORTED = progressing("its controller has not reported on it")
SUSPENDED = when("spec.suspend", True, healthy("it is suspended"))
PAUSED = when("spec.paused", True, healthy("it is paused"))


def first_answer(checks: tuple[Check, ...], observed: Object) -> Verdict | None:
    return next(filter(None, (check(observed) for check in checks)), None)


def by_phase(phase: StatusPhase, observed: Object) -> Verdict | None:
    status = observed.get("status")
    value = first(status, phase.at)
    if value in phase.healthy:
        return None
    if not value:
        return first_answer(phase.otherwise, observed) if status and phase.otherwise else UNREPORTED
    reason = _with_detail(f"its state is {value}", first(status, phase.message))
    return failed(reason) if value in phase.failed else progressing(reason)


def _with_detail(reason: str, detail: object) -> str:
    return f"{reason}: {detail}" if detail else reason


def _partition(size: int | str, total: int) -> int:
    return math.ceil(total * int(size[:-1]) / 100) if isinstance(size, str) and size.endswith("%") else int(size)
