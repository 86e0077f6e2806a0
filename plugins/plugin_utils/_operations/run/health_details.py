"""Explains why an object is unhealthy, from its status on the member."""

from collections.abc import Iterator

from ..._api.editing import without
from ..._api.objects import Object, dig
from ..._engine import Pending
from ..._planning.features.jobs import awaited_problem
from ..._planning.state.member_status import MemberStatus
from ..._planning.workload.plan import Plan

_MAX_HINT_LENGTH = 300


def unhealthy_copies(plan: Plan) -> Iterator[Pending]:
    """For the copies that are applied; the others are pending already."""
    subject = without(plan.binding.resource, "uid")
    for copy in plan.summary.copies:
        if copy.applied and copy.cluster not in plan.bound.rollout_state.behind:
            yield from health_pending(next(iter(plan.workload.works[copy.cluster].manifests), subject), copy, subject)


def health_pending(manifest: Object, copy: MemberStatus, subject: Object) -> Iterator[Pending]:
    if problem := awaited_problem(manifest, copy):
        hints = "; ".join([hint[:_MAX_HINT_LENGTH] for hint in _hints(copy.report.status if copy.report else None)][:5])
        yield Pending("NotHealthy", f"{problem} ({hints})" if hints else problem, copy.cluster, subject)


def _hints(status: Object | None) -> Iterator[str]:
    if isinstance(wanted := dig(status, "desiredNumberScheduled"), int):
        yield f"{dig(status, 'numberReady', default=0)} of {wanted} pods ready"
    elif isinstance(wanted := dig(status, "replicas"), int):
        yield f"{dig(status, 'readyReplicas', default=0)} of {wanted} replicas ready"
    if isinstance(phase := dig(status, "phase"), str):
        yield f"phase {phase}"
    conditions = dig(status, "conditions")
    for condition in conditions if isinstance(conditions, list) else ():
        name, holds = str(dig(condition, "type")), dig(condition, "status")
        is_negative = any(word in name for word in ("Fail", "Degraded", "Stalled"))
        if holds == ("True" if is_negative else "False"):
            said = dig(condition, "message") or dig(condition, "reason")
            yield f"{name}={holds}: {said}" if said else f"{name}={holds}"
