"""Runs the module `plan`."""

import asyncio

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.sources import read_sources
from ..plugin_utils._ansible.workload_result import preview_result
from ..plugin_utils._api.editing import without
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._api.redaction import redact
from ..plugin_utils._operations.info.plans import plan_entries
from ..plugin_utils._operations.plan import plan_offline, plan_on_hub, unreached_namespaces


class ActionModule(Action):
    async def execute(self, task: Task) -> Result:
        manifests, namespace = read_sources(task), task.options["namespace"]
        allowed = task.options["system_namespaces"]
        if not task.options["offline"]:
            if allowed:
                raise InvalidInput(
                    "system_namespaces needs offline: true. A hub has its own, set by flotilla.kube.hub."
                )
            preview = await plan_on_hub(task.hub, manifests, namespace, task.member_access)
            task.warn(*(str(change) for change in preview.changes if change.refusal))
            result = without(preview_result(task, preview), "diff")
        elif manifests:
            preview, result = await asyncio.to_thread(plan_offline, manifests, namespace, allowed), {}
            for name in unreached_namespaces(manifests, namespace, allowed):
                task.warn(f"Templates in {name} are left out. If the hub allows them, list it in system_namespaces.")
            for policy in preview.idle_policies:
                task.warn(f"{policy} governs none of the given templates. Check its namespace and resourceSelectors.")
        else:
            raise InvalidInput("An offline plan needs objects: give definition, src or template.")
        task.warn(*preview.warnings)
        entries = [{**entry, "manifests": redact(entry["manifests"])} for entry in plan_entries(preview)]
        return {**result, "workloads": entries}
