"""Runs the module `promote`."""

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.changes import with_changes
from ..plugin_utils._ansible.runs import runner_for
from ..plugin_utils._ansible.workload_result import wait_result
from ..plugin_utils._interpreters.lua import LuaPool
from ..plugin_utils._operations.promote.promote import await_adoption, hand_over, prepare_promotion
from ..plugin_utils._operations.promote.source_cluster import connect
from ..plugin_utils._operations.requests.recorder import ChangeRecorder


class ActionModule(Action):
    async def execute(self, task: Task) -> Result:
        return await with_changes(task, _promote)


async def _promote(task: Task, recorder: ChangeRecorder) -> Result:
    options, runner, access = task.options, runner_for(task), task.member_access
    async with connect(task.hub, options["cluster"], access, options["member_context"]) as source:
        live = await source.read(options["api_version"], options["kind"], options["namespace"], options["name"])
        with LuaPool() as lua:
            promotion = await prepare_promotion(
                task.hub, source, live, access, lua, dependencies=options["dependencies"]
            )
            task.warn(*promotion.warnings)
            await hand_over(promotion, recorder)
    result = {"objects": [classified.to_json() for classified in promotion.classifications.values()]}
    if task.check_mode or not promotion.handovers:
        return result
    run = await await_adoption(runner, promotion.handovers)
    message = "The templates are stored, and the next run carries on. The adoption is not complete"
    return result | wait_result(task, run, message)
