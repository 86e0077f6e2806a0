"""The sandbox's clusters behave as real ones do."""

from __future__ import annotations

import base64
import json
import ssl
import subprocess
import urllib.request

import pytest
from support.api import Api, ApiError, ref
from support.waiting import until

READY = "sandbox.flotilla.kube/ready"
PHASE = "sandbox.flotilla.kube/phase"


def pod_template(annotations=None, **spec):
    return {
        "metadata": {"labels": {"app": "web"}, "annotations": annotations or {}},
        "spec": {"containers": [{"name": "web", "image": "web:1"}], **spec},
    }


def deployment(namespace, replicas=2, annotations=None, **pod_spec):
    template = pod_template(annotations, **pod_spec)
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    return ref("apps/v1", "Deployment", "web", namespace) | {"spec": spec}


def job(namespace, annotations=None):
    spec = {"backoffLimit": 0, "template": pod_template(annotations, restartPolicy="Never")}
    return ref("batch/v1", "Job", "once", namespace) | {"spec": spec}


def status_of(server, obj):
    return server.get(obj).get("status", {})


def has_condition(server, obj, kind):
    return any(
        each["type"] == kind and each["status"] == "True" for each in status_of(server, obj).get("conditions", [])
    )


def await_ready(server, obj, replicas):
    until(lambda: status_of(server, obj).get("readyReplicas", 0) == replicas, f"{replicas} replicas are ready")


@pytest.fixture
def member(fleet, namespace):
    server = fleet["member1"]
    created = server.create_namespace(namespace)
    yield server
    server.delete(created)


def test_a_deployment_becomes_ready_and_its_pods_go_with_it(member, namespace):
    sidecar = {"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}
    web = member.apply(deployment(namespace, initContainers=[{"name": "setup", "image": "setup:1"}, sidecar]))
    await_ready(member, web, 2)
    member.delete(web)
    until(lambda: not member.list("v1", "Pod", namespace), "the pods are gone")


def test_an_annotated_pod_is_not_ready_until_the_annotation_goes(member, namespace):
    web = member.apply(deployment(namespace, 1, {READY: "false"}))
    (pod,) = until(
        lambda: [pod for pod in member.list("v1", "Pod", namespace) if pod["status"]["phase"] == "Running"], "it runs"
    )
    later = member.create(ref("v1", "Pod", "later", namespace) | {"spec": pod_template()["spec"]})
    until(lambda: has_condition(member, later, "Ready"), "a later pod is ready")
    assert not has_condition(member, pod, "Ready")
    member.merge(pod, {"metadata": {"annotations": {READY: None}}})
    await_ready(member, web, 1)


@pytest.mark.parametrize(("annotations", "condition"), [({}, "Complete"), ({PHASE: "Failed"}, "Failed")])
def test_a_job_ends_as_its_annotation_says(member, namespace, annotations, condition):
    once = member.apply(job(namespace, annotations))
    until(lambda: has_condition(member, once, condition), f"the Job is {condition}")


def test_a_job_keeps_running_until_its_pod_is_told_to_end(member, namespace):
    once = member.apply(job(namespace, {PHASE: "Running"}))
    until(lambda: status_of(member, once).get("ready") == 1, "the Job runs")
    (pod,) = member.list("v1", "Pod", namespace)
    member.merge(pod, {"metadata": {"annotations": {PHASE: "Succeeded"}}})
    until(lambda: has_condition(member, once, "Complete"), "the Job is complete")


def test_the_hub_has_no_nodes_and_runs_nothing_but_can_delete_a_namespace(fleet, namespace):
    created = fleet.hub.create_namespace(namespace)
    fleet.hub.apply(deployment(namespace))
    elsewhere = fleet.hub.create_namespace(f"{namespace}-kept")["metadata"]["name"]
    web = fleet.hub.apply(deployment(elsewhere))
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    fleet.hub.apply(ref("v1", "PersistentVolumeClaim", "data", namespace) | {"spec": claim})
    assert fleet.hub.list("v1", "Node") == []
    fleet.hub.delete(created)
    until(lambda: fleet.hub.get(created) is None, "the namespace is gone")
    assert fleet.hub.list("apps/v1", "ReplicaSet", elsewhere) == []
    fleet.hub.delete(web)


def test_a_service_account_gets_a_token_that_rbac_limits_and_the_audit_log_sees(member, namespace):
    member.apply(ref("v1", "ServiceAccount", "robot", namespace))
    secret = ref("v1", "Secret", "robot", namespace) | {"type": "kubernetes.io/service-account-token"}
    secret["metadata"]["annotations"] = {"kubernetes.io/service-account.name": "robot"}
    member.apply(secret)
    token = until(lambda: member.get(secret).get("data", {}).get("token"), "the Secret has a token")

    recording = member.record()
    with pytest.raises(ApiError, match="403"):
        member.request("GET", "/api/v1/secrets", token=base64.b64decode(token).decode())
    robot = f"system:serviceaccount:{namespace}:robot"
    until(lambda: recording.count(user=robot, verb="list", resource="secrets", code=403) == 1, "it is logged")


def test_the_audit_log_counts_the_engine_and_not_the_admin(member, namespace):
    recording = member.record()
    member.create(ref("v1", "ConfigMap", "by-admin", namespace))
    Api(member.engine_kubeconfig).create(ref("v1", "ConfigMap", "by-engine", namespace))
    (write,) = until(lambda: recording.writes(namespace=namespace), "the write is logged")
    assert (write.user, write.verb, write.name, write.code) == ("engine", "create", "by-engine", 201)


def test_a_client_certificate_logs_in_under_strict_tls(fleet):
    tls = ssl.create_default_context(cafile=fleet.hub.ca_file)
    tls.verify_flags |= ssl.VERIFY_X509_STRICT
    tls.load_cert_chain(fleet.hub.client_certificate, fleet.hub.client_key)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
    with opener.open(f"{fleet.hub.url}/api/v1/namespaces/kube-system") as reply:
        assert json.load(reply)["kind"] == "Namespace"


def test_one_clusters_token_does_not_open_another(fleet):
    with pytest.raises(ApiError, match="401"):
        fleet["member1"].request("GET", "/api/v1/namespaces", token=fleet.hub.token)


def test_kubectl_reads_the_kubeconfig(fleet, tmp_path):
    command = [fleet.kubectl, f"--kubeconfig={fleet['member2'].kubeconfig}", f"--cache-dir={tmp_path}", "get", "nodes"]
    assert "member2-node-1   Ready" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_keys_and_kubeconfigs_are_private(fleet):
    secret_files = [path for pattern in ("*.key", "*kubeconfig", "*.csv") for path in fleet.folder.rglob(pattern)]
    assert {path.stat().st_mode & 0o777 for path in secret_files} == {0o600}


@pytest.mark.slow
def test_the_scheduler_honours_the_nodes_capacity_as_it_changes(new_server):
    small = new_server("member", nodes=1, node_capacity={"pods": "2"})
    web = small.apply(deployment("default", 5))
    await_ready(small, web, 2)
    until(lambda: str(small.list("v1", "Pod", "default")).count("'Unschedulable'") == 3, "the others find no room")
    assert status_of(small, web)["readyReplicas"] == 2
    small.configure(nodes=2, node_capacity={"pods": "3"})
    await_ready(small, web, 5)
    small.configure(nodes=1)
    assert [node["status"]["allocatable"]["pods"] for node in small.list("v1", "Node")] == ["3"]


@pytest.mark.slow
def test_a_member_comes_back_with_its_data_or_a_snapshot_or_nothing(new_server):
    member = new_server("member")
    identity = member.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    web = member.apply(deployment("default", 1))
    snapshot = member.snapshot()
    later = member.create(ref("v1", "ConfigMap", "later"))

    with member.stopped(), pytest.raises(ConnectionRefusedError):
        member.get(web)
    assert member.get(later) == later
    member.merge(web, {"spec": {"replicas": 3}})
    await_ready(member, web, 3)

    member.restore(snapshot)
    assert member.get(later) is None
    assert member.get(web)["spec"]["replicas"] == 1

    member.wipe()
    assert member.get(web) is None
    assert member.get("/api/v1/namespaces/kube-system")["metadata"]["uid"] != identity
    await_ready(member, member.apply(deployment("default")), 2)
