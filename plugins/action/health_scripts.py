"""Runs the module `health_scripts`."""

import asyncio

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.changes import with_changes
from ..plugin_utils._api.kinds.customizations import Customization
from ..plugin_utils._api.objects import Object
from ..plugin_utils._interpreters.lua import LuaPool
from ..plugin_utils._operations.health_folder import read_health_scripts
from ..plugin_utils._operations.health_scripts import check_set_name, store_health_scripts
from ..plugin_utils._operations.requests.recorder import ChangeRecorder


class ActionModule(Action):
    constraints = Constraints(required_if=[("state", "present", ("src",))])

    async def execute(self, task: Task) -> Result:
        return await with_changes(task, _store)


async def _store(task: Task, recorder: ChangeRecorder) -> Result:
    name = task.options["name"]
    check_set_name(name)
    wanted = await _read(task) if task.options["state"] == "present" else []
    await store_health_scripts(task.hub, name, wanted, recorder)
    return {"kinds": sorted(str(Customization.parse(obj).group_kind) for obj in wanted)}


async def _read(task: Task) -> list[Object]:
    folder = task.files.find(task.options["src"], "files")
    with LuaPool(workers=1) as lua:
        return await asyncio.to_thread(read_health_scripts, folder, task.options["name"], lua, task.files.read)
