"""Kubeflow's Spark Operator."""

from ...._api.editing import only
from ...._api.objects import Object, dig
from ..checks import SUSPENDED
from ..description import KindRules, Pods, Ref, StatusPhase
from ..paths import first, number
from .sizes import MIB, jvm_bytes

_LEAST_OVERHEAD = 384 * MIB
_SCHEDULING = ("nodeSelector", "tolerations", "affinity", "priorityClassName", "initContainers", "serviceAccount")


def _executors(group: Object, spec: Object) -> int:
    """With dynamic allocation, those that it starts with."""
    if not first(spec, "dynamicAllocation.enabled"):
        return number(group, "instances", default=1)
    allocation = spec["dynamicAllocation"]
    return max(number(group, "instances"), number(allocation, "initialExecutors"), number(allocation, "minExecutors"))


def _memory(group: Object, spec: Object) -> int:
    """The heap, and what Spark adds for everything else."""
    heap = jvm_bytes(group.get("memory") or "1g", MIB)
    if overhead := group.get("memoryOverhead"):
        return heap + jvm_bytes(overhead, MIB)
    factor = float(spec.get("memoryOverheadFactor") or (0.4 if spec.get("type") in ("Python", "R") else 0.1))
    return heap + max(int(heap / MIB * factor) * MIB, _LEAST_OVERHEAD)


def _template(group: Object, spec: Object) -> Object:
    requests = {"cpu": group.get("coreRequest") or group.get("cores") or 1, "memory": str(_memory(group, spec))}
    if gpu := group.get("gpu"):
        requests[gpu["name"]] = gpu["quantity"]
    main = {**only(group, "env", "envFrom"), "resources": {"requests": requests}}
    pod = dig(group, "template", "spec", default={}) | only(spec, "nodeSelector", "volumes") | only(group, *_SCHEDULING)
    return {"spec": {**pod, "containers": [main, *(group.get("sidecars") or ())]}}


KINDS = {
    "sparkoperator.k8s.io": {
        "SparkApplication": KindRules(
            components=(
                Pods("driver", "spec.driver", template=_template, always=True),
                Pods("executor", "spec.executor", count=_executors, template=_template, always=True),
            ),
            templates=("spec.driver|executor.template",),
            refs=(
                Ref("Secret", "spec.imagePullSecrets.*"),
                Ref("Secret", "spec.driver|executor.secrets|envSecretKeyRefs.*"),
                Ref("ConfigMap", "spec.sparkConfigMap|hadoopConfigMap"),
                Ref("ConfigMap", "spec.driver|executor.configMaps.*"),
            ),
            unwatched=(SUSPENDED,),
            # A submission that failed is tried again, or else becomes FAILED.
            phase=StatusPhase(
                "applicationState.state",
                healthy=("RUNNING", "SUCCEEDING", "COMPLETED"),
                failed=("FAILED",),
                message="applicationState.errorMessage",
                pending="UNKNOWN",
            ),
            sums=("executionAttempts|submissionAttempts",),
            latest=("lastSubmissionAttemptTime",),
            ended=("terminationTime",),
            sampled=("driverInfo",),
        )
    }
}
