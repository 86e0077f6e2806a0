"""Merges the members' statuses into one, without claiming more than they reported."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from .._api.objects import Object, dig

Statuses: TypeAlias = Mapping[str, Object | None]
"""By cluster, in the order of their names. A silent member has None."""

# Conditions that report a failure or unfinished work hold for the fleet as soon as they hold anywhere.
_TRUE_IF_ANY = frozenset(
    {"Degraded", "DisruptionTarget", "Error", "Failed", "Failure", "Reconciling", "ReplicaFailure", "Stalled"}
)


def reported(statuses: Statuses, *path: str) -> list[Any]:
    """The value at `path` from each member that has one."""
    return [value for status in statuses.values() if (value := dig(status, *path)) is not None]


def total(statuses: Statuses, *path: str) -> int:
    return sum(value for value in reported(statuses, *path) if isinstance(value, int))


def totals(statuses: Statuses, *, always: Sequence[str] = (), unless_zero: Sequence[str] = ()) -> Object:
    """Sums by field. Which zeros an API server stores differs from field to field."""
    sums = {name: total(statuses, name) for name in (*always, *unless_zero)}
    return {name: count for name, count in sums.items() if count or name in always}


def worst_phase(statuses: Statuses, worst_first: Sequence[str]) -> str:
    """A silent member, an unknown phase and no members at all count as Pending."""
    phases = {dig(status, "phase") for status in statuses.values()}
    known = {phase if phase in worst_first else "Pending" for phase in phases}
    return next((phase for phase in worst_first if phase in known), "Pending")


def common_fields(statuses: Statuses) -> Object:
    """What every member says alike, which is nothing while one of them is silent."""
    return _common([status or {} for status in statuses.values()]) if statuses else {}


def _common(maps: list[Object]) -> Object:
    common = {}
    for key, first in maps[0].items():
        values = [entry.get(key) for entry in maps]
        if all(value == first for value in values):
            common[key] = first
        elif all(isinstance(value, dict) for value in values) and (inner := _common([entry[key] for entry in maps])):
            common[key] = inner
    return common


def merge_conditions(statuses: Statuses) -> list[Object]:
    """One condition of each type, True only if it is True everywhere.

    Each is a copy of the member's condition that decides it, so it has the fields that the kind's schema asks for.
    """
    by_type: dict[str, dict[str, Object]] = {}
    for cluster, status in statuses.items():
        for condition in dig(status, "conditions", default=()):
            by_type.setdefault(condition["type"], {})[cluster] = condition
    return [_merge_condition(found, statuses, name in _TRUE_IF_ANY) for name, found in by_type.items()]


def _merge_condition(found: dict[str, Object], statuses: Statuses, true_if_any: bool) -> Object:
    good, bad = ("False", "True") if true_if_any else ("True", "False")
    for verdict in (bad, "Unknown"):
        for cluster, condition in found.items():
            if condition.get("status") == verdict:
                return _attributed(condition, cluster) if len(statuses) > 1 else condition

    latest = max(found.values(), key=lambda condition: str(condition.get("lastTransitionTime", "")))
    # A member that reports, and has no such condition, is not failing.
    missing = [name for name, status in statuses.items() if name not in found and (status is None or not true_if_any)]
    if not missing and all(condition.get("status") == good for condition in found.values()):
        return latest
    message = f"Not reported by {', '.join(missing)}" if missing else "The clusters disagree"
    return {**latest, "status": "Unknown", "reason": "NotReported", "message": message} if len(statuses) > 1 else latest


def _attributed(condition: Object, cluster: str) -> Object:
    return {**condition, "message": f"{cluster}: {condition['message']}"} if condition.get("message") else condition
