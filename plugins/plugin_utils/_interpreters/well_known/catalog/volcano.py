"""Volcano."""

from ...._api.objects import Object
from ..description import KindRules, Pods, Ref, Retained, StatusPhase
from ..paths import number


def _gang(task: Object, _spec: Object) -> int:
    """The pods without which the task does not start. The others wait for room."""
    return number(task, "minAvailable", default=number(task, "replicas", default=1))


def _is_claimed_on_member(volume: Object, _spec: Object) -> bool:
    return not volume.get("volumeClaimName")


KINDS = {
    "batch.volcano.sh": {
        "Job": KindRules(
            components=(Pods("task-{}", "spec.tasks.*", named_by="name", count=_gang),),
            refs=(Ref("PersistentVolumeClaim", "spec.volumes.*.volumeClaimName"),),
            retained=(Retained("spec.volumes", "mountPath", ("volumeClaimName",), _is_claimed_on_member),),
            phase=StatusPhase(
                "state.phase",
                healthy=("Running", "Completing", "Completed"),
                failed=("Failed", "Aborted", "Terminated"),
                message="state.message",
                pending="Pending",
            ),
            sums=(
                "minAvailable|pending|running|succeeded|failed|terminating|unknown|retryCount",
                "taskStatusCount.*.phase.*",
            ),
        )
    }
}
