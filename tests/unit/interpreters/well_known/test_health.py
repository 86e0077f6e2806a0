"""The health of well-known custom kinds."""

from __future__ import annotations

import pytest
from support.well_known import GROUPS, conditions, custom, interpreter_of

SEEN = {"observedGeneration": 2}
THREE = {"replicas": 3}
UP = SEEN | dict.fromkeys(
    ("replicas", "updatedReplicas", "updatedReadyReplicas", "readyReplicas", "availableReplicas"), 3
)
ONE_UPDATED = UP | {"updatedReplicas": 1, "updatedReadyReplicas": 1}
AT_A_STEP = UP | {"phase": "Paused", "currentStepIndex": 1, "pauseConditions": [{"reason": "CanaryPauseStep"}]}
STREAMING = {"job": {"parallelism": 2}}
STABLE = {"lifecycleState": "STABLE", "jobManagerDeploymentStatus": "READY"}
RAY_UP = conditions(HeadPodReady="True", RayClusterProvisioned="True")
NO_SERVICE = {"conditions": [{"type": "InvalidSpec", "status": "True", "message": 'service "web" not found'}]}


def canary(**pause):
    return THREE | {"strategy": {"canary": {"steps": [{"setWeight": 20}, {"pause": pause}]}}}


def updating(**strategy):
    return THREE | {"updateStrategy": strategy}


HEALTHY = [
    ("Rollout", THREE, UP | {"phase": "Healthy", "observedGeneration": "2"}, ""),
    ("Rollout", THREE, UP, ""),
    ("Rollout", canary(), AT_A_STEP, "until it is promoted"),
    ("Workflow", {}, {"phase": "Running"}, ""),
    ("CloneSet", THREE, UP, ""),
    ("CloneSet", updating(partition="60%"), ONE_UPDATED, ""),
    ("CloneSet", updating(rollingUpdate={"paused": True}), ONE_UPDATED, ""),
    ("StatefulSet", updating(type="OnDelete"), ONE_UPDATED, ""),
    ("UnitedDeployment", updating(manualUpdate={"partitions": {"a": 2}}), ONE_UPDATED, ""),
    ("SidecarSet", {}, SEEN | {"matchedPods": 0}, ""),
    ("BroadcastJob", {}, {"phase": "completed"}, ""),
    ("FlinkDeployment", STREAMING, STABLE | {"jobStatus": {"state": "RUNNING"}}, ""),
    ("FlinkDeployment", {}, STABLE, ""),
    ("FlinkDeployment", STREAMING, {"lifecycleState": "SUSPENDED", "jobManagerDeploymentStatus": "MISSING"}, ""),
    ("SparkApplication", {}, {"applicationState": {"state": "COMPLETED"}}, ""),
    ("Job", {}, {"state": {"phase": "Running"}}, ""),
    ("RayCluster", {}, RAY_UP, ""),
    ("RayCluster", {}, {"state": "ready"}, ""),
    ("RayJob", {}, {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}, ""),
    ("TFJob", {}, conditions(Running="False", Succeeded="True"), ""),
    ("Notebook", {}, {"readyReplicas": 1}, ""),
    ("HelmRelease", {}, SEEN | conditions(Ready="True:UpgradeSucceeded"), ""),
    ("ClusterPolicy", {}, {"ready": True}, ""),
    ("Certificate", {}, conditions(Ready="True", Issuing="False:Failed"), ""),
    ("ScaledObject", {}, conditions(Ready="Unknown", Paused="True"), "paused"),
    ("Prometheus", {}, UP | conditions(Available="True", Reconciled="True"), ""),
    ("Gateway", {}, conditions(Accepted="True", Programmed="True"), ""),
    ("DeploymentConfig", THREE, UP | conditions(Progressing="True:NewReplicationControllerAvailable"), ""),
    ("Subscription", {"installPlanApproval": "Manual"}, {"installedCSV": "v1", "state": "UpgradePending"}, ""),
]
PROGRESSING = [
    ("Rollout", canary(duration="1h"), AT_A_STEP, "Paused"),
    ("Rollout", canary(), AT_A_STEP | {"availableReplicas": 2}, "2 of 3 replicas are available"),
    ("Rollout", THREE, UP | NO_SERVICE | {"phase": "Degraded"}, 'service "web" not found'),
    ("CloneSet", THREE, ONE_UPDATED, "1 of 3 replicas are updated"),
    ("CloneSet", updating(partition=1), ONE_UPDATED, "1 of 2 replicas are updated"),
    ("CloneSet", THREE, UP | {"updatedReadyReplicas": 2}, "2 of 3 updated replicas are ready"),
    ("DaemonSet", {}, SEEN | {"desiredNumberScheduled": 2, "updatedNumberScheduled": 2}, "0 of 2 pods are available"),
    ("FlinkDeployment", STREAMING, STABLE | {"jobStatus": {"state": "RESTARTING"}}, "RESTARTING"),
    ("FlinkDeployment", {}, STABLE | {"jobManagerDeploymentStatus": "MISSING"}, "MISSING"),
    ("SparkApplication", {}, {"applicationState": {"state": "SUBMISSION_FAILED", "errorMessage": "no"}}, "FAILED: no"),
    ("RayCluster", {}, RAY_UP | {"minWorkerReplicas": 2}, "0 of 2 workers are ready"),
    ("RayService", {}, conditions(Ready="True", UpgradeInProgress="True"), "UpgradeInProgress"),
    ("MPIJob", {}, conditions(Created="True"), "Running"),
    ("Notebook", {}, {"containerState": {"waiting": {"reason": "ErrImagePull"}}}, "ErrImagePull"),
    ("Kustomization", {}, SEEN | conditions(Ready="False:ArtifactFailed"), "ArtifactFailed"),
    ("ScaledObject", {}, conditions(Ready="True", Fallback="True"), "Fallback"),
    ("Alertmanager", {}, UP | conditions(Available="Degraded:SomePodsNotReady"), "SomePodsNotReady"),
    ("DeploymentConfig", THREE, UP | conditions(Progressing="True:ReplicationControllerUpdated"), "Updated"),
]
FAILED = [
    ("Rollout", THREE, UP | {"phase": "Degraded", "message": "RolloutAborted"}, "Degraded: RolloutAborted"),
    ("Workflow", {}, {"phase": "Error", "message": "pod deleted"}, "pod deleted"),
    ("CloneSet", THREE, UP | conditions(Progressing="False:ProgressDeadlineExceeded"), "ProgressDeadlineExceeded"),
    ("FlinkDeployment", STREAMING, {"lifecycleState": "ROLLED_BACK", "error": "not stable"}, "not stable"),
    ("Job", {}, {"state": {"phase": "Aborted"}}, "Aborted"),
    ("RayJob", {}, {"jobDeploymentStatus": "Complete", "jobStatus": "STOPPED"}, "STOPPED"),
    ("PyTorchJob", {}, conditions(Running="False", Failed="True:BackoffLimitExceeded"), "BackoffLimitExceeded"),
    ("HelmRelease", {}, SEEN | conditions(Ready="False", Stalled="True:RetriesExceeded"), "RetriesExceeded"),
    ("Certificate", {}, conditions(Ready="False", Issuing="False:Failed"), "Issuing=False"),
    ("Gateway", {}, conditions(Accepted="False:UnsupportedAddress"), "UnsupportedAddress"),
    ("Build", {}, {"phase": "Cancelled"}, "Cancelled"),
]
CASES = [
    pytest.param(state, *case, id=f"{case[0]}-{state}")
    for state, cases in (("Healthy", HEALTHY), ("Progressing", PROGRESSING), ("Failed", FAILED))
    for case in cases
]
# No controller reports on these, or none until something uses them.
PASSIVE = {
    *("AnalysisTemplate", "WorkflowTemplate", "CronWorkflow", "AdvancedCronJob", "TriggerAuthentication"),
    *("ServiceMonitor", "PodMonitor", "Probe", "ScrapeConfig", "BuildConfig", "ImageStream"),
    *("HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"),
}


def health(obj):
    return interpreter_of(obj).health(obj)


@pytest.mark.parametrize(("state", "kind", "spec", "status", "words"), CASES)
def test_a_status_has_its_state_unless_it_is_of_an_older_generation(state, kind, spec, status, words):
    verdict = health(custom(kind, spec, status))

    assert verdict.state.value == state
    assert words in verdict.reason
    assert health(custom(kind, spec, status | {"observedGeneration": 1})).state.value == "Progressing"


@pytest.mark.parametrize("kind", sorted(GROUPS.keys() - PASSIVE))
def test_an_object_that_its_controller_has_not_seen_is_progressing(kind):
    assert health(custom(kind)).state.value == "Progressing"


@pytest.mark.parametrize("condition", ["Running", "Succeeded", "Failed"])
def test_a_condition_of_an_older_generation_decides_nothing(condition):
    status = {"conditions": [{"type": condition, "status": "True", "observedGeneration": 1}]}

    assert health(custom("TFJob", status=status)).state.value == "Progressing"


def test_a_rollout_waits_for_the_workload_that_it_refers_to():
    status = UP | {"phase": "Healthy", "workloadObservedGeneration": "4"}
    for generation, is_healthy in (("4", True), ("5", False)):
        marks = {"rollout.argoproj.io/workload-generation": generation}
        assert health(custom("Rollout", THREE, status, annotations=marks)).is_healthy == is_healthy


@pytest.mark.parametrize(
    "obj",
    [
        custom("Kustomization", {"suspend": True}, {"observedGeneration": 1}),
        custom("HelmRepository", {"type": "oci"}, {"observedGeneration": -1}),
        custom("PyTorchJob", {"runPolicy": {"suspend": True}}),
        custom("Notebook", annotations={"kubeflow-resource-stopped": "2026-01-01T00:00:00Z"}),
    ],
    ids=lambda obj: obj["kind"],
)
def test_an_object_that_no_controller_watches_is_healthy(obj):
    assert health(obj).is_healthy
