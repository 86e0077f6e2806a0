"""The results of the modules that write to the hub and then run the engine: `workload` and `work`."""

from __future__ import annotations

import itertools
from collections.abc import Awaitable, Callable, Iterable, Sequence

from .._api.errors import FlotillaError
from .._api.field_errors import explain
from .._api.objects import Object, canonical
from .._api.resources import CLUSTER_OVERRIDE_POLICY, OVERRIDE_POLICY
from .._engine import Pending
from .._operations.requests.recorder import Change, ChangeRecorder
from .._operations.run.runner import RunResult
from .._operations.run.scope import WaitOptions, has_acted
from .action import Result, Task, failure
from .journals import diff_of
from .runs import run_result

# AWX drops a result of over 700 kB.
_MAX_WRITES = 500
_MAX_DIFFS = 200
_PENDING_BYTES = 150_000
_MAX_WARNED = 10


def wait_options(task: Task) -> WaitOptions:
    return WaitOptions(task.options["wait"], task.options["wait_timeout"])


async def recorded(task: Task, operation: Callable[[Task, ChangeRecorder], Awaitable[Result]]) -> Result:
    """The result of `operation`, with what it wrote to the hub, even if it failed part of the way."""
    journal = ChangeRecorder(task.check_mode)
    try:
        result = await operation(task, journal)
    except* FlotillaError as errors:
        result = failure(errors)
    if task.diff:
        result["diff"] = [*map(_hub_diff, journal.changes[:_MAX_DIFFS]), *result.get("diff", ())]
    return result | {
        "changed": bool(journal.changes or result.get("changed")),
        "hub_changes": [change.summary for change in journal.changes[:_MAX_WRITES]],
        "hub_change_count": len(journal.changes),
    }


def _hub_diff(change: Change) -> Object:
    """An override may hold a Secret's value anywhere. Its effect shows, masked, in the members' diffs."""
    obj = change.after or change.before
    if obj is None or obj["kind"] in (OVERRIDE_POLICY.kind, CLUSTER_OVERRIDE_POLICY.kind):
        return {"prepared": change.summary}
    return diff_of(change)


def delivered(task: Task, run: RunResult, unmet: Sequence[Pending], complaint: str) -> Result:
    result = {**run_result(task, run), "changed": has_acted(run), "converged": run.reached}
    result["pending"] = as_many_as_fit(result["pending"], _PENDING_BYTES)
    if unmet:
        return result | {"failed": True, "msg": f"{complaint}.\n{explain(unmet)}"}
    if not run.reached:
        task.warn("The task ended before the engine had finished. The next run carries on.")
    _warn_of(task, run.pending)
    return result


def foreseen_pending(task: Task, pending: Sequence[Pending]) -> Result:
    """What check mode knows would stay undone."""
    _warn_of(task, pending)
    entries = as_many_as_fit((entry.to_json() for entry in pending), _PENDING_BYTES)
    return {"pending": entries, "pending_count": len(pending)}


def _warn_of(task: Task, pending: Sequence[Pending]) -> None:
    for entry in pending[:_MAX_WARNED]:
        task.warn(str(entry))
    if len(pending) > _MAX_WARNED:
        task.warn(f"{len(pending) - _MAX_WARNED} more things are pending; see the task's result.")


def as_many_as_fit(entries: Iterable[Object], budget: int) -> list[Object]:
    """The first of `entries`, up to `budget` bytes of JSON."""

    def fits(entry: Object) -> bool:
        nonlocal budget
        budget -= len(canonical(entry))
        return budget >= 0

    return list(itertools.takewhile(fits, entries))
