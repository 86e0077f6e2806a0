"""Deletes templates from the hub past the finalizers that only members' controllers would remove."""

import json
from collections.abc import Iterable

from ..._api.objects import Object, ObjectKey, dig, is_terminating
from ..._api.ownership import applied_fields
from ..._api.resources import Resource
from ..._kube.client import Client
from ..requests.system_objects import strip_finalizers

# They guard a volume that a pod uses, and a native hub runs no pod.
_IN_USE_PROTECTION = frozenset({"kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"})


async def release(hub: Client, resource: Resource, stored: Object, given: Iterable[str], *, check_mode: bool) -> bool:
    """Removes the finalizers that a task has applied or that are `given`, and says whether there were any."""
    owned = applied_fields(stored).at("metadata", "finalizers").raw
    applied = (json.loads(item.removeprefix("v:")) for item in owned if item.startswith("v:"))
    found = _IN_USE_PROTECTION.union(applied, given).intersection(dig(stored, "metadata", "finalizers", default=()))
    if found and not check_mode:
        await strip_finalizers(hub, resource, stored, found)
    return bool(found)


async def discard(
    hub: Client, resource: Resource, stored: Object, given: Iterable[str] = (), *, check_mode: bool
) -> bool:
    """Releases and deletes the object. False if it was going already, and waits for others alone."""
    was_held = await release(hub, resource, stored, given, check_mode=check_mode)
    if not (check_mode or is_terminating(stored)):
        key = ObjectKey.of(stored)
        await hub.delete(resource, key.namespace, key.name, uid=stored["metadata"]["uid"])
    return was_held or not is_terminating(stored)
