"""Writes whose replies feed a cache, so that the next reconcile never plans against our own stale state."""

from .._api.objects import Object, is_terminating
from .._api.patches import merge_diff
from .._api.resources import OWN_RESOURCES
from .._kube.client import Client
from .._kube.errors import NotFound
from .informer import Informer


class CachingWriter:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def create(self, cache: Informer, obj: Object) -> Object:
        return cache.record_reply(
            await self._client.create(cache.resource, obj, skip_validation=cache.resource in OWN_RESOURCES)
        )

    async def patch(
        self, cache: Informer, obj: Object, patch: Object, *, subresource: str = "", locked: bool = False
    ) -> Object:
        """A merge patch to this very object, never to a later one of its name; if `locked`, to this very version."""
        metadata = obj["metadata"]
        guard = {field: metadata[field] for field in (("uid", "resourceVersion") if locked else ("uid",))}
        guarded = {**patch, "metadata": {**patch.get("metadata", {}), **guard}}
        namespace = metadata.get("namespace", "")
        try:
            reply = await self._client.merge_patch(
                cache.resource,
                namespace,
                metadata["name"],
                guarded,
                subresource=subresource,
                skip_validation=cache.resource in OWN_RESOURCES,
            )
        except NotFound:
            cache.record_deletion(obj)
            raise
        return cache.record_reply(reply)

    async def update_status(self, cache: Informer, obj: Object, status: Object) -> bool:
        """Stores a status, unless it is there already. Says whether that has changed the object."""
        patch = merge_diff(obj.get("status") or {}, status)
        if not patch:
            return False
        with cache.own_writes.awaiting(obj, status):
            reply = await self.patch(cache, obj, {"status": patch}, subresource="status")
        return bool(reply["metadata"]["resourceVersion"] != obj["metadata"]["resourceVersion"])

    async def remove(self, cache: Informer, obj: Object, finalizer: str = "") -> None:
        """Removes our finalizer and deletes the object, unless it has changed since it was read."""
        finalizers = obj["metadata"].get("finalizers") or []
        if finalizer in finalizers:
            others = [name for name in finalizers if name != finalizer]
            obj = await self.patch(cache, obj, {"metadata": {"finalizers": others or None}}, locked=True)
        if not is_terminating(obj):
            metadata = obj["metadata"]
            left = await self._client.delete(
                cache.resource,
                metadata.get("namespace", ""),
                metadata["name"],
                uid=metadata["uid"],
                resource_version=metadata["resourceVersion"],
            )
            if left:
                cache.record_reply(left)
            else:
                cache.record_deletion(obj)


def finalizers_with(obj: Object, finalizer: str) -> Object:
    """The patch to `metadata` that adds a finalizer. A list is replaced whole, hence the resourceVersion."""
    finalizers = obj["metadata"].get("finalizers") or []
    if finalizer in finalizers:
        return {}
    return {"finalizers": [*finalizers, finalizer], "resourceVersion": obj["metadata"]["resourceVersion"]}
