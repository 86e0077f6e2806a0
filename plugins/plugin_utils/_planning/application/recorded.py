"""Builds an application's plan from what the reconciler has recorded, over its workloads' recorded plans."""

from collections.abc import Callable

from ..._api.conditions import Condition, ConditionType, find_condition
from ..._api.kinds.applications import Application
from ..._api.objects import ObjectKey, dig
from ..state.requeue import RequeueHints
from ..state.snapshot import Snapshot
from ..workload.plan import Plan
from ..workload.recorded import NOT_RECONCILED, recorded_conditions
from .parts import Parts
from .plan import WAITING, ApplicationPlan
from .waves import MemberWaves

UNRECONCILED = Condition(ConditionType.ROLLED_OUT, False, WAITING, NOT_RECONCILED)


def recorded_application(
    application: Application, plan_of: Callable[[ObjectKey], Plan | None], snapshot: Snapshot
) -> ApplicationPlan:
    parts, state = Parts.of(application, plan_of, snapshot, False), application.state
    rolled_out = _rolled_out(parts)
    if state is None:
        return ApplicationPlan(application, parts, rolled_out)
    placed, waits = parts.placed, RequeueHints(snapshot, *(part.plan.workload.works for part in parts.held.values()))
    awaited = {}
    for name in parts.clusters:
        step, why = MemberWaves(name, parts, state, waits).advance()
        if (why or step != state.step_on(name)) and (name in placed or snapshot.is_ready(name)):
            awaited[name] = why or NOT_RECONCILED
    standings = {name: parts.standing_on(name) for name in parts.clusters if name in placed}
    return ApplicationPlan(application, parts, rolled_out, standings, awaited)


def _rolled_out(parts: Parts) -> Condition:
    application = parts.application
    observed = dig(find_condition(application.stored, ConditionType.ROLLED_OUT), "observedGeneration")
    is_release_due = not (application.is_released or application.storing or parts.unknown)
    if is_release_due or observed != dig(application.stored, "metadata", "generation"):
        return UNRECONCILED
    return next(each for each in recorded_conditions(application.stored) if each.type == ConditionType.ROLLED_OUT)
