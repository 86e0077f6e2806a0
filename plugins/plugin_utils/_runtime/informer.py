"""An informer: one resource of one server in memory, fed by a watch and by the replies to our own requests.

The watch tells everything in order, but late. A reply tells one thing early. So a reply counts only if it is ahead
of the watch, and the watch then stays quiet about that object until it has caught up. A list replaces all that was
known before it began, whatever the resourceVersions say: that is how a server restored from a backup wins.
"""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence, ValuesView
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from .._api.objects import Object
from .._api.patches import same
from .._api.resources import Resource
from .._kube.client import Client, Page, is_gone
from .._kube.errors import Gone, KubeError
from .._kube.listing import pages_of
from .._kube.scope import Scope
from .._kube.watch import WatchTiming, watch
from .own_writes import OwnStatusWrites
from .transforms import without_managed_fields

Listener: TypeAlias = Callable[[Object | None, Object | None], object]

_Key: TypeAlias = tuple[str, str]

_INITIAL_BACKOFF_SECONDS = 0.1
_MAX_BACKOFF_SECONDS = 5.0
_OBJECTS_BETWEEN_PAUSES = 20


@dataclass(frozen=True, slots=True)
class _WriteReply:
    """What a reply says about an object. Without `obj`, it says that the object is not in the cache's scope."""

    key: _Key
    version: int
    obj: Object | None = None
    deleted_uid: str = ""


@dataclass(slots=True)
class _Contents:
    """The objects since one list, and the rules for which news about them is the newer."""

    objects: dict[_Key, Object] = field(default_factory=dict)
    # The resourceVersion up to which the list and the watch have told everything.
    position: int = 0
    # The versions that replies have told of, and the watch has not reached.
    ahead: dict[_Key, int] = field(default_factory=dict)
    # A deletion's reply has no version, so these objects are ignored until the watch reports them deleted.
    deleted_uids: set[str] = field(default_factory=set)
    # The newest version that was still ahead when the last watch ended.
    due_from_next_watch: int = 0

    def take_reply(self, reply: _WriteReply) -> None:
        if reply.deleted_uid:
            is_held = _uid(self.objects.get(reply.key)) == reply.deleted_uid
            if is_held:
                del self.objects[reply.key]
            # Otherwise the watch has already seen it come and go.
            if is_held or reply.version > self.position:
                self.deleted_uids.add(reply.deleted_uid)
        if reply.version > max(self.position, self.ahead.get(reply.key, 0)):
            self.ahead[reply.key] = reply.version
            if reply.obj and _uid(reply.obj) not in self.deleted_uids:
                self.objects[reply.key] = reply.obj
            else:
                self.objects.pop(reply.key, None)

    def admits_event(self, key: _Key, obj: Object, deleted: bool) -> bool:
        """Moves on to this watch event, and says whether it is news."""
        self.position = version = _version(obj)
        is_news = True
        if key in self.ahead:
            is_news = version > self.ahead[key] or (deleted and version == self.ahead[key])
            if version >= self.ahead[key]:
                del self.ahead[key]
        if deleted:
            self.deleted_uids.discard(_uid(obj))
        return is_news and _uid(obj) not in self.deleted_uids


class Informer:
    """A cache of one resource, kept current by a list and a watch.

    `on_change(old, new)` fires once for each change; None stands for absent. `trim` must keep the UID.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        *,
        on_change: Listener,
        on_state: Callable[[], None] = lambda: None,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        trim: Callable[[Object], Object] = without_managed_fields,
        timing: WatchTiming | None = None,
    ) -> None:
        self.resource = resource
        self.synced = False
        self.error: KubeError | None = None
        self.own_writes = OwnStatusWrites()
        self._client = client
        self._on_change = on_change
        self._on_state = on_state
        self._trim = trim
        self._scope = Scope(resource, namespace, labels, fields)
        # What is listed. Where these are several, `_scope` is the one watch that covers them.
        self._parts = [self._scope]
        self.shortcut: Callable[[], Awaitable[Page | None]] | None = None
        """A cheaper way to the result of a list, which may decline."""
        self._timing = timing or WatchTiming()
        self._follower: asyncio.Task[None] | None = None
        self._contents = _Contents()
        self._replies_during_list: list[_WriteReply] | None = None

    def get(self, namespace: str, name: str) -> Object | None:
        return self._contents.objects.get((namespace, name))

    def values(self) -> ValuesView[Object]:
        """A live view: copy it before you await, or record a reply."""
        return self._contents.objects.values()

    async def run(self) -> None:
        try:
            while True:
                self._follower = asyncio.create_task(self._follow())
                try:
                    await self._follower
                except asyncio.CancelledError:
                    # `relist` cancels only the follower.
                    if (task := asyncio.current_task()) and task.cancelling():
                        raise
        finally:
            self._set_state(synced=False, error=self.error)

    def relist(self) -> None:
        if self._follower:
            self._follower.cancel()
        self._set_state(synced=False, error=self.error)

    def rescope(self, namespaces: Sequence[str], labels: str) -> None:
        """Several namespaces need the right to watch all."""
        parts = [replace(self._scope, namespace=namespace, labels=labels) for namespace in namespaces]
        if parts != self._parts:
            self._parts, self._scope = parts, parts[0] if len(parts) == 1 else replace(parts[0], namespace="")
            self.relist()

    def record_reply(self, obj: Object) -> Object:
        """Takes the reply to a write or a GET. Returns the stored object, or the reply trimmed if there is none."""
        key = _key(obj)
        trimmed = _sharing(self._trim(obj), self._contents.objects.get(key))
        if is_gone(obj):
            self.record_deletion(obj)
        elif (obj["apiVersion"], obj["kind"]) == (self.resource.api_version, self.resource.kind):
            self._take(_WriteReply(key, _version(obj), trimmed if self._holds(obj) else None))
        return self._contents.objects.get(key, trimmed)

    def record_deletion(self, obj: Object) -> None:
        """This object no longer exists. A later one of the same name is not affected."""
        key = _key(obj)
        self._take(_WriteReply(key, _version(obj), deleted_uid=_uid(obj) or _uid(self._contents.objects.get(key))))

    async def _follow(self) -> None:
        pause = 0.0
        while True:
            began = time.monotonic()
            error = None
            try:
                await self._list_and_watch()
            except KubeError as failure:
                error = failure
            if self.synced and time.monotonic() - began > _MAX_BACKOFF_SECONDS:
                pause = 0.0
            self._set_state(synced=False, error=error)
            pause = min(max(2 * pause, _INITIAL_BACKOFF_SECONDS), _MAX_BACKOFF_SECONDS)
            await asyncio.sleep(random.uniform(pause / 2, pause))

    async def _list_and_watch(self) -> None:
        """Returns when the server wants a new list."""
        with contextlib.suppress(Gone):
            version = await self.list_once()
            while True:
                reached = await watch(self._client, self._scope, version, self._timing, self.record_event)
                if reached is None:
                    return
                version = reached
                self._watch_ended(version)

    async def list_once(self) -> str:
        """Replaces the contents with a list, and returns its resourceVersion.

        The request names no resourceVersion, so the list is at least as new as any reply that came before it.
        """
        listed, held, version = _Contents(), self._contents.objects, ""
        is_first = not held
        replies = self._replies_during_list = []
        try:
            async with contextlib.aclosing(self._pages()) as pages:
                async for page in pages:
                    version, objects = page.resource_version, {_key(obj): self._trim(obj) for obj in page.objects}
                    # Compared in full, since a restored server gives out the same resourceVersions again.
                    listed.objects |= {key: held[key] if held.get(key) == obj else obj for key, obj in objects.items()}
                    if is_first and page.continue_token:
                        await self._tell_early(objects)
        finally:
            self._replies_during_list = None
        listed.position = _as_number(version)
        for reply in replies:
            listed.take_reply(reply)
        self._replace(listed)
        return version

    async def _tell_early(self, objects: dict[_Key, Object]) -> None:
        """Listeners take in a page while the server prepares the next. The cache is not `synced` for that."""
        for number, (key, obj) in enumerate(objects.items()):
            if number % _OBJECTS_BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)
            if self._contents.objects.setdefault(key, obj) is obj:
                self._on_change(None, obj)

    async def _pages(self) -> AsyncGenerator[Page, None]:
        if self.shortcut and (whole := await self.shortcut()):
            yield whole
            return
        async with contextlib.aclosing(pages_of(self._client, self._parts)) as pages:
            async for page in pages:
                yield page

    def _holds(self, obj: Object) -> bool:
        return any(part.holds(obj) for part in self._parts)

    def _replace(self, contents: _Contents) -> None:
        """Takes the result of a list, and reports each difference from what was cached."""
        before, after = self._contents.objects, contents.objects
        self._contents = contents
        removals = [(old, None) for key, old in before.items() if key not in after]
        updates = [(old, new) for key, new in after.items() if (old := before.get(key)) is not new and old != new]
        # No await in here: no other task may see a synced cache whose listener has heard only half.
        self.synced, self.error = True, None
        for change in (*removals, *updates):
            self._on_change(*change)
        self._on_state()

    def record_event(self, obj: Object, deleted: bool) -> None:
        key = _key(obj)
        if not self._contents.admits_event(key, obj, deleted) or (len(self._parts) > 1 and not self._holds(obj)):
            return
        objects = self._contents.objects
        old = objects.get(key)
        if not deleted:
            new = objects[key] = _sharing(self._trim(obj), old)
            self._on_change(old, new)
        elif old is not None:
            del objects[key]
            self._on_change(old, None)

    def _watch_ended(self, resource_version: str) -> None:
        contents = self._contents
        contents.position = _as_number(resource_version)
        if contents.position < contents.due_from_next_watch:
            # A reply that a whole watch did not reach came from before a restore, and would mask all that follows.
            self.relist()
        contents.ahead = {key: version for key, version in contents.ahead.items() if version > contents.position}
        contents.due_from_next_watch = max(contents.ahead.values(), default=0)

    def _take(self, reply: _WriteReply) -> None:
        if self._replies_during_list is not None:
            self._replies_during_list.append(reply)
        old = self._contents.objects.get(reply.key)
        self._contents.take_reply(reply)
        new = self._contents.objects.get(reply.key)
        if new is not old:
            self._on_change(old, new)

    def _set_state(self, *, synced: bool, error: KubeError | None) -> None:
        differs = (synced, str(error)) != (self.synced, str(self.error))
        self.synced, self.error = synced, error
        if differs:
            self._on_state()


def _sharing(new: Object, old: Object | None) -> Object:
    """Most changes are of the status alone, and a plan that holds `old` would keep a second spec in memory."""
    if old is None or "spec" not in new or not same(old.get("spec"), new["spec"]):
        return new
    return {**new, "spec": old["spec"]}


def _key(obj: Object) -> _Key:
    metadata = obj["metadata"]
    return metadata.get("namespace") or "", metadata["name"]


def _uid(obj: Object | None) -> str:
    return obj["metadata"].get("uid", "") if obj else ""


def _version(obj: Object) -> int:
    return _as_number(obj["metadata"].get("resourceVersion", ""))


def _as_number(resource_version: str) -> int:
    """Where versions are not numbers, no reply is ever ahead, and the watch alone feeds the cache."""
    return int(resource_version) if resource_version.isdecimal() else 0
