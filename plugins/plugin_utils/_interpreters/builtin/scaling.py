"""Interpreters for HorizontalPodAutoscalers and PodDisruptionBudgets."""

from collections.abc import Sequence

from ..._api.editing import only
from ..._api.objects import Object, dig
from ..interpreter import BEHIND, Interpreter, StatusItem, settled_generation, statuses_of
from ..merging import reported, totals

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

    def healthy(self, observed: Object) -> bool:
        """Its controller notes a generation only when it has something to say, so an old one means nothing."""
        return True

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
        return status if _is_current(observed) else {**status, BEHIND: True}

    def healthy(self, observed: Object) -> bool:
        status = observed.get("status") or {}
        return _is_current(observed) and status.get("currentHealthy", 0) >= status.get("desiredHealthy", 0)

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


def _is_current(budget: Object) -> bool:
    return bool(dig(budget, "status", "observedGeneration") == budget["metadata"].get("generation"))
