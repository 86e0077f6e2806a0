"""Finds where Karmada's records disagree with each other or with a member.

Karmada keeps fewer status fields than we do, and merges them by other rules. So a status is behind only where a
field that it does keep has another value.
"""

from collections.abc import Iterator

from ..._api.conditions import ConditionType
from ..._api.editing import only, without
from ..._api.kinds.bindings import Binding
from ..._api.kinds.customizations import Operation
from ..._api.kinds.policy_spec import DEFAULT_SCHEDULER
from ..._api.kinds.works import Report
from ..._api.objects import Object, dig
from ..._api.patches import without_nulls
from ..._interpreters.builtin import builtin_interpreter
from ..._interpreters.interpreter import BEHIND
from ..member.diff import Difference, status_differences
from ..state.snapshot import Snapshot
from ..workload.plan import Plan
from .finding import Finding, FindingType, StatusLink, Subject
from .hub_checks import owed_removal, plan_findings

# Karmada keeps these of every kind that has them, so where one is absent it was zero.
_COUNTERS = ("replicas", "readyReplicas", "availableReplicas", "numberReady", "numberAvailable")
_ALWAYS_KEPT = (*_COUNTERS, "phase", "active", "succeeded", "failed")
_ADDED_BY_REFLECTION = ("generation", "resourceTemplateGeneration", BEHIND)


def karmada_findings(plan: Plan, snapshot: Snapshot, *, template_has_status: bool) -> Iterator[Finding]:
    """For a plan that holds what Karmada recorded."""
    workload, subject = plan.workload, Subject.from_reference(plan.binding.resource)
    if workload.template is None:
        yield from plan_findings(plan, snapshot, template_has_status=False)
    elif workload.binding is None:
        if plan.summary.condition(ConditionType.CLAIMED) is None:
            message = f"{plan.binding.claim} selects it, but it has no binding"
            yield Finding(FindingType.STUCK_BINDING, None, subject, message, self_healing=True)
    else:
        yield from _stuck_findings(plan, subject, snapshot)
        for cluster, order in plan.rendering.withdrawals.items():
            yield owed_removal(workload.works[cluster], subject, order, "it is no longer wanted on this member")
        yield from _stale_statuses(plan, subject, snapshot, template_has_status)


def lag_behind_member(
    subject: Subject, live: Object, seen: Report, report: Report, snapshot: Snapshot
) -> tuple[Difference, ...]:
    """`seen` is what we make of `live`, and `report` is in Karmada's Work."""
    if seen.message:
        return ()  # A script failed, so there is nothing to compare with.
    stored = without(without_nulls(report.status or {}), *_ADDED_BY_REFLECTION)
    if _has_script(subject, Operation.InterpretStatus, snapshot):
        return status_differences(without(seen.status or {}, *_ADDED_BY_REFLECTION), stored)
    actual = live.get("status") or {}
    if stored or builtin_interpreter(subject.key.group_kind):
        actual = only(actual, *stored, *_ALWAYS_KEPT)
    return status_differences(actual, stored)


def _has_script(subject: Subject, operation: Operation, snapshot: Snapshot) -> bool:
    return operation in snapshot.interpreters.scripts(subject.api_version, subject.key.kind)


def _stuck_findings(plan: Plan, subject: Subject, snapshot: Snapshot) -> Iterator[Finding]:
    binding, schedule = plan.binding, plan.bound.schedule
    if unclaimed := plan.summary.condition(ConditionType.CLAIMED):
        yield Finding(FindingType.UNCLAIMED, None, subject, unclaimed.message)
    if schedule.condition:
        yield Finding(FindingType.STUCK_BINDING, None, subject, schedule.condition.message)
    elif _awaits_scheduler(binding):
        message = "Karmada's scheduler has not seen the binding's latest change"
        yield Finding(FindingType.STUCK_BINDING, None, subject, message, self_healing=True)
    policy = snapshot.policies.get(binding.claim) if binding.claim else None
    follows_template = not (unclaimed or (policy and policy.lazy))
    for cluster in sorted(binding.targets):
        work = plan.workload.works.get(cluster)
        if work is None or work.terminating:
            state = "does not exist" if work is None else "is being deleted"
        elif follows_template and work.template_digest != plan.template_digest:
            state = "is out of date"
        else:
            continue
        yield Finding(FindingType.STUCK_BINDING, cluster, subject, f"its Work {state}", self_healing=True)


def _awaits_scheduler(binding: Binding) -> bool:
    if binding.claim is None or binding.scheduling_suspended or binding.policy_spec.scheduler != DEFAULT_SCHEDULER:
        return False
    seen = dig(binding.stored, "status", "schedulerObservedGeneration")
    return bool(seen != dig(binding.stored, "metadata", "generation"))


def _stale_statuses(plan: Plan, subject: Subject, snapshot: Snapshot, template_has_status: bool) -> Iterator[Finding]:
    entries = dig(plan.binding.stored, "status", "aggregatedStatus", default=())
    gathered = {entry["clusterName"]: entry.get("status") for entry in entries}
    applied = {name: work for name, work in plan.rendering.works.items() if work.applied and work.report}
    reported = {name: work.report.status for name, work in applied.items() if work.report}
    lags = {StatusLink.BINDING: status_differences(reported, only(gathered, *applied), "status.aggregatedStatus")}

    merged, shown = plan.summary.template_status, dig(plan.workload.template, "status", default={})
    # Karmada also counts the copies that are being evicted, and those of which we only know that they are held back.
    is_comparable = applied.keys() == plan.binding.targets == plan.workload.works.keys()
    if template_has_status and merged is not None and is_comparable:
        if _has_script(subject, Operation.AggregateStatus, snapshot):
            compared = tuple(merged.keys() - {"observedGeneration"})
        else:
            compared = _COUNTERS if subject.key.group == "apps" else ()
        lags[StatusLink.TEMPLATE] = status_differences(only(merged, *compared), only(shown, *compared))
    for link, differences in lags.items():
        if differences:
            message = f"its {link}'s status is behind its Works"
            yield Finding(FindingType.STALE_STATUS, None, subject, message, link, differences, self_healing=True)
