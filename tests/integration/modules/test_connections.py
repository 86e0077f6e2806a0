"""The connections of a task and of the service: variables, limits, warnings, and kubernetes.core beside them."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import resource
from pathlib import Path

import pytest
from support import kubernetes_core
from support.api import Api, ref
from support.clients import config_map, write_kubeconfig
from support.issuer import USER, Issuer
from support.playbooks import run_tasks
from support.proxy import Proxy
from support.services import Service
from support.waiting import until

INFO = {"flotilla.kube.cluster_info": {}}
PROXY_HEADERS = {"K8S_AUTH_PROXY_HEADERS_PROXY_BASIC_AUTH": "ada:hunter2", "K8S_AUTH_PROXY_HEADERS_USER_AGENT": "ada/1"}


def has_proxy_headers(head):
    return base64.b64encode(b"ada:hunter2").decode() in head and "user-agent: ada/1" in head.lower()


@contextlib.contextmanager
def low_file_limit():
    """Yields the limit that a child should give itself."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (512, hard))
    try:
        yield min(hard, 65536)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_a_task_takes_the_proxys_headers_from_variables_and_raises_its_file_limit(hub, tmp_path):
    credential = json.dumps({"status": {"token": Api(hub.kubeconfig).token}})
    script = f"ulimit -Sn > {tmp_path}/limit; echo '{credential}'"
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}
    kubeconfig = write_kubeconfig(tmp_path / "config", hub.real, {"exec": plugin})
    with Proxy(hub.real, connect=True) as proxy, low_file_limit() as raised:
        variables = {"K8S_AUTH_PROXY": proxy.url, **PROXY_HEADERS}
        task = {"flotilla.kube.cluster_info": {"persist_config": True}, "environment": variables}
        run_tasks([task], tmp_path, hub=kubeconfig).succeeded()
    assert proxy.tunnels and all(map(has_proxy_headers, proxy.tunnels))
    assert int((tmp_path / "limit").read_text()) == raised


def test_the_service_takes_the_proxys_headers_from_variables_and_raises_its_file_limit(bare_server, tmp_path):
    with Proxy(bare_server, connect=True) as proxy, low_file_limit() as raised:
        variables = {"K8S_AUTH_PROXY": proxy.url, "K8S_AUTH_PERSIST_CONFIG": "no", **PROXY_HEADERS}
        with Service(tmp_path, f"--kubeconfig={bare_server.engine_kubeconfig}", environment=variables) as service:
            assert has_proxy_headers(until(lambda: proxy.tunnels, "the service connects")[0])
            assert resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE)[0] == raised


def test_a_members_warning_is_shown_with_its_name_and_the_object(hub, tmp_path):
    namespace = ref("v1", "Namespace", hub.namespace)
    namespace["metadata"]["labels"] = {"pod-security.kubernetes.io/warn": "restricted"}
    hub["member1"].apply(namespace)
    labels = {"app": "web"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web"}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}
    web = ref("apps/v1", "Deployment", "web", hub.namespace) | {"spec": spec}
    task = {"flotilla.kube.workload": {"definition": web, "placement": {"clusters": ["member1"]}}}
    run = run_tasks([task], tmp_path, hub=hub.kubeconfig).succeeded()
    request = f"PATCH /apis/apps/v1/namespaces/{hub.namespace}/deployments/web"
    assert f"[WARNING]: member1: {request}: would violate PodSecurity" in " ".join(run.output.split())


@pytest.mark.slow
def test_kubernetes_core_shares_a_play_a_kubeconfig_and_the_variables(hub, tmp_path):
    server, namespace = hub.real, hub.namespace
    subject = {"kind": "User", "name": USER}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    binding = ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", namespace)
    server.apply(binding | {"subjects": [subject], "roleRef": role})
    delivered = config_map(namespace, "ours", colour="blue")
    theirs = {"kubernetes.core.k8s_info": {"api_version": "cluster.karmada.io/v1alpha1", "kind": "Cluster"}}
    on_member = {"kind": "ConfigMap", "namespace": namespace, "name": "ours", "kubeconfig": hub["member1"].kubeconfig}
    paths = os.pathsep.join([os.environ["ANSIBLE_COLLECTIONS_PATH"], str(kubernetes_core.collections_path())])

    with Issuer(server) as issuer, Proxy(server, connect=True) as proxy:
        kubeconfig = Path(write_kubeconfig(tmp_path / "config", server, issuer.user()))
        as_awx = {
            "K8S_AUTH_KUBECONFIG": "",
            "K8S_AUTH_HOST": server.url,
            "K8S_AUTH_API_KEY": Api(hub.kubeconfig).token,
            "K8S_AUTH_SSL_CA_CERT": server.ca_file,
            "K8S_AUTH_VERIFY_SSL": "True",
            "K8S_AUTH_PROXY": proxy.url,
            **PROXY_HEADERS,
        }
        nobody = {"K8S_AUTH_IMPERSONATE_USER": "nobody"}
        shared = {"context": "c", "persist_config": True, "validate_certs": True}
        tasks = [
            {"flotilla.kube.workload": {"definition": delivered, "placement": {"clusters": ["member1"]}}},
            {"kubernetes.core.k8s_info": on_member},
            {
                "block": [INFO, theirs],
                "module_defaults": {"group/flotilla.kube.hub": shared, "group/kubernetes.core.k8s": shared},
            },
            {"block": [INFO, theirs], "environment": as_awx},
            {"block": [INFO, theirs], "environment": nobody},
        ]
        environment = {"ANSIBLE_COLLECTIONS_PATH": paths, "TMPDIR": tmp_path}
        *allowed, ours_refused, theirs_refused = run_tasks(tasks, tmp_path, hub=kubeconfig, environment=environment)
    server.delete(binding)

    assert [result.get("msg") for result in allowed if result["failed"]] == []
    _workload, copy, *listings = allowed
    assert copy["resources"][0]["data"] == {"colour": "blue"}
    for our_list, their_list in (listings[:2], listings[2:]):
        assert [cluster["name"] for cluster in our_list["clusters"]] == sorted(hub.members)
        assert [cluster["metadata"]["name"] for cluster in their_list["resources"]] == sorted(hub.members)
    assert issuer.refreshes == 1
    assert len(proxy.tunnels) >= 2 and all(map(has_proxy_headers, proxy.tunnels))
    for refused in (ours_refused, theirs_refused):
        assert refused["failed"] and "nobody" in refused["msg"]
