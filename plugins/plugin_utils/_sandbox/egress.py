"""Keeps a sealed cluster from dialling the addresses that its objects name.

An API server calls the webhooks and APIServices stored on it, and proxies to pods, Services and nodes. In a sandbox
nothing is behind those addresses, but on the user's network something may be.
"""

from .certificates import LOOPBACK
from .settings import ClusterSettings

CONFIGURATION_FILE = "egress.json"
# No sandbox makes this socket. Its name shows in the server's errors, and is relative because a socket's path is
# limited to about 100 bytes.
SOCKET = "sandbox-is-sealed"
_DEAD_END = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": SOCKET}}}
CONFIGURATION = {
    "apiVersion": "apiserver.k8s.io/v1beta1",
    "kind": "EgressSelectorConfiguration",
    "egressSelections": [
        {"name": "cluster", "connection": _DEAD_END},  # Services, pods and nodes.
        {"name": "controlplane", "connection": _DEAD_END},  # Webhooks that are given by URL.
    ],
}
# A webhook whose URL is https://kubernetes.default.svc skips the egress selector, but not a proxy. Nothing can listen
# on port 0, and Go uses no proxy for loopback.
_DEAD_PROXY = {"HTTPS_PROXY": f"http://{LOOPBACK}:0", "NO_PROXY": "etcd-client"}
# Their controller manager has a Portworx driver, which dials a Service. Later ones leave that to CSI.
_WITH_PORTWORX_DRIVER = ("1.29", "1.30")


def api_server_flags(settings: ClusterSettings) -> list[str]:
    return [f"--egress-selector-config-file={CONFIGURATION_FILE}"] if settings.sealed else []


def controller_manager_flags(settings: ClusterSettings) -> list[str]:
    has_driver = not settings.binaries and settings.kubernetes_version.startswith(_WITH_PORTWORX_DRIVER)
    return ["--feature-gates=CSIMigrationPortworx=true"] if settings.sealed and has_driver else []


def environment(settings: ClusterSettings) -> dict[str, str]:
    return _DEAD_PROXY if settings.sealed else {}
