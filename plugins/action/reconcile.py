"""Runs the module `reconcile`."""

from __future__ import annotations

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.deliveries import foreseen_pending
from ..plugin_utils._ansible.runs import engine_options, run_result
from ..plugin_utils._api.field_errors import explain
from ..plugin_utils._engine.core.options import EngineOptions
from ..plugin_utils._operations.preview import preview
from ..plugin_utils._operations.run.runner import converge


class ActionModule(Action):
    constraints = Constraints(required_by={"member_context": ["agent_for"]})

    async def execute(self, task: Task) -> Result:
        timeout, duration = task.options["timeout"], task.options["duration"]
        settings = engine_options(task)
        if settings.agent_for and task.check_mode:
            return {"skipped": True, "msg": "An agent may not read enough of the hub for a preview."}
        foreseen = await _foresee(task, settings) if (task.check_mode or task.diff) and not settings.agent_for else {}
        if task.check_mode:
            return foreseen
        run = await converge(task.hub, settings, task.progress, timeout=timeout, duration=duration)
        result = {**foreseen, **run_result(task, run), "converged": run.reached}
        if duration is None and not run.reached:
            return {**result, "failed": True, "msg": f"Not converged after {timeout:g} s.\n{explain(run.pending)}"}
        return result


async def _foresee(task: Task, settings: EngineOptions) -> Result:
    foreseen = await preview(task.hub, confirm_deletions=settings.confirm_deletions)
    if settings.clusters is not None:
        foreseen = foreseen.on(settings.clusters)
    for warning in foreseen.warnings:
        task.warn(warning)
    result = {"changed": foreseen.changed, "diff": foreseen.diff() if task.diff else [], **foreseen.to_json()}
    refusals = [entry for entry in foreseen.refusals if settings.clusters is None or entry.cluster in settings.clusters]
    return result | foreseen_pending(task, refusals) if task.check_mode else result
