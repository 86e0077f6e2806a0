# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""Runs or checks a resource interpreter."""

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
