"""Runs the module `rollout_info`."""

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.rollouts import ONE_SUBJECT, rollout_status


class ActionModule(Action):
    constraints = ONE_SUBJECT

    async def execute(self, task: Task) -> Result:
        return await rollout_status(task)
