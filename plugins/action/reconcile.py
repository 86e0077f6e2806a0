"""Runs the module `reconcile`."""

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.connections import hub_connection
from ..plugin_utils._ansible.runs import runner_for
from ..plugin_utils._ansible.workload_result import predicted_result, run_result
from ..plugin_utils._engine import EngineOptions
from ..plugin_utils._operations.accounts.agent import agents_file, renew_agents_file
from ..plugin_utils._operations.member_dry_run import dry_run_on_members
from ..plugin_utils._operations.preview import preview


class ActionModule(Action):
    constraints = Constraints(required_by={"member_context": ["agent_for"]})

    async def execute(self, task: Task) -> Result:
        runner, duration = runner_for(task), task.options["duration"]
        is_agent = bool(runner.options.agent_for)
        if is_agent and task.check_mode:
            return {"skipped": True, "msg": "An agent may not read enough of the hub for a preview."}
        previewed = await _preview(task, runner.options) if (task.check_mode or task.diff) and not is_agent else {}
        if task.check_mode:
            return previewed
        token_file = agents_file(hub_connection(task.options, task.environment), runner.options.agent_for)
        renewed = token_file is not None and await renew_agents_file(task.hub, token_file, task.warn)
        run = await runner.converge(duration)
        result = previewed | run_result(task, run) | ({"changed": True} if renewed else {})
        if duration is None and not run.reached:
            return {**result, "failed": True, "msg": f"Not converged after {runner.timeout:g} s.\n{run.causes}"}
        return result


async def _preview(task: Task, run_options: EngineOptions) -> Result:
    previewed = await preview(task.hub, confirm_deletions=run_options.confirm_deletions, access=task.member_access)
    chosen = run_options.clusters
    if chosen is not None:
        previewed = previewed.on(chosen)
    if task.check_mode:
        previewed = await dry_run_on_members(task.hub, task.member_access, previewed)
    refusals = [entry for entry in previewed.refusals if chosen is None or entry.cluster in chosen]
    return predicted_result(task, previewed, refusals)
