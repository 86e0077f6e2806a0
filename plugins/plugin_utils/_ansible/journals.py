"""A journal of changes as a task's result."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from .._api.errors import FlotillaError
from .._api.objects import Object
from .._api.redaction import redact_change
from .._api.resources import CRD
from .._operations.requests.recorder import Change, ChangeRecorder
from .action import Result, Task, failure

_SHOWN_METADATA = ("namespace", "name", "labels", "annotations", "finalizers")


async def journaled(task: Task, operation: Callable[[Task, ChangeRecorder], Awaitable[Result]]) -> Result:
    """The result of `operation`, with what it changed, even if it failed part of the way."""
    journal = ChangeRecorder(task.check_mode)
    try:
        result = await operation(task, journal)
    except* FlotillaError as errors:
        result = failure(errors)
    result |= {"changed": bool(journal.changes), "changes": [change.summary for change in journal.changes]}
    if task.diff:
        result["diff"] = [diff_of(change) for change in journal.changes if change.before or change.after]
    return result


def diff_of(change: Change) -> Object:
    before, after = redact_change(_shown(change.before), _shown(change.after))
    return {"before_header": change.summary, "after_header": change.summary, "before": before, "after": after}


def _shown(obj: Object | None) -> Object:
    """Without what the server keeps for itself. A CRD's schema runs to thousands of lines; its digest stands for it."""
    if obj is None:
        return {}
    hidden = ("status", "spec") if obj["kind"] == CRD.kind else ("status",)
    metadata = {key: value for key, value in obj["metadata"].items() if key in _SHOWN_METADATA}
    return {**{key: value for key, value in obj.items() if key not in hidden}, "metadata": metadata}
