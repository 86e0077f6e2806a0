"""Runs the module `rollout`."""

from dataclasses import replace

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.rollouts import ONE_SUBJECT, rollout_status, rollout_subject
from ..plugin_utils._ansible.runs import runner_for
from ..plugin_utils._ansible.workload_result import after_timeout, preview_result
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._api.field_errors import listing
from ..plugin_utils._api.objects import ObjectKey
from ..plugin_utils._operations.preview import preview
from ..plugin_utils._operations.rollout.commands import CommandResult, get_status, preview_command, run_command
from ..plugin_utils._operations.rollout.restart import restart
from ..plugin_utils._operations.rollout.view import Rollout
from ..plugin_utils._planning.features.rollout.commands import Command
from ..plugin_utils._planning.features.rollout.revisions import has_failed

_ONLY_FOR = {"stage": "approve", "revision": "rollback"}


class ActionModule(Action):
    constraints = replace(ONE_SUBJECT, required_if=[("operation", "approve", ("stage",))])

    async def execute(self, task: Task) -> Result:
        options = task.options
        command = Command(options["operation"], options["stage"], options["revision"])
        for option, operation in _ONLY_FOR.items():
            if options[option] is not None and command.operation != operation:
                raise InvalidInput(f"{option} goes only with operation: {operation}.")
        if command.operation == "status" and (task.check_mode or not options["wait"]):
            return await rollout_status(task)
        key = ObjectKey.from_reference(await rollout_subject(task))
        await task.focus_on([key])
        restarted = await _restart(task, key) if command.operation == "restart" else {}
        if task.check_mode:
            previewed = await preview_command(task.hub, key, command, task.view)
            return _result(task, previewed, previewed.rollout) | restarted
        outcome, rollout = await run_command(runner_for(task), key, command, wait=options["wait"])
        return _result(task, outcome, rollout) | restarted | _failure(task, outcome, rollout)


async def _restart(task: Task, key: ObjectKey) -> Result:
    rollout = await get_status(task.hub, key, task.view)  # Nothing is written for what has no rollout to follow.
    templates = await restart(task.hub, rollout, task.view, check_mode=task.check_mode)
    if not task.check_mode:
        return {"changed": True}
    foreseen = preview_result(task, (await preview(task.hub, templates, view=task.view)).about(rollout.keys))
    return foreseen | {"changed": True}


def _result(task: Task, outcome: CommandResult, rollout: Rollout) -> Result:
    if task.options["operation"] == "approve" and has_failed(rollout.condition):
        task.warn(f"The rollout of {rollout.key} has stopped, so no approval counts. Retry it, and approve it then.")
    if task.options["operation"] == "retry" and (runs := rollout.failed_runs):
        task.warn(f"A retry does not run {listing(runs)} again. To do that, change its pod template, with recreate.")
    return {"changed": outcome.changed, **rollout.to_json(), **preview_result(task, outcome.preview)}


def _failure(task: Task, outcome: CommandResult, rollout: Rollout) -> Result:
    run, condition = outcome.run, rollout.condition
    if run and not run.reached:
        verdict = "has failed" if all(entry.terminal for entry in run.unmet) else f"is not done {after_timeout(task)}"
        return {"failed": True, "msg": f"The rollout {verdict}.\n{run.causes}"}
    was_asked_for = task.options["operation"] in ("rollback", "reject")
    if task.options["wait"] and not was_asked_for and condition and has_failed(condition):
        return {"failed": True, "msg": f"The rollout has stopped: {condition.message}"}
    return {}
