"""What the modules with the fragment `flotilla.kube.rollout` share."""

from .._api.objects import Object, ObjectKey, group_of
from .._operations.info.reconcilers import add_reconcilers
from .._operations.rollout import get_status
from .task import Task


def template_key(task: Task) -> ObjectKey:
    options = task.options
    return ObjectKey(group_of(options["api_version"]), options["kind"], options["namespace"] or "", options["name"])


async def rollout_status(task: Task) -> Object:
    status = (await get_status(task.hub, template_key(task))).to_json()
    await add_reconcilers(task.hub, status["clusters"].items(), task.warn)
    return status
