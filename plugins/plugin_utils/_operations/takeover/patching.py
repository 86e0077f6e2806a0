"""Writes to objects that others may be changing, on a server that may not have noticed yet that webhooks are gone."""

import contextlib
from collections.abc import Awaitable, Callable

from ..._api.objects import Object, ObjectKey
from ..._api.patches import merge_diff
from ..._api.resources import Resource
from ..._kube.client import Client, retry_on_conflict
from ..._kube.errors import ApiError, Conflict, NotFound
from ..requests.retry import poll_until


async def past_webhooks(key: ObjectKey, write: Callable[[], Awaitable[bool]]) -> None:
    """`write` says whether it had its effect."""

    async def attempt() -> bool:
        try:
            return await write()
        except ApiError as error:
            if "webhook" not in error.detail or '.karmada.io"' not in error.detail:
                raise
            return False

    await poll_until(attempt, f"the hub still treats {key} by Karmada's CRD or webhooks. Run this again.")


async def patch_past_webhooks(server: Client, resource: Resource, obj: Object, patch: Object) -> None:
    key = ObjectKey.of(obj)

    async def write() -> bool:
        with contextlib.suppress(NotFound):
            await server.merge_patch(resource, key.namespace, key.name, patch)
        return True

    await past_webhooks(key, write)


async def amend_metadata(server: Client, resource: Resource, obj: Object, edit: Callable[[Object], Object]) -> None:
    """Stores the metadata of `edit(obj)`. If the object has changed meanwhile, it is read and edited again."""
    key = ObjectKey.of(obj)

    async def write(present: Object | None) -> None:
        if present and (patch := merge_diff(present["metadata"], edit(present)["metadata"])):
            guard = {"resourceVersion": present["metadata"]["resourceVersion"]}
            await patch_past_webhooks(server, resource, present, {"metadata": patch | guard})

    async def reread_and_write() -> None:
        await write(await server.get(resource, key.namespace, key.name))

    try:
        await write(obj)
    except Conflict:
        await retry_on_conflict(reread_and_write)
