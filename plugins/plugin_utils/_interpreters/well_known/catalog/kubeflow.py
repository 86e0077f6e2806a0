"""Kubeflow's training jobs and notebooks."""

from ...._api.objects import Object, annotations_of
from ...verdict import Verdict, healthy
from ..checks import fails_on, has, needs, rests_on, when
from ..description import KindRules, Pods
from ..paths import number


def _training(*components: Pods) -> KindRules:
    return KindRules(
        components=components,
        unwatched=(when("spec.runPolicy.suspend", True, healthy("it is suspended")),),
        checks=(fails_on("Failed"), rests_on("Succeeded"), needs("Running")),
        sums=("replicaStatuses.*.active|succeeded|failed",),
        earliest=("startTime",),
        latest=("lastReconcileTime",),
        ended=("completionTime",),
        sampled=("conditions", "replicaStatuses"),
    )


def _roles(field: str, *roles: str) -> tuple[Pods, ...]:
    return tuple(Pods(role.lower(), f"spec.{field}.{role}") for role in roles)


def _stopped(notebook: Object) -> Verdict | None:
    return healthy("it is stopped") if "kubeflow-resource-stopped" in annotations_of(notebook) else None


KINDS = {
    "kubeflow.org": {
        "PyTorchJob": _training(*_roles("pytorchReplicaSpecs", "Master", "Worker")),
        "TFJob": _training(*_roles("tfReplicaSpecs", "PS", "Worker", "Chief", "Master", "Evaluator")),
        "XGBoostJob": _training(*_roles("xgbReplicaSpecs", "Master", "Worker")),
        "PaddleJob": _training(*_roles("paddleReplicaSpecs", "Master", "Worker")),
        "JAXJob": _training(*_roles("jaxReplicaSpecs", "Worker")),
        "MPIJob": _training(
            Pods("Launcher", "spec.mpiReplicaSpecs.Launcher"),
            Pods("Worker", "spec.mpiReplicaSpecs.Worker", count=lambda group, _spec: number(group, "replicas")),
        ),
        "Notebook": KindRules(
            replicas=1,
            templates=("spec.template",),
            unwatched=(_stopped,),
            checks=(has("status.readyReplicas", "its pod is not ready", "status.containerState.*.reason"),),
            sampled=("conditions", "containerState"),
        ),
    }
}
