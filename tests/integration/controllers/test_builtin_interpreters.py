"""A real API server accepts what the built-in interpreters make: merged statuses, and pruned manifests."""

from __future__ import annotations

import random

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import GroupKind
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.builtin import builtin_interpreter
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.interpreter import StatusItem
from support.api import ref

EARLY, LATE, LATER = "2026-01-01T00:00:00Z", "2026-01-01T00:05:00Z", "2026-01-01T00:09:00Z"

POD = {"containers": [{"name": "app", "image": "app"}], "initContainers": [{"name": "init", "image": "app"}]}
RUN_ONCE = {**POD, "restartPolicy": "Never"}
SELECTOR = {"matchLabels": {"app": "web"}}
CONTROLLER = {"selector": SELECTOR, "template": {"metadata": {"labels": {"app": "web"}}, "spec": POD}}
JOB = {"completions": 3, "parallelism": 2, "template": {"spec": RUN_ONCE}}
AUTOSCALER = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 9}
STORAGE = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}}


def condition(name, status="True", **fields):
    return {"type": name, "status": status, "lastTransitionTime": LATE, "reason": "Why", "message": "why", **fields}


def balanced(*points):
    return {"loadBalancer": {"ingress": list(points)}}


def pod_status(phase, state, ready=False):
    container = {"image": "app", "imageID": "app@1", "ready": ready, "restartCount": 1, "state": state}
    return {
        "phase": phase,
        "qosClass": "Burstable",
        "podIP": "10.1.0.7",
        "conditions": [condition("Ready", str(ready), lastProbeTime=None, observedGeneration=4)],
        "containerStatuses": [{**container, "name": "app"}],
        "initContainerStatuses": [{**container, "name": "init"}],
    }


JOB_STATES = [
    {"conditions": [condition("Suspended")]},
    {"startTime": LATER, "active": 2, "ready": 1, "uncountedTerminatedPods": {"failed": ["a"]}},
    {"startTime": LATE, "active": 1, "ready": 0, "succeeded": 2, "failed": 1},
    {"startTime": LATE, "active": 1, "succeeded": 3, "conditions": [condition("SuccessCriteriaMet")]},
    {"startTime": EARLY, "completionTime": LATE, "succeeded": 3, "conditions": [condition("Complete")]},
]
FAILED_JOB_STATES = [
    {"startTime": LATE, "active": 1, "failed": 7, "conditions": [condition("FailureTarget")]},
    {"startTime": EARLY, "failed": 7, "conditions": [condition("Failed")]},
    {"conditions": [condition("Failed")]},
]
AUTOSCALER_STATES = [{"desiredReplicas": 0}, {"currentReplicas": 2, "desiredReplicas": 3, "lastScaleTime": LATE}]
INGRESS_STATES = [balanced(), balanced({"ip": "192.0.2.1"}), balanced({"hostname": "a.example"}, {"ip": "192.0.2.2"})]
UP = {"observedGeneration": 4, "replicas": 2, "readyReplicas": 2, "availableReplicas": 2}

# A template's apiVersion, kind and spec, and the statuses that a member's copy may have besides an empty one.
CASES = {
    "Deployment": (
        "apps/v1",
        CONTROLLER,
        [
            {**UP, "updatedReplicas": 2, "conditions": [condition("Available", lastUpdateTime=LATE)]},
            {
                "observedGeneration": 3,
                "replicas": 3,
                "unavailableReplicas": 3,
                "conditions": [
                    condition("Available", "False", lastUpdateTime=EARLY),
                    condition("ReplicaFailure", lastUpdateTime=EARLY),
                ],
            },
        ],
    ),
    "ReplicaSet": (
        "apps/v1",
        CONTROLLER,
        [{**UP, "fullyLabeledReplicas": 2}, {"replicas": 0, "conditions": [condition("ReplicaFailure")]}],
    ),
    "StatefulSet": (
        "apps/v1",
        CONTROLLER,
        [
            {**UP, "currentReplicas": 2, "updatedReplicas": 2, "currentRevision": "a", "updateRevision": "a"},
            {"replicas": 1, "currentReplicas": 1, "currentRevision": "a", "updateRevision": "b", "collisionCount": 2},
        ],
    ),
    "DaemonSet": (
        "apps/v1",
        CONTROLLER,
        [
            {"observedGeneration": 4, "desiredNumberScheduled": 2, "numberReady": 2, "numberAvailable": 2},
            {"currentNumberScheduled": 1, "numberMisscheduled": 1, "numberUnavailable": 1},
        ],
    ),
    "Job": ("batch/v1", JOB, JOB_STATES),
    "Job that fails": ("batch/v1", JOB, JOB_STATES + FAILED_JOB_STATES),
    "Job with indexes": ("batch/v1", {**JOB, "completionMode": "Indexed"}, JOB_STATES + FAILED_JOB_STATES[:1]),
    "Job that is suspended": ("batch/v1", {**JOB, "suspend": True}, JOB_STATES),
    "CronJob": (
        "batch/v1",
        {"schedule": "* * * * *", "jobTemplate": {"spec": JOB}},
        [
            {"lastScheduleTime": LATE, "active": [{"apiVersion": "batch/v1", "kind": "Job", "name": "a", "uid": "1"}]},
            {"lastScheduleTime": EARLY, "lastSuccessfulTime": EARLY},
        ],
    ),
    "Pod": (
        "v1",
        RUN_ONCE,
        [
            pod_status("Pending", {"waiting": {"reason": "ContainerCreating"}}),
            pod_status("Running", {"running": {"startedAt": EARLY}}, ready=True),
            pod_status("Succeeded", {"terminated": {"exitCode": 0, "startedAt": EARLY, "finishedAt": LATE}}),
            pod_status("Failed", {"terminated": {"exitCode": 137, "startedAt": None, "finishedAt": None}}),
        ],
    ),
    "Service": ("v1", {"ports": [{"port": 80}]}, INGRESS_STATES),
    "Service with a balancer": ("v1", {"type": "LoadBalancer", "ports": [{"port": 80}]}, INGRESS_STATES),
    "Ingress": (
        "networking.k8s.io/v1",
        {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}},
        INGRESS_STATES,
    ),
    "PersistentVolumeClaim": (
        "v1",
        {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
        [{"phase": "Pending"}, {"phase": "Bound", **STORAGE}, {"phase": "Lost"}],
    ),
    "PersistentVolume": (
        "v1",
        {**STORAGE, "hostPath": {"path": "/data"}},
        [{"phase": phase} for phase in ("Available", "Bound", "Released", "Failed")],
    ),
    "PodDisruptionBudget": (
        "policy/v1",
        {"minAvailable": 1, "selector": SELECTOR},
        [
            {"observedGeneration": 4, "currentHealthy": 2, "desiredHealthy": 1, "disruptionsAllowed": 1},
            {"observedGeneration": 4, "expectedPods": 2, "disruptedPods": {"web-1": LATE}},
        ],
    ),
    "HorizontalPodAutoscaler": ("autoscaling/v2", AUTOSCALER, AUTOSCALER_STATES),
    "HorizontalPodAutoscaler in v1": ("autoscaling/v1", AUTOSCALER, AUTOSCALER_STATES),
}


@pytest.fixture
def hub(bare_server, namespace):
    for name in (namespace, f"{namespace}-copy"):
        bare_server.create_namespace(name)
        bare_server.apply(ref("v1", "ServiceAccount", "default", name))
    return bare_server


def manifest(case, name, namespace, **changes):
    api_version, spec = CASES[case][:2]
    kind = case.split()[0]
    return {**ref(api_version, kind, name, None if kind == "PersistentVolume" else namespace), "spec": spec | changes}


def merge_patch(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return dict.fromkeys(old) | {key: merge_patch(old.get(key), value) for key, value in new.items()}


def fleet_states(statuses, chance):
    """Members come, go, fall silent and change, and then all agree on the last status."""
    for _ in range(8):
        members = chance.sample("abc", chance.randint(0, 3))
        yield {name: chance.choice([None, {}, *statuses]) for name in members}
    yield dict.fromkeys("ab", statuses[-1])
    yield {}


def reflected(interpreter, template, status):
    copy = {**template, "metadata": {**template["metadata"], "generation": 4}, "status": status}
    return None if status is None else interpreter.reflect(copy)


def ours(status):
    """Without the one field that the API server writes by itself."""
    return {key: value for key, value in status.items() if key != "lastPhaseTransitionTime"}


@pytest.mark.parametrize("case", CASES)
def test_the_hub_stores_each_merged_status_exactly(hub, namespace, case):
    for seed in range(12 if case.startswith(("Job", "Pod")) else 3):
        template = hub.create(manifest(case, f"{namespace}-{seed}", namespace))
        interpreter = builtin_interpreter(GroupKind.of(template))
        for members in fleet_states(CASES[case][2], random.Random(seed)):
            items = [
                StatusItem(name, reflected(interpreter, template, status), current=status is not None)
                for name, status in members.items()
            ]
            # A pod's ended container needs a second write in order to run again.
            for _ in range(2 if case == "Pod" else 1):
                wanted = interpreter.aggregate(template, items)
                template = hub.merge(template, {"status": merge_patch(template["status"], wanted)}, "status")
                assert ours(template["status"]) == ours(wanted)
            assert interpreter.aggregate(template, items) == template["status"]
        hub.delete(template)


@pytest.mark.parametrize("case", CASES)
def test_a_pruned_template_can_be_applied_elsewhere_again_and_again(hub, namespace, case):
    template = hub.create(manifest(case, namespace, namespace))
    interpreter = builtin_interpreter(GroupKind.of(template))
    pruned = interpreter.prune(template)
    scope = {"namespace": f"{namespace}-copy"} if "namespace" in pruned["metadata"] else {}
    copy = {**pruned, "metadata": {**pruned["metadata"], "name": f"{namespace}-copy", **scope}}

    first = hub.apply(copy)
    second = hub.apply(interpreter.retain(copy, first))

    assert template["metadata"]["uid"] not in str(pruned)
    assert second["spec"] == first["spec"]
    hub.delete(template)
    hub.delete(copy)


@pytest.mark.parametrize("write", ["create", "apply"])
def test_a_service_keeps_the_node_port_that_was_chosen_and_loses_what_was_allocated(hub, namespace, write):
    ports = [{"name": "chosen", "port": 80, "nodePort": 30017}, {"name": "allocated", "port": 80, "protocol": "UDP"}]
    wanted = manifest("Service with a balancer", "web", namespace, ports=ports, externalTrafficPolicy="Local")
    service = getattr(hub, write)(wanted)
    hub.delete(service)

    spec = builtin_interpreter(GroupKind("", "Service")).prune(service)["spec"]

    allocated = {"clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort"}
    assert allocated <= set(service["spec"])
    assert not allocated & set(spec)
    assert [port.get("nodePort") for port in spec["ports"]] == [30017, None]


def test_a_service_keeps_the_address_that_was_chosen(hub, namespace):
    free = hub.create(manifest("Service", "web", namespace))
    hub.delete(free)
    service = hub.create(manifest("Service", "web", namespace, clusterIP=free["spec"]["clusterIP"]))

    spec = builtin_interpreter(GroupKind("", "Service")).prune(service)["spec"]

    assert spec["clusterIP"] == free["spec"]["clusterIP"]


def test_a_pod_loses_what_the_hubs_admission_added(hub, namespace):
    pod = hub.create(manifest("Pod", "web", namespace))

    pruned = builtin_interpreter(GroupKind("", "Pod")).prune(pod)

    assert {"priority", "tolerations"} <= set(pod["spec"])
    assert not {"priority", "tolerations", "volumes"} & set(pruned["spec"])
    assert "kube-api-access" not in str(pruned)
