"""Runs the module `work`."""

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.changes import with_hub_changes
from ..plugin_utils._ansible.runs import runner_for
from ..plugin_utils._ansible.workload_result import wait_result
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._api.kinds.works import Work
from ..plugin_utils._api.manifests import manifests_from
from ..plugin_utils._operations.requests.recorder import ChangeRecorder
from ..plugin_utils._operations.work import StandaloneWork


class ActionModule(Action):
    constraints = Constraints(required_if=[("state", "present", ("manifests",))])

    async def execute(self, task: Task) -> Result:
        return await with_hub_changes(task, _ensure)


async def _ensure(task: Task, recorder: ChangeRecorder) -> Result:
    options, runner = task.options, runner_for(task)
    present = options["state"] == "present"
    if present and options["wait"] and options["suspend"]:
        raise InvalidInput("wait cannot be used with suspend: a suspended Work is not applied.")
    target = await StandaloneWork.find(task.hub, options["cluster"], options["name"])
    if present:
        await target.put(await _wanted(task, target), recorder)
    else:
        await target.delete(recorder, preserve=options["preserve_on_deletion"])
    if task.check_mode:
        return {}
    run = await target.dispatch(runner, present=present, wait=options["wait"])
    return wait_result(task, run, "The Work is not healthy" if present else "The Work has not gone")


async def _wanted(task: Task, target: StandaloneWork) -> Work:
    manifests = manifests_from(task.options["manifests"], "manifests")
    # An empty list is most likely a lookup that found nothing, and would take everything off the member.
    if not manifests:
        raise InvalidInput("manifests holds no Kubernetes object. To remove the Work, use state: absent.")
    return Work(
        cluster=target.member,
        name=target.name,
        manifests=await target.checked(manifests, task.member_access, task.warn),
        overwrite=task.options["conflict_resolution"] == "overwrite",
        suspended=task.options["suspend"],
        preserve=task.options["preserve_on_deletion"],
    )
