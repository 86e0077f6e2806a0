"""Looks for residuals on a member that has come back, and removes them where the user has opted in."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence

from ..._api.errors import describe
from ..._api.kinds.works import Withdrawal
from ..._api.objects import ObjectKey
from ..._fleet.member_connection import Link
from ..._fleet.residuals import Residual, Sweeper, residuals_among
from ..._fleet.scan import scan
from ..._planning.audit.residuals import NOT_WANTED, Stray
from ..._planning.removal.gate import PROTECTED_KINDS
from ..._runtime.leader_election import Lease
from ..._runtime.waiting import pause_for
from ..core.context import Context

# The default of an audit's `max_deletions`.
_MOST_DELETIONS = 20
_POLL_SECONDS = 0.1


class RecoveryScan:
    """`contact` gives the link to the member, while that answers."""

    def __init__(self, name: str, context: Context, lease: Lease, contact: Callable[[], Link | None]) -> None:
        self.residuals: list[tuple[Stray, str]] = []
        """Those that are still there, each with what is to be said of it."""
        self.problem = ""
        """What the last scan could not see."""
        self._name = name
        self._context = context
        self._lease = lease
        self._contact = contact
        self._requested = asyncio.Event()
        self._scanning = False

    @property
    def settled(self) -> bool:
        return not (self._requested.is_set() or self._scanning)

    def request(self) -> None:
        self._requested.set()

    async def run(self) -> None:
        while True:
            # What is reported is looked at again now and then, so that a long run's report stays true.
            patience = self._context.settings.resync_interval if self.residuals or self.problem else None
            await pause_for(self._requested, patience)
            self._requested.clear()
            self._scanning = True
            try:
                if (link := self._contact()) and self._lease.held:
                    await self._scan(link)
            except Exception as error:  # The member's own work goes on.
                self.problem = describe(error)
            finally:
                self._scanning = False

    async def _scan(self, link: Link) -> None:
        context = self._context
        holdings = await scan(link.client, await link.discovery.refresh(), context.hub_id)
        found = await residuals_among(context.hub, context.hub_id, self._name, holdings.objects.values())
        if found and context.settings.remove_residuals:
            left = await self._remove(link, found)
            notes = {key: f"{NOT_WANTED}; it stays, since {why}" for key, why in left.items()}
        else:
            notes = {residual.stray.key: NOT_WANTED for residual in found}
        known = {stray.key for stray, _note in self.residuals}
        for key in sorted({residual.stray.key for residual in found} - known):
            context.journal.say(f"{key} on {self._name} is a residual: {notes.get(key, 'it was removed')}")
        self.residuals = [(each.stray, notes[each.stray.key]) for each in found if each.stray.key in notes]
        self.problem = holdings.blind_spots

    async def _remove(self, link: Link, found: Sequence[Residual]) -> dict[ObjectKey, str]:
        context = self._context
        strays = [residual.stray for residual in found]
        precious = [stray.key for stray in strays if stray.key.group_kind in PROTECTED_KINDS]
        left = dict.fromkeys(precious, "only an audit that is told to removes this kind")
        orders = [(stray, Withdrawal.DELETE) for stray in strays if stray.key not in left]
        if len(orders) > _MOST_DELETIONS:
            too_many = f"{len(orders)} residuals are more than the {_MOST_DELETIONS} that a reconciler removes"
            return left | {stray.key: too_many for stray, _order in orders}
        # A successor that has not been probed yet would hold the removal.
        while context.is_measuring():  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        writer = link.client.fenced(self._lease.check)
        sweeper = Sweeper(context.hub, context.hub_id, link, writer, context.journal, context.world().fresh_from)
        return left | await sweeper.remove(orders)
