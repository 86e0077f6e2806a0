"""Moves the Clusters from the aggregated server's storage into our CRD, by way of a Secret each.

Secrets, because a Cluster can hold a proxy's login. For the same reason no Cluster appears in a diff.
"""

import base64
import json
from collections.abc import Sequence

from ..._api import names
from ..._api.editing import only, without
from ..._api.kinds.hubs import UnusableHub
from ..._api.objects import Object, canonical, dig
from ..._api.resources import CLUSTER, SECRET
from ..._kube.client import Client
from ..._kube.errors import KubeError
from ..hub.install import aggregated_cluster_api
from ..requests.batch import gather_or_cancel
from ..requests.recorder import ChangeRecorder

_KEY = "cluster"
_OWN_METADATA = ("name", "labels", "annotations", "finalizers", "ownerReferences")


async def read(hub: Client, *, is_begun: bool) -> list[Object]:
    """From Karmada for as long as it answers, since it may have run again after they were saved."""
    if not is_begun or await aggregated_cluster_api(hub):
        try:
            return await hub.list(CLUSTER)
        except KubeError as error:
            if not is_begun:
                raise UnusableHub(
                    f"Karmada's Clusters cannot be read: {error} Nothing was changed. "
                    "Keep its aggregated API server running until the takeover is done."
                ) from error
    return [json.loads(base64.b64decode(secret["data"][_KEY])) for secret in await _saved(hub)]


async def save(hub: Client, recorder: ChangeRecorder, clusters: Sequence[Object]) -> None:
    present = {secret["metadata"]["name"]: secret for secret in await _saved(hub)}
    for secret in map(_secret_for, clusters):
        stored = present.pop(secret["metadata"]["name"], None)
        if stored is None:
            await recorder.create(hub, SECRET, secret)
        else:
            await recorder.update(hub, SECRET, stored, {**stored, "data": secret["data"]})
    for unjoined in present.values():
        await recorder.delete(hub, SECRET, unjoined)


async def restore(hub: Client, recorder: ChangeRecorder, clusters: Sequence[Object]) -> None:
    async def restore_one(cluster: Object) -> None:
        wanted = _portable(cluster)
        # Where the aggregated server shares the hub's etcd and prefix, our CRD finds the Cluster in place.
        if stored := await hub.get(CLUSTER, "", cluster["metadata"]["name"]):
            metadata = without(stored["metadata"], *_OWN_METADATA) | wanted["metadata"]
            stored = await hub.replace(CLUSTER, {**wanted, "metadata": metadata})
        else:
            stored = await hub.create(CLUSTER, wanted)
        await hub.replace(CLUSTER, {**stored, "status": cluster.get("status") or {}}, subresource="status")

    if not recorder.check_mode:
        await gather_or_cancel(restore_one, clusters)
    for cluster in clusters:
        recorder.note(f"carry over Cluster {cluster['metadata']['name']} on {hub.name}")


async def discard_saved(hub: Client, recorder: ChangeRecorder) -> None:
    for secret in await _saved(hub):
        await recorder.delete(hub, SECRET, secret)


async def _saved(hub: Client) -> list[Object]:
    return await hub.list(SECRET, names.SYSTEM_NAMESPACE, labels=names.SAVED_CLUSTER_LABEL)


def _portable(cluster: Object) -> Object:
    return {**cluster, "metadata": only(cluster["metadata"], *_OWN_METADATA)}


def _secret_for(cluster: Object) -> Object:
    name = dig(cluster, "metadata", "name")
    secret = SECRET.new(f"{names.TAKEOVER}-{name}", names.SYSTEM_NAMESPACE, labels={names.SAVED_CLUSTER_LABEL: name})
    return {**secret, "data": {_KEY: base64.b64encode(canonical(_portable(cluster))).decode()}}
