"""Turns a task's options into the engine's."""

import dataclasses

from .._api.errors import InvalidInput
from .._engine import EngineOptions
from .._operations.run.runner import Runner
from .task import Task

_POSITIVE = ("probe_interval", "resync_interval", "eviction_rate", "timeout", "wait_timeout")
_NOT_NEGATIVE = ("failure_threshold", "duration", "recheck_after", "max_deletions")


def runner_for(task: Task, *, may_skip_wait: bool = False) -> Runner:
    """For a module that has either `timeout` or `wait_timeout`."""
    timeout = task.options["timeout" if "timeout" in task.options else "wait_timeout"]
    return Runner(task.hub, engine_options(task, may_skip_wait=may_skip_wait), task.progress, timeout)


def engine_options(task: Task, *, may_skip_wait: bool = False) -> EngineOptions:
    """From whichever of the engine's options the module has. With `may_skip_wait`, `timeout` may be 0."""
    options = {name: value for name, value in task.options.items() if value is not None}
    for name in options.keys() & {*_POSITIVE, *_NOT_NEGATIVE}:
        positive = name in _POSITIVE and not (may_skip_wait and name == "timeout")
        if not (options[name] > 0 if positive else options[name] >= 0):
            raise InvalidInput(f"{name} must be {'more than 0' if positive else '0 or more'}.")
    given = {field.name: options[field.name] for field in dataclasses.fields(EngineOptions) if field.name in options}
    if "clusters" in given:
        given["clusters"] = frozenset(given["clusters"])
    keeps_running = "duration" in options
    return EngineOptions(access=task.member_access, view=task.view, publishes=keeps_running, **given)
