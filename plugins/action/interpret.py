"""Runs the module `interpret`."""

import asyncio

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._api.redaction import redact
from ..plugin_utils._interpreters.lua import LuaPool
from ..plugin_utils._operations.interpret import interpret


class ActionModule(Action):
    libraries = ("lupa", "orjson")

    async def execute(self, task: Task) -> Result:
        with LuaPool(workers=1) as lua:
            return redact(await asyncio.to_thread(interpret, lua, **task.options))
