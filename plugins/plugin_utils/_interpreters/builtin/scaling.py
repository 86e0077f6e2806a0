"""Interpreters for HorizontalPodAutoscalers and PodDisruptionBudgets."""

from collections.abc import Sequence

from ..._api.editing import only
from ..._api.objects import Object, dig
from ..conventions import condition_with
from ..interpreter import BEHIND, Interpreter, StatusItem, settled_generation, statuses_of
from ..merging import reported, totals
from ..verdict import NOT_OBSERVED, Verdict, described, healthy, progressing

_BUDGET_COUNTERS = ("currentHealthy", "desiredHealthy", "disruptionsAllowed", "expectedPods")


class HorizontalPodAutoscaler(Interpreter):
    # autoscaling/v1 shows the rest of the status in annotations.
    server_annotations = (
        "autoscaling.alpha.kubernetes.io/conditions",
        "autoscaling.alpha.kubernetes.io/current-metrics",
    )

    def reflect(self, observed: Object) -> Object | None:
        """Leaves out the metrics, which would cost a write on the hub at every sample."""
        return only(observed.get("status") or {}, "currentReplicas", "desiredReplicas", "lastScaleTime")

    def health(self, observed: Object) -> Verdict:
        """It lacks metrics during every rollout, and a target on a member that has no share. Neither stops a pod."""
        unable = condition_with(observed, "AbleToScale", "False") or condition_with(observed, "ScalingActive", "False")
        return healthy(f"it is not scaling: {unable.get('reason')}" if unable else "")

    def is_behind(self, observed: Object) -> bool:
        """Its controller notes a generation only when it has something to say, so an old one means nothing."""
        return False

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object:
        statuses = statuses_of(items)
        if template["apiVersion"] == "autoscaling/v1":
            status = totals(statuses, always=("currentReplicas", "desiredReplicas"))
        else:
            status = totals(statuses, always=("desiredReplicas",), unless_zero=("currentReplicas",))
            status["currentMetrics"] = None
        if times := reported(statuses, "lastScaleTime"):
            status["lastScaleTime"] = max(times)
        return status


class PodDisruptionBudget(Interpreter):
    def reflect(self, observed: Object) -> Object | None:
        status = only(observed.get("status") or {}, *_BUDGET_COUNTERS, "disruptedPods", "observedGeneration")
        return {**status, BEHIND: True} if self.is_behind(observed) else status

    def health(self, observed: Object) -> Verdict:
        # A controller that cannot count the pods notes no generation either.
        blocked = condition_with(observed, "DisruptionAllowed", "False")
        if blocked and blocked.get("reason") == "SyncFailed":
            return progressing(described(blocked))
        if self.is_behind(observed):
            return NOT_OBSERVED
        current, desired = (dig(observed, "status", name, default=0) for name in ("currentHealthy", "desiredHealthy"))
        # A member's share of the replicas may be smaller than the budget, or nothing.
        expected = dig(observed, "status", "expectedPods", default=desired)
        if current < min(desired, expected):
            return progressing(f"{current} of the {desired} pods that it asks for are healthy")
        return healthy(f"it asks for {desired} healthy pods, and selects {expected}" if current < desired else "")

    def is_behind(self, observed: Object) -> bool:
        return bool(dig(observed, "status", "observedGeneration") != dig(observed, "metadata", "generation"))

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object:
        statuses = statuses_of(items)
        status = totals(statuses, always=_BUDGET_COUNTERS)
        if generation := settled_generation(template, items) or dig(template, "status", "observedGeneration"):
            status["observedGeneration"] = generation
        disrupted = {
            f"{cluster}/{pod}": time
            for cluster, reflected in statuses.items()
            for pod, time in dig(reflected, "disruptedPods", default={}).items()
        }
        return {**status, "disruptedPods": disrupted} if disrupted else status
