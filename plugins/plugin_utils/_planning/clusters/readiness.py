"""Decides a member's `Ready` condition from its probes, which must disagree with it for a while to change it."""

from dataclasses import dataclass

from ..._api.conditions import Condition, ConditionType, find_condition, stored_conditions
from ..._api.kinds.clusters import Cluster
from ..._api.objects import Object, dig
from ..._api.times import format_micro_time, parse_time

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


def unknown_status(cluster: Object, reason: str, message: str, now: float) -> Object:
    """The patch to a Cluster's status. Its probe time moves on, since a missing heartbeat is an observation too."""
    ready = stored_conditions([Condition(ConditionType.READY, None, reason, message)], cluster, now)
    others = [found for found in dig(cluster, "status", "conditions", default=()) if found.get("type") != "Ready"]
    return {"conditions": ready + others, "flotilla": {"lastProbeTime": format_micro_time(now), CHANGING_SINCE: None}}


def is_unknown(cluster: Object | None) -> bool:
    return dig(find_condition(cluster, "Ready"), "status") in ("Unknown", None)


def looks_down(cluster: Cluster) -> bool:
    """By its latest probe, which `Ready` follows only after a while."""
    times = cluster.observations
    return not cluster.ready if times.probed is None else (times.seen or 0) < times.probed
