"""Builds a member's simulated Nodes, behind which there are no machines."""

import math
import time
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from .._api.objects import Object, dig
from .._api.quantities import parse_quantity
from .._api.times import format_time
from .admin import Admin
from .settings import ClusterSettings

_NODES = "/api/v1/nodes"
_SIMULATED = "sandbox.flotilla.kube/simulated"


class Write(NamedTuple):
    """A write request for the member's API server."""

    method: str
    path: str
    body: Object | None = None


def pending_writes(admin: Admin, cluster: str, settings: ClusterSettings) -> Iterator[Write]:
    """What would make the nodes match the settings. Nodes that someone else made are left alone."""
    listed = admin.request("GET", f"{_NODES}?labelSelector={_SIMULATED}")["items"]
    present = {node["metadata"]["name"]: node for node in listed}
    wanted = [f"{cluster}-node-{number}" for number in range(1, settings.nodes + 1)]
    for name in wanted:
        if name not in present:
            version = admin.request("GET", "/version")["gitVersion"]
            yield Write("POST", _NODES, _node(name, settings.node_capacity, version))
            continue
        capacity = dig(present[name], "status", "allocatable", default={})
        if _amounts(capacity) != _amounts(settings.node_capacity):
            patch = dict.fromkeys(capacity) | dict(settings.node_capacity)
            yield Write("PATCH", f"{_NODES}/{name}/status", {"status": {"capacity": patch, "allocatable": patch}})
    for name in sorted(present.keys() - wanted):
        yield Write("DELETE", f"{_NODES}/{name}")


def _amounts(capacity: Mapping[str, str]) -> dict[str, Fraction]:
    """As the API server keeps them: rounded up to the thousandth."""
    return {resource: Fraction(math.ceil(parse_quantity(amount) * 1000), 1000) for resource, amount in capacity.items()}


def _node(name: str, capacity: Mapping[str, str], version: str) -> Object:
    now = format_time(time.time())
    labels = {
        _SIMULATED: "true",
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
    }
    ready = {
        "type": "Ready",
        "status": "True",
        "reason": "Simulated",
        "lastHeartbeatTime": now,
        "lastTransitionTime": now,
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "status": {
            "capacity": dict(capacity),
            "allocatable": dict(capacity),
            "conditions": [ready],
            "nodeInfo": {"kubeletVersion": version, "operatingSystem": "linux", "architecture": "amd64"},
        },
    }
