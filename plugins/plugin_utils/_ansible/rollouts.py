"""What the modules with the fragment `flotilla.kube.rollout` share."""

from .._api.objects import Object, ObjectKey, reference_to
from .._api.patches import sparse
from .._api.resources import APPLICATION
from .._operations.info.reconcilers import add_reconcilers
from .._operations.rollout.commands import get_status
from .action import Constraints
from .task import Task

ONE_SUBJECT = Constraints(required_one_of=[("name", "application")], mutually_exclusive=[("name", "application")])


def rollout_subject(task: Task) -> Object:
    """A reference to the template, or to the Application."""
    options = task.options
    if options["application"] is not None:
        return reference_to(APPLICATION.new(options["application"], options["namespace"] or "default"))
    scope = sparse({"namespace": options["namespace"]})
    return {"apiVersion": options["api_version"], "kind": options["kind"], **scope, "name": options["name"]}


async def rollout_status(task: Task) -> Object:
    status = (await get_status(task.hub, ObjectKey.from_reference(rollout_subject(task)))).to_json()
    await add_reconcilers(task.hub, status["clusters"].items(), task.warn)
    return status
