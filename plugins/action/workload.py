"""Runs the module `workload`."""

from __future__ import annotations

from collections.abc import Sequence

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.deliveries import as_many_as_fit, delivered, foreseen_pending, recorded, wait_options
from ..plugin_utils._ansible.runs import engine_options
from ..plugin_utils._ansible.sources import read_sources
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._api.manifests import Manifest
from ..plugin_utils._api.objects import Object, ObjectKey
from ..plugin_utils._operations.info.workloads import workload_report
from ..plugin_utils._operations.preview import preview
from ..plugin_utils._operations.requests.recorder import ChangeRecorder
from ..plugin_utils._operations.run.scope import WaitResult
from ..plugin_utils._operations.workload.apply import prepare, store
from ..plugin_utils._operations.workload.delete import delete_wave, prepare_removal, remove
from ..plugin_utils._operations.workload.wait import wait_until_ready
from ..plugin_utils._planning.selection.generated_policy import InlinePlacement
from ..plugin_utils._planning.workload.status import HEALTHY

_REPORT_BYTES = 300_000


class ActionModule(Action):
    constraints = Constraints(required_one_of=[("definition", "src", "template")])

    async def execute(self, task: Task) -> Result:
        return await recorded(task, _present if task.options["state"] == "present" else _absent)


async def _present(task: Task, recorder: ChangeRecorder) -> Result:
    run_options = engine_options(task)
    apply_plan = await prepare(
        task.hub, _manifests(task), task.options["namespace"], _placement(task), run_options.access
    )
    stored = [write.after for write in apply_plan.needed]
    own = [write.item.key for write in apply_plan.writes]
    foreseen = await _foresee(task, stored, [ObjectKey.of(policy) for policy in apply_plan.superseded], own)
    await store(task.hub, apply_plan, recorder)
    if task.check_mode:
        return foreseen
    outcome = await wait_until_ready(task.hub, apply_plan, run_options, wait_options(task), task.progress)
    return foreseen | _result(task, outcome, "The workloads are not healthy")


async def _absent(task: Task, recorder: ChangeRecorder) -> Result:
    run_options, placement = engine_options(task), _placement(task)
    preserving = placement is not None and placement.preserve_on_deletion
    removal = await prepare_removal(task.hub, _manifests(task), task.options["namespace"], preserving=preserving)
    for entry in removal.unserved:
        task.warn(f"{entry}: the hub does not serve this kind, so there is nothing to delete.")
    foreseen = await _foresee(task, [], [entry.key for entry in removal.entries])
    if task.check_mode:
        for kept in removal.kept:
            task.warn(str(kept))
        for wave in removal.waves:
            await delete_wave(task.hub, removal, wave, recorder)
        return foreseen
    outcome = await remove(task.hub, removal, recorder, run_options, wait_options(task), task.progress)
    return foreseen | _result(task, outcome, "The workloads have not gone")


def _manifests(task: Task) -> list[Manifest]:
    if manifests := read_sources(task):
        return manifests
    raise InvalidInput("definition holds no Kubernetes object.")


def _placement(task: Task) -> InlinePlacement | None:
    given = task.options["placement"]
    return (
        None
        if given is None
        else InlinePlacement(**{name: value for name, value in given.items() if value is not None})
    )


async def _foresee(
    task: Task, stored: Sequence[Object], deleted: Sequence[ObjectKey], own: Sequence[ObjectKey] = ()
) -> Result:
    if not (task.check_mode or task.diff):
        return {}
    foreseen = await preview(task.hub, stored, deleted)
    for warning in foreseen.warnings:
        task.warn(warning)
    result = {"changed": foreseen.changed, "diff": foreseen.diff() if task.diff else [], **foreseen.to_json()}
    return result | foreseen_pending(task, foreseen.about(own).refusals) if task.check_mode and own else result


def _result(task: Task, outcome: WaitResult, message: str) -> Result:
    plans = sorted(outcome.plans, key=lambda plan: plan.summary.holds(HEALTHY))
    reports = as_many_as_fit((workload_report(plan, outcome.snapshot) for plan in plans), _REPORT_BYTES)
    result = delivered(task, outcome.run, outcome.unmet, message)
    return result | {"workloads": reports, "workload_count": len(plans)}
