"""Keeps an engine running. Whatever stops one, such as a hub that is down, is logged, and another is started."""

import asyncio
import logging
from collections import Counter

from .._api.errors import describe
from .._api.events import Event
from .._api.objects import ObjectKey
from .._engine import EngineStatus, running
from .._fleet.write_counts import WriteKind
from .._kube.client import Client
from .arguments import Invocation
from .logs import log

_INITIAL_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 5.0
_CHECK_INTERVAL_SECONDS = 1.0


class Supervisor:
    def __init__(self, invocation: Invocation) -> None:
        self.status: EngineStatus | None = None
        self.failures = 0
        self._invocation = invocation
        self._earlier_counts: Counter[WriteKind] = Counter()
        self._failure = ""

    @property
    def counts(self) -> Counter[WriteKind]:
        """The writes of this engine and of those before it."""
        return self._earlier_counts + (self.status.write_counts if self.status else Counter())

    @property
    def is_ready(self) -> bool:
        """One that stands by is ready too."""
        return self.status is not None and self.status.is_synced

    async def run(self) -> None:
        pause = _INITIAL_BACKOFF_SECONDS
        while True:
            try:
                await self._run_engine()
            except Exception as error:  # Nothing is kept in memory that the next engine needs.
                self.failures += 1
                if (failure := describe(error)) != self._failure:
                    self._failure, pause = failure, _INITIAL_BACKOFF_SECONDS
                    log("the engine cannot run, and will be tried again", logging.ERROR, error=failure)
            await asyncio.sleep(pause)
            pause = min(2 * pause, _MAX_BACKOFF_SECONDS)

    async def _run_engine(self) -> None:
        invocation = self._invocation
        async with (
            Client(invocation.hub, name="hub") as hub,
            running(hub, invocation.settings, log, _log_event) as engine,
        ):
            self.status = engine.status
            try:
                await self._log_changes(engine.status)
            finally:
                self._earlier_counts, self.status = self.counts, None

    async def _log_changes(self, status: EngineStatus) -> None:
        held: tuple[bool, list[str]] = (False, [])
        was_readable: bool | None = None
        while True:
            await asyncio.sleep(_CHECK_INTERVAL_SECONDS)
            if status.is_synced and not was_readable:
                was_readable, self._failure = True, ""
                log("the hub is read", hub=status.hub_id, identity=status.identity)
                if status.unknown_members:
                    log("these members are not joined", logging.WARNING, members=status.unknown_members)
            elif status.hub_error and was_readable is not False:
                was_readable = False
                log("the hub cannot be read", logging.ERROR, error=str(status.hub_error))
            if (holding := (status.is_leader, status.served_members)) != held:
                held = holding
                log("the Leases held have changed", hub_half=held[0], members=held[1])


def _log_event(key: ObjectKey, event: Event) -> None:
    level = logging.WARNING if event.is_warning else logging.INFO
    log(event.message, level, reason=event.reason, object=str(key))
