"""Compares one workload's plan with what is stored on the hub."""

from collections.abc import Iterator

from ..._api.conditions import ConditionType
from ..._api.kinds.bindings import Binding
from ..._api.kinds.works import Withdrawal, Work
from ..._api.objects import Object
from ..member.diff import status_differences
from ..state.snapshot import Snapshot
from ..workload.plan import Plan, Writes
from ..workload.status import binding_status, comparable
from .finding import Finding, FindingType, StatusLink, Subject

# A lazy policy that waits for its template to change does just what it was told to.
_INTENDED_HOLDS = ("Unclaimed", "AwaitingChange")


def plan_findings(plan: Plan, snapshot: Snapshot, *, template_has_status: bool) -> Iterator[Finding]:
    subject = Subject.from_reference(plan.binding.resource)
    if plan.can_delete_binding:
        if plan.workload.binding:
            message = "its binding is no longer needed, but is still on the hub"
            yield Finding(FindingType.STUCK_DELETION, None, subject, message, self_healing=True)
        return
    yield from _stuck_findings(plan, subject)
    for cluster, order in plan.rendering.withdrawals.items():
        yield owed_removal(plan.workload.works[cluster], subject, order, _why_leaving(plan))
    writes = plan.writes()
    unwritten = list(_unwritten(plan, writes, subject))
    yield from unwritten
    # A status is written after the specs that it speaks of, so until then it is not the status that is behind.
    if plan.workload.template and not (unwritten or writes.withdrawals):
        yield from _stale_statuses(plan, subject, snapshot, template_has_status)


def owed_removal(work: Work, subject: Subject, order: Withdrawal, why: str) -> Finding:
    outcome: Object = work.outcome or {}
    undone = "still carries this hub's mark" if order is Withdrawal.KEEP else "has not been removed"
    cause = f": {outcome['message']}" if outcome.get("reason") == "Deleting" else ""
    message = f"{why}, but the copy {undone}{cause}"
    return Finding(FindingType.STUCK_DELETION, work.cluster, subject, message, self_healing=True)


def _why_leaving(plan: Plan) -> str:
    return "its template is deleted" if plan.binding.template_deleted else "it is no longer wanted on this member"


def _stuck_findings(plan: Plan, subject: Subject) -> Iterator[Finding]:
    """What no run of the engine can change."""
    claimed, schedule = plan.summary.condition(ConditionType.CLAIMED), plan.bound.schedule
    if claimed and claimed.reason == "Unclaimed" and plan.binding.clusters:
        yield Finding(FindingType.UNCLAIMED, None, subject, claimed.message)
    for cluster, decision in plan.rendering.removals.items():
        if plan.binding.template_deleted and not decision.allowed:
            message = f"its template is deleted, but the copy stays until {decision.waits_for}"
            yield Finding(FindingType.STUCK_DELETION, cluster, subject, message)
    if held := plan.summary.condition(ConditionType.DELETION_HELD):
        yield Finding(FindingType.STUCK_DELETION, None, subject, f"its deletion is held: {held.message}")
    causes = (
        claimed if claimed and claimed.reason not in _INTENDED_HOLDS else None,
        plan.summary.condition(ConditionType.INTERPRETED),
        schedule.condition if schedule.failed else None,
        schedule.blocked,
        plan.summary.condition(ConditionType.GRANTED),
    )
    messages = [cause.message for cause in causes if cause]
    if messages:
        yield Finding(FindingType.STUCK_BINDING, None, subject, "; ".join(messages))
    for cluster, obstacle in plan.rendering.obstacles.items():
        if obstacle not in messages:
            yield Finding(FindingType.STUCK_BINDING, cluster, subject, obstacle)


def _unwritten(plan: Plan, writes: Writes, subject: Subject) -> Iterator[Finding]:
    stored, wanted = plan.workload.binding, plan.binding
    if wanted.template_deleted:
        return
    if writes.binding:
        yield Finding(FindingType.STUCK_BINDING, None, subject, _binding_lag(stored, wanted), self_healing=True)
        return
    for work in writes.works:
        present = plan.workload.works.get(work.cluster)
        state = "does not exist" if present is None else "is being deleted" if present.terminating else "is out of date"
        yield Finding(FindingType.STUCK_BINDING, work.cluster, subject, f"its Work {state}", self_healing=True)


def _binding_lag(stored: Binding | None, wanted: Binding) -> str:
    if stored is None:
        return "it has no binding"
    if stored.terminating:
        return "its binding is being deleted, although the template is there"
    if (stored.clusters, stored.targets) != (wanted.clusters, wanted.targets):
        return f"its binding says {_shares(stored)}, where the plan is {_shares(wanted)}"
    return "its binding is behind its template or its policy"


def _shares(binding: Binding) -> str:
    counts = binding.clusters if binding.replicas is not None else {}
    shares = (f"{name}={counts[name]}" if name in counts else name for name in sorted(binding.targets))
    return ", ".join(shares) or "no cluster"


def _stale_statuses(plan: Plan, subject: Subject, snapshot: Snapshot, template_has_status: bool) -> Iterator[Finding]:
    workload, summary = plan.workload, plan.summary
    expected = {StatusLink.BINDING: (binding_status(workload, plan.binding, summary, snapshot), plan.binding.stored)}
    if template_has_status and summary.template_status is not None:
        expected[StatusLink.TEMPLATE] = (summary.template_status, workload.template)
    for link, (status, holder) in expected.items():
        essentials = comparable if link is StatusLink.BINDING else _timeless
        if differences := status_differences(essentials(status), essentials((holder or {}).get("status") or {})):
            message = f"its {link}'s status is behind its Works"
            yield Finding(FindingType.STALE_STATUS, None, subject, message, link, differences, self_healing=True)


def _timeless(status: Object) -> Object:
    """Without the times that would be stamped on a write, which differ at each look."""
    conditions = status.get("conditions")
    if isinstance(conditions, list) and all(isinstance(entry, dict) for entry in conditions):
        conditions = [{**entry, "lastTransitionTime": None} for entry in conditions]
    return {**status, "conditions": conditions}
