"""Runs the module `reconcile`."""

from __future__ import annotations

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.runs import engine_options, run_result
from ..plugin_utils._ansible.workload_result import predicted_result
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
        previewed = (
            await _preview(task, run_options) if (task.check_mode or task.diff) and not run_options.agent_for else {}
        )
        if task.check_mode:
            return previewed
        run = await converge(task.hub, run_options, task.progress, timeout=timeout, duration=duration)
        result = {**previewed, **run_result(task, run), "converged": run.reached}
        if duration is None and not run.reached:
            return {**result, "failed": True, "msg": f"Not converged after {timeout:g} s.\n{explain(run.pending)}"}
        return result


async def _preview(task: Task, run_options: EngineOptions) -> Result:
    previewed = await preview(task.hub, confirm_deletions=run_options.confirm_deletions)
    refusals = previewed.refusals
    if run_options.clusters is not None:
        previewed = previewed.on(run_options.clusters)
        refusals = [entry for entry in refusals if entry.cluster in run_options.clusters]
    return predicted_result(task, previewed, refusals)
