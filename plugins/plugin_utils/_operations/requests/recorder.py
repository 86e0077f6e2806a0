"""Makes an operation's writes, or in check mode does not, and keeps a record of them either way."""

from dataclasses import dataclass, field

from ..._api.objects import Object, ObjectKey, is_terminating
from ..._api.resources import Resource
from ..._kube.client import Client


@dataclass(frozen=True, slots=True)
class Change:
    """One write, as a task reports it."""

    summary: str
    before: Object | None = field(default=None, repr=False)
    after: Object | None = field(default=None, repr=False)
    action: str = ""
    cluster: str = ""


@dataclass(frozen=True, slots=True)
class ChangeRecorder:
    """Makes and records a task's writes. In check mode it only records them."""

    check_mode: bool = False
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, summary: str) -> None:
        """Records what was changed by other means."""
        self.changes.append(Change(summary))

    def record(self, client: Client, before: Object | None, after: Object | None) -> None:
        verb = "create" if before is None else "delete" if after is None else "update"
        summary = f"{verb} {ObjectKey.of(after or before or {})} on {client.name}"
        self.changes.append(Change(summary, before, after, verb, client.name))

    async def create(self, client: Client, resource: Resource, obj: Object) -> Object:
        created = obj if self.check_mode else await client.create(resource, obj)
        self.record(client, None, obj)
        return created

    async def update(self, client: Client, resource: Resource, stored: Object, wanted: Object) -> Object:
        """`wanted` is an edited copy of `stored`. Raises Conflict if the object has changed since that was read."""
        if wanted == stored:
            return stored
        updated = wanted if self.check_mode else await client.replace(resource, wanted)
        self.record(client, stored, wanted)
        return updated

    async def delete(self, client: Client, resource: Resource, stored: Object | None, *, locked: bool = False) -> None:
        """Does nothing for an object that is gone or going. If `locked`, raises Conflict for one that has changed."""
        if stored is None or is_terminating(stored):
            return
        if not self.check_mode:
            key, metadata = ObjectKey.of(stored), stored["metadata"]
            version = metadata["resourceVersion"] if locked else ""
            await client.delete(resource, key.namespace, key.name, uid=metadata["uid"], resource_version=version)
        self.record(client, stored, None)
