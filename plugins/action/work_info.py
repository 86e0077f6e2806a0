"""Runs the module `work_info`."""

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.filters import workload_filter
from ..plugin_utils._operations.info.reconcilers import add_reconcilers
from ..plugin_utils._operations.info.works import find_works


class ActionModule(Action):
    async def execute(self, task: Task) -> Result:
        holding = workload_filter({**task.options, "name": task.options["object_name"]})
        works = await find_works(task.hub, task.options["name"], holding)
        await add_reconcilers(task.hub, ((work["cluster"], work) for work in works), task.warn)
        return {"works": works}
