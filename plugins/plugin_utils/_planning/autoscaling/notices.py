"""The warnings about autoscalers, taken from their conditions."""

from collections.abc import Iterable, Iterator

from ..._api.conditions import ConditionType, find_condition
from ..._api.objects import Object, ObjectKey, dig
from ..workload.notices import Notice
from .horizontal import lacks_metrics


def autoscaler_notices(autoscalers: Iterable[Object], *, of_metrics: bool) -> Iterator[Notice]:
    """A task that has just started pods is not told `of_metrics`, since new pods have none."""
    for autoscaler in autoscalers:
        able = find_condition(autoscaler, ConditionType.ABLE_TO_SCALE)
        seen = dig(able, "observedGeneration") or dig(autoscaler, "status", "observedGeneration")
        if seen != autoscaler["metadata"].get("generation"):
            continue
        if able and able["status"] == "False":
            yield Notice(ObjectKey.of(autoscaler), able.get("message", ""))
        elif of_metrics and (message := lacks_metrics(autoscaler)):
            yield Notice(ObjectKey.of(autoscaler), message)
