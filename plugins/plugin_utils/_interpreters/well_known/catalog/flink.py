"""The Flink Kubernetes Operator."""

import math

from ...._api.objects import Object, dig
from ...verdict import Verdict, failed, progressing
from ..checks import unless
from ..description import KindRules, Pods, Ref, StatusPhase
from ..paths import first, number
from .sizes import jvm_bytes

_SLOTS = "taskmanager.numberOfTaskSlots"


def _task_managers(group: Object, spec: Object) -> int:
    """As many as the job needs slots for. A session cluster starts them on demand, and is no use without one."""
    settings = spec.get("flinkConfiguration") or {}
    slots = int(settings.get(_SLOTS) or first(settings, _SLOTS, 1))
    needed = math.ceil(number(spec, "job.parallelism") / max(slots, 1))
    return number(group, "replicas", default=max(needed, 1))


def _template(group: Object, spec: Object) -> Object:
    """The operator lays a role's template over the common one, and sizes the main container itself."""
    common, own = (dig(holder, "podTemplate", "spec", default={}) for holder in (spec, group))
    containers = {each.get("name"): each for pod in (common, own) for each in pod.get("containers") or ()}
    containers["flink-main-container"] = {
        "resources": group.get("resources") or _resources(group.get("resource") or {})
    }
    return {"spec": {**common, **own, "containers": list(containers.values())}}


def _resources(resource: Object) -> Object:
    """From `resource`, which came before the usual `resources`."""
    memory = resource.get("memory") and str(jvm_bytes(resource["memory"]))
    requests = {"cpu": resource.get("cpu"), "memory": memory, "ephemeral-storage": resource.get("ephemeralStorage")}
    return {"requests": {name: amount for name, amount in requests.items() if amount}}


def _runs_its_job(observed: Object) -> Verdict | None:
    """A deployment stays STABLE while its job restarts, or its JobManager is lost."""
    job, manager = first(observed, "status.jobStatus.state"), first(observed, "status.jobManagerDeploymentStatus")
    if job == "FAILED":
        return failed(f"its job has failed: {first(observed, 'status.error', 'no cause was given')}")
    if job in ("FINISHED", "SUSPENDED") or first(observed, "spec.job.state") == "suspended":
        return None
    if manager not in (None, "READY"):
        return progressing(f"its JobManager is {manager}")
    if job == "RUNNING" or (manager and not first(observed, "spec.job")):
        return None
    return progressing(f"its job is {job or 'not running'}")


def _is_unstable(observed: Object) -> bool:
    return bool(first(observed, "status.lifecycleState") != "STABLE")


_LIFECYCLE = StatusPhase(
    "lifecycleState",
    healthy=("STABLE", "SUSPENDED"),
    failed=("FAILED", "ROLLED_BACK"),
    message="error",
    otherwise=(_runs_its_job,),
)
_CHECKS = (unless(_is_unstable, _runs_its_job),)

KINDS = {
    "flink.apache.org": {
        "FlinkDeployment": KindRules(
            components=(
                Pods("jobmanager", "spec.jobManager", template=_template, always=True),
                Pods("taskmanager", "spec.taskManager", count=_task_managers, template=_template, always=True),
            ),
            templates=("spec.podTemplate", "spec.jobManager|taskManager.podTemplate"),
            refs=(Ref("ServiceAccount", "spec.serviceAccount"), Ref("Secret", "spec.ingress.tls.*.secretName")),
            checks=_CHECKS,
            phase=_LIFECYCLE,
            sums=("taskManager.replicas",),
            sampled=("jobStatus", "jobManagerDeploymentStatus"),
        ),
        "FlinkSessionJob": KindRules(checks=_CHECKS, phase=_LIFECYCLE, sampled=("jobStatus",)),
    }
}
