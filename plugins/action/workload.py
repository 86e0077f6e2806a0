"""Runs the module `workload`."""

from collections.abc import Iterable, Sequence

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.applications import release_options, render, stored_application
from ..plugin_utils._ansible.changes import with_hub_changes
from ..plugin_utils._ansible.result_size import WORKLOADS_BYTES, as_many_as_fit
from ..plugin_utils._ansible.runs import runner_for
from ..plugin_utils._ansible.workload_result import abridged, predicted_result, wait_result
from ..plugin_utils._api.conditions import ConditionType
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._api.field_errors import explain
from ..plugin_utils._api.kinds.applications import Application, ApplicationName, owner_of
from ..plugin_utils._api.objects import Object, ObjectKey
from ..plugin_utils._engine import Pending
from ..plugin_utils._operations.admission.rights import Right, require_rights
from ..plugin_utils._operations.application.annotations import check_unnamed
from ..plugin_utils._operations.application.record import describe_missing, visible_applications
from ..plugin_utils._operations.application.release import prepare_release
from ..plugin_utils._operations.application.removal import RemovalPlan, clean_up
from ..plugin_utils._operations.application.rights import rights_to_release, rights_to_remove
from ..plugin_utils._operations.application.wait import wait_for_release, wait_for_removal
from ..plugin_utils._operations.info.workloads import application_report, workload_report
from ..plugin_utils._operations.member_dry_run import dry_run_on_members
from ..plugin_utils._operations.preview import preview
from ..plugin_utils._operations.rendering.release import Release
from ..plugin_utils._operations.requests.recorder import ChangeRecorder
from ..plugin_utils._operations.run.scope import WaitResult
from ..plugin_utils._operations.workload.apply import prepare, store
from ..plugin_utils._operations.workload.delete import prepare_removal, remove
from ..plugin_utils._operations.workload.rights import rights_to_delete, rights_to_store
from ..plugin_utils._operations.workload.wait import wait_until_ready
from ..plugin_utils._planning.selection.generated_policy import InlinePlacement

_SOURCES = ("definition", "src", "template", "helm", "kustomize")


class ActionModule(Action):
    constraints = Constraints(
        required_one_of=[(*_SOURCES, "name")],
        required_if=[("state", "present", _SOURCES, True)],
        required_by={"prune": ["name"], "depends_on": ["name"]},
    )

    async def execute(self, task: Task) -> Result:
        return abridged(await with_hub_changes(task, _ensure))


async def _ensure(task: Task, recorder: ChangeRecorder) -> Result:
    runner_for(task)  # A bad option must fail the task before anything is written.
    application, is_present = await stored_application(task), task.options["state"] == "present"
    if application is None:
        return await (_present if is_present else _absent)(task, recorder)
    return await (_release if is_present else _uninstall)(task, application, recorder)


async def _present(task: Task, recorder: ChangeRecorder) -> Result:
    options, manifests = task.options, (await _rendered(task, None)).manifests
    restarts = options["restart_on_config_change"]
    apply_plan = await prepare(
        task.hub,
        manifests,
        options["namespace"],
        _placement(task),
        task.member_access,
        restart_on_config_change=restarts,
    )
    task.warn(*check_unnamed([write.item for write in apply_plan.writes]), *apply_plan.warnings)
    own = [write.item.key for write in apply_plan.writes]
    await _begin(task, own, rights_to_store(apply_plan))
    previewed = await _preview(task, apply_plan.foreseen, apply_plan.deleted, own)
    await store(apply_plan, recorder)
    if task.check_mode:
        return previewed
    outcome = await wait_until_ready(runner_for(task), apply_plan, wait=options["wait"])
    return previewed | _result(task, outcome, "The workloads are not healthy")


async def _absent(task: Task, recorder: ChangeRecorder) -> Result:
    manifests = (await _rendered(task, None)).manifests
    removal = await prepare_removal(task.hub, manifests, task.options["namespace"], preserving=_is_preserving(task))
    for entry in removal.unserved:
        task.warn(f"{entry}: the hub does not serve this kind, so there is nothing to delete.")
    for entry in removal.entries:
        if owner := owner_of(removal.present.get(entry.key)):
            task.warn(f"{entry.key} belongs to {owner.key}. Drop it from that source too, and run its task.")
    await _begin(task, [entry.key for entry in (*removal.entries, *removal.unserved)], rights_to_delete(removal))
    previewed = await _preview(task, [], [entry.key for entry in removal.entries])
    if task.check_mode:
        task.warn(*map(str, removal.kept))
        await removal.foresee(recorder)
        return previewed
    outcome = await remove(runner_for(task), removal, recorder, wait=task.options["wait"])
    return previewed | _result(task, outcome, "The workloads have not gone")


async def _release(task: Task, application: Application, recorder: ChangeRecorder) -> Result:
    rendered = await _rendered(task, application)
    options = release_options(task, rendered)
    release = await prepare_release(
        task.hub, application, rendered.manifests, _placement(task), task.member_access, options
    )
    task.warn(*release.warnings)
    await _begin(task, release.keys, await rights_to_release(release))
    previewed = await _preview(task, release.foreseen, release.deleted, release.keys)
    await release.store(recorder)
    if task.check_mode:
        return previewed
    outcome = await wait_for_release(runner_for(task), release, wait=task.options["wait"])
    await clean_up(runner_for(task), outcome, recorder)
    return previewed | _result(task, outcome, f"{application.key} is not healthy")


async def _uninstall(task: Task, application: Application, recorder: ChangeRecorder) -> Result:
    if not application.stored:
        return await _nothing_to_remove(task, application.name)
    prune = task.options["prune"] is not False
    removal = await RemovalPlan.of(task.hub, application, prune=prune, preserving=_is_preserving(task))
    await _begin(task, [application.key, *application.by_key], await rights_to_remove(removal))
    previewed = await _preview(task, removal.foreseen, removal.deleted, [application.key, *application.by_key])
    await removal.store(recorder)
    if task.check_mode:
        return previewed
    outcome = await wait_for_removal(runner_for(task), removal, wait=task.options["wait"])
    await clean_up(runner_for(task), outcome, recorder)
    return previewed | _result(task, outcome, f"{application.key} has not gone")


async def _nothing_to_remove(task: Task, name: ApplicationName) -> Result:
    """A second removal looks the same as a mistake, so only a forgotten namespace is warned of."""
    others = [each.name for each in await visible_applications(task.hub, name.namespace)]
    message = describe_missing(name, others)
    if "namespace" not in task.given and any(other.name == name.name for other in others):
        task.warn(message)
    return {"msg": message}


async def _begin(task: Task, keys: Sequence[ObjectKey], rights: Iterable[Right]) -> None:
    """Before the first write."""
    await task.focus_on(keys)
    if not task.check_mode:
        await require_rights(task.hub, task.view, rights)


async def _rendered(task: Task, application: Application | None) -> Release:
    release = await render(task, application, _placement(task))
    if not release.manifests:
        raise InvalidInput("definition holds no Kubernetes object.")
    return release


def _placement(task: Task) -> InlinePlacement | None:
    given = task.options["placement"]
    if given is None:
        return None
    return InlinePlacement(**{name: value for name, value in given.items() if value is not None})


def _is_preserving(task: Task) -> bool:
    placement = _placement(task)
    return placement is not None and placement.preserve_on_deletion


async def _preview(
    task: Task, stored: Sequence[Object], deleted: Sequence[ObjectKey], own: Sequence[ObjectKey] = ()
) -> Result:
    if not (task.check_mode or task.diff):
        return {}
    access = task.member_access if own and task.check_mode else None
    previewed = await preview(task.hub, stored, deleted, view=task.view, access=access, measured=set(own))
    if not (own and task.check_mode):
        return predicted_result(task, previewed, None, about=own or deleted)
    previewed = await dry_run_on_members(task.hub, task.member_access, previewed, previewed.about(own).outcomes.keys())
    ours = previewed.about(own)
    pending = [*ours.refusals, *ours.unplaced]
    return predicted_result(task, previewed, pending, about=own) | _verdict(task, ours.refusals)


def _verdict(task: Task, refusals: Sequence[Pending]) -> Result:
    """Check mode fails where the run would be certain to."""
    final = [entry for entry in refusals if entry.terminal]
    return {"failed": task.options["wait"], "msg": f"Members would refuse this.\n{explain(final)}"} if final else {}


def _result(task: Task, outcome: WaitResult, message: str) -> Result:
    plans = sorted(outcome.plans, key=lambda plan: plan.summary.holds(ConditionType.HEALTHY))
    reports = as_many_as_fit((workload_report(plan, outcome.snapshot) for plan in plans), WORKLOADS_BYTES)
    result = wait_result(task, outcome.run, message) | {"workloads": reports, "workload_count": len(plans)}
    is_kept = outcome.application and not outcome.application.stored.removing
    return result | (
        {"application": application_report(outcome.application)} if outcome.application and is_kept else {}
    )
