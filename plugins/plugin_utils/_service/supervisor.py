"""Keeps an engine running. Whatever stops one, such as a hub that is down, is logged, and another is started."""

from __future__ import annotations

import asyncio
import logging
from collections import Counter

from .._api.errors import describe
from .._api.events import Event
from .._api.objects import ObjectKey
from .._engine.manager import Engine, running
from .._fleet.write_counts import WriteKind
from .._kube.client import Client
from .arguments import Invocation
from .logs import log

_INITIAL_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 5.0
_CHECK_INTERVAL_SECONDS = 1.0


class Supervisor:
    def __init__(self, invocation: Invocation) -> None:
        self.engine: Engine | None = None
        self.failures = 0
        self._invocation = invocation
        self._earlier_counts: Counter[WriteKind] = Counter()
        self._failure = ""

    @property
    def counts(self) -> Counter[WriteKind]:
        """The writes of this engine and of those before it."""
        return self._earlier_counts + (self.engine.context.journal.counts if self.engine else Counter())

    @property
    def is_ready(self) -> bool:
        """One that stands by is ready too."""
        return self.engine is not None and self.engine.context.hub_cache.synced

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
        async with Client(invocation.hub, name="hub") as hub, running(hub, invocation.settings, log) as engine:
            self.engine = engine
            engine.events.listener = _log_notice
            try:
                await self._narrate(engine)
            finally:
                self._earlier_counts, self.engine = self.counts, None

    async def _narrate(self, engine: Engine) -> None:
        context = engine.context
        held: tuple[bool, list[str]] = (False, [])
        was_readable: bool | None = None
        while True:
            await asyncio.sleep(_CHECK_INTERVAL_SECONDS)
            if context.hub_cache.synced and not was_readable:
                was_readable, self._failure = True, ""
                log("the hub is read", hub=context.hub_id, identity=context.holder)
                if unknown := (context.settings.clusters or frozenset[str]()) - context.rules.clusters.keys():
                    log("these members are not joined", logging.WARNING, members=sorted(unknown))
            elif context.hub_cache.error and was_readable is not False:
                was_readable = False
                log("the hub cannot be read", logging.ERROR, error=str(context.hub_cache.error))
            if (holding := (engine.lease.held, served_members(engine))) != held:
                held = holding
                log("the Leases held have changed", workload_controller=held[0], members=held[1])


def served_members(engine: Engine) -> list[str]:
    return sorted(name for name, controller in engine.members.controllers.items() if controller.lease.held)


def _log_notice(key: ObjectKey, notice: Event) -> None:
    level = logging.WARNING if notice.is_warning else logging.INFO
    log(notice.message, level, reason=notice.reason, object=str(key))
