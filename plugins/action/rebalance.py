"""Runs the module `rebalance`."""

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.filters import workload_filter
from ..plugin_utils._ansible.runs import runner_for
from ..plugin_utils._ansible.workload_result import after_timeout, preview_result
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._api.objects import Object, ObjectKey, group_of
from ..plugin_utils._fleet.hub_queries import placed_api_version
from ..plugin_utils._operations.rebalance import Selection, preview_rebalance, rebalance


class ActionModule(Action):
    async def execute(self, task: Task) -> Result:
        selection, runner = await _selection(task), runner_for(task)
        outcome = await (preview_rebalance(task.hub, selection) if task.check_mode else rebalance(runner, selection))
        if not outcome.moves:
            task.warn("No placed workload matches, so nothing was rebalanced.")
        for key, move in outcome.moves.items():
            if move.message:
                task.warn(f"{key} stays where it is: {move.message}")
        result = {
            "changed": any(move.changed for move in outcome.moves.values()),
            "workloads": [move.to_json() for move in outcome.moves.values()],
            "pending": outcome.run.to_json()["pending"] if outcome.run else [],
            **preview_result(task, outcome.preview),
        }
        if outcome.run and not outcome.run.reached:
            result |= {"failed": True, "msg": f"The rebalance is not done {after_timeout(task)}.\n{outcome.run.causes}"}
        return result


async def _key(task: Task, entry: Object) -> ObjectKey:
    named = entry["kind"], entry["namespace"] or "", entry["name"]
    return ObjectKey(group_of(entry["api_version"] or await placed_api_version(task.hub, *named)), *named)


async def _selection(task: Task) -> Selection:
    listed = task.options["workloads"]
    references = frozenset([await _key(task, entry) for entry in listed or ()])
    selection = Selection(references, workload_filter(task.options))
    # An empty list is most likely a search that found nothing, and must not come to mean everything.
    if listed == [] or (selection == Selection() and not task.options["all"]):
        raise InvalidInput("No workload is chosen. Give workloads or a filter such as namespace, or else `all: true`.")
    return selection
