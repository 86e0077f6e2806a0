"""When a member's `Ready` condition follows its probes."""

from __future__ import annotations

from dataclasses import dataclass

from .._api.conditions import find_condition
from .._api.objects import Object, dig
from .._api.times import parse_time

CHANGING_SINCE = "changingSince"


@dataclass(frozen=True, slots=True)
class Readiness:
    ready: bool
    changing_since: float | None = None
    """Since when probes have said otherwise. It is stored, so that short runs add up."""


def readiness(cluster: Object, probe_ok: bool, threshold: float, now: float) -> Readiness:
    standing = find_condition(cluster, "Ready")
    if standing is None or standing["status"] in ("Unknown", str(probe_ok)):
        return Readiness(probe_ok)
    # A time to come was stored by a clock that is ahead.
    since = min(parse_time(dig(cluster, "status", "flotilla", CHANGING_SINCE)) or now, now)
    return Readiness(probe_ok) if now - since >= threshold else Readiness(not probe_ok, since)
