"""Argo Rollouts and Argo Workflows."""

from ...._api.objects import Object, annotations_of
from ...verdict import NOT_OBSERVED, Verdict, healthy, progressing
from ..checks import SUSPENDED, fails_on, reaches, waits_on
from ..description import KindRules, Ref, StatusPhase
from ..paths import find, first, number

_V1ALPHA1 = "argoproj.io/v1alpha1"
_AVAILABLE = reaches("availableReplicas", "spec.replicas", "replicas are available")


def _awaiting_a_person(rollout: Object) -> Verdict | None:
    """Such a pause lasts, as a paused Deployment's. One that ends by itself is a part of the release."""
    steps, position = find(rollout, "spec.strategy.canary.steps.*"), number(rollout, "status.currentStepIndex")
    is_timed = first(steps[position:][:1], "*.pause.duration") or first(rollout, "spec.strategy.*.autoPromotionSeconds")
    is_at_a_step = first(rollout, "status.pauseConditions.*.reason") in ("CanaryPauseStep", "BlueGreenPause")
    is_waiting = first(rollout, "spec.paused") or (is_at_a_step and not is_timed)
    if is_waiting and first(rollout, "status.phase", "Paused") == "Paused":
        return _AVAILABLE(rollout) or healthy("it is paused until it is promoted")
    return None


def _behind_its_workload(rollout: Object) -> Verdict | None:
    """With `workloadRef`, its pods change without a change of its own generation."""
    wanted = annotations_of(rollout).get("rollout.argoproj.io/workload-generation")
    return NOT_OBSERVED if wanted and wanted != first(rollout, "status.workloadObservedGeneration") else None


def _retrying(rollout: Object) -> Verdict | None:
    """A missing Service or AnalysisTemplate makes the spec invalid too, and may be on its way."""
    missing = [text for text in find(rollout, "status.conditions.type=InvalidSpec.message") if "not found" in text]
    return progressing(missing[0]) if missing else None


def _workflow_refs(spec: str) -> tuple[Ref, ...]:
    return (
        Ref("ServiceAccount", f"{spec}.**.serviceAccountName"),
        Ref("Secret", f"{spec}.imagePullSecrets.*"),
        Ref("Secret", f"{spec}.**.secretKeyRef|secretRef|accessKeySecret|secretKeySecret|serviceAccountKeySecret"),
        Ref("Secret", f"{spec}.**.usernameSecret|passwordSecret|sshPrivateKeySecret|accountKeySecret"),
        Ref("Secret", f"{spec}.**.volumes.*.secret.secretName"),
        Ref("Secret", f"{spec}.**.projected.sources.*.secret"),
        Ref("ConfigMap", f"{spec}.**.configMapKeyRef|configMapRef|configMap"),
        Ref("PersistentVolumeClaim", f"{spec}.**.persistentVolumeClaim.claimName"),
        Ref("WorkflowTemplate", f"{spec}.**.workflowTemplateRef|templateRef", _V1ALPHA1),
    )


KINDS = {
    "argoproj.io": {
        "Rollout": KindRules(
            replicas="spec.replicas",
            templates=("spec.template",),
            refs=(Ref("AnalysisTemplate", "spec.strategy.**.templateName", _V1ALPHA1),),
            dated=True,
            checks=(_behind_its_workload, _retrying, _awaiting_a_person),
            phase=StatusPhase(
                "phase",
                healthy=("Healthy",),
                failed=("Degraded",),
                pending="Progressing",
                otherwise=(
                    fails_on("InvalidSpec"),
                    fails_on("Progressing", "False", "ProgressDeadlineExceeded", "RolloutAborted"),
                    reaches("updatedReplicas", "spec.replicas", "replicas are updated"),
                    _AVAILABLE,
                    waits_on("Progressing", "True", "ReplicaSetUpdated"),
                    waits_on("Progressing", "Unknown"),
                ),
            ),
            sums=("HPAReplicas",),
            sampled=("canary", "blueGreen", "alb"),
        ),
        "AnalysisTemplate": KindRules(refs=(Ref("Secret", "spec.args.*.valueFrom.secretKeyRef"),)),
        "AnalysisRun": KindRules(
            refs=(Ref("Secret", "spec.args.*.valueFrom.secretKeyRef"),),
            phase=StatusPhase(
                "phase", healthy=("Successful",), failed=("Failed", "Error", "Inconclusive"), pending="Pending"
            ),
            earliest=("startedAt",),
            ended=("completedAt",),
        ),
        "Experiment": KindRules(
            templates=("spec.templates.*.template",),
            phase=StatusPhase(
                "phase", healthy=("Running", "Successful"), failed=("Failed", "Error"), pending="Pending"
            ),
        ),
        # `parallelism` limits one run's pods, and is no number of replicas: each copy runs the whole Workflow.
        "Workflow": KindRules(
            refs=_workflow_refs("spec"),
            unwatched=(SUSPENDED,),
            phase=StatusPhase("phase", healthy=("Running", "Succeeded"), failed=("Failed", "Error"), pending="Pending"),
            earliest=("startedAt",),
            ended=("finishedAt",),
        ),
        "WorkflowTemplate": KindRules(refs=_workflow_refs("spec")),
        "CronWorkflow": KindRules(
            refs=_workflow_refs("spec.workflowSpec"),
            unwatched=(SUSPENDED,),
            checks=(fails_on("SpecError"), waits_on("SubmissionError")),
            sums=("succeeded|failed",),
            latest=("lastScheduledTime",),
            joined=("active",),
        ),
    }
}
