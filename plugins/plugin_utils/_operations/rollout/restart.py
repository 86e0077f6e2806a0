"""Restarts pods as `kubectl rollout restart` does: by an annotation in their template, which makes a new revision."""

from dataclasses import replace

from ..._api import names
from ..._api.editing import with_value
from ..._api.errors import InvalidInput
from ..._api.kinds.applications import ApplicationName, Entry, owner_of
from ..._api.objects import Object
from ..._api.resources import APPLICATION, RESTARTABLE_KINDS
from ..._api.times import format_micro_time
from ..._kube.client import Client
from ..._planning.state.view import View
from ..admission.rights import Right, require_rights
from ..application.claims import Claims
from ..application.departures import read_entries
from ..application.record import begin_storing, entry_for, in_order, require_application, update
from ..requests.batch import gather_or_cancel
from ..storage.edits import edited, patch_template
from ..workload.rights import right_to
from .view import Rollout


async def restart(hub: Client, rollout: Rollout, view: View, *, check_mode: bool) -> list[Object]:
    """Returns the templates as they are then."""
    key, subject = rollout.key, rollout.subject
    if rollout.progress.has_failed:
        raise InvalidInput(
            f"The rollout of {key} has stopped ({rollout.progress.failure}), and a restart would send that revision "
            "to the members again. First put back or correct its source, or use operation: retry."
        )
    name = ApplicationName(key.namespace, key.name)
    application = await require_application(hub, name) if key.group_kind == APPLICATION.group_kind else None
    if application and application.storing:
        raise InvalidInput(f"A task is storing the objects of {key}, or was stopped at that. Run that task first.")
    entries = [entry for entry in (application.entries if application else [Entry(subject)]) if not entry.retired]
    found = await read_entries(
        Claims(hub, name), [each for each in entries if each.key.group_kind in RESTARTABLE_KINDS]
    )
    own = [each for each in found.values() if application is None or owner_of(each.body) == name]
    if not own:
        raise InvalidInput(
            f"{key}: only a Deployment, a StatefulSet or a DaemonSet can be restarted, and there is none."
        )
    path = ("spec", "template", "metadata", "annotations", names.RESTARTED_ANNOTATION)
    patch = with_value({}, path, format_micro_time(hub.now()))
    if check_mode:
        return [edited(each.body, patch) for each in own]
    record = [Right("patch", APPLICATION, *name)] if application else []
    await require_rights(hub, view, [*record, *(right_to("patch", each.resource, each.body) for each in own)])
    storing = await begin_storing(hub, application) if application else None
    templates = await gather_or_cancel(lambda each: patch_template(hub, each.resource, each.body, patch), own)
    if storing:
        # The others may have been edited on the hub since their task, which is no reason to wait.
        renewed = in_order(
            [
                *(replace(entry, digest="", generation=0) if entry.is_template else entry for entry in storing.entries),
                *map(entry_for, templates),
            ]
        )
        await update(hub, storing, lambda latest: replace(latest, entries=renewed, storing=False))
    return templates
