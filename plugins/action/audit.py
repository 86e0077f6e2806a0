"""Runs the module `audit`."""

import asyncio
from collections.abc import Sequence

from ..plugin_utils._ansible.action import Action, Result, Task, failure
from ..plugin_utils._ansible.audit_result import audit_result, drills_result, repair_diff, repair_result
from ..plugin_utils._ansible.runs import engine_options
from ..plugin_utils._api.errors import FlotillaError
from ..plugin_utils._api.field_errors import counted, explain, listing
from ..plugin_utils._fleet.hub_identity import read_identity
from ..plugin_utils._interpreters.lua import LuaPool
from ..plugin_utils._operations.audit.collect import Audit, Auditor
from ..plugin_utils._operations.audit.drills import run_drills
from ..plugin_utils._operations.audit.repair import Repair, RepairPlan, plan_repair
from ..plugin_utils._planning.audit.finding import Finding, FindingType
from ..plugin_utils._planning.audit.repair_plan import RepairOptions


class ActionModule(Action):
    async def execute(self, task: Task) -> Result:
        if task.options["repair"]:
            await read_identity(task.hub)  # Refuses Karmada.
        with LuaPool() as lua:
            recheck_after, agent_max_age = task.options["recheck_after"], task.options["agent_max_age"]
            auditor = Auditor(task.hub, engine_options(task), lua, task.progress, recheck_after, agent_max_age)
            audit = await auditor.audit()
            _warn_of_unsearched_members(task, audit)
            if task.options["repair"]:
                result = await _plan_and_repair(task, auditor, audit)
            else:
                result = audit_result(audit) | _fail_on(task, audit.result.findings)
            if scopes := list(dict.fromkeys(task.options["drill"])):
                task.progress(f"drilling the outage of each {' and '.join(scopes)}")
                drills = await asyncio.to_thread(run_drills, audit.snapshot, lua, scopes, task.options["drill_timeout"])
                result |= {"drills": drills_result(drills)}
            return result


def _warn_of_unsearched_members(task: Task, audit: Audit) -> None:
    """A task that is to fail on residuals would otherwise pass as if there were none."""
    pulled = [name for name, member_scan in audit.result.evidence.members.items() if member_scan.agent]
    if pulled and {"any", FindingType.RESIDUAL} & set(task.options["fail_on"]):
        task.warn(f"Residuals on {listing(pulled, 5)} are not known: a pull member's agent does not report them.")


async def _plan_and_repair(task: Task, auditor: Auditor, audit: Audit) -> Result:
    options = RepairOptions(orphans=task.options["remove_orphans"], protected=task.options["remove_protected_kinds"])
    plan = await plan_repair(auditor, audit, options)
    if len(plan.deletions) > task.options["max_deletions"]:
        return audit_result(audit) | repair_result([], plan.deletions) | _too_many_deletions(task, plan)
    if task.check_mode or not plan.addressed:
        return _preview(task, plan)
    return await _repair(task, auditor, plan)


def _preview(task: Task, plan: RepairPlan) -> Result:
    addressed = plan.addressed
    matters = {finding.identity for finding in addressed}
    remaining = [finding for finding in plan.audit.result.findings if finding.identity not in matters]
    repair = repair_result(addressed, plan.deletions if addressed else [])
    changes = {"changed": bool(addressed), "diff": repair_diff(addressed)}
    return audit_result(plan.audit) | repair | changes | _fail_on(task, remaining)


async def _repair(task: Task, auditor: Auditor, plan: RepairPlan) -> Result:
    repair = Repair(auditor, plan)
    try:
        await repair.carry_out(task.options["timeout"])
        after = await auditor.audit()
        repaired = plan.repaired_in(after)
        changes = repair_result(repaired, plan.deletions) | {"diff": repair_diff(repaired)}
        result = audit_result(after) | changes | _fail_on(task, after.result.findings)
    except* FlotillaError as errors:
        result = failure(errors)
    task.warn(*repair.warnings)
    return {**result, "changed": repair.changed}


def _too_many_deletions(task: Task, plan: RepairPlan) -> Result:
    listed = explain([f"{removal.key} on {removal.cluster}" for removal in plan.deletions])
    message = (
        f"Nothing was changed: the repair would delete {counted(len(plan.deletions), 'object')} on members, and "
        f"max_deletions is {task.options['max_deletions']}. If the hub was restored, check that it is complete. "
        f"If these are meant to go, raise max_deletions.\n{listed}"
    )
    return {"failed": True, "msg": message}


def _fail_on(task: Task, findings: Sequence[Finding]) -> Result:
    fatal = task.options["fail_on"]
    if failing := [finding for finding in findings if "any" in fatal or finding.type in fatal]:
        return {"failed": True, "msg": f"The audit has findings that fail_on names.\n{explain(failing)}"}
    return {}
