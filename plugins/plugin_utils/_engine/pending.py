"""The `pending` entries of a result: what a run has left undone, and why."""

from collections.abc import Iterator
from dataclasses import dataclass

from .._api.conditions import ConditionType
from .._api.editing import without
from .._api.kinds.causes import Cause, with_causes
from .._api.objects import Object, ObjectKey, reference_to
from .._api.resources import QUOTA
from .._api.times import format_time
from .._planning.application.plan import WAITING, ApplicationPlan
from .._planning.features.quotas.assignments import WAITS_FOR_MEMBER, AssignmentPlan
from .._planning.state.snapshot import Snapshot
from .._planning.workload.plan import Plan

_REPORTED_ELSEWHERE = (
    ConditionType.FULLY_APPLIED,
    ConditionType.HEALTHY,
    ConditionType.CLEANED_UP,
    ConditionType.DRIFTED,
    ConditionType.FIELDS_IGNORED,
)


@dataclass(frozen=True, slots=True)
class Pending:
    reason: str
    message: str
    cluster: str | None = None
    subject: Object | None = None
    terminal: bool = False
    """Whether waiting longer cannot help."""
    causes: tuple[Cause, ...] = ()

    def to_json(self) -> Object:
        message = with_causes(self.message, self.causes)
        return {"object": self.subject, "cluster": self.cluster, "reason": self.reason, "message": message}

    @property
    def name(self) -> str:
        """Its subject's."""
        return str(ObjectKey.from_reference(self.subject)) if self.subject else ""

    @property
    def bare_message(self) -> str:
        """Without its place and its causes."""
        return self.message.removeprefix(f"{self.name or self.cluster}: ")

    def __str__(self) -> str:
        place = " on ".join(filter(None, (self.name, self.cluster)))
        return with_causes(f"{place}: {self.bare_message}" if place else self.message, self.causes)


def plan_pending(plan: Plan) -> Iterator[Pending]:
    subject, summary = without(plan.binding.resource, "uid"), plan.summary
    for condition in summary.conditions:
        if condition.type in _REPORTED_ELSEWHERE or (condition.type == ConditionType.ROLLED_OUT and condition.holds):
            continue
        if condition.type != ConditionType.SCHEDULED or (not condition.holds and plan.bound.schedule.condition):
            yield Pending(condition.reason, condition.message, None, subject)
    for copy in summary.copies:
        if not copy.applied:
            yield Pending(
                WAITING if copy.cluster in plan.bound.held else "NotApplied", copy.message, copy.cluster, subject
            )
    for cluster, message in sorted(summary.leaving.items()):
        yield Pending("NotRemoved", message, cluster, subject)
    if timers := plan.bound.schedule.timers:
        yield Pending("Timer", f"{timers[min(timers)]} at {format_time(min(timers))}", None, subject)


def quota_pending(plan: AssignmentPlan, snapshot: Snapshot) -> Iterator[Pending]:
    subject = reference_to(QUOTA.new(plan.quota.key.name, plan.quota.key.namespace))
    for cluster, cause in sorted(plan.unapplied(snapshot).items()):
        yield Pending("NotApplied", cause, cluster, subject, terminal=cluster in plan.refusals)
    for cluster in plan.leaving:
        yield Pending("NotRemoved", WAITS_FOR_MEMBER, cluster, subject)


def application_pending(plan: ApplicationPlan) -> Iterator[Pending]:
    subject, rolled_out = reference_to(plan.stored.stored), plan.rolled_out
    if not rolled_out.holds:
        yield Pending(rolled_out.reason, rolled_out.message, None, subject)
    if plan.timers:
        yield Pending("Timer", f"{plan.timers[min(plan.timers)]} at {format_time(min(plan.timers))}", None, subject)
