"""Probes a member's health and identity, and computes the Cluster status that follows."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from .._api import names
from .._api.conditions import Condition, ConditionType, condition_holds, find_condition, stored_conditions
from .._api.errors import FlotillaError
from .._api.kinds.clusters import MAX_CAPACITY, Cluster, with_capacity
from .._api.objects import Object, annotations_of, dig
from .._api.patches import sparse
from .._api.resources import NAMESPACE
from .._api.times import format_micro_time, parse_time
from .._kube.client import Client
from .._kube.credentials import Endpoint
from .._kube.discovery import Catalog, Discovery
from .._kube.errors import ApiError, KubeError
from .member_credentials import secret_name

PROBE_SECONDS = 15
"""How long a task waits for a member to answer."""

READY = "ClusterReady"
NOT_READY = "ClusterNotReady"
NOT_REACHABLE = "ClusterNotReachable"
WRONG_CLUSTER = "WrongCluster"

_READY_MESSAGE = "the member is healthy and accepts the credentials"


@dataclass(frozen=True, slots=True)
class ProbeResult:
    """What one probe of a member found."""

    ok: bool
    reason: str
    message: str
    version: str | None = None
    catalog: Catalog | None = None
    """None if the probe failed, or if discovery alone did."""
    unexpected_kube_system: Object | None = None
    """The namespace kube-system, where it is not the one that was joined."""
    max_capacity: str | None = None

    @classmethod
    def failed(cls, error: FlotillaError) -> Self:
        """Also for a member that was never asked, because its credentials cannot be used."""
        return cls(False, NOT_READY if isinstance(error, ApiError) else NOT_REACHABLE, str(error))


async def cluster_id(client: Client) -> str:
    """The UID of kube-system: it is the same at every address, and new when the cluster is rebuilt."""
    return str((await _kube_system(client))["metadata"]["uid"])


async def _kube_system(client: Client) -> Object:
    namespace = await client.get(NAMESPACE, "", "kube-system")
    if namespace is None:
        raise ApiError(f"{client.name}: it has no namespace kube-system, so it cannot be identified yet.")
    return namespace


async def probe(client: Client, discovery: Discovery, expected_id: str, timeout: float = PROBE_SECONDS) -> ProbeResult:
    """A server's error is returned, not raised. An empty `expected_id` accepts any cluster."""
    urgent = client.urgent()
    try:
        async with client.deadline(timeout) as deadline:
            await urgent.request("GET", "/readyz")
            # Anyone may read /readyz, so it is this request that tests the credentials.
            kube_system = await _kube_system(urgent)
            version = dig(await urgent.request("GET", "/version"), "gitVersion")
    except KubeError as error:
        return ProbeResult.failed(error)
    found_id = kube_system["metadata"]["uid"]
    if expected_id and found_id != expected_id:
        message = (
            f"{client.name}: its credentials lead to the cluster {found_id}, not to {expected_id}, which was joined. "
            "Correct them or, if the member was rebuilt, run flotilla.kube.cluster with rebuilt: true."
        )
        return ProbeResult(False, WRONG_CLUSTER, message, unexpected_kube_system=kube_system)

    catalog = None
    # Discovery queues behind the member's other requests, and a member that is merely busy is still ready.
    with contextlib.suppress(TimeoutError, KubeError):
        async with asyncio.timeout_at(deadline.when()):
            catalog = await discovery.refresh()
    max_capacity = annotations_of(kube_system).get(names.MAX_CAPACITY_ANNOTATION)
    return ProbeResult(True, READY, _READY_MESSAGE, version, catalog, max_capacity=max_capacity)


async def require_ready(client: Client, discovery: Discovery, cluster: Object) -> Catalog:
    """What the member serves. Raises unless it is ready, and is the very cluster that was joined."""
    result = await probe(client, discovery, dig(cluster, "spec", "id", default=""))
    if not result.ok:
        raise FlotillaError(result.message)
    return result.catalog or await discovery.refresh()


def rebuild_rejection(
    cluster: Object, kube_system: Object, endpoint: Endpoint, fleet: Iterable[Object], skew: float = 0
) -> str | None:
    """Why a server with a new identity is not the joined member, rebuilt; None if it is.

    A mistake would send another cluster every Secret and workload of the member, so any doubt is a reason.
    `kube_system` was read at `endpoint`, with the cluster's credentials. Its clock is `skew` ahead of the hub's.
    """
    found = kube_system["metadata"]
    if duplicate := next((other for other in fleet if dig(other, "spec", "id") == found["uid"]), None):
        return f"that is the member {duplicate['metadata']['name']}"
    if secret_name(cluster) is None:
        return "a local context can be pointed at any cluster"
    if endpoint.server.rstrip("/") != dig(cluster, "spec", "apiEndpoint", default="").rstrip("/"):
        return "it answers at another address"
    if endpoint.insecure or not endpoint.server.startswith("https:"):
        return "its certificate is not verified"
    seen, created = Cluster.parse(cluster).observations.seen, parse_time(found.get("creationTimestamp"))
    # A creation time is rounded down to the second.
    if seen is None or created is None or created < int(seen + skew):
        return "it was not made after the member was last seen"
    return None


def api_enablements(catalog: Catalog, previous: Sequence[Object] | None) -> list[Object]:
    """The served kinds in Karmada's form. A group version whose discovery failed keeps its `previous` entry."""
    served: dict[str, list[Object]] = {}
    for resource in sorted(catalog.resources, key=lambda resource: resource.plural):
        served.setdefault(resource.api_version, []).append({"name": resource.plural, "kind": resource.kind})
    for entry in previous or ():
        if entry["groupVersion"] in catalog.failed:
            served[entry["groupVersion"]] = entry.get("resources") or []
    return [{"groupVersion": api_version, "resources": served[api_version]} for api_version in sorted(served)]


def probed_status(cluster: Object, probe: ProbeResult, ready: bool, capacity: Object | None, now: float) -> Object:
    """The whole status of `cluster` after `probe`. Whatever was not observed stays as it was.

    `ready` differs from `probe.ok` while a change waits out its threshold. `now` must not be later than the start
    of the probe and of the count of `capacity`, since it claims that they reflect everything before it.
    """
    status: Object = dict(cluster.get("status") or {})
    times = {"lastProbeTime": format_micro_time(now)}
    if probe.ok:
        times["lastSeenTime"] = format_micro_time(now)
    if probe.version:
        status["kubernetesVersion"] = probe.version
    if probe.catalog is not None:
        status["apiEnablements"] = api_enablements(probe.catalog, status.get("apiEnablements"))
    if capacity is not None:
        status = with_capacity(status, capacity, now)
    others = [condition for condition in status.get("conditions") or () if condition.get("type") != "Ready"]
    status["conditions"] = [_ready_condition(cluster, probe, ready, now), *others]
    status["flotilla"] = {**(status.get("flotilla") or {}), **times}
    if probe.ok:
        status["flotilla"] = sparse(status["flotilla"] | {MAX_CAPACITY: probe.max_capacity})
    return status


def _ready_condition(cluster: Object, probe: ProbeResult, ready: bool, now: float) -> Object:
    standing = find_condition(cluster, "Ready")
    if ready == probe.ok:
        condition = Condition(ConditionType.READY, ready, probe.reason, probe.message)
    elif standing and condition_holds(cluster, "Ready") == ready:
        return standing
    else:
        condition = Condition(
            ConditionType.READY, ready, READY if ready else NOT_READY, "the last probe has yet to be confirmed"
        )
    return stored_conditions([condition], cluster, now)[0]
