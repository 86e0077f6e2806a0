"""Makes an operation's writes, or in check mode does not, and keeps a record of them either way."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._api.names import FIELD_MANAGER
from ..._api.objects import Object, ObjectKey, is_terminating
from ..._api.resources import Resource
from ..._kube.client import Client


@dataclass(frozen=True, slots=True)
class Change:
    summary: str
    before: Object | None = field(default=None, repr=False)
    after: Object | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class ChangeRecorder:
    check_mode: bool = False
    changes: list[Change] = field(default_factory=list)

    def note(self, summary: str) -> None:
        """Records what was changed by other means."""
        self.changes.append(Change(summary))

    async def create(self, client: Client, resource: Resource, obj: Object) -> Object:
        created = obj if self.check_mode else await client.create(resource, obj)
        self.changes.append(Change(_summary("create", client, obj), None, obj))
        return created

    async def update(self, client: Client, resource: Resource, stored: Object, wanted: Object) -> Object:
        """`wanted` is an edited copy of `stored`. Raises Conflict if the object has changed since that was read."""
        if wanted == stored:
            return stored
        updated = wanted if self.check_mode else await put(client, resource, wanted)
        self.changes.append(Change(_summary("update", client, stored), stored, wanted))
        return updated

    async def delete(self, client: Client, resource: Resource, stored: Object | None) -> None:
        """Does nothing for an object that is gone or going."""
        if stored is None or is_terminating(stored):
            return
        if not self.check_mode:
            key = ObjectKey.of(stored)
            await client.delete(resource, key.namespace, key.name, uid=stored["metadata"]["uid"])
        self.changes.append(Change(_summary("delete", client, stored), stored, None))


async def put(
    client: Client, resource: Resource, obj: Object, *, subresource: str = "", dry_run: bool = False
) -> Object:
    key = ObjectKey.of(obj)
    params = {"fieldManager": FIELD_MANAGER, "dryRun": "All" if dry_run else ""}
    path = f"{client.path(resource, key.namespace)}/{key.name}/{subresource}".rstrip("/")
    replaced: Object = await client.request("PUT", path, params=params, body=obj)
    return replaced


def _summary(verb: str, client: Client, obj: Object) -> str:
    return f"{verb} {ObjectKey.of(obj)} on {client.name}"
