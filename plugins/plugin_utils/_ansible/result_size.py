"""The size limits of a task's result. AWX drops one of over 700 kB, so each list gets a share of that."""

from collections.abc import Iterable

from .._api.objects import Object, canonical

MAX_HUB_CHANGES = 500
MAX_MEMBER_CHANGES = 1000
MAX_WARNINGS = 100
MAX_DIFFS = 200
PENDING_BYTES = 150_000
WORKLOADS_BYTES = 300_000
FAILURE_BYTES = 5_000
"""Ansible prints the whole result of a failed task."""
FINDINGS_BYTES = 150_000
GRID_BYTES = 160_000
APPLICATIONS_BYTES = 20_000
CAUSES_BYTES = 20_000
DRILLS_BYTES = 50_000
REPAIR_BYTES = 50_000


def as_many_as_fit(entries: Iterable[Object], budget: int) -> list[Object]:
    """The first of `entries`, up to `budget` bytes of JSON."""
    kept = []
    for entry in entries:
        budget -= len(canonical(entry))
        if budget < 0:
            break
        kept.append(entry)
    return kept
