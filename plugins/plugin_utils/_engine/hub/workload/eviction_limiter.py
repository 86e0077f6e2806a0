"""Rate-limits evictions, so that a member's failure does not land on the others all at once."""

import time

from ...._api.objects import ObjectKey

# A turn that was not taken within this time is given up.
_RESERVATION_TTL_SECONDS = 2.0


class EvictionRateLimiter:
    """Limits evictions per second. A workload that must wait reserves a turn, so they do not all retry at once."""

    def __init__(self, per_second: float) -> None:
        self._gap = 1 / per_second
        self._next_turn = 0.0
        self._turns: dict[ObjectKey, float] = {}

    def admits(self, key: ObjectKey) -> bool:
        now = time.monotonic()
        if key in self._turns and now > self._turns[key] + _RESERVATION_TTL_SECONDS:
            del self._turns[key]
        return now >= self._turns.get(key, self._next_turn)

    def reserve(self, key: ObjectKey) -> float:
        """Seconds until the workload's turn."""
        now = time.monotonic()
        if key not in self._turns:
            self._turns[key] = max(self._next_turn, now)
            self._next_turn = self._turns[key] + self._gap
        return self._turns[key] - now

    def consume(self, key: ObjectKey) -> None:
        self.reserve(key)
        self.forget(key)

    def forget(self, key: ObjectKey) -> None:
        self._turns.pop(key, None)
