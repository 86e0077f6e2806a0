"""Decides a FederatedHPA's next count, and its status."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..._api.autoscaling.federated_hpa import HpaSpec, quantity_errors
from ..._api.autoscaling.targets import REPLICAS, target_of
from ..._api.conditions import Condition, ConditionType, condition_holds, find_condition, stored_conditions
from ..._api.field_errors import listing
from ..._api.objects import Object, ObjectKey, dig, is_terminating
from ..._api.patches import sparse
from ..._api.times import format_time, parse_time
from .behavior import ScalingHistory
from .proposal import Proposal
from .targets import ScaleTarget

# Metrics change with every sample, so they alone are stored no more often than this.
_METRICS_REFRESH_SECONDS = 60

_VALID, _DISABLED = "ValidMetricFound", "ScalingDisabled"
_ABLE = Condition(ConditionType.ABLE_TO_SCALE, True, "ReadyForNewScale")
_UNLIMITED = Condition(ConditionType.SCALING_LIMITED, False, "DesiredWithinRange")


@dataclass(frozen=True, slots=True)
class HpaDecision:
    hpa: Object
    now: float
    current: int
    desired: int
    history: ScalingHistory
    conditions: Sequence[Condition]
    current_metrics: Sequence[Object] = ()

    @property
    def scales(self) -> bool:
        return self.desired != self.current

    def unable(self, reason: str, message: str) -> "HpaDecision":
        """The decision, had the target stayed as it is."""
        history = replace(self.history, events=ScalingHistory.of(self.hpa).events)
        others = (each for each in self.conditions if each.type != ConditionType.ABLE_TO_SCALE)
        unable = Condition(ConditionType.ABLE_TO_SCALE, False, reason, message)
        return replace(self, desired=self.current, history=history, conditions=(unable, *others))

    def status(self) -> Object:
        stored, history = self.hpa.get("status") or {}, self.history.to_json()
        status = sparse(
            {
                "observedGeneration": self.hpa["metadata"].get("generation"),
                "currentReplicas": self.current,
                "desiredReplicas": self.desired,
                "lastScaleTime": format_time(self.now) if self.scales else stored.get("lastScaleTime"),
                "conditions": stored_conditions(self.conditions, self.hpa, self.now),
            }
        )

        def with_metrics(metrics: Sequence[Object], time: str | None) -> Object:
            return status | sparse({"currentMetrics": metrics, "flotilla": history | sparse({"measuredAt": time})})

        metrics, measured = stored.get("currentMetrics") or (), dig(stored, "flotilla", "measuredAt")
        is_recent = self.now < (parse_time(measured) or 0) + _METRICS_REFRESH_SECONDS
        if with_metrics(metrics, measured) == stored and (is_recent or list(metrics) == list(self.current_metrics)):
            return stored
        return with_metrics(self.current_metrics, format_time(self.now) if self.current_metrics else None)


def why_unable(hpa: Object, target: ScaleTarget, all_hpas: Iterable[Object]) -> tuple[str, str] | None:
    """A reason and a message, if it must leave its target alone whatever the metrics say."""
    if errors := list(quantity_errors(hpa)):
        return "InvalidSpec", "; ".join(map(str, errors))
    if target.obstacle or REPLICAS not in target.counts:
        return "FailedGetScale", target.obstacle or f"{target.key} has no replicas"
    rivals = {ObjectKey.of(each) for each in all_hpas if target_of(each) == target.key and not is_terminating(each)}
    if rivals := rivals - {ObjectKey.of(hpa)}:
        return "AmbiguousSelector", f"{target.key} is also the target of {listing(sorted(rivals))}; delete one"
    return None


def standing_still(hpa: Object, target: ScaleTarget, now: float) -> HpaDecision:
    """Without recommendations, so that the windows begin anew when it goes on."""
    current = target.counts.get(REPLICAS, 0)
    return HpaDecision(hpa, now, current, current, replace(ScalingHistory.of(hpa), recommendations=()), ())


def decide_replicas(hpa: Object, target: ScaleTarget, proposal: Proposal, now: float) -> HpaDecision:
    spec, current = HpaSpec.of(hpa), target.counts[REPLICAS]
    if current == 0:
        disabled = Condition(ConditionType.SCALING_ACTIVE, False, _DISABLED, "its target has 0 replicas")
        return replace(standing_still(hpa, target, now), conditions=(_ABLE, disabled))
    recommended = current if proposal.replicas is None else proposal.replicas
    if proposal.missing:
        recommended = max(recommended, current)
    history = ScalingHistory.of(hpa).recommending(recommended, current, spec, now)
    stabilized = history.stabilized(current, spec, now)
    paced = history.rate_limited(stabilized, current, spec, now)
    # The bounds are the user's order, so neither the behavior nor a missing metric holds them back.
    desired = min(max(paced, spec.min_replicas), spec.max_replicas)
    if desired != current:
        history = history.scaled(desired - current, spec, now)
    conditions = (
        _able(current, recommended, stabilized, desired),
        _active(spec, proposal),
        _limited(stabilized, paced, desired, proposal.shortfall),
    )
    return HpaDecision(hpa, now, current, desired, history, conditions, proposal.current_metrics)


def last_proposal(hpa: Object) -> Proposal:
    """For a preview that cannot ask the members, and takes them to report what they last did."""
    recommendations = ScalingHistory.of(hpa).recommendations
    is_valid = dig(hpa, "status", "observedGeneration") == hpa["metadata"].get("generation")
    if not (recommendations and is_valid and condition_holds(hpa, ConditionType.SCALING_ACTIVE)):
        return Proposal()
    return Proposal(recommendations[-1].replicas, "its last recommendation")


def lacks_metrics(hpa: Object) -> str:
    """What its status says of that."""
    active = find_condition(hpa, ConditionType.SCALING_ACTIVE) or {}
    return "" if active.get("reason") in (None, _VALID, _DISABLED) else active.get("message", "")


def _able(current: int, recommended: int, stabilized: int, desired: int) -> Condition:
    if desired != current:
        return replace(_ABLE, reason="SucceededRescale", message=f"it scaled its target from {current} to {desired}")
    if stabilized != recommended:
        reason = "ScaleDownStabilized" if recommended < stabilized else "ScaleUpStabilized"
        return replace(_ABLE, reason=reason, message=f"{recommended} is recommended, but not yet for the whole window")
    return _ABLE


def _active(spec: HpaSpec, proposal: Proposal) -> Condition:
    missing = "; ".join(proposal.missing)
    if proposal.replicas is None:
        reason, message = f"FailedGet{spec.metrics[0].source}Metric", missing and f"it has no metrics: {missing}"
        return Condition(ConditionType.SCALING_ACTIVE, False, reason, message)
    if missing:
        message = f"it does not scale down while metrics are missing: {missing}"
        return Condition(ConditionType.SCALING_ACTIVE, True, "MetricsMissing", message)
    return Condition(ConditionType.SCALING_ACTIVE, True, _VALID, f"it goes by {proposal.cause}")


def _limited(stabilized: int, paced: int, desired: int, shortfall: str) -> Condition:
    if shortfall:
        return Condition(ConditionType.SCALING_LIMITED, True, "NotScheduled", shortfall)
    if desired == stabilized:
        return _UNLIMITED
    if desired != paced:
        reason = "TooFewReplicas" if desired > paced else "TooManyReplicas"
    else:
        reason = "ScaleUpLimit" if stabilized > paced else "ScaleDownLimit"
    return Condition(ConditionType.SCALING_LIMITED, True, reason, f"it is held at {desired}")
