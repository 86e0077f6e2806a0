"""Runs the module `reconcile`."""

from __future__ import annotations

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.deliveries import foreseen_pending
from ..plugin_utils._ansible.runs import engine_options, run_result
from ..plugin_utils._api.field_errors import explain
from ..plugin_utils._engine import EngineOptions
from ..plugin_utils._operations.preview import preview
from ..plugin_utils._operations.run.runner import converge


class ActionModule(Action):
    constraints = Constraints(required_by={"member_context": ["agent_for"]})

    async def execute(self, task: Task) -> Result:
        timeout, duration = task.options["timeout"], task.options["duration"]
        run_options = engine_options(task)
        if run_options.agent_for and task.check_mode:
            return {"skipped": True, "msg": "An agent may not read enough of the hub for a preview."}
        foreseen = (
            await _foresee(task, run_options) if (task.check_mode or task.diff) and not run_options.agent_for else {}
        )
        if task.check_mode:
            return foreseen
        run = await converge(task.hub, run_options, task.progress, timeout=timeout, duration=duration)
        result = {**foreseen, **run_result(task, run), "converged": run.reached}
        if duration is None and not run.reached:
            return {**result, "failed": True, "msg": f"Not converged after {timeout:g} s.\n{explain(run.pending)}"}
        return result


async def _foresee(task: Task, run_options: EngineOptions) -> Result:
    foreseen = await preview(task.hub, confirm_deletions=run_options.confirm_deletions)
    if run_options.clusters is not None:
        foreseen = foreseen.on(run_options.clusters)
    for warning in foreseen.warnings:
        task.warn(warning)
    result = {"changed": foreseen.changed, "diff": foreseen.diff() if task.diff else [], **foreseen.to_json()}
    refusals = [
        entry for entry in foreseen.refusals if run_options.clusters is None or entry.cluster in run_options.clusters
    ]
    return result | foreseen_pending(task, refusals) if task.check_mode else result
