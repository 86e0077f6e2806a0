"""Leader election through Kubernetes Leases: only the holder of a Lease writes to the hub or member that it covers."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import NamedTuple

from .._api import names
from .._api.errors import FlotillaError
from .._api.objects import Object, ObjectKey, dig
from .._api.resources import LEASE
from .._api.times import format_micro_time, parse_time
from .._api.write_times import RENEWAL, written_by
from .._kube.client import ONLY_IF_ABSENT, Client
from .._kube.errors import Conflict, KubeError, NotFound
from .holder_identity import has_died

_LOGGER = logging.getLogger(__name__)
LEASE_DURATION_SECONDS = 15
_POLL_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class LeaseTimings:
    """How often a Lease is renewed and tried for, in seconds."""

    renew_interval: float = 4.0
    renew_deadline: float = 10.0
    """The holder stops writing this long after its last renewal began, well before another may take over."""
    retry_period: float = 1.0


DEFAULT_TIMINGS = LeaseTimings()
# Every holder that is alive renews within this time.
_MAX_RENEWAL_GAP_SECONDS = DEFAULT_TIMINGS.renew_interval + 1


class NotLeader(FlotillaError):
    """A write was not sent, because its Lease is no longer held."""


class _Observation(NamedTuple):
    lease: Object
    first: float
    changed: float


class LeaseObserver:
    """Decides who holds each Lease. One has expired when it stays unchanged for its duration, by our monotonic clock.

    Its age when we first see it comes from managedFields, where the hub records the last renewal by its own
    clock. What the holder's clock wrote into `renewTime` never ends a Lease, and never keeps one for long.
    """

    def __init__(self, hub_time: Callable[[], float], longest: float = LEASE_DURATION_SECONDS) -> None:
        self.is_current = False
        """Whether a watch reports every change."""
        self._hub_time = hub_time
        self._longest = longest
        self._seen: dict[str, _Observation] = {}

    def note(self, name: str, lease: Object | None) -> None:
        now, known = time.monotonic(), self._seen.get(name)
        if lease is None:
            self._seen.pop(name, None)
        elif known is None:
            self._seen[name] = _Observation(lease, now, now - self._age(lease))
        else:
            renewed = lease.get("spec") != known.lease.get("spec")
            self._seen[name] = _Observation(lease, known.first, now if renewed else known.changed)

    def holder(self, name: str) -> str:
        seen = self._seen.get(name)
        if seen is None or time.monotonic() - seen.changed > self._duration(seen.lease):
            return ""
        holder: str = dig(seen.lease, "spec", "holderIdentity", default="")
        return "" if has_died(holder) else holder

    def was_renewed(self, name: str) -> bool:
        """Since we first saw it."""
        return name in self._seen and self._seen[name].changed > self._seen[name].first

    def looks_current(self, lease: Object) -> bool:
        """Whether it is unexpired by the `renewTime` that its holder wrote."""
        renewed = parse_time(dig(lease, "spec", "renewTime")) or 0
        return abs(self._hub_time() - renewed) < self._duration(lease)

    def _duration(self, lease: Object) -> float:
        return float(min(dig(lease, "spec", "leaseDurationSeconds", default=LEASE_DURATION_SECONDS), self._longest))

    def _age(self, lease: Object) -> float:
        now = self._hub_time()
        age = max(now - (written_by(lease, RENEWAL) or now), 0)
        # The hub may tell the time through a proxy whose clock is ahead, so the holder gets one chance to renew.
        return min(age, max(self._duration(lease) - _MAX_RENEWAL_GAP_SECONDS, 0)) if self.looks_current(lease) else age

    def is_claimed(self, name: str) -> bool:
        """Whether it names a holder, alive or not. A holder that shuts down cleanly releases it."""
        return name in self._seen and bool(dig(self._seen[name].lease, "spec", "holderIdentity"))

    def known_for(self, name: str) -> float:
        return time.monotonic() - self._seen[name].first

    def leases(self) -> dict[str, Object]:
        return {name: seen.lease for name, seen in self._seen.items()}


async def live_holder(hub: Client, lease: Object | None) -> str:
    """Who holds a Lease that was just read; "" for nobody. If the holder's clock and the hub's differ, it watches."""
    observer, deadline = LeaseObserver(hub.now, longest=math.inf), time.monotonic() + LEASE_DURATION_SECONDS
    observer.note("", lease)
    while lease and observer.holder("") and not (observer.looks_current(lease) or observer.was_renewed("")):
        if time.monotonic() > deadline:
            return ""
        await asyncio.sleep(_POLL_SECONDS)
        key = ObjectKey.of(lease)
        lease = await hub.urgent().get(LEASE, key.namespace, key.name)
        observer.note("", lease)
    return observer.holder("")


def renewed_lease(name: str, holder: str, now: float) -> Object:
    spec = {
        "holderIdentity": holder,
        "leaseDurationSeconds": LEASE_DURATION_SECONDS,
        "renewTime": format_micro_time(now),
    }
    return LEASE.new(name, names.SYSTEM_NAMESPACE) | {"spec": spec}


class LeaderElector:
    """Acquires and renews one Lease.

    `on_resumed` takes the place of `on_acquired` when a renewal was only late, and nobody else held it meanwhile.
    """

    def __init__(
        self,
        client: Client,
        name: str,
        identity: str,
        on_acquired: Callable[[], None] = lambda: None,
        on_resumed: Callable[[], None] | None = None,
        *,
        timings: LeaseTimings = DEFAULT_TIMINGS,
    ) -> None:
        self.name = name
        self._timings = timings
        self.error: KubeError | None = None
        self.tried = asyncio.Event()
        self._client = client.urgent()
        self._identity = identity
        self._on_acquired = on_acquired
        self._on_resumed = on_resumed or on_acquired
        self._acquired_at = ""
        self._lease_observer = LeaseObserver(client.now)
        self._is_wanted: Callable[[], bool] = lambda: True
        self._valid_until = 0.0
        self._stored: Object | None = None
        self._may_be_ours = False

    def follow(self, lease_observer: LeaseObserver, is_wanted: Callable[[], bool]) -> None:
        """Uses a shared watch instead of polling, and holds the Lease only while it is wanted."""
        self._lease_observer, self._is_wanted = lease_observer, is_wanted

    @property
    def held(self) -> bool:
        return time.monotonic() < self._valid_until

    @property
    def holder(self) -> str:
        """Another reconciler that holds it."""
        holder = "" if self.held else self._lease_observer.holder(self.name)
        return "" if holder == self._identity else holder

    def check(self) -> None:
        if not self.held:
            raise NotLeader(f"this reconciler does not hold the Lease {self.name}")

    async def run(self) -> None:
        """Acquires the Lease as soon as it is free, renews it, and releases it when cancelled."""
        try:
            while True:
                began = time.monotonic()
                if self._is_wanted():
                    renewed = await self._try()
                else:
                    renewed, self.error = False, None
                    await self._release()
                self.tried.set()
                # From the start of a renewal, so that a slow one does not use up the time for the next.
                until_renewal = began + self._timings.renew_interval - time.monotonic()
                await asyncio.sleep(until_renewal if renewed else self._timings.retry_period)
        finally:
            await self._release()

    async def _try(self) -> bool:
        began = time.monotonic()
        try:
            async with asyncio.timeout(self._timings.renew_interval):
                if not self.held and not await self._is_free():
                    return False
                self._may_be_ours = True
                self._note(await self._write())
        except (Conflict, NotFound):
            _LOGGER.debug("the Lease %s is not held: somebody else changed it", self.name)
            self._valid_until = 0.0
            return False
        except KubeError as error:
            self.error = error
            return False
        except TimeoutError:
            _LOGGER.debug("the Lease %s was not acquired or renewed: the hub did not answer in time", self.name)
            return False
        was_held = self.held
        self._valid_until, self.error = began + self._timings.renew_deadline, None
        last_acquired_at, self._acquired_at = self._acquired_at, dig(self._stored, "spec", "acquireTime")
        if self._acquired_at != last_acquired_at:
            _LOGGER.debug("the Lease %s was acquired as %s", self.name, self._identity)
            self._on_acquired()
        elif not was_held:
            _LOGGER.debug("the Lease %s was renewed late, and is held again", self.name)
            self._on_resumed()
        return True

    async def _is_free(self) -> bool:
        if not (self._lease_observer.is_current and self.holder):
            self._note(await self._client.get(LEASE, names.SYSTEM_NAMESPACE, self.name))
        self.error = None
        return not self.holder

    def _note(self, stored: Object | None) -> None:
        self._stored = stored
        self._lease_observer.note(self.name, stored)

    async def _write(self) -> Object:
        lease = renewed_lease(self.name, self._identity, self._client.now())
        if dig(self._stored, "spec", "holderIdentity") != self._identity:
            lease["spec"]["acquireTime"] = lease["spec"]["renewTime"]
        if self._stored is not None:
            return await self._patch(self._stored, lease["spec"])
        # An apply, because RBAC cannot limit a POST by name.
        lease["metadata"] |= ONLY_IF_ABSENT
        return await self._client.apply(LEASE, lease)

    async def _patch(self, stored: Object, spec: Object) -> Object:
        patch = {"metadata": {"resourceVersion": stored["metadata"]["resourceVersion"]}, "spec": spec}
        return await self._client.merge_patch(LEASE, names.SYSTEM_NAMESPACE, self.name, patch)

    async def _release(self) -> None:
        self._valid_until = 0.0
        if not self._may_be_ours:
            return
        # One that cannot be released expires by itself.
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(2):
                stored = await self._client.get(LEASE, names.SYSTEM_NAMESPACE, self.name)
                if stored and dig(stored, "spec", "holderIdentity") == self._identity:
                    self._note(await self._patch(stored, {"holderIdentity": None}))
                    _LOGGER.debug("the Lease %s was released", self.name)
            self._may_be_ours = False


@contextlib.asynccontextmanager
async def contending(*electors: LeaderElector) -> AsyncIterator[None]:
    """Runs the electors during the block, which begins once each has tried for its Lease, successfully or not."""
    tasks = [asyncio.create_task(elector.run()) for elector in electors]
    try:
        for elector in electors:
            await elector.tried.wait()
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
