"""Runs the module `workload`."""

from collections.abc import Sequence

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.changes import with_hub_changes
from ..plugin_utils._ansible.result_size import WORKLOADS_BYTES, as_many_as_fit
from ..plugin_utils._ansible.runs import runner_for
from ..plugin_utils._ansible.sources import read_sources
from ..plugin_utils._ansible.workload_result import predicted_result, wait_result
from ..plugin_utils._api.conditions import ConditionType
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._api.field_errors import explain
from ..plugin_utils._api.manifests import Manifest
from ..plugin_utils._api.objects import Object, ObjectKey
from ..plugin_utils._engine import Pending
from ..plugin_utils._operations.info.workloads import workload_report
from ..plugin_utils._operations.member_dry_run import dry_run_on_members
from ..plugin_utils._operations.preview import preview
from ..plugin_utils._operations.requests.recorder import ChangeRecorder
from ..plugin_utils._operations.run.scope import WaitResult
from ..plugin_utils._operations.workload.apply import prepare, store
from ..plugin_utils._operations.workload.delete import delete_wave, prepare_removal, remove
from ..plugin_utils._operations.workload.wait import wait_until_ready
from ..plugin_utils._planning.selection.generated_policy import InlinePlacement


class ActionModule(Action):
    constraints = Constraints(required_one_of=[("definition", "src", "template")])

    async def execute(self, task: Task) -> Result:
        return await with_hub_changes(task, _present if task.options["state"] == "present" else _absent)


async def _present(task: Task, recorder: ChangeRecorder) -> Result:
    runner, namespace = runner_for(task), task.options["namespace"]
    apply_plan = await prepare(task.hub, _manifests(task), namespace, _placement(task), task.member_access)
    stored = [write.after for write in apply_plan.needed]
    own = [write.item.key for write in apply_plan.writes]
    previewed = await _preview(task, stored, [ObjectKey.of(policy) for policy in apply_plan.superseded], own)
    await store(apply_plan, recorder)
    if task.check_mode:
        return previewed
    outcome = await wait_until_ready(runner, apply_plan, wait=task.options["wait"])
    return previewed | _result(task, outcome, "The workloads are not healthy")


async def _absent(task: Task, recorder: ChangeRecorder) -> Result:
    runner, placement = runner_for(task), _placement(task)
    preserving = placement is not None and placement.preserve_on_deletion
    removal = await prepare_removal(task.hub, _manifests(task), task.options["namespace"], preserving=preserving)
    for entry in removal.unserved:
        task.warn(f"{entry}: the hub does not serve this kind, so there is nothing to delete.")
    previewed = await _preview(task, [], [entry.key for entry in removal.entries])
    if task.check_mode:
        task.warn(*map(str, removal.kept))
        for wave in removal.waves:
            await delete_wave(removal, wave, recorder)
        return previewed
    outcome = await remove(runner, removal, recorder, wait=task.options["wait"])
    return previewed | _result(task, outcome, "The workloads have not gone")


def _manifests(task: Task) -> list[Manifest]:
    if manifests := read_sources(task):
        return manifests
    raise InvalidInput("definition holds no Kubernetes object.")


def _placement(task: Task) -> InlinePlacement | None:
    given = task.options["placement"]
    if given is None:
        return None
    return InlinePlacement(**{name: value for name, value in given.items() if value is not None})


async def _preview(
    task: Task, stored: Sequence[Object], deleted: Sequence[ObjectKey], own: Sequence[ObjectKey] = ()
) -> Result:
    if not (task.check_mode or task.diff):
        return {}
    previewed = await preview(task.hub, stored, deleted)
    if not (own and task.check_mode):
        return predicted_result(task, previewed, None, about=own or deleted)
    previewed = await dry_run_on_members(task.hub, task.member_access, previewed, previewed.about(own).outcomes.keys())
    refusals = previewed.about(own).refusals
    return predicted_result(task, previewed, refusals, about=own) | _verdict(task, refusals)


def _verdict(task: Task, refusals: Sequence[Pending]) -> Result:
    """Check mode fails where the run would be certain to."""
    final = [entry for entry in refusals if entry.terminal]
    return {"failed": task.options["wait"], "msg": f"Members would refuse this.\n{explain(final)}"} if final else {}


def _result(task: Task, outcome: WaitResult, message: str) -> Result:
    plans = sorted(outcome.plans, key=lambda plan: plan.summary.holds(ConditionType.HEALTHY))
    reports = as_many_as_fit((workload_report(plan, outcome.snapshot) for plan in plans), WORKLOADS_BYTES)
    result = wait_result(task, outcome.run, message)
    return result | {"workloads": reports, "workload_count": len(plans)}
