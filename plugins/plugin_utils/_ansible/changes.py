"""Runs an operation and adds its writes to the task's result, even if it failed part of the way."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

from .._operations.requests.recorder import Change, ChangeRecorder
from .action import Result, Task, failure
from .diffs import hub_edit, recorded_edit
from .result_size import MAX_HUB_CHANGES

_Operation: TypeAlias = Callable[[Task, ChangeRecorder], Awaitable[Result]]


async def with_changes(task: Task, operation: _Operation) -> Result:
    """For a module whose `changes` are its own writes."""
    result, changes = await _run(task, operation)
    if task.diff:
        result["diff"] = [recorded_edit(change) for change in changes if change.before or change.after]
    return result | {"changed": bool(changes), "changes": [change.summary for change in changes]}


async def with_hub_changes(task: Task, operation: _Operation) -> Result:
    """For a module that writes to the hub and then runs the engine."""
    result, changes = await _run(task, operation)
    if task.diff:
        result["diff"] = [*map(hub_edit, changes), *result.get("diff", ())]
    return result | {
        "changed": bool(changes or result.get("changed")),
        "hub_changes": [change.summary for change in changes[:MAX_HUB_CHANGES]],
        "hub_change_count": len(changes),
    }


async def _run(task: Task, operation: _Operation) -> tuple[Result, list[Change]]:
    recorder = ChangeRecorder(task.check_mode)
    try:
        result = await operation(task, recorder)
    except Exception as error:
        result = failure(error) | {"changed": task.has_written}
    task.warn(*recorder.warnings)
    return result, recorder.changes
