"""Finds the claims, volumes, Namespaces and CRDs that a member's garbage collector would delete with an object."""

from .._api.objects import GroupKind, Object, ObjectKey, dig
from .._api.resources import CLAIM, CRD, NAMESPACE, POD, Resource
from .._kube.client import Client
from .._kube.discovery import Discovery
from .._kube.errors import NotServed

_VOLUME = Resource("v1", "PersistentVolume", "persistentvolumes", False)


async def protected_dependents(client: Client, owner: Object) -> list[ObjectKey]:
    """Also through other objects, as an operator's resource owns a StatefulSet that owns its claims."""
    namespace = ObjectKey.of(owner).namespace
    lineage, prefixes = _Lineage(client, owner), _claim_prefixes(owner)
    return [
        ObjectKey.of(obj)
        for resource in ((CLAIM,) if namespace else (CLAIM, _VOLUME, NAMESPACE, CRD))
        for obj in await client.list(resource, namespace, metadata_only=True)
        if obj["metadata"]["name"].startswith(prefixes) or await lineage.includes(obj)
    ]


def _claim_prefixes(stateful_set: Object) -> tuple[str, ...]:
    """Of the claims that are to go with it. Its controller may not have made it their owner yet."""
    if dig(stateful_set, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") != "Delete":
        return ()
    templates = dig(stateful_set, "spec", "volumeClaimTemplates", default=())
    return tuple(f"{dig(each, 'metadata', 'name')}-{stateful_set['metadata']['name']}-" for each in templates)


class _Lineage:
    """Follows `ownerReferences` up to one object, and reads each owner on the way once."""

    def __init__(self, client: Client, root: Object) -> None:
        self._client = client
        self._discovery = Discovery(client)
        self._descends = {root["metadata"]["uid"]: True}

    async def includes(self, obj: Object) -> bool:
        for reference in dig(obj, "metadata", "ownerReferences", default=()):
            uid = reference["uid"]
            # A claim that a pod owns is scratch space, and goes with every restart.
            if uid not in self._descends and GroupKind.of(reference) != POD.group_kind:
                self._descends[uid] = False  # Owners can form a cycle.
                owner = await self._read(reference, ObjectKey.of(obj).namespace)
                self._descends[uid] = owner is not None and await self.includes(owner)
            if self._descends.get(uid):
                return True
        return False

    async def _read(self, reference: Object, namespace: str) -> Object | None:
        kind, catalog = GroupKind.of(reference), self._discovery.catalog or await self._discovery.refresh()
        resource = next(iter(catalog.versions(kind)), None)
        if resource is None and not catalog.is_certain_about(kind.group):
            detail = f"what would be deleted with it is not known, since API discovery failed for the kind {kind}"
            raise NotServed(f"{self._client.name}: {detail}.", status=404, reason="NotFound", detail=detail)
        if resource is None or (resource.namespaced and not namespace):
            return None
        return await self._client.get(resource, namespace if resource.namespaced else "", reference["name"])
