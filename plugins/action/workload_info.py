"""Runs the module `workload_info`."""

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.filters import workload_filter
from ..plugin_utils._operations.info.reconcilers import add_reconcilers
from ..plugin_utils._operations.info.search import find_workloads


class ActionModule(Action):
    async def execute(self, task: Task) -> Result:
        found = await find_workloads(task.hub, workload_filter(task.options))
        for kind, why in found.unreadable.items():
            task.warn(f"Templates of the kind {kind} could not be read: {why}")
        copies = (copy for workload in found.workloads for copy in workload["clusters"].items())
        await add_reconcilers(task.hub, copies, task.warn)
        return {"workloads": found.workloads, "unreadable": {str(kind): why for kind, why in found.unreadable.items()}}
