"""What the spec of a well-known custom kind says: its replicas, components, dependencies and retained fields."""

from __future__ import annotations

import contextlib
import copy
import random
import re

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.interpreter import (
    InterpreterError,
    Replicas,
    StatusItem,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.registry import Interpreters
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.well_known.catalog import CATALOG
from support.checkout import CHECKOUT
from support.customizations import customization
from support.well_known import GROUPS, custom, interpreter_of, pod

ONE_CPU = {"resourceRequest": {"cpu": "1"}}


def components(kind, spec):
    obj = custom(kind, spec)
    return {
        each["name"]: (each["replicas"], *each.get("replicaRequirements", {}).get("resourceRequest", {}).values())
        for each in interpreter_of(obj).components(obj)
    }


def flink(memory="2048m", **task_manager):
    resource = {"resource": {"cpu": 0.5, "memory": memory}}
    settings = {"flinkConfiguration": {"taskmanager.numberOfTaskSlots": "2"}}
    return {"job": {"parallelism": 5}, "jobManager": resource, "taskManager": resource | task_manager, **settings}


@pytest.mark.parametrize(
    ("kind", "template"),
    [
        *((kind, pod()) for kind in ("Rollout", "CloneSet", "StatefulSet", "DeploymentConfig")),
        ("UnitedDeployment", {"cloneSetTemplate": {"spec": {"template": pod()}}}),
    ],
)
def test_replicas_are_read_with_their_needs_and_revised(kind, template):
    obj = custom(kind, {"replicas": 4, "template": template})
    interpreter = interpreter_of(obj)

    assert interpreter.replicas(obj) == Replicas(4, ONE_CPU)
    assert interpreter.revise(obj, 1) == custom(kind, {"replicas": 1, "template": template})
    assert interpreter.replicas(custom(kind, {"template": template})) is None


@pytest.mark.parametrize("kind", ["Workflow", "BroadcastJob"])
def test_a_limit_on_parallelism_is_not_divided(kind):
    obj = custom(kind, {"parallelism": 4})

    assert interpreter_of(obj).replicas(obj) is None


def test_a_scale_subresource_still_counts_and_gains_its_components_needs():
    obj = custom("FlinkDeployment", flink(replicas=4))

    replicas = interpreter_of(obj, scale=".spec.taskManager.replicas").replicas(obj)

    assert replicas == Replicas(4, {"resourceRequest": {"cpu": "500m", "memory": "2Gi"}})
    assert not replicas.from_catalog


@pytest.mark.parametrize(
    ("kind", "spec", "expected"),
    [
        ("FlinkDeployment", flink(), {"jobmanager": (1, "500m", "2Gi"), "taskmanager": (3, "500m", "2Gi")}),
        (
            "FlinkDeployment",
            flink("1 gb", replicas=7),
            {"jobmanager": (1, "500m", "1Gi"), "taskmanager": (7, "500m", "1Gi")},
        ),
        (
            "FlinkDeployment",
            {"taskManager": {"resources": {"limits": {"memory": "3Gi"}}}, "podTemplate": pod("100m")},
            {"jobmanager": (1, "100m"), "taskmanager": (1, "100m", "3Gi")},
        ),
        (
            "SparkApplication",
            {
                "driver": {"memory": "512m", "coreRequest": "200m"},
                "executor": {"instances": 3, "cores": 2, "memory": "10g"},
            },
            {"driver": (1, "200m", "896Mi"), "executor": (3, "2", "11Gi")},
        ),
        (
            "SparkApplication",
            {
                "type": "Python",
                "driver": {"memoryOverhead": "1024"},
                "dynamicAllocation": {"enabled": True, "minExecutors": 2},
            },
            {"driver": (1, "1", "2Gi"), "executor": (2, "1", "1433Mi")},
        ),
        (
            "Job",
            {"tasks": [{"name": "gang", "replicas": 3, "minAvailable": 2, "template": pod()}, {"replicas": 4}]},
            {"gang": (2, "1"), "task-1": (4,)},
        ),
        (
            "RayService",
            {
                "rayClusterConfig": {
                    "headGroupSpec": {"template": pod("2")},
                    "workerGroupSpecs": [
                        {"groupName": "tpu", "replicas": 9, "maxReplicas": 2, "numOfHosts": 4},
                        {"groupName": "least", "minReplicas": 1},
                        {"groupName": "off", "replicas": 3, "suspend": True},
                    ],
                }
            },
            {"ray-head": (1, "2"), "tpu": (8,), "least": (1,), "off": (0,)},
        ),
        (
            "TFJob",
            {"tfReplicaSpecs": {"PS": {}, "Worker": {"replicas": 2, "template": pod()}}},
            {"ps": (1,), "worker": (2, "1")},
        ),
        ("MPIJob", {"mpiReplicaSpecs": {"Launcher": {}, "Worker": {}}}, {"Launcher": (1,), "Worker": (0,)}),
        ("Prometheus", {"replicas": 2, "shards": 3, "resources": {"requests": {"cpu": "1"}}}, {"prometheus": (6, "1")}),
    ],
)
def test_components_are_counted_and_sized_as_their_operator_does(kind, spec, expected):
    assert components(kind, spec) == expected


def test_a_roles_own_template_outranks_the_common_one():
    common = {"spec": {"nodeSelector": {"pool": "any"}, "priorityClassName": "high"}}
    obj = custom(
        "FlinkDeployment",
        {"podTemplate": common, "taskManager": {"podTemplate": {"spec": {"nodeSelector": {"pool": "big"}}}}},
    )

    assert [each["replicaRequirements"] for each in interpreter_of(obj).components(obj)] == [
        {"nodeClaim": {"nodeSelector": {"pool": pool}}, "priorityClassName": "high"} for pool in ("any", "big")
    ]


def named(name, **fields):
    return {"name": name, **fields}


@pytest.mark.parametrize(
    ("kind", "spec", "expected"),
    [
        (
            "Rollout",
            {
                "template": pod(serviceAccountName="a"),
                "strategy": {"canary": {"analysis": {"templates": [{"templateName": "b"}]}}},
            },
            "ServiceAccount/a AnalysisTemplate/b",
        ),
        (
            "StatefulSet",
            {
                "template": pod(volumes=[{"persistentVolumeClaim": {"claimName": name}} for name in "ab"]),
                "volumeClaimTemplates": [{"metadata": named("a")}],
            },
            "PersistentVolumeClaim/b",
        ),
        (
            "Workflow",
            {
                "serviceAccountName": "default",
                "templates": [
                    {"script": {"envFrom": [{"secretRef": named(name)} for name in ("a", "a", "{{inputs.b}}")]}}
                ],
            },
            "Secret/a",
        ),
        (
            "HelmRelease",
            {
                "chartRef": named("a", kind="OCIRepository"),
                "valuesFrom": [named("b", kind="Secret"), named("c", kind="ConfigMap")],
            },
            "OCIRepository/a ConfigMap/c Secret/b",
        ),
        ("Kustomization", {"sourceRef": named("a", kind="GitRepository", namespace="other")}, ""),
        ("Certificate", {"secretName": "made", "issuerRef": named("a")}, "Issuer/a"),
        ("Certificate", {"issuerRef": named("a", kind="ClusterIssuer")}, ""),
        ("Certificate", {"issuerRef": named("a", kind="Issuer", group="example.com")}, ""),
        (
            "Issuer",
            {
                "acme": {
                    "privateKeySecretRef": named("made"),
                    "solvers": [{"dns01": {"cloudflare": {"apiTokenSecretRef": named("a")}}}],
                }
            },
            "Secret/a",
        ),
        (
            "Gateway",
            {"listeners": [{"tls": {"certificateRefs": [named("a"), named("b", namespace="other")]}}]},
            "Secret/a",
        ),
        ("ScaledObject", {"triggers": [{"authenticationRef": named("a")}]}, "TriggerAuthentication/a"),
        (
            "ServiceMonitor",
            {"endpoints": [{"basicAuth": {"password": named("a")}, "tlsConfig": {"ca": {"configMap": named("b")}}}]},
            "Secret/a ConfigMap/b",
        ),
        (
            "SparkApplication",
            {"driver": {"serviceAccount": "a"}, "sparkConfigMap": "b"},
            "ServiceAccount/a ConfigMap/b",
        ),
    ],
)
def test_dependencies_are_what_it_reads_in_its_own_namespace(kind, spec, expected):
    obj = custom(kind, spec)

    found = interpreter_of(obj).dependencies(obj)

    assert [f"{each.kind}/{each.name}" for each in found] == expected.split()
    assert {each.namespace for each in found} <= {"shop"}


@pytest.mark.parametrize(("is_autoscaled", "replicas"), [(True, 5), (False, 1)])
def test_rays_autoscaler_keeps_its_worker_counts(is_autoscaled, replicas):
    def cluster(**counts):
        groups = [{"groupName": name, "replicas": count} for name, count in counts.items()]
        return custom("RayCluster", {"enableInTreeAutoscaling": is_autoscaled, "workerGroupSpecs": groups})

    desired = cluster(new=2, old=1)

    assert interpreter_of(desired).retain(desired, cluster(old=5, gone=3)) == cluster(new=2, old=replicas)


def test_an_image_trigger_keeps_the_image_of_its_own_containers():
    def config(image, **trigger):
        params = {"containerNames": ["app"], "from": named("app:latest"), **trigger}
        containers = [named("app", image=image), named("proxy", image="proxy:1")]
        triggers = [{"type": "ConfigChange"}, {"imageChangeParams": params}]
        return custom("DeploymentConfig", {"template": {"spec": {"containers": containers}}, "triggers": triggers})

    desired, resolved = config(" "), config("app@sha256:1", lastTriggeredImage="app@sha256:1")
    edited = copy.deepcopy(resolved)
    edited["spec"]["template"]["spec"]["containers"][1]["image"] = "proxy:edited"

    assert interpreter_of(desired).retain(desired, edited) == resolved
    assert interpreter_of(desired).retain(resolved, resolved) is resolved


def test_a_script_outranks_the_catalog_for_its_own_operation_and_version():
    obj = custom("FlinkDeployment", flink() | {"serviceAccount": "flink"})
    script = "function GetReplicas(obj) return 9 end"
    with LuaPool() as lua:
        interpreters = Interpreters(
            [customization(target=(obj["apiVersion"], obj["kind"]), replicaResource=script)], lua
        )
        scripted = interpreters.of(obj["apiVersion"], obj["kind"])

        assert (scripted.replicas(obj), scripted.components(obj)) == (Replicas(9), [])
        assert [each.name for each in scripted.dependencies(obj)] == ["flink"]
        assert not scripted.health(obj).is_healthy
        assert interpreters.of("flink.apache.org/v2", obj["kind"]).components(obj)


def test_a_size_that_cannot_be_read_is_an_error_that_names_the_object():
    with pytest.raises(InterpreterError, match="FlinkDeployment shop/web: 'lots' is not a quantity"):
        components("FlinkDeployment", flink("lots"))


@pytest.mark.parametrize("kind", GROUPS)
def test_an_object_of_any_shape_gives_an_answer_or_an_interpreter_error(kind):
    fields = sorted({*re.findall(r"[a-z]\w+", repr(CATALOG[GROUPS[kind], kind])), "name", "conditions", "type"})
    chance = random.Random(kind)

    def anything(depth):
        if depth and chance.random() < 0.7:
            inner = {name: anything(depth - 1) for name in chance.sample(fields, 4)}
            return inner if chance.random() < 0.8 else [inner, None]
        return chance.choice([None, True, -1, 2, 0.5, "", "text", [], {}, ["text"]])

    for _ in range(2):
        obj = custom(kind, *({name: anything(2) for name in fields} for _part in ("spec", "status")))
        interpreter = interpreter_of(obj)
        for read in (interpreter.replicas, interpreter.components, interpreter.dependencies, interpreter.health):
            with contextlib.suppress(InterpreterError):
                read(obj)
        with contextlib.suppress(InterpreterError):
            interpreter.retain(obj, obj)
        with contextlib.suppress(InterpreterError):
            interpreter.aggregate(obj, [StatusItem("a", obj["status"]), StatusItem("b", obj["spec"])])


def test_the_manual_names_every_kind():
    words = set(re.findall(r"\w+", (CHECKOUT / "docs" / "interpreters.md").read_text().partition("## Well-known")[2]))

    assert GROUPS.keys() - words == set()
