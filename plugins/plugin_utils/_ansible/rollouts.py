"""What the modules with the fragment `flotilla.kube.rollout` share."""

from .._api.objects import GroupKind, Object, ObjectKey, reference_to
from .._api.patches import sparse
from .._api.resources import APPLICATION, RESTARTABLE_KINDS
from .._fleet.hub_queries import placed_api_version
from .._operations.info.reconcilers import add_reconcilers
from .._operations.rollout.commands import get_status
from .action import Constraints
from .task import Task

ONE_SUBJECT = Constraints(required_one_of=[("name", "application")], mutually_exclusive=[("name", "application")])


async def rollout_subject(task: Task) -> Object:
    """A reference to the template, or to the Application."""
    options = task.options
    if options["application"] is not None:
        return reference_to(APPLICATION.new(options["application"], options["namespace"] or "default"))
    api_version, kind, name = options["api_version"], options["kind"], options["name"]
    if "kind" in task.given and "api_version" not in task.given and GroupKind("apps", kind) not in RESTARTABLE_KINDS:
        api_version = await placed_api_version(task.hub, kind, options["namespace"] or "", name)
    return {"apiVersion": api_version, "kind": kind, **sparse({"namespace": options["namespace"]}), "name": name}


async def rollout_status(task: Task) -> Object:
    key = ObjectKey.from_reference(await rollout_subject(task))
    await task.focus_on([key])
    status = (await get_status(task.hub, key, task.view)).to_json()
    await add_reconcilers(task.hub, status["clusters"].items(), task.warn)
    return status
