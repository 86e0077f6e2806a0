"""Runs the module `rollout_info`."""

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.rollouts import rollout_status


class ActionModule(Action):
    async def execute(self, task: Task) -> Result:
        return await rollout_status(task)
