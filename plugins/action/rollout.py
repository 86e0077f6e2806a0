"""Runs the module `rollout`."""

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.rollouts import rollout_status, template_key
from ..plugin_utils._ansible.runs import runner_for
from ..plugin_utils._ansible.workload_result import after_timeout, preview_result
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._operations.rollout import CommandResult, preview_command, run_command
from ..plugin_utils._planning.features.rollout.commands import Command
from ..plugin_utils._planning.features.rollout.revisions import has_failed

_ONLY_FOR = {"stage": "approve", "revision": "rollback"}


class ActionModule(Action):
    constraints = Constraints(required_if=[("operation", "approve", ("stage",))])

    async def execute(self, task: Task) -> Result:
        options = task.options
        command = Command(options["operation"], options["stage"], options["revision"])
        for option, operation in _ONLY_FOR.items():
            if options[option] is not None and command.operation != operation:
                raise InvalidInput(f"{option} goes only with operation: {operation}.")
        if command.operation == "status" and (task.check_mode or not options["wait"]):
            return await rollout_status(task)
        key = template_key(task)
        if task.check_mode:
            return _result(task, await preview_command(task.hub, key, command))
        outcome = await run_command(runner_for(task), key, command, wait=options["wait"])
        return _result(task, outcome) | _failure(task, outcome, command)


def _result(task: Task, outcome: CommandResult) -> Result:
    if task.options["operation"] == "approve" and has_failed(outcome.rollout.plan.bound.rollout_state.condition):
        subject = outcome.rollout.plan.workload.key
        task.warn(f"The rollout of {subject} has stopped, so no approval counts. Retry it, and approve it then.")
    return {"changed": outcome.changed, **outcome.rollout.to_json(), **preview_result(task, outcome.preview)}


def _failure(task: Task, outcome: CommandResult, command: Command) -> Result:
    run, condition = outcome.run, outcome.rollout.plan.bound.rollout_state.condition
    if run and not run.reached:
        verdict = "has failed" if all(entry.terminal for entry in run.unmet) else f"is not done {after_timeout(task)}"
        return {"failed": True, "msg": f"The rollout {verdict}.\n{run.causes}"}
    if task.options["wait"] and command.operation != "rollback" and condition and has_failed(condition):
        return {"failed": True, "msg": f"The rollout has stopped: {condition.message}"}
    return {}
