"""Polls until a condition holds."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..._api.errors import FlotillaError

_Value = TypeVar("_Value")

_INITIAL_BACKOFF_SECONDS = 0.05
_MAX_BACKOFF_SECONDS = 1.0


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
