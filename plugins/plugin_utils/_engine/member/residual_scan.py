"""Looks for residuals on a member that has come back, and removes them where the user has opted in."""

import asyncio
from collections.abc import Callable, Sequence

from ..._api.errors import describe
from ..._api.kinds.works import Withdrawal
from ..._api.objects import ObjectKey, reference_to
from ..._fleet.member_connection import MemberConnection
from ..._fleet.residuals import Residual, ResidualCollector, residuals_among, still_on
from ..._fleet.scan import scan
from ..._planning.audit.residuals import NOT_WANTED, UntrackedObject
from ..._planning.removal.gate import PROTECTED_KINDS
from ..._runtime.leader_election import LeaderElector
from ..._runtime.waiting import wait_for_event
from ..core.context import Context
from .residual_record import ResidualRecord

# The default of an audit's `max_deletions`.
_MAX_DELETIONS = 20
_POLL_SECONDS = 0.1


class ResidualScanner:
    """Scans one member for residuals. `connector` gives the connection to the member, while that is reachable."""

    def __init__(
        self, name: str, context: Context, lease: LeaderElector, connector: Callable[[], MemberConnection | None]
    ) -> None:
        self.residuals: list[tuple[UntrackedObject, str]] = []
        """Those that are still there, each with what is to be said of it."""
        self.problem = ""
        """What the last scan could not see."""
        self._name = name
        self._context = context
        self._lease = lease
        self._connector = connector
        self._record = ResidualRecord(name, context, lease)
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
            interval = self._context.options.resync_interval if self.residuals or self.problem else None
            await wait_for_event(self._requested, interval)
            self._requested.clear()
            self._scanning = True
            try:
                if (member := self._connector()) and self._lease.held:
                    await self._scan(member)
            except Exception as error:  # The member's own work goes on.
                self.problem = describe(error)
            finally:
                self._scanning = False

    async def _scan(self, member: MemberConnection) -> None:
        context = self._context
        member_scan = await scan(member.client, await member.discovery.refresh(), context.hub_id)
        found = await residuals_among(context.hub, context.hub_id, self._name, member_scan.objects.values())
        found = await still_on(member, found)
        if found and context.options.remove_residuals:
            left = await self._remove(member, found)
            notes = {key: f"{NOT_WANTED}; it stays, since {why}" for key, why in left.items()}
        else:
            notes = {residual.untracked.key: NOT_WANTED for residual in found}
        known = {untracked.key for untracked, _note in self.residuals}
        for key in sorted({residual.untracked.key for residual in found} - known):
            context.display(f"{key} on {self._name} is a residual: {notes.get(key, 'it was removed')}")
        self.residuals = [(each.untracked, notes[each.untracked.key]) for each in found if each.untracked.key in notes]
        self.problem = member_scan.scan_errors
        # A scan that could not see everything does not clear what an earlier one found.
        earlier = self._record.references if self.problem else []
        await self._record.store([*earlier, *(reference_to(untracked.live) for untracked, _note in self.residuals)])

    async def _remove(self, member: MemberConnection, found: Sequence[Residual]) -> dict[ObjectKey, str]:
        context = self._context
        untracked_objects = [residual.untracked for residual in found]
        protected = [untracked.key for untracked in untracked_objects if untracked.key.group_kind in PROTECTED_KINDS]
        left = dict.fromkeys(protected, "only an audit that is told to removes this kind")
        orders = [(untracked, Withdrawal.DELETE) for untracked in untracked_objects if untracked.key not in left]
        if len(orders) > _MAX_DELETIONS:
            too_many = f"{len(orders)} residuals are more than the {_MAX_DELETIONS} that a reconciler removes"
            return left | {untracked.key: too_many for untracked, _order in orders}
        # A successor that has not been probed yet would hold the removal.
        while context.signals.is_measuring():  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        writer = member.client.fenced(self._lease.check)
        collector = ResidualCollector(
            context.hub, context.hub_id, member, writer, context.write_counts, context.snapshot().fresh_from
        )
        return left | await collector.remove(orders)
