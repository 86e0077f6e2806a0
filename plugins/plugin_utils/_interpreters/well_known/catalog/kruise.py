"""OpenKruise. In v1beta1, a CloneSet's `paused` and `partition` moved into `rollingUpdate`, hence `**`."""

from ...._api.objects import Object
from ..checks import PAUSED, fails_on, reaches, unless, waits_on
from ..description import Check, KindRules, StatusPhase
from ..paths import find, first


def _is_held(observed: Object) -> bool:
    """Whether its strategy leaves some or all of the pods to a person."""
    strategy = first(observed, "spec.updateStrategy")
    return first(strategy, "type") in ("OnDelete", "NotUpdate") or any(find(strategy, "**.paused|selector|partitions"))


def _updated(count: str, goal: str, noun: str) -> Check:
    return unless(_is_held, reaches(count, goal, f"{noun} are updated", but_for="spec.updateStrategy.**.partition"))


_AVAILABLE = reaches("availableReplicas", "spec.replicas", "replicas are available")
_UPDATED = _updated("updatedReplicas", "spec.replicas", "replicas")
_COUNTERS = "updatedReadyReplicas|updatedAvailableReplicas|expectedUpdatedReplicas"

KINDS = {
    "apps.kruise.io": {
        "CloneSet": KindRules(
            replicas="spec.replicas",
            templates=("spec.template",),
            dated=True,
            checks=(
                fails_on("Progressing", "False", "ProgressDeadlineExceeded"),
                waits_on("FailedScale"),
                waits_on("FailedUpdate"),
                _UPDATED,
                _AVAILABLE,
                # While old pods remain, they may be the available ones.
                reaches("updatedReadyReplicas", "status.updatedReplicas", "updated replicas are ready"),
            ),
            sums=(_COUNTERS,),
        ),
        "StatefulSet": KindRules(
            replicas="spec.replicas",
            templates=("spec.template",),
            dated=True,
            checks=(_UPDATED, _AVAILABLE),
            sums=(_COUNTERS,),
        ),
        "UnitedDeployment": KindRules(
            replicas="spec.replicas",
            templates=("spec.template.*.spec.template",),
            dated=True,
            checks=(
                waits_on("SubsetFailure"),
                _UPDATED,
                reaches("readyReplicas", "spec.replicas", "replicas are ready"),
            ),
            sums=(_COUNTERS, "subsetReplicas.*"),
            sampled=("currentRevision",),
        ),
        "DaemonSet": KindRules(
            templates=("spec.template",),
            dated=True,
            checks=(
                _updated("updatedNumberScheduled", "status.desiredNumberScheduled", "pods"),
                reaches("numberAvailable", "status.desiredNumberScheduled", "pods are available"),
            ),
            sums=(
                "currentNumberScheduled|desiredNumberScheduled|updatedNumberScheduled",
                "numberMisscheduled|numberReady|numberAvailable|numberUnavailable",
            ),
            sampled=("daemonSetHash",),
        ),
        "SidecarSet": KindRules(
            templates=("",),  # Its spec has a pod's containers, volumes and pull secrets.
            namespace="spec.namespace",
            dated=True,
            checks=(_updated("updatedPods", "status.matchedPods", "pods"),),
            sums=("matchedPods|updatedPods|readyPods|updatedReadyPods",),
        ),
        # It runs once on each node, so `parallelism` is a pace and no number of replicas.
        "BroadcastJob": KindRules(
            templates=("spec.template",),
            unwatched=(PAUSED,),
            phase=StatusPhase("phase", healthy=("running", "completed"), failed=("failed", "paused")),
            sums=("active|succeeded|failed|desired",),
            earliest=("startTime",),
            ended=("completionTime",),
        ),
        "AdvancedCronJob": KindRules(
            templates=("spec.template.*.spec.template",), latest=("lastScheduleTime",), joined=("active",)
        ),
    }
}
