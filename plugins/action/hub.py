"""Runs the module `hub`."""

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.changes import with_changes
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._operations.hub import system_namespaces
from ..plugin_utils._operations.hub.conventions import set_conventions
from ..plugin_utils._operations.hub.install import install
from ..plugin_utils._operations.hub.record_labels import label_records
from ..plugin_utils._operations.hub.uninstall import uninstall
from ..plugin_utils._operations.requests.recorder import ChangeRecorder
from ..plugin_utils._operations.takeover.steps import Takeover


class ActionModule(Action):
    async def execute(self, task: Task) -> Result:
        if task.options["takeover"] and task.options["state"] == "absent":
            raise InvalidInput("takeover cannot be used with state: absent.")
        return await with_changes(task, _absent if task.options["state"] == "absent" else _present)


async def _present(task: Task, recorder: ChangeRecorder) -> Result:
    templates, hub_id = task.options["templates"], task.options["id"]
    namespaces = task.options["system_namespaces"]
    system_namespaces.require_allowable(namespaces or ())
    identity = None
    if task.options["takeover"]:
        takeover = Takeover(
            task.hub, recorder, task.progress, task.warn, task.member_access, task.options["allow_changes"]
        )
        identity = await takeover.run(templates, hub_id)
    identity = identity or await install(task.hub, recorder, templates, hub_id)
    await label_records(task.hub, recorder)
    if namespaces is not None:
        identity = await system_namespaces.allow(task.hub, identity, namespaces, recorder)
    if (conventions := task.options["karmada_conventions"]) is not None:
        identity = await set_conventions(task.hub, identity, recorder, on=conventions)
    return {
        "id": identity.id,
        "templates": identity.templates,
        "system_namespaces": list(identity.system_namespaces),
        "karmada_conventions": identity.karmada_conventions,
    }


async def _absent(task: Task, recorder: ChangeRecorder) -> Result:
    identity = await uninstall(task.hub, recorder, task.warn)
    return {"id": identity.id} if identity else {}
