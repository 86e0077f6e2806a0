"""Probes and counts of capacity, against a real API server."""

from __future__ import annotations

import base64
import socket
from pathlib import Path

from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.capacity import measure
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import MemberCredentials
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.probe import probe
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.discovery import Discovery
from support.api import ref
from support.clients import eventually_awaited


async def probed(connection, expected_id="", timeout=60):
    async with Client(connection, name="one") as client:
        return await probe(client, Discovery(client), expected_id, timeout)


async def test_a_member_stored_in_karmadas_form_is_ready_if_it_is_the_one_that_was_joined(bare_server):
    spec = {"apiEndpoint": bare_server.url, "secretRef": {"namespace": "karmada-cluster", "name": "one"}}
    data = {"token": bare_server.token.encode(), "caBundle": Path(bare_server.ca_file).read_bytes()}  # noqa: ASYNC240
    secret = {"data": {key: base64.b64encode(value).decode() for key, value in data.items()}}
    connection = MemberCredentials().connection({"metadata": {"name": "one"}, "spec": spec}, secret)

    right = await probed(connection, bare_server.get(ref("v1", "Namespace", "kube-system"))["metadata"]["uid"])
    assert right.ok and right.version.startswith("v1.") and right.catalog.find("apps/v1", "Deployment")
    wrong = await probed(connection, "another")
    assert (wrong.ok, wrong.reason, wrong.catalog) == (False, "WrongCluster", None)


async def test_a_healthy_member_that_refuses_the_token_is_not_ready(bare_server):
    result = await probed(Connection(host=bare_server.url, api_key="revoked", ca_cert=bare_server.ca_file))
    assert (result.ok, result.reason) == (False, "ClusterNotReady")


async def test_a_member_that_hangs_or_refuses_connections_is_not_reachable():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        connection = Connection(host=f"https://127.0.0.1:{silent.getsockname()[1]}", api_key="unused")
        refusing = await probed(connection)
        silent.listen()
        hanging = await probed(connection, timeout=0.3)
    for result in (refusing, hanging):
        assert (result.ok, result.reason) == (False, "ClusterNotReachable")


async def test_capacity_counts_usable_nodes_and_unfinished_pods_exactly(new_server):
    server = new_server()
    server.apply(ref("v1", "ServiceAccount", "default", "default"))
    for name, ready, cordoned in [("good", "True", False), ("cordoned", "True", True), ("dead", "Unknown", False)]:
        status = {"allocatable": {"cpu": "2", "memory": "1Gi"}, "conditions": [{"type": "Ready", "status": ready}]}
        server.create(ref("v1", "Node", name) | {"spec": {"unschedulable": cordoned}, "status": status})
    server.merge(ref("v1", "Node", "good"), {"spec": {"taints": None}})
    container = {"name": "c", "image": "i", "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}}}
    for number, node in enumerate(["good", "good", "good", "cordoned", "", "good"]):
        spec = {"nodeName": node, "containers": [container]}
        pod = server.create(ref("v1", "Pod", f"pod-{number}", "default") | {"spec": spec})
    server.merge(pod, {"status": {"phase": "Succeeded"}}, "status")

    async with Client(Connection(server.kubeconfig), name="one") as client:
        assert await measure(client) == {
            "nodeSummary": {"totalNum": 3, "readyNum": 2},
            "resourceSummary": {
                "allocatable": {"cpu": "2", "memory": "1Gi"},
                "allocated": {"cpu": "300m", "memory": "192Mi", "pods": "3"},
                "allocating": {"cpu": "100m", "memory": "64Mi", "pods": "1"},
            },
            "room": {
                "labels": {"metadata.name": "good"},
                "pools": [{"nodes": [{"count": 1, "free": {"cpu": "1700m", "memory": "832Mi"}}]}],
            },
        }


async def test_a_member_that_hides_its_quotas_is_measured_all_the_same(bare_server):
    server, rbac = bare_server, "rbac.authorization.k8s.io"
    rules = [{"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]}]
    server.create(ref(f"{rbac}/v1", "ClusterRole", "counter") | {"rules": rules})
    server.create(ref("v1", "ServiceAccount", "counter", "default"))
    server.create(
        ref(f"{rbac}/v1", "ClusterRoleBinding", "counter")
        | {"roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "counter"}}
        | {"subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "counter"}]}
    )
    token = server.request("POST", "/api/v1/namespaces/default/serviceaccounts/counter/token", {"spec": {}})

    connection = Connection(host=server.url, api_key=token["status"]["token"], ca_cert=server.ca_file)
    async with Client(connection, name="one") as client:
        await eventually_awaited(lambda: may_list_pods(client), bool)
        assert "may not list ResourceQuotas" in (await measure(client))["room"]["quotasOmitted"]


async def may_list_pods(client):
    review = {"spec": {"resourceAttributes": {"verb": "list", "resource": "pods"}}}
    reply = await client.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", body=review)
    return reply["status"]["allowed"]
