"""Guesses from a copy's status why it is unhealthy, where a boolean script or an earlier release gave no reason."""

from collections.abc import Iterator

from ..._api.objects import Object, dig
from ..._interpreters.verdict import MAX_REASON_LENGTH


def hints_in(status: Object | None) -> str:
    return "; ".join(_hints(status))[:MAX_REASON_LENGTH]


def _hints(status: Object | None) -> Iterator[str]:
    if isinstance(wanted := dig(status, "desiredNumberScheduled"), int):
        yield f"{dig(status, 'numberReady', default=0)} of {wanted} pods ready"
    elif isinstance(wanted := dig(status, "replicas"), int):
        yield f"{dig(status, 'readyReplicas', default=0)} of {wanted} replicas ready"
    if isinstance(phase := dig(status, "phase"), str):
        yield f"phase {phase}"
    conditions = dig(status, "conditions")
    for condition in conditions if isinstance(conditions, list) else ():
        name, holds = str(dig(condition, "type")), dig(condition, "status")
        is_negative = any(word in name for word in ("Fail", "Degraded", "Stalled"))
        if holds == ("True" if is_negative else "False"):
            said = dig(condition, "message") or dig(condition, "reason")
            yield f"{name}={holds}: {said}" if said else f"{name}={holds}"
