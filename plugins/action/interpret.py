"""Runs the module `interpret`."""

import asyncio

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._api.redaction import redact
from ..plugin_utils._interpreters.lua import LuaPool
from ..plugin_utils._operations.interpret import interpret


class ActionModule(Action):
    libraries = ("lupa", "orjson")

    async def execute(self, task: Task) -> Result:
        folder = task.options["health_scripts"]
        options = {**task.options, "health_scripts": None if folder is None else task.files.find(folder, "files")}
        with LuaPool(workers=1) as lua:
            return redact(await asyncio.to_thread(interpret, lua, **options))
