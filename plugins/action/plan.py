"""Runs the module `plan`."""

import asyncio

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.applications import release_options, render, stored_application
from ..plugin_utils._ansible.sources import read_release
from ..plugin_utils._ansible.workload_result import preview_result
from ..plugin_utils._api.editing import without
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._api.redaction import redact
from ..plugin_utils._operations.info.plans import drill_entries, plan_entries
from ..plugin_utils._operations.plan import plan_offline, plan_on_hub, plan_release, unreached_namespaces
from ..plugin_utils._operations.preview import Preview
from ..plugin_utils._operations.rendering.store import OfflineStore


class ActionModule(Action):
    constraints = Constraints(required_by={"restart_on_config_change": ["name"]})

    async def execute(self, task: Task) -> Result:
        if task.options["offline"]:
            preview, result = await _offline(task), {}
        else:
            preview = await _on_hub(task)
            task.warn(*(str(change) for change in preview.changes if change.refusal))
            result = without(preview_result(task, preview), "diff")
        task.warn(*preview.warnings)
        if preview.drills:
            result |= {"drills": drill_entries(preview.drills)}
            task.warn(*preview.drills.warnings)
        if preview.autoscalings:
            result |= {"autoscalers": [each.to_json() for each in preview.autoscalings]}
        entries = [{**entry, "manifests": redact(entry["manifests"])} for entry in plan_entries(preview)]
        return {**result, "workloads": entries}


async def _on_hub(task: Task) -> Preview:
    if task.options["system_namespaces"]:
        raise InvalidInput("system_namespaces needs offline: true. A hub has its own, set by flotilla.kube.hub.")
    application = await stored_application(task)
    release = await render(task, application)
    access, drill = task.member_access, task.options["drill"]
    if application is not None:
        options = release_options(task, release)
        return await plan_release(task.hub, application, release.manifests, access, options, drill)
    return await plan_on_hub(task.hub, release.manifests, task.options["namespace"], access, drill)


async def _offline(task: Task) -> Preview:
    release = await read_release(task, (), None, OfflineStore())
    manifests, namespace, allowed = release.manifests, task.options["namespace"], task.options["system_namespaces"]
    if not manifests:
        raise InvalidInput("An offline plan needs objects: give definition, src, template, helm or kustomize.")
    preview = await asyncio.to_thread(plan_offline, manifests, namespace, allowed, task.options["drill"])
    task.warn(*release.warnings)
    for name in unreached_namespaces(manifests, namespace, allowed):
        task.warn(f"Templates in {name} are left out. If the hub allows them, list it in system_namespaces.")
    for policy in preview.idle_policies:
        task.warn(f"{policy} governs none of the given templates. Check its namespace and resourceSelectors.")
    return preview
