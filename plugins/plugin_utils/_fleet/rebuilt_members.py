"""When a member that answers with a new identity is the one that was joined, come back empty.

Taking another cluster for it would send that cluster every Secret and workload of the member, so any doubt refuses.
"""

from __future__ import annotations

from collections.abc import Iterable

from .._api.kinds.clusters import Cluster
from .._api.objects import Object, dig
from .._api.times import parse_time
from .._kube.credentials import Endpoint
from .member_credentials import secret_name


def rebuild_rejection(
    cluster: Object, kube_system: Object, endpoint: Endpoint, fleet: Iterable[Object], skew: float = 0
) -> str | None:
    """`kube_system` was read at `endpoint`, with the cluster's credentials. Its clock is `skew` ahead of the hub's."""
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
