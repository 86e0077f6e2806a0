"""Removes an application, and the templates that it has pruned from every member."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from ..._api.errors import InvalidInput
from ..._api.field_errors import listing
from ..._api.kind_order import CONTAINER_KINDS
from ..._api.kinds.applications import Application, Entry, owner_of
from ..._api.objects import Object, ObjectKey
from ..._api.resources import APPLICATION
from ..._kube.client import Client
from ..._planning.selection.generated_policy import templates_named_in
from ..requests.recorder import ChangeRecorder
from ..run.runner import Runner
from ..run.scope import WaitResult
from ..workload.delete import DeletePlan, prepare_removal, remove, require_preservation
from ..workload.deselection import Deselection, read_shared_policy
from .claims import Claims
from .departures import Departures, bare_manifest, read_entries, release_containers
from .record import begin_storing, in_order, read_application, update, visible_applications


@dataclass(frozen=True, slots=True)
class RemovalPlan:
    """An application is removed by a last release, which has nothing."""

    stored: Application
    departures: Departures
    deselection: Deselection | None
    """Of what is not pruned. The rest keeps the shared policy to the end."""

    @classmethod
    async def of(cls, hub: Client, stored: Application, *, prune: bool, preserving: bool) -> Self:
        """`preserving` says that the caller expects members to keep their copies."""
        if preserving:
            await require_preservation(hub, set(stored.templates))
        others = await visible_applications(hub, stored.name.namespace)
        if needing := [each.key for each in others if stored.name in each.prerequisites and not each.removing]:
            raise InvalidInput(f"{stored.key} is needed by {listing(needing)}. Remove that first, or its depends_on.")
        departures = await Departures.of(Claims(hub, stored.name), stored.entries, prune=prune)
        if (policy := await read_shared_policy(hub, stored.name)) is None:
            return cls(stored, departures, None)
        leaving = templates_named_in(policy).keys() - {entry.key for entry in departures.retired}
        return cls(stored, departures, Deselection.of(policy, leaving, leaving & departures.existing))

    def _final(self, present: Application) -> Application:
        return replace(present, entries=in_order(self.departures.retired), storing=False, removing=True)

    @property
    def foreseen(self) -> list[Object]:
        final = self._final(replace(self.stored, sequence=self.stored.sequence + 1))
        return [*self.departures.foreseen, *(self.deselection.foreseen if self.deselection else ()), final.to_object()]

    @property
    def deleted(self) -> list[ObjectKey]:
        return [
            *(ObjectKey.of(each.body) for each in self.departures.deleted),
            *(self.deselection.deleted if self.deselection else ()),
        ]

    async def store(self, recorder: ChangeRecorder) -> None:
        hub, present = self.departures.claims.hub, self.stored
        if not (is_begun := self._final(present) == present):
            present = present if recorder.check_mode else await begin_storing(hub, present)
            recorder.note(f"begin to remove {present.key} on {hub.name}")
        if recorder.check_mode:
            await self._depart(recorder)
            await self._foresee_clean_up(recorder)
        elif not is_begun:
            await self._depart(recorder)
            await update(hub, present, self._final)

    async def _depart(self, recorder: ChangeRecorder) -> None:
        if self.deselection:
            await self.deselection.keep_places(self.departures.claims.hub, recorder)
            await self.deselection.let_go(self.departures.claims.hub, recorder)
        await self.departures.carry_out(recorder)

    async def _foresee_clean_up(self, recorder: ChangeRecorder) -> None:
        claims = self.departures.claims
        if removal := await _prepare_clean_up(claims, self.departures.retired, recorder):
            await removal.foresee(recorder)
        await recorder.delete(claims.hub, APPLICATION, self.stored.stored)


async def clean_up(runner: Runner, outcome: WaitResult, recorder: ChangeRecorder) -> None:
    """Deletes what the run found to be of no more use. The reconciler never does: it may not delete templates."""
    hub, seen = runner.hub, outcome.application
    present = await read_application(hub, seen.stored.name) if seen and outcome.run.reached else None
    if present is None or seen is None or not present.is_released or present.sequence != seen.stored.sequence:
        return
    spent = [entry for entry in present.entries if entry.key in outcome.spent]
    removal = await _prepare_clean_up(Claims(hub, present.name), spent, recorder)
    if removal and not (await remove(runner, removal, recorder, wait=False)).run.reached:
        return
    rest = tuple(entry for entry in present.entries if entry not in spent)
    if present.removing and not rest:
        await recorder.delete(hub, APPLICATION, present.stored)
    elif spent:
        await update(hub, present, lambda latest: replace(latest, entries=rest))


async def _prepare_clean_up(claims: Claims, spent: Sequence[Entry], recorder: ChangeRecorder) -> DeletePlan | None:
    """Releases the Namespaces and CRDs among them, and plans the deletion of the other templates."""
    await release_containers(claims, spent, recorder)
    templates = [entry for entry in spent if entry.is_template and entry.key.group_kind not in CONTAINER_KINDS]
    stored = await read_entries(claims, templates)
    # One that is gone already may have left its generated policy, if the last task was killed.
    own = [
        bare_manifest(entry, claims.name)
        for entry in templates
        if entry.key not in stored or owner_of(stored[entry.key].body) == claims.name
    ]
    if not own:
        return None
    return await prepare_removal(claims.hub, own, claims.name.namespace, preserving=False, application=claims.name)
