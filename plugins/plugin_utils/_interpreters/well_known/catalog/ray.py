"""KubeRay."""

from ...._api.objects import Object
from ...verdict import Verdict, failed, healthy
from ..checks import SUSPENDED, fails_on, needs, reaches, unless, waits_on, when
from ..description import KindRules, Pods, Ref, Retained, StatusPhase
from ..paths import first, number

_WORKERS = "readyWorkerReplicas|availableWorkerReplicas|desiredWorkerReplicas"


def _workers(group: Object, _spec: Object) -> int:
    if group.get("suspend"):
        return 0
    replicas = max(number(group, "replicas"), number(group, "minReplicas"))
    return min(replicas, number(group, "maxReplicas", default=replicas)) * number(group, "numOfHosts", default=1)


def _is_autoscaled(_group: Object, spec: Object) -> bool:
    return bool(spec.get("enableInTreeAutoscaling"))


def _ended_badly(job: Object) -> Verdict | None:
    """Complete says only that the job has ended."""
    outcome = first(job, "status.jobStatus")
    has_ended = first(job, "status.jobDeploymentStatus") == "Complete"
    return failed(f"its job is {outcome}") if has_ended and outcome in ("FAILED", "STOPPED") else None


def _cluster(spec: str) -> tuple[Pods, ...]:
    return (
        Pods("ray-head", f"{spec}.headGroupSpec"),
        Pods("worker-{}", f"{spec}.workerGroupSpecs.*", named_by="groupName", count=_workers),
    )


_REDIS = (Ref("Secret", "spec.**.gcsFaultToleranceOptions.*.valueFrom.secretKeyRef"),)

KINDS = {
    "ray.io": {
        "RayCluster": KindRules(
            components=_cluster("spec"),
            refs=_REDIS,
            retained=(Retained("spec.workerGroupSpecs", "groupName", ("replicas", "scaleStrategy"), _is_autoscaled),),
            unwatched=(SUSPENDED,),
            checks=(
                waits_on("ReplicaFailure"),
                waits_on("HeadPodReady", "False"),
                # Conditions took the place of `state` in KubeRay 1.3.
                unless(when("status.state", "ready", healthy()), needs("RayClusterProvisioned")),
                reaches("readyWorkerReplicas", "status.minWorkerReplicas", "workers are ready"),
            ),
            sums=(_WORKERS, "minWorkerReplicas"),
            latest=("lastUpdateTime",),
        ),
        "RayJob": KindRules(
            components=_cluster("spec.rayClusterSpec"),
            templates=("spec.submitterPodTemplate",),
            refs=_REDIS,
            unwatched=(SUSPENDED,),
            checks=(_ended_badly,),
            phase=StatusPhase(
                "jobDeploymentStatus",
                healthy=("Running", "Complete"),
                failed=("Failed", "ValidationFailed"),
                pending="Initializing",
            ),
            sums=("succeeded|failed", f"rayClusterStatus.{_WORKERS}"),
            earliest=("startTime",),
            ended=("endTime",),
        ),
        "RayService": KindRules(
            components=_cluster("spec.rayClusterConfig"),
            refs=_REDIS,
            unwatched=(SUSPENDED,),
            checks=(
                fails_on("Ready", "False", "ValidationFailed", "InitializingTimeout"),
                waits_on("UpgradeInProgress"),
                waits_on("RollbackInProgress"),
                unless(when("status.serviceStatus", "Running", healthy()), needs("Ready")),
            ),
            sums=("numServeEndpoints",),
            latest=("lastUpdateTime",),
        ),
    }
}
