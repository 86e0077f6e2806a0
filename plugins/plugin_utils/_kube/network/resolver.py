"""Looks up host names, each in a thread of its own.

A lookup cannot be cancelled. In asyncio's shared pool, a few that hang would hold up every other server's, and the
exit of the process.
"""

from __future__ import annotations

import asyncio
import contextlib
import socket
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, TypeAlias

with contextlib.suppress(ImportError):
    from aiohttp.abc import ResolveResult

_Query: TypeAlias = tuple[str, int, socket.AddressFamily]
_Answers: TypeAlias = Sequence[tuple[Any, ...]]


class Resolver:
    """An aiohttp resolver. It outlives sessions, so that retries share a lookup that hangs, and add no thread."""

    def __init__(self) -> None:
        self._lookups: dict[_Query, Future[_Answers]] = {}

    @property
    def pending(self) -> str | None:
        """A name whose lookup is under way."""
        return next((host for (host, *_rest), lookup in self._lookups.items() if not lookup.done()), None)

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        query = host, port, family
        lookup = self._lookups.get(query)
        if lookup is None or lookup.done():
            lookup = self._lookups[query] = Future()
            lookup.set_running_or_notify_cancel()  # A caller that gives up must not cancel it for the others.
            threading.Thread(target=_look_up, args=(query, lookup), name=f"lookup of {host}", daemon=True).start()
        return [_result(host, answer) for answer in await asyncio.wrap_future(lookup)]


def _look_up(query: _Query, lookup: Future[_Answers]) -> None:
    try:
        lookup.set_result(socket.getaddrinfo(*query, type=socket.SOCK_STREAM, flags=socket.AI_ADDRCONFIG))
    except OSError as error:
        lookup.set_exception(error)
    except ValueError:  # The name cannot be encoded.
        lookup.set_exception(socket.gaierror(socket.EAI_NONAME, "the host name is malformed"))


def _result(host: str, answer: tuple[Any, ...]) -> ResolveResult:
    family, _type, protocol, _name, (address, port, *ipv6) = answer
    if ipv6 and (link := ipv6[1]):
        address = f"{address}%{link}"
    flags = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
    return ResolveResult(hostname=host, host=address, port=port, family=family, proto=protocol, flags=flags)
