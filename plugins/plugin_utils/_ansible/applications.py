"""Turns the options of `workload` and `plan` into a release, and for a task with a name into its application's."""

from .._api.errors import InvalidInput
from .._api.kinds.applications import Application, ApplicationName
from .._fleet.hub_view import read_clusters
from .._operations.application.release import ReleaseOptions, open_application
from .._operations.rendering.members import MemberProfile, member_profiles
from .._operations.rendering.release import Release
from .._planning.selection.generated_policy import InlinePlacement
from .sources import read_release
from .task import Task


def application_name(task: Task) -> ApplicationName | None:
    name = task.options["name"]
    return None if name is None else ApplicationName(task.options["namespace"] or "default", name)


async def stored_application(task: Task) -> Application | None:
    name = application_name(task)
    return None if name is None else await open_application(task.hub, name)


async def render(task: Task, application: Application | None, placement: InlinePlacement | None = None) -> Release:
    """All of the task's objects, for the hub's members."""
    members: list[MemberProfile] = []
    if task.options["helm"] is not None:
        clusters = await read_clusters(task.hub)
        members = member_profiles(each for each in clusters if placement is None or placement.allows(each))
    is_installed = application is not None and application.stored and not application.removing
    release = await read_release(task, members, application.rendering if application and is_installed else None)
    task.warn(*release.warnings)
    if release.needs_name and application is None and task.options.get("state") != "absent":
        raise InvalidInput(f"Give the task a name: {release.needs_name}.")
    return release


def release_options(task: Task, release: Release) -> ReleaseOptions:
    options, namespace = task.options, task.options["namespace"] or "default"
    return ReleaseOptions(
        prune=options.get("prune") is not False,
        depends_on=[ApplicationName.parse(each, namespace) for each in options.get("depends_on") or ()],
        restart_on_config_change=bool(options["restart_on_config_change"]),
        rendering=release.state,
    )
