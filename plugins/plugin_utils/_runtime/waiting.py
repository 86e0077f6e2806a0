"""Waits for an event, or until a timeout."""

import asyncio
import contextlib


async def wait_for_event(event: asyncio.Event, seconds: float | None) -> None:
    """Not `asyncio.wait_for`: in Python 3.11 that loses a cancellation which comes together with the event."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
