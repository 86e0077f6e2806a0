"""Asks a member whether a pending claim is meant to be pending, which the claim itself does not say."""

from ..._api.objects import Object
from ..._api.resources import Resource
from ..._interpreters.builtin.storage import unprovisioned_class
from ..._kube.client import Client
from ..._kube.errors import Forbidden

_STORAGE_CLASS = Resource("storage.k8s.io/v1", "StorageClass", "storageclasses", False)


async def binds_on_use(member: Client, live: Object) -> bool | None:
    """False for any other object. None if the class is missing: no event says when it arrives, so ask again."""
    if not (name := unprovisioned_class(live)):
        return False
    try:
        storage_class = await member.get(_STORAGE_CLASS, "", name)
    except Forbidden:
        return False
    return None if storage_class is None else storage_class.get("volumeBindingMode") == "WaitForFirstConsumer"
