"""The command lines of a control plane. Paths are relative to the cluster's folder, in which every program runs.

Each cluster has an etcd of its own, which costs little and makes its data one folder to copy or remove. That etcd
listens on Unix sockets inside the private folder, so the API server's is the only port.
"""

import zlib

from . import egress
from .certificates import LOOPBACK
from .credentials import ENGINE
from .settings import ClusterSettings, Role

ETCD = "etcd"
API_SERVER = "kube-apiserver"
CONTROLLER_MANAGER = "kube-controller-manager"
SCHEDULER = "kube-scheduler"

PROGRAMS_OF = {
    Role.BARE: (ETCD, API_SERVER),
    Role.HUB: (ETCD, API_SERVER, CONTROLLER_MANAGER),
    Role.MEMBER: (ETCD, API_SERVER, CONTROLLER_MANAGER, SCHEDULER),
}

DATA_FOLDER = "data"
ETCD_SOCKET = "etcd-client:0"  # etcd wants host:port even of a socket.
AUDIT_LOG = "audit.log"
AUDIT_POLICY_FILE = "audit-policy.json"
# The controllers and the simulator act as the admin, so the log holds only what the program under test does.
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "Metadata", "users": [ENGINE]},
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
    ],
}

_CONTROLLER_FLAGS = (
    "--kubeconfig=kubeconfig",
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=500",
    "--kube-api-burst=1000",
)


def flags_for(program: str, cluster: str, settings: ClusterSettings) -> list[str]:
    return {
        ETCD: _etcd(),
        API_SERVER: _api_server(cluster, settings),
        CONTROLLER_MANAGER: [*_controller_manager(settings.role), *egress.controller_manager_flags(settings)],
        SCHEDULER: list(_CONTROLLER_FLAGS),
    }[program]


def _etcd() -> list[str]:
    peer = "unix://etcd-peer:0"
    return [
        f"--data-dir={DATA_FOLDER}",
        f"--listen-client-urls=unix://{ETCD_SOCKET}",
        f"--advertise-client-urls=unix://{ETCD_SOCKET}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
        "--election-timeout=500",
        "--enable-grpc-gateway=false",
        "--logger=zap",
        "--log-level=error",
    ]


def _api_server(cluster: str, settings: ClusterSettings) -> list[str]:
    # These plugins count on controllers that do not run, to lift a taint, remove a finalizer or make an account.
    unserved = (
        "TaintNodesByCondition" if settings.role is Role.MEMBER else "StorageObjectInUseProtection,ServiceAccount"
    )
    # As in a real fleet, one cluster's service address is as a rule invalid on another.
    service_network = zlib.crc32(cluster.encode()) % 128
    audit = [f"--audit-policy-file={AUDIT_POLICY_FILE}", f"--audit-log-path={AUDIT_LOG}", "--audit-log-maxsize=1000"]
    return [
        f"--etcd-servers=unix://{ETCD_SOCKET}",
        f"--bind-address={LOOPBACK}",
        f"--advertise-address={LOOPBACK}",
        f"--secure-port={settings.port}",
        "--permit-address-sharing",  # Connections from before a restart may linger on the port.
        "--endpoint-reconciler-type=none",
        f"--service-cluster-ip-range=10.{service_network}.0.0/16",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--client-ca-file=ca.crt",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=service-accounts.key",
        "--service-account-signing-key-file=service-accounts.key",
        f"--disable-admission-plugins={unserved}",
        "--allow-privileged",
        "--profiling=false",
        *egress.api_server_flags(settings),
        *(audit if settings.audit_log else []),
    ]


def _controller_manager(role: Role) -> list[str]:
    if role is Role.HUB:
        return [*_CONTROLLER_FLAGS, "--controllers=namespace,garbagecollector,serviceaccount"]
    return [
        *_CONTROLLER_FLAGS,
        "--controllers=*,-nodelifecycle",  # Simulated nodes send no heartbeats.
        "--service-account-private-key-file=service-accounts.key",
        "--root-ca-file=ca.crt",
        "--flex-volume-plugin-dir=volume-plugins",  # It would try to make one under /usr.
    ]
