"""Builds the report on a workload: whether it is applied and healthy, and if not, why not."""

from collections.abc import Iterator
from dataclasses import asdict

from ..._api.conditions import Condition, ConditionType
from ..._api.editing import without
from ..._api.field_errors import by_cluster
from ..._api.kinds.causes import with_causes
from ..._api.kinds.clusters import Cluster
from ..._api.kinds.policies import PolicyRef
from ..._api.kinds.works import HealthState, Work
from ..._api.objects import Object, dig, reference_to
from ..._api.patches import sparse
from ..._api.times import parse_time
from ..._interpreters.interpreter import BEHIND
from ..._planning.application.plan import ApplicationPlan
from ..._planning.selection.policies import exclusion_reason
from ..._planning.state.member_status import MemberStatus, why_not_healthy
from ..._planning.state.snapshot import Snapshot
from ..._planning.workload.plan import Plan

_PER_CLUSTER_CONDITIONS = (
    ConditionType.FULLY_APPLIED,
    ConditionType.HEALTHY,
    ConditionType.CLEANED_UP,
    ConditionType.FIELDS_IGNORED,
)


def workload_report(plan: Plan, snapshot: Snapshot) -> Object:
    summary = plan.summary
    clusters = {copy.cluster: _copy_report(copy, plan, snapshot) for copy in summary.copies}
    applied = summary.holds(ConditionType.FULLY_APPLIED) and all(copy["applied"] for copy in clusters.values())
    ages = [copy["age"] for copy in clusters.values()]
    return {
        "template": without(plan.binding.resource, "uid"),
        "policy": policy_reference(plan.binding.claim),
        "generation": dig(plan.workload.template, "metadata", "generation"),
        "applied": applied,
        "healthy": summary.holds(ConditionType.HEALTHY),
        "health_state": summary.state.value,
        "message": "; ".join(dict.fromkeys(filter(None, _problems(plan, clusters, snapshot)))),
        "age": None if None in ages else max(ages, default=None),
        "conditions": [_condition_report(condition) for condition in summary.conditions],
        "clusters": clusters,
        "leaving": _leaving(plan),
    }


def application_report(plan: ApplicationPlan) -> Object:
    state, healthy = plan.application.state, plan.healthy
    return {
        **plan.stored.name._asdict(),
        "revision": state.progress.number if state else None,
        "phase": plan.rolled_out.reason,
        "healthy": healthy.holds is True,
        "health_state": plan.health.value,
        "message": healthy.message,
    }


def unselected_report(template: Object) -> Object:
    """For a template that has no plan."""
    excluded = exclusion_reason(template)
    return {
        "template": reference_to(template),
        "policy": None,
        "generation": template["metadata"].get("generation"),
        "applied": False,
        "healthy": False,
        "health_state": HealthState.UNKNOWN.value,
        "message": f"no policy can select the template: {excluded}" if excluded else "no policy selects the template",
        "age": None,
        "conditions": [],
        "clusters": {},
        "leaving": {},
    }


def obstructions(plan: Plan) -> list[str]:
    """What stands in the way of the whole workload, as opposed to one of its copies."""
    messages = (
        condition.message
        for condition in plan.summary.conditions
        if condition.type not in _PER_CLUSTER_CONDITIONS
        and not (condition.type == ConditionType.SCHEDULED and condition.holds)
    )
    return list(dict.fromkeys(filter(None, messages)))


def policy_reference(policy: PolicyRef | None) -> Object | None:
    return sparse(policy._asdict()) if policy else None


def status_age(work: Work | None, cluster: Cluster | None, now: float) -> float | None:
    """Seconds since the Work's status was last known to be true."""
    if cluster is None:
        return None
    times = cluster.observations
    synced = times.synced_for(work.name) if work else times.synced
    if synced is None and work and times.probed:
        # No sync is recorded yet, but its health was true when it was first seen.
        synced = min(filter(None, (parse_time(report.health_since) for report in work.reports)), default=None)
    return times.age_of(synced, now)


def shown_status(status: Object | None) -> Object | None:
    return None if status is None else without(status, BEHIND)


def _copy_report(copy: MemberStatus, plan: Plan, snapshot: Snapshot) -> Object:
    name, binding = copy.cluster, plan.binding
    work, cluster = plan.workload.works.get(name), snapshot.clusters.get(name)
    # A copy that keeps an earlier rendering can be in place, and yet not be the present template.
    was_current = not copy.reachable and work is not None and work.template_digest == plan.template_digest
    problem = _why_unwritten(name, plan) or why_not_healthy(copy)
    return {
        "replicas": None if binding.replicas is None else binding.clusters.get(name),
        "applied": copy.current or (copy.applied and was_current),
        "healthy": copy.healthy,
        "health": copy.health.value,
        "health_state": copy.state.value,
        "health_reason": copy.reason,
        "causes": [asdict(cause) for cause in copy.causes],
        "reachable": copy.reachable,
        "template_generation": copy.last_report.template_generation if copy.last_report else None,
        "status": shown_status(copy.report.status if copy.report else None),
        "message": with_causes("", copy.causes) if copy.healthy else problem,
        "age": status_age(work, cluster, snapshot.now),
    }


def _why_unwritten(cluster: str, plan: Plan) -> str:
    """The error that an engine got when it wrote this Work, which a plan cannot know."""
    if cluster in plan.workload.works or cluster in plan.rendering.obstacles or plan.changes_binding:
        return ""
    entries = dig(plan.binding.stored, "status", "aggregatedStatus", default=())
    return next((entry.get("appliedMessage", "") for entry in entries if entry["clusterName"] == cluster), "")


def _problems(plan: Plan, clusters: dict[str, Object], snapshot: Snapshot) -> Iterator[str]:
    if plan.workload.binding is None and plan.binding.targets:
        yield "no engine has placed it yet: run flotilla.kube.reconcile"
        yield by_cluster(plan.rendering.obstacles)
        return
    yield from obstructions(plan)
    yield from () if plan.summary.holds(ConditionType.HEALTHY) else _stopped_release(plan, snapshot)
    yield by_cluster({name: copy["message"] for name, copy in clusters.items() if copy["message"]} | _leaving(plan))


def _stopped_release(plan: Plan, snapshot: Snapshot) -> Iterator[str]:
    """Its copies say only that they wait, or are old."""
    for application in snapshot.applications.values():
        if application.state and application.state.progress.has_failed and plan.workload.key in application.by_key:
            yield f"{application.key}: {application.state.progress.failure}"


def _leaving(plan: Plan) -> dict[str, str]:
    unordered = plan.writes().withdrawals
    return {
        cluster: "its removal waits for an engine to run" if cluster in unordered else why
        for cluster, why in sorted(plan.summary.leaving.items())
    }


def _condition_report(condition: Condition) -> Object:
    status = "Unknown" if condition.holds is None else str(condition.holds)
    return {"type": condition.type.value, "status": status, "reason": condition.reason, "message": condition.message}
