"""Explains why an object is unhealthy, from its status on the member."""

from ..._api.objects import Object, dig

_MAX_HINT_LENGTH = 300


def with_hints(verdict: str, status: Object | None) -> str:
    """`verdict`, and what the member's own status has to say about it."""
    hints = []
    if isinstance(wanted := dig(status, "desiredNumberScheduled"), int):
        hints.append(f"{dig(status, 'numberReady', default=0)} of {wanted} pods ready")
    elif isinstance(wanted := dig(status, "replicas"), int):
        hints.append(f"{dig(status, 'readyReplicas', default=0)} of {wanted} replicas ready")
    if isinstance(phase := dig(status, "phase"), str):
        hints.append(f"phase {phase}")
    conditions = dig(status, "conditions")
    for condition in conditions if isinstance(conditions, list) else ():
        name, holds = str(dig(condition, "type")), dig(condition, "status")
        is_negative = any(word in name for word in ("Fail", "Degraded", "Stalled"))
        if holds == ("True" if is_negative else "False"):
            said = dig(condition, "message") or dig(condition, "reason")
            hints.append(f"{name}={holds}: {said}" if said else f"{name}={holds}")
    return f"{verdict} ({'; '.join(hint[:_MAX_HINT_LENGTH] for hint in hints[:5])})" if hints else verdict
