"""Watches a scope, and stops as soon as an event may have been missed.

Each watch asks the server to end it after a short while, so a connection that stays silent for longer is dead.
Only a watch that ends on time is resumed. After anything else the server may have been restored from a backup,
where our resourceVersion means something else, so the caller must start again with a list.
"""

from __future__ import annotations

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from .._api.objects import Object, dig
from .client import Client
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


async def watch(
    client: Client, scope: Scope, version: str, timing: WatchTiming, on_event: Callable[[Object, bool], None]
) -> str | None:
    """Follows one watch from the resourceVersion `version`, and calls `on_event(obj, deleted)` for each change.

    Returns the resourceVersion to resume from, or None if the watch did not run its full time.
    """
    seconds = random.randint(timing.seconds, timing.seconds * 3 // 2)
    params = {
        **scope.params,
        "watch": "true",
        "allowWatchBookmarks": "true",
        "resourceVersion": version,
        "timeoutSeconds": seconds,
    }
    request = Request("GET", client.path(scope.resource, scope.namespace), params, timeout=seconds + timing.grace)
    asked_at = time.monotonic()
    async with client.transport.open(request) as response:
        async for lines in _lines(response.content, time.monotonic() + seconds, timing.grace):
            for event in map(decode, lines):
                obj = dig(event, "object")
                if not isinstance(obj, dict):
                    raise unexpected_reply(client.name, request)
                if event["type"] == "ERROR":
                    raise api_error(client.name, request, obj.get("code", 500), obj)
                version = obj["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    on_event(obj, event["type"] == "DELETED")
    # The two clocks need not run at quite the same rate.
    return version if time.monotonic() - asked_at > 0.98 * seconds else None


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
