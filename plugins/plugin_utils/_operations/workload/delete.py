"""Removes a task's objects from the hub, and their copies from the members.

Templates go first, and policies only once each template's binding records its deletion. A template that outlived its
policy for a moment could be claimed by another and moved; one that outlived its override would be rendered anew.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ..._api import names
from ..._api.field_errors import refuse
from ..._api.kinds.bindings import Binding
from ..._api.manifests import Manifest
from ..._api.objects import Object, ObjectKey, is_terminating, reference_to
from ..._engine.core.options import Settings
from ..._engine.manager import Engine, running
from ..._engine.status import Pending
from ..._fleet.hub_queries import read_bindings
from ..._kube.client import Client
from ..._kube.errors import NotFound
from ..._planning.selection.generated_policy import is_generated, policy_key, policy_resource
from ..admission.checks import Entry, Stage, admit_for_removal
from ..requests.batch import each
from ..requests.recorder import Journal
from ..run.progress import Progress
from ..run.runner import Run, attend
from ..run.scope import UNFINISHED, Concern, Delivery, Patience, pending_for
from ..storage.native import Shelf
from ..storage.wrapped import open_shelf
from .apply import GENERATED

_CONTAINERS = (Stage.NAMESPACE, Stage.DEFINITION)
# Without `wait`, a finalizer on a template gets this long to let go.
_GRACE = 30.0


@dataclass(frozen=True, slots=True)
class Removal:
    """What a task comes to, with nothing deleted yet."""

    shelf: Shelf
    entries: Sequence[Entry]
    present: Mapping[ObjectKey, Object]
    kept: Sequence[Pending]
    """Namespaces and CRDs that stay, because they hold something else."""
    unserved: Sequence[Entry]
    """Those of a kind that the hub does not have, and has no binding for."""

    @property
    def waves(self) -> list[list[Entry]]:
        def wave(entry: Entry) -> int:
            if entry.is_template:
                return 1 if entry.stage in _CONTAINERS else 0
            return 2 if entry.stage is Stage.POLICY else 3

        return [[entry for entry in self.entries if wave(entry) == number] for number in range(4)]


async def prepare_removal(hub: Client, manifests: Sequence[Manifest], namespace: str, *, preserving: bool) -> Removal:
    """`preserving` says that the caller expects members to keep their copies."""
    shelf = await open_shelf(hub)
    given = admit_for_removal(manifests, namespace, await shelf.kinds_to_remove(manifests))
    withdrawn, unserved = await _of_withdrawn_kinds(hub, [entry for entry in given if not entry.resource.plural])
    served = [entry for entry in given if entry.resource.plural]
    entries = served + withdrawn
    policies = [(policy_resource(entry.key), policy_key(entry.key)) for entry in entries if entry.is_template]
    present = await shelf.read([*((entry.resource, entry.key) for entry in served), *policies])

    leaving = {entry.key for entry in entries}
    if preserving:
        await _require_preservation(hub, leaving)
    kept = {}
    for entry in entries:
        container = present.get(entry.key) if entry.stage in _CONTAINERS else None
        if container and not is_terminating(container) and (why := await shelf.why_occupied(container, leaving)):
            kept[entry.key] = Pending("Occupied", f"it is kept, because {why}", None, reference_to(container))
    entries = [entry for entry in entries if entry.key not in kept]
    for template in [entry.key for entry in entries if entry.is_template]:
        policy = present.get(policy_key(template))
        if policy and is_generated(policy) and policy_key(template) not in leaving:
            entries.append(Entry(GENERATED, policy_resource(template), policy))
    return Removal(shelf, entries, present, list(kept.values()), unserved)


async def _require_preservation(hub: Client, keys: set[ObjectKey]) -> None:
    bindings = await read_bindings(hub, {key.namespace for key in keys})
    doomed = [key for key in sorted(keys) if key in bindings and not bindings[key].terms.preserve]
    advice = "was not placed with preserve_on_deletion, so its copies would go; run with state: present first"
    refuse([f"{key}: {advice}" for key in doomed], "Nothing was deleted.")


async def _of_withdrawn_kinds(hub: Client, entries: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Those that a binding still names, in the scope that it gives them; and the others."""
    bindings = await read_bindings(hub, {scope for entry in entries for scope in (entry.key.namespace, "")})
    bound, unbound = [], []
    for entry in entries:
        if binding := bindings.get(entry.key) or bindings.get(entry.key._replace(namespace="")):
            metadata = {"namespace": binding.key.namespace, "name": binding.key.name}
            bound.append(Entry(entry.source, entry.resource, {**entry.body, "metadata": metadata}))
        else:
            unbound.append(entry)
    return bound, unbound


async def delete_wave(hub: Client, removal: Removal, wave: Sequence[Entry], journal: Journal) -> None:
    await each(lambda entry: removal.shelf.delete(entry, removal.present.get(entry.key), journal), wave)
    templates = [entry.key for entry in wave if entry.is_template]
    bindings = await read_bindings(hub, {key.namespace for key in templates})

    async def confirm(binding: Binding) -> None:
        if binding.template_deleted or binding.deletion_confirmed:
            return
        if not journal.check_mode:
            metadata = {"uid": binding.uid, "annotations": {names.CONFIRMED_ANNOTATION: binding.resource.get("uid")}}
            # A running reconciler may have finished with it already.
            with contextlib.suppress(NotFound):
                await hub.merge_patch(binding.api, *binding.full_name, {"metadata": metadata})
        if binding.key not in removal.present:
            journal.note(f"confirm the deletion of {binding.key}")

    await each(confirm, (bindings[key] for key in templates if key in bindings))


async def remove(
    hub: Client, removal: Removal, journal: Journal, settings: Settings, patience: Patience, say: Callable[[str], None]
) -> Delivery:
    first, *later = removal.waves
    await delete_wave(hub, removal, first, journal)
    progress = Progress(say)
    async with running(hub, settings, progress.note) as engine:
        departure = _Departure(engine, removal, first)

        async def until(goal: Callable[[], bool], most: float = patience.timeout) -> bool:
            return await attend(engine, progress, goal, min(most, patience.timeout - progress.elapsed))

        async def has_passed() -> bool:
            grace = patience.timeout if patience.wait else _GRACE
            return await until(departure.has_settled) and await until(departure.is_recorded, grace)

        for wave in filter(None, later):
            if not await has_passed():
                break
            departure.begun += wave
            await delete_wave(hub, removal, wave, journal)
        else:
            if await has_passed() and patience.wait:
                await until(departure.is_complete)
        return departure.delivery(patience.wait)


class _Departure:
    def __init__(self, engine: Engine, removal: Removal, begun: Sequence[Entry]) -> None:
        self.begun = list(begun)
        self._engine = engine
        self._removal = removal
        self._hub = engine.hub_half
        self._templates = [entry.key for entry in removal.entries if entry.is_template]
        rules = [removal.present.get(entry.key) for entry in removal.entries if not entry.is_template]
        self._concern = Concern(engine, self._templates, [rule for rule in rules if rule and not is_generated(rule)])

    def has_settled(self) -> bool:
        return self._concern.has_settled(self._engine)

    def is_recorded(self) -> bool:
        return self.has_settled() and not any(map(self._lingers, self.begun))

    def is_complete(self) -> bool:
        return self.is_recorded() and not self._remaining()

    def _lingers(self, entry: Entry) -> bool:
        """Whether the engine has yet to take the object for deleted."""
        key = entry.key
        if not entry.is_template:
            stored = self._engine.context.mirror[entry.resource].get(key.namespace, key.name)
            return stored is not None and not is_terminating(stored)
        binding = self._hub.ledger.bindings.get(key)
        return self._hub.templates.get(key) is not None or (binding is not None and not binding.template_deleted)

    def _remaining(self) -> list[ObjectKey]:
        return [key for key in self._templates if key in self._hub.ledger.works]

    def delivery(self, wait: bool) -> Delivery:
        engine = self._engine
        keys = self._concern.all() if engine.context.mirror.synced else self._concern.own()
        begun = {entry.key for entry in self.begun}
        undone = [self._why_lingering(entry) for entry in self.begun if self._lingers(entry)]
        undone += (
            Pending("NotDeleted", "it stays until the templates have gone; run this again", None, reference_to(stored))
            for entry in self._removal.entries
            if entry.key not in begun and (stored := self._removal.present.get(entry.key))
        )
        finished = self.is_recorded() and not undone
        run = Run.of(engine, finished, [*undone, *pending_for(engine, keys), *self._removal.kept])
        unmet = []
        if wait and not (finished and self.is_complete()):
            unmet = undone + pending_for(engine, self._remaining()) or [UNFINISHED]
        plans = [self._hub.plans[key] for key in sorted(keys) if key in self._hub.plans]
        return Delivery(run, plans, engine.context.world(), unmet)

    def _why_lingering(self, entry: Entry) -> Pending:
        stored = self._hub.templates.get(entry.key)
        message = "the engine has not recorded its deletion yet"
        if stored:
            holders = ", ".join(stored["metadata"].get("finalizers") or ()) or "what it holds"
            message = f"it is still on the hub, and waits for {holders}"
        return Pending("NotDeleted", message, None, reference_to(entry.body))
