"""Runs the module `workload_info`."""

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.filters import workload_filter
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._api.field_errors import listing
from ..plugin_utils._operations.info.reconcilers import add_reconcilers
from ..plugin_utils._operations.info.search import Found, find_workloads


class ActionModule(Action):
    async def execute(self, task: Task) -> Result:
        found = await find_workloads(task.hub, workload_filter(task.options))
        for kind, why in found.unreadable.items():
            task.warn(f"Templates of the kind {kind} could not be read: {why}")
        copies = (copy for workload in found.workloads for copy in workload["clusters"].items())
        await add_reconcilers(task.hub, copies, task.warn)
        unreadable = {str(kind): why for kind, why in found.unreadable.items()}
        return {"workloads": found.workloads, "unreadable": unreadable} | _application(task, found)


def _application(task: Task, found: Found) -> Result:
    """Its objects can all be healthy while it is not: one may be missing, or its task may have been killed."""
    name, namespace = task.options["application"], task.options["namespace"]
    if len(found.applications) > 1:
        namespaces = sorted(each["namespace"] for each in found.applications)
        raise InvalidInput(f"There is an application {name} in each of {listing(namespaces)}. Give namespace.")
    if name is not None and not found.applications:
        task.warn(f"There is no application {name}{f' in the namespace {namespace}' if namespace else ''}.")
    return {"application": found.applications[0]} if found.applications else {}
