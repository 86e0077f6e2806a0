"""Estimates a server's clock from the Date headers of its replies.

A header gives whole seconds, and was written at some time between a request and its reply. So each one bounds the
server's offset from our monotonic clock, and the bounds narrow as replies come in.
"""

import functools
import math
import time
from datetime import UTC
from email.utils import parsedate_to_datetime

_TICK = 2e-6


class ServerClock:
    def __init__(self) -> None:
        self._min_offset, self._max_offset = -math.inf, math.inf
        self._last = -math.inf

    def note(self, date: str, sent: float, received: float) -> None:
        """`sent` and `received` are on the monotonic clock."""
        second = _parse(date)
        if second is None:
            return
        least, most = second - received, second + 1 - sent
        if least <= self._max_offset and most >= self._min_offset:
            self._min_offset, self._max_offset = max(least, self._min_offset), min(most, self._max_offset)
            return
        # The server's clock was set or has drifted, or this machine was asleep.
        self._min_offset, self._max_offset = least, most

    def now(self) -> float:
        """This machine's own time while the replies agree with it, since that is the finer reading."""
        local, elapsed = time.time(), time.monotonic()
        reading = local if self._min_offset <= local - elapsed <= self._max_offset else elapsed + self._min_offset
        # A better estimate must not put two readings out of order. A clock that was set back is followed.
        if 0 <= self._last - reading <= 1:
            reading = self._last + _TICK
        self._last = reading
        return reading


@functools.lru_cache(maxsize=8)
def _parse(date: str) -> float | None:
    try:
        parsed = parsedate_to_datetime(date)
    except ValueError:
        return None
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
