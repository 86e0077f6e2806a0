"""A work queue with priorities, timers and back-off. A key is never in two reconciles at once."""

import asyncio
import functools
import logging
import math
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from operator import countOf
from typing import Generic, NamedTuple, TypeVar

from .._api.errors import describe

Key = TypeVar("Key", bound=Hashable)
_LOGGER = logging.getLogger(__name__)

# Status changes within this time become one reconcile.
_DEBOUNCE_SECONDS = 0.05
# However much has high priority, what has waited this long gets a share of its lane.
_MAX_NORMAL_DELAY_SECONDS = 10.0
# For low priority, it outlasts most bursts, at whose end their writes are no longer in vain.
_MAX_LOW_DELAY_SECONDS = 30.0
# A lane that has begun only low-priority keys for this long is idle.
_IDLE_SECONDS = 0.5
# More high-priority keys a second than this, for a whole lane's width of them, are a burst.
_BURST_RATE = 8
_INITIAL_BACKOFF_SECONDS = 0.1
_MAX_BACKOFF_SECONDS = 30.0
# A run does not call itself converged before a failure has been tried this often.
_PROMPT_TRIES = 4


class Priority(IntEnum):
    """Decides which of the queued keys is reconciled first."""

    LOW = 0
    """It will most likely find nothing to do, or write what is about to be outdated: a resync, our own write's echo."""
    NORMAL = 1
    """A status has changed."""
    HIGH = 2
    """Somebody waits for a change."""


class Failure(NamedTuple):
    """How often a key's reconcile has failed in a row, and the last error."""

    tries: int
    message: str


@dataclass(slots=True)
class _Lane(Generic[Key]):
    width: int
    expects_edits: Callable[[], bool]
    # For each priority, the keys and when they were added, oldest first.
    waiting: list[OrderedDict[Key, float]] = field(default_factory=lambda: [OrderedDict() for _each in Priority])
    running: dict[Key, Priority] = field(default_factory=dict)
    busy_at: float = -math.inf
    urgent_at: float = -math.inf
    # Rises with each high-priority key, and drains at the rate of a burst.
    level: float = 0

    def __contains__(self, key: Key) -> bool:
        return any(key in keys for keys in self.waiting)

    def __len__(self) -> int:
        return sum(map(len, self.waiting))

    def add(self, key: Key, priority: Priority, now: float) -> None:
        for keys in self.waiting[priority:]:
            if key in keys:
                return
        for keys in self.waiting[:priority]:
            keys.pop(key, None)
        self.waiting[priority][key] = now

    def take(self, now: float) -> Key | None:
        """The key whose turn it is, which then counts as running."""
        priority = self._next_priority(now) if self.has_room else None
        if priority is None:
            return None
        if priority is not Priority.LOW:
            self.busy_at = now
        if priority is Priority.HIGH:
            self.level, self.urgent_at = min(self._level_at(now) + 1, 2 * self.width), now
        key, _marked = self.waiting[priority].popitem(last=False)
        self.running[key] = priority
        return key

    @property
    def has_room(self) -> bool:
        return len(self.running) < self.width

    def is_in_burst(self, now: float) -> bool:
        return self._level_at(now) > self.width or self.expects_edits()

    def longest_wait(self, priority: Priority, now: float) -> float:
        """Negative if nothing waits."""
        return now - next(iter(self.waiting[priority].values()), math.inf)

    def _level_at(self, now: float) -> float:
        return max(self.level - _BURST_RATE * (now - self.urgent_at), 0)

    def _next_priority(self, now: float) -> Priority | None:
        low, normal = self.longest_wait(Priority.LOW, now), self.longest_wait(Priority.NORMAL, now)
        # Overdue keys take only a part of the lane, so that they never stand before an edit.
        if low >= _MAX_LOW_DELAY_SECONDS and Priority.LOW not in self.running.values():
            return Priority.LOW
        if normal >= _MAX_NORMAL_DELAY_SECONDS and countOf(self.running.values(), Priority.NORMAL) < self.width // 2:
            return Priority.NORMAL
        if self.waiting[Priority.HIGH]:
            return Priority.HIGH
        if normal >= _DEBOUNCE_SECONDS:
            return Priority.NORMAL
        return Priority.LOW if low >= _DEBOUNCE_SECONDS and not self._defers_low_priority(now) else None

    def _defers_low_priority(self, now: float) -> bool:
        """A burst is over sooner if low-priority keys wait for its end. Beside a few changes they cost little."""
        is_crowded = self._level_at(now) > self.width or len(self.waiting[Priority.LOW]) > self.width
        return self.expects_edits() or (is_crowded and now - self.busy_at < _IDLE_SECONDS)


class WorkQueue(Generic[Key]):
    """A queue of keys to reconcile, and the workers that run them.

    Each lane runs up to `width` reconciles of its own, so that a slow kind holds up no other.
    `expects_edits` says that a lane is in a burst, however slowly that reaches it.
    """

    def __init__(
        self,
        handle: Callable[[Key], Awaitable[None]],
        *,
        width: int,
        lane_of: Callable[[Key], Hashable] = lambda key: None,
        expects_edits: Callable[[Hashable], bool] = lambda lane: False,
    ) -> None:
        self.failures: dict[Key, Failure] = {}
        self._handle = handle
        self._width = width
        self._lane_of = lane_of
        self._expects_edits = expects_edits
        self._lanes: dict[Hashable, _Lane[Key]] = {}
        self._running: dict[Key, asyncio.Task[None]] = {}
        # Added during their reconcile.
        self._again: dict[Key, Priority] = {}
        # When the oldest event came that no reconcile has taken up yet, and the oldest that each running one has.
        self._events: dict[Key, float] = {}
        self._events_in_hand: dict[Key, float] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._awaited_timers: set[Key] = set()
        self._wakeup = asyncio.Event()

    def add(self, key: Key, priority: Priority = Priority.HIGH) -> None:
        now = asyncio.get_running_loop().time()
        if priority is not Priority.LOW:
            self._events.setdefault(key, now)
        if key in self._running:
            self._again[key] = max(priority, self._again.get(key, priority))
            return
        self._lane(key).add(key, priority, now)
        self._wakeup.set()

    def follow_up(self, key: Key) -> None:
        """For the status of what was just written, which in a burst would be outdated before anyone saw it."""
        now = asyncio.get_running_loop().time()
        self._events[key] = self._events_in_hand.get(key, self._events.get(key, now))
        self.add(key, Priority.LOW if self._lane(key).is_in_burst(now) else Priority.NORMAL)

    def add_after(self, key: Key, delay: float, *, awaited: bool = False, priority: Priority = Priority.HIGH) -> None:
        """Holds until the key's next reconcile. An `awaited` timer counts as queued, so a run waits for it."""
        loop = asyncio.get_running_loop()
        when = loop.time() + delay
        if awaited:
            self._awaited_timers.add(key)
        if earlier := self._timers.get(key):
            if earlier.when() <= when:
                return
            earlier.cancel()
        self._timers[key] = loop.call_at(when, self.add, key, priority)

    def is_queued(self, key: Key) -> bool:
        waiting = any(key in lane for lane in self._lanes.values())
        return waiting or key in self._running or key in self._awaited_timers

    @property
    def depth(self) -> int:
        return sum(map(len, self._lanes.values())) + len(self._running) + len(self._awaited_timers)

    @property
    def has_urgent(self) -> bool:
        return any(lane.waiting[Priority.HIGH] for lane in self._lanes.values())

    def has_backlog(self, lane: Hashable) -> bool:
        """Whether edits wait there. Retries alone could keep a slow lane full for ever, and so do not count."""
        if lane not in self._lanes:
            return False
        newest = next(reversed(self._lanes[lane].waiting[Priority.HIGH]), None)
        return newest is not None and newest not in self.failures

    def lags(self) -> dict[Key, float]:
        """For how long each key's oldest event has been waiting for the end of its reconcile."""
        now = asyncio.get_running_loop().time()
        return {key: now - since for key, since in (self._events | self._events_in_hand).items()}

    def is_running(self, key: Key) -> bool:
        return key in self._running

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while True:
                await self._wakeup.wait()
                self._wakeup.clear()
                for lane in list(self._lanes.values()):
                    while (key := lane.take(loop.time())) is not None:
                        self._start(key, lane)
                if any(len(lane) and lane.has_room for lane in self._lanes.values()):
                    timer = loop.call_later(_DEBOUNCE_SECONDS / 2, self._wakeup.set)
                    await self._wakeup.wait()
                    timer.cancel()
        finally:
            for timer in self._timers.values():
                timer.cancel()
            for task in self._running.values():
                task.cancel()
            await asyncio.gather(*self._running.values(), return_exceptions=True)

    def _lane(self, key: Key) -> _Lane[Key]:
        name = self._lane_of(key)
        if name not in self._lanes:
            self._lanes[name] = _Lane(self._width, functools.partial(self._expects_edits, name))
        return self._lanes[name]

    def _start(self, key: Key, lane: _Lane[Key]) -> None:
        if key in self._running:  # It was waiting in two lanes.
            del lane.running[key]
            self._again[key] = Priority.HIGH
            return
        if timer := self._timers.pop(key, None):
            timer.cancel()
        self._awaited_timers.discard(key)
        if key in self._events:
            self._events_in_hand[key] = self._events.pop(key)
        self._running[key] = asyncio.create_task(self._process(key, lane))

    async def _process(self, key: Key, lane: _Lane[Key]) -> None:
        try:
            await self._handle(key)
        except Exception as error:  # One object that we cannot handle must not stop the others.
            tries = self.failures[key].tries + 1 if key in self.failures else 1
            self.failures[key] = Failure(tries, describe(error))
            _LOGGER.debug("reconciling %s failed (try %d): %s", key, tries, self.failures[key].message)
            delay = min(_INITIAL_BACKOFF_SECONDS * 2 ** min(tries - 1, 16), _MAX_BACKOFF_SECONDS)
            self.add_after(key, delay, awaited=tries < _PROMPT_TRIES)
        else:
            self.failures.pop(key, None)
        del lane.running[key], self._running[key]
        self._events_in_hand.pop(key, None)
        if key in self._again:
            self.add(key, self._again.pop(key))
        self._wakeup.set()
