"""Turns a task's options into the engine's."""

import dataclasses

from .._api.errors import InvalidInput
from .._engine import EngineOptions
from .._operations.run.runner import Runner
from .task import Task

_POSITIVE = ("probe_interval", "resync_interval", "eviction_rate", "timeout", "wait_timeout")
_NOT_NEGATIVE = ("failure_threshold", "duration", "recheck_after", "max_deletions")


def runner_for(task: Task) -> Runner:
    """For a module that has either `timeout` or `wait_timeout`."""
    options = engine_options(task)
    return Runner(task.hub, options, task.progress, task.options.get("timeout") or task.options["wait_timeout"])


def engine_options(task: Task) -> EngineOptions:
    """From whichever of the engine's options the module has."""
    options = {name: value for name, value in task.options.items() if value is not None}
    for name in options.keys() & {*_POSITIVE, *_NOT_NEGATIVE}:
        if not (options[name] > 0 if name in _POSITIVE else options[name] >= 0):
            raise InvalidInput(f"{name} must be {'more than 0' if name in _POSITIVE else '0 or more'}.")
    given = {field.name: options[field.name] for field in dataclasses.fields(EngineOptions) if field.name in options}
    if "clusters" in given:
        given["clusters"] = frozenset(given["clusters"])
    return EngineOptions(access=task.member_access, **given)
