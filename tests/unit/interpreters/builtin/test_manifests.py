"""What the built-in interpreters read from a manifest, and what they send to members."""

from __future__ import annotations

import copy

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import GroupKind
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.builtin import builtin_interpreter
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.builtin.pods import (
    pod_dependencies,
    pod_requirements,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.interpreter import (
    Dependency,
    Interpreter,
    InterpreterError,
    Replicas,
)

API_VERSIONS = {
    "ClusterRole": "rbac.authorization.k8s.io/v1",
    "CronJob": "batch/v1",
    "DaemonSet": "apps/v1",
    "Deployment": "apps/v1",
    "Ingress": "networking.k8s.io/v1",
    "Job": "batch/v1",
    "ServiceImport": "multicluster.x-k8s.io/v1alpha1",
    "StatefulSet": "apps/v1",
}


def thing(kind, metadata=None, **body):
    metadata = {"name": "web", "namespace": "shop", **(metadata or {})}
    return {"apiVersion": API_VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata, **body}


def run(operation, obj, *arguments):
    """Also checks that the operation leaves its input alone."""
    before = copy.deepcopy((obj, arguments))
    result = getattr(builtin_interpreter(GroupKind.of(obj)) or Interpreter(), operation)(obj, *arguments)
    assert (obj, arguments) == before
    return result


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (thing("Deployment", spec={}), Replicas(1)),
        (thing("Deployment", spec={"replicas": 0}), Replicas(0)),
        (thing("StatefulSet", spec={"replicas": 5}), Replicas(5)),
        (thing("Job", spec={"completions": 9}), Replicas(1)),
        (thing("Job", spec={"parallelism": 4}), Replicas(4)),
        (thing("Job", spec={"parallelism": 4, "completions": 2}), Replicas(2)),
        (thing("Pod", spec={"nodeSelector": {"a": "b"}}), Replicas(1, {"nodeClaim": {"nodeSelector": {"a": "b"}}})),
        (thing("DaemonSet", spec={}), None),
        (thing("Widget", spec={"replicas": 3}), None),
    ],
)
def test_replicas_are_read_with_their_defaults(obj, expected):
    assert run("replicas", obj) == expected


@pytest.mark.parametrize("count", ["3", -1, True, 1.5])
def test_replicas_that_are_no_count_are_an_error(count):
    with pytest.raises(InterpreterError, match=r"Deployment shop/web: spec\.replicas"):
        run("replicas", thing("Deployment", spec={"replicas": count}))


@pytest.mark.parametrize(
    ("kind", "spec"), [("Deployment", {"replicas": 3}), ("Job", {"parallelism": 3}), ("Pod", {}), ("DaemonSet", {})]
)
def test_revising_sets_the_kinds_own_field(kind, spec):
    assert run("revise", thing(kind, spec={}), 3)["spec"] == spec


def test_a_custom_kind_scales_through_its_scale_subresource():
    interpreter = Interpreter(("spec", "pool", "size"), ("status", "size"))
    widget = thing("Widget", spec={"pool": {"size": 2, "name": "a"}})
    assert interpreter.revise(widget, 5)["spec"] == {"pool": {"size": 5, "name": "a"}}
    assert interpreter.replicas(widget) == Replicas(2)
    assert interpreter.replicas(thing("Widget")) is None


def test_a_pod_needs_its_containers_or_its_largest_init_container_plus_overhead():
    spec = {
        "containers": [
            {"resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": 4, "memory": "1Gi", "a.io/gpu": 1}}},
            {"resources": {"requests": {"cpu": 0.2, "memory": "512Mi", "unknown": 1}}},
        ],
        "initContainers": [{"resources": {"requests": {"cpu": "1", "memory": "1Mi"}}}],
        "overhead": {"cpu": "50m"},
    }
    assert pod_requirements({"spec": spec}) == {
        "resourceRequest": {"cpu": "1050m", "memory": "1536Mi", "a.io/gpu": "1"}
    }
    assert pod_requirements({"spec": {"containers": [{"resources": {}}]}}) is None


def needing(cpu, **fields):
    return {"name": cpu, "resources": {"requests": {"cpu": cpu}}, **fields}


SIDECAR = needing("2", restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "request_"),
    [
        ({"initContainers": [SIDECAR]}, {"cpu": "3"}),
        ({"initContainers": [SIDECAR, SIDECAR]}, {"cpu": "5"}),
        ({"initContainers": [needing("4"), SIDECAR]}, {"cpu": "4"}),
        ({"initContainers": [SIDECAR, needing("4")]}, {"cpu": "6"}),
        ({"resources": {"requests": {"cpu": "8"}}, "overhead": {"cpu": "1"}}, {"cpu": "9"}),
        ({"resources": {"limits": {"cpu": "8", "memory": "1Gi"}}}, {"cpu": "1", "memory": "1Gi"}),
        ({"resources": {"limits": {"hugepages-2Mi": "4Mi", "a.io/gpu": 1}}}, {"cpu": "1", "hugepages-2Mi": "4Mi"}),
    ],
)
def test_sidecars_and_pod_level_resources_count_as_for_the_scheduler(spec, request_):
    assert pod_requirements({"spec": {"containers": [needing("1")], **spec}}) == {"resourceRequest": request_}


def test_a_container_that_is_being_shrunk_still_takes_its_old_size():
    pod = {"spec": {"containers": [needing("1")]}, "status": {"containerStatuses": [needing("3") | {"name": "1"}]}}
    assert pod_requirements(pod) == {"resourceRequest": {"cpu": "3"}}


def test_a_pod_depends_once_on_everything_that_it_names():
    spec = {
        "serviceAccountName": "runner",
        "imagePullSecrets": [{"name": "pull"}],
        "initContainers": [{"envFrom": [{"configMapRef": {"name": "env"}}, {"secretRef": {"name": "env"}}]}],
        "containers": [{"env": [{"value": "1"}, {"valueFrom": {"secretKeyRef": {"name": "env"}}}]}],
        "volumes": [
            {"projected": {"sources": [{"configMap": {"name": "projected"}}, {"downwardAPI": {}}]}},
            {"secret": {"secretName": "files"}},
            {"csi": {"nodePublishSecretRef": {"name": "csi"}}},
            {"rbd": {"secretRef": {"name": "rbd"}}},
            {"persistentVolumeClaim": {"claimName": "data"}},
        ],
    }
    assert [(found.kind, found.name) for found in pod_dependencies({"spec": spec}, "shop")] == [
        ("ConfigMap", "env"),
        ("ConfigMap", "projected"),
        *(("Secret", name) for name in ("csi", "env", "files", "pull", "rbd")),
        ("ServiceAccount", "runner"),
        ("PersistentVolumeClaim", "data"),
    ]
    assert pod_dependencies({"spec": {"serviceAccountName": "default"}}, "shop") == []


CLAIMS = {"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": name}} for name in ("data", "own")]}}


@pytest.mark.parametrize(
    ("obj", "names"),
    [
        (
            thing("StatefulSet", spec={"template": CLAIMS, "volumeClaimTemplates": [{"metadata": {"name": "own"}}]}),
            "data",
        ),
        (thing("CronJob", spec={"jobTemplate": {"spec": {"template": CLAIMS}}}), "data own"),
        (thing("Job", spec={"template": CLAIMS}), "data own"),
        (thing("Pod", **CLAIMS), "data own"),
        (thing("Ingress", spec={"tls": [{"secretName": "tls"}, {"hosts": ["a"]}, {"secretName": "tls"}]}), "tls"),
    ],
)
def test_each_kind_finds_its_dependencies(obj, names):
    assert [(found.namespace, found.name) for found in run("dependencies", obj)] == [("shop", n) for n in names.split()]


def test_dependencies_by_name_and_by_label_survive_being_stored():
    service, slices = run("dependencies", thing("ServiceImport"))
    assert service.to_json() == {"apiVersion": "v1", "kind": "Service", "namespace": "shop", "name": "derived-web"}
    assert slices.to_json()["labelSelector"] == {"matchLabels": {"kubernetes.io/service-name": "derived-web"}}
    assert [Dependency.parse(found.to_json()) for found in (service, slices)] == [service, slices]


SERVER_METADATA = {
    "uid": "1",
    "resourceVersion": "2",
    "finalizers": ["a/b"],
    "ownerReferences": [{"name": "x"}],
    "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"},
}
BOUND = {"annotations": {"pv.kubernetes.io/bound-by-controller": "yes"}}
ADDRESS = {"clusterIP": "10.0.0.9", "clusterIPs": ["10.0.0.9"]}
MANUAL = {"manualSelector": True, "selector": {"matchLabels": {"controller-uid": "mine"}}}
TOKEN = "kubernetes.io/service-account-token"


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (
            thing("Widget", SERVER_METADATA, spec={"a": None, "b": [{"c": None}], "d": {}}, status={"x": 1}),
            {"spec": {"b": [{}], "d": {}}},
        ),
        (thing("Deployment", {"annotations": {"deployment.kubernetes.io/revision": "3"}}), {}),
        (thing("Job", spec={"ttlSecondsAfterFinished": 0, **MANUAL}), {"spec": MANUAL}),
        (thing("Service", spec=ADDRESS), {"spec": ADDRESS}),
        (thing("Service", {"uid": "1"}, spec=ADDRESS), {"spec": {}}),
        (
            thing("Service", {"managedFields": [{"fieldsV1": {}}]}, spec={"clusterIP": "None"}),
            {"spec": {"clusterIP": "None"}},
        ),
        (thing("PersistentVolumeClaim", spec={"volumeName": "mine"}), {"spec": {"volumeName": "mine"}}),
        (thing("PersistentVolumeClaim", BOUND, spec={"volumeName": "pv-1"}), {}),
        (thing("PersistentVolumeClaim", spec={"volumeName": ""}), {}),
        (
            thing("PersistentVolume", spec={"claimRef": {"name": "a", "uid": "1"}}),
            {"spec": {"claimRef": {"name": "a"}}},
        ),
        (thing("PersistentVolume", BOUND, spec={"claimRef": {"name": "a"}}), {}),
        (thing("ServiceAccount", secrets=[{"name": "web-token-x"}, {"name": "a"}]), {"secrets": [{"name": "a"}]}),
        (thing("Secret", data={"a": "eA==", "b": "eA=="}, stringData={"b": "y"}), {"data": {"a": "eA==", "b": "eQ=="}}),
        (thing("Secret", type=TOKEN, data={"token": "eA=="}), {"type": TOKEN}),
        (thing("ClusterRole", aggregationRule={"a": 1}, rules=[]), {"aggregationRule": {"a": 1}}),
        (
            thing("Namespace", {"labels": {"kubernetes.io/metadata.name": "web"}}, spec={"finalizers": ["kubernetes"]}),
            {},
        ),
    ],
)
def test_pruning_keeps_only_what_the_user_chose(obj, expected):
    pruned = run("prune", obj)
    assert pruned == thing(obj["kind"], **expected)
    assert run("prune", pruned) == pruned


def test_string_data_that_is_no_string_is_refused_without_being_shown():
    with pytest.raises(InterpreterError, match=r"stringData\.pin must be a string") as error:
        run("prune", thing("Secret", stringData={"pin": 8642}))
    assert "8642" not in str(error.value)


@pytest.mark.parametrize(
    ("kind", "desired", "observed"),
    [
        ("ServiceAccount", {"imagePullSecrets": [{"name": "a"}]}, {"imagePullSecrets": [{"name": "a"}, {"name": "b"}]}),
        ("Pod", {"spec": {"tolerations": [{"key": "a"}]}}, {"spec": {"tolerations": [{"key": "a"}, {"key": "b"}]}}),
        ("Pod", {"spec": {"nodeSelector": {"a": "1"}}}, {"spec": {"nodeSelector": {"a": "1", "b": "2"}}}),
        ("PersistentVolumeClaim", {"spec": {"volumeName": ""}}, {"spec": {"volumeName": "pv-1"}}),
        ("PersistentVolume", {"spec": {"claimRef": {"name": "a"}}}, {"spec": {"claimRef": {"name": "b", "uid": "1"}}}),
    ],
)
def test_what_apply_would_take_from_the_member_is_retained(kind, desired, observed):
    assert run("retain", thing(kind, **desired), thing(kind, **observed)) == thing(kind, **observed)


@pytest.mark.parametrize(
    ("kind", "desired", "observed"),
    [
        ("ServiceAccount", {}, {"secrets": [{"name": "web-token-x"}], "imagePullSecrets": [{"name": "b"}]}),
        ("Service", {}, {"spec": ADDRESS}),
        ("PersistentVolumeClaim", {}, {"spec": {"volumeName": "pv-1"}}),
        ("PersistentVolume", {"spec": {"claimRef": {"name": "a"}}}, {"spec": {"claimRef": {"name": "a", "uid": "1"}}}),
        ("PersistentVolume", {"spec": {"claimRef": {"name": "a"}}}, {"spec": {"claimRef": {"name": "b"}}}),
    ],
)
def test_nothing_else_is_retained(kind, desired, observed):
    wanted = thing(kind, **desired)
    assert run("retain", wanted, thing(kind, **observed)) is wanted
