"""A sandbox's API server dials nothing that its objects name.

Every address here is a listener of the test's own on 127.0.0.1, so even a broken seal leaves nothing on the network.
"""

from __future__ import annotations

import json
import socketserver
import threading
from pathlib import Path

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.settings import ClusterRequest
from support.api import ApiError, ref
from support.egress import Egress
from support.examples import config_map, definition
from support.waiting import until

SEALED = "dial unix sandbox-is-sealed"


class Listener(socketserver.TCPServer):
    """Counts connections, and closes each at once."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.port = self.server_address[1]
        self.url = f"https://127.0.0.1:{self.port}"
        self.connections = 0

    def verify_request(self, *_):
        self.connections += 1
        return False


@pytest.fixture
def listener():
    with Listener() as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def by_url(server, port):
    return {"url": f"https://127.0.0.1:{port}/"}


def by_service(server, port):
    spec = {"type": "ExternalName", "externalName": "127.0.0.1"}
    server.apply(ref("v1", "Service", "listener", "default") | {"spec": spec})
    return {"service": {"namespace": "default", "name": "listener", "port": port}}


def refusal(server, method, path, body=None):
    try:
        server.request(method, path, body)
    except ApiError as error:
        return str(error)
    return ""


def admission(server, name, target):
    """Each of these three stores its object, and returns a function that gives the server's error."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
    webhook = {
        "name": f"{name}.example.com",
        "clientConfig": target,
        "rules": [rule],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    server.create_namespace(name)
    server.apply(
        ref("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name) | {"webhooks": [webhook]}
    )
    return lambda: refusal(server, "POST", f"/api/v1/namespaces/{name}/configmaps?dryRun=All", config_map(name))


def conversion(server, name, target):
    group = f"{name}.example.com"
    crd = definition(group)
    (stored,) = crd["spec"]["versions"]
    crd["spec"]["versions"].append(stored | {"name": "v2", "storage": False})
    webhook = {"clientConfig": target, "conversionReviewVersions": ["v1"]}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    server.apply(crd)
    widget = ref(f"{group}/v2", "Widget", "one", "default")
    return lambda: refusal(server, "POST", f"/apis/{group}/v2/namespaces/default/widgets?dryRun=All", widget)


def aggregation(server, name, target):
    spec = {"group": f"{name}.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    service = ref("apiregistration.k8s.io/v1", "APIService", f"v1.{spec['group']}") | {"spec": spec | target}
    server.apply(service)
    return lambda: json.dumps(server.get(service).get("status"))


def calls(server, port):
    ways = [(kind, address) for kind in (admission, conversion) for address in (by_url, by_service)]
    for kind, address in [*ways, (aggregation, by_service)]:
        name = f"{kind.__name__}-{address.__name__}".replace("_", "-")
        yield name, kind(server, name, address(server, port))


def await_error(name, call, text):
    until(lambda: text in call(), lambda: f"{name} fails with {text!r}, and not {call()!r}", seconds=30)


@pytest.mark.parametrize("version", [None, pytest.param("1.29", marks=pytest.mark.slow)])
def test_no_webhook_or_api_service_is_dialled(new_server, listener, version):
    server = new_server(kubernetes_version=version)
    made = dict(calls(server, listener.port))
    for name, call in made.items():
        await_error(name, call, SEALED)
    assert listener.connections == 0

    # The listener would have noticed.
    with Egress(server, listener):
        until(lambda: made["admission-by-url"]() and listener.connections, "a call that is let through arrives")


@pytest.mark.slow
def test_a_cluster_stays_unsealed_on_request_and_one_from_before_the_seal_gets_it(sandbox, new_server, listener):
    server = new_server(sealed=False)
    folder = Path(server.kubeconfig).parent
    pid = (folder / "kube-apiserver.pid").read_text().strip()
    assert "--egress-selector" not in Path("/proc", pid, "cmdline").read_text()
    assert sandbox.ensure([ClusterRequest(server.name)]).changes == []

    settings = json.loads((folder / "settings.json").read_text())
    del settings["sealed"]
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "egress.json").unlink()
    changes = sandbox.ensure([ClusterRequest(server.name)]).changes

    assert changes == [f"{verb} {server.name}" for verb in ("stop", "configure", "start")]
    for name, call in calls(server, listener.port):
        await_error(name, call, SEALED)
    assert listener.connections == 0


@pytest.mark.slow
def test_the_oldest_controller_manager_leaves_portworx_volumes_to_csi(new_server):
    """Its own driver would dial the Service portworx-service, which this test therefore does not make."""
    member = new_server("member", kubernetes_version="1.29")
    member.apply(ref("storage.k8s.io/v1", "StorageClass", "px") | {"provisioner": "kubernetes.io/portworx-volume"})
    spec = {"storageClassName": "px", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = member.apply(ref("v1", "PersistentVolumeClaim", "data", "default") | {"spec": spec})
    annotations = until(lambda: member.get(claim)["metadata"].get("annotations"), "the claim has a provisioner")
    assert annotations["volume.kubernetes.io/storage-provisioner"] == "pxd.portworx.com"
