"""Polls until a condition holds, and retries after a conflict."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..._api.errors import FlotillaError
from ..._kube.errors import Conflict

_Value = TypeVar("_Value")

_INITIAL_BACKOFF_SECONDS = 0.05
_MAX_BACKOFF_SECONDS = 1.0
_MAX_ATTEMPTS = 10


class TimedOut(FlotillaError):
    """What was awaited may still happen, and the task can be run again."""


async def poll_until(check: Callable[[], Awaitable[_Value | None]], message: str, seconds: float = 60) -> _Value:
    """The first true result of `check`."""
    deadline, pause = time.monotonic() + seconds, _INITIAL_BACKOFF_SECONDS
    while not (value := await check()):
        if time.monotonic() >= deadline:
            raise TimedOut(f"After {seconds:g} s, {message}")
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, _MAX_BACKOFF_SECONDS)
    return value


async def retry_on_conflict(attempt: Callable[[], Awaitable[_Value]]) -> _Value:
    """`attempt` must read again whatever it writes."""
    for _number in range(_MAX_ATTEMPTS - 1):
        with contextlib.suppress(Conflict):
            return await attempt()
    return await attempt()
