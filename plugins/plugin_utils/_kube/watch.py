"""Lists a scope and then watches it, and stops as soon as an event may have been missed.

Each watch asks the server to end it after a short while, so a connection that stays silent for longer is dead.
Only a watch that ends on time is resumed. After anything else the server may have been restored from a backup,
where our resourceVersion means something else, so the caller must start again with a list.
"""

from __future__ import annotations

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Protocol

from .._api.objects import Object, dig
from .client import PAGE_SIZE, Client
from .errors import Gone
from .messages import Request, api_error, decode, unexpected_reply
from .scope import Scope

with contextlib.suppress(ImportError):
    import aiohttp


@dataclass(frozen=True, slots=True)
class WatchTiming:
    """The timeouts of a watch, in seconds."""

    # A watch lasts between this long and half as long again: below the idle limit of common load balancers.
    seconds: int = 30
    # How much longer a silent connection is trusted.
    grace: float = 10


class Observer(Protocol):
    """Receives what a ListWatch sees."""

    def list_began(self) -> None: ...

    def page_listed(self, objects: list[Object]) -> None: ...

    def list_ended(self, resource_version: str) -> None: ...

    def changed(self, obj: Object, *, deleted: bool) -> None: ...

    def watch_ended(self, resource_version: str) -> None: ...


class ListWatch:
    def __init__(self, client: Client, scope: Scope, observer: Observer, timing: WatchTiming) -> None:
        self._client = client
        self._scope = scope
        self._observer = observer
        self._timing = timing
        self._version = ""

    async def run(self) -> None:
        """Returns when the server wants a new list, and raises KubeError when it fails."""
        with contextlib.suppress(Gone):
            await self._list()
            while await self._watch():
                self._observer.watch_ended(self._version)

    async def _list(self) -> None:
        """Names no resourceVersion, so the list is at least as new as any reply that came before it."""
        self._observer.list_began()
        token = ""
        while True:
            params = {**self._scope.params, "limit": PAGE_SIZE, "continue": token}
            page = await self._client.page(self._scope.resource, self._scope.namespace, params)
            self._observer.page_listed(page.objects)
            if not (token := page.continue_token):
                break
        self._version = page.resource_version
        self._observer.list_ended(self._version)

    async def _watch(self) -> bool:
        """Follows one watch, and says whether it ran its full time."""
        seconds = random.randint(self._timing.seconds, self._timing.seconds * 3 // 2)
        params = {
            **self._scope.params,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": seconds,
        }
        path = self._client.path(self._scope.resource, self._scope.namespace)
        request = Request("GET", path, params, timeout=seconds + self._timing.grace)
        asked_at = time.monotonic()
        async with self._client.transport.open(request) as response:
            async for lines in _lines(response.content, time.monotonic() + seconds, self._timing.grace):
                for line in lines:
                    self._dispatch(request, line)
        # The two clocks need not run at quite the same rate.
        return time.monotonic() - asked_at > 0.98 * seconds

    def _dispatch(self, request: Request, line: bytes) -> None:
        event = decode(line)
        obj = dig(event, "object")
        if not isinstance(obj, dict):
            raise unexpected_reply(self._client.name, request)
        if event["type"] == "ERROR":
            raise api_error(self._client.name, request, obj.get("code", 500), obj)
        self._version = obj["metadata"]["resourceVersion"]
        if event["type"] != "BOOKMARK":
            self._observer.changed(obj, deleted=event["type"] == "DELETED")


async def _lines(stream: aiohttp.StreamReader, ends_at: float, grace: float) -> AsyncIterator[list[bytes]]:
    """The whole lines of each chunk, however long. A backlog may run past `ends_at`, but silence may not."""
    unfinished: list[bytes] = []
    while True:
        async with asyncio.timeout(max(ends_at - time.monotonic(), 0) + grace):
            chunk = await stream.readany()
        if not chunk:
            return
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0] = b"".join([*unfinished, lines[0]])
            unfinished.clear()
            yield lines
            # Reading buffered data does not suspend, so a busy watch would starve every other task.
            await asyncio.sleep(0)
        unfinished.append(rest)
