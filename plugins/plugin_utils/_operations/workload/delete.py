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
from ..._api.kind_order import CONTAINER_KINDS, deletion_wave
from ..._api.kinds.bindings import Binding
from ..._api.manifests import Manifest
from ..._api.objects import Object, ObjectKey, is_terminating, reference_to
from ..._engine.core.options import EngineOptions
from ..._engine.manager import Engine, running
from ..._engine.status import Pending
from ..._fleet.hub_queries import read_bindings
from ..._kube.client import Client
from ..._kube.errors import NotFound
from ..._planning.selection.generated_policy import is_generated, policy_key, policy_resource
from ..admission.checks import ApplyItem, admit_for_removal
from ..requests.batch import gather_or_cancel
from ..requests.recorder import ChangeRecorder
from ..run.progress import ProgressReporter
from ..run.runner import RunResult, attend
from ..run.scope import UNFINISHED, AffectedWorkloads, WaitOptions, WaitResult, pending_for
from ..storage.native import TemplateStorage
from ..storage.wrapped import open_storage
from .apply import GENERATED

# Without `wait`, a finalizer on a template gets this long to let go.
_FINALIZER_GRACE_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class DeletePlan:
    """What a task comes to, with nothing deleted yet."""

    storage: TemplateStorage
    entries: Sequence[ApplyItem]
    present: Mapping[ObjectKey, Object]
    kept: Sequence[Pending]
    """Namespaces and CRDs that stay, because they hold something else."""
    unserved: Sequence[ApplyItem]
    """Those of a kind that the hub does not have, and has no binding for."""

    @property
    def waves(self) -> list[list[ApplyItem]]:
        return [[entry for entry in self.entries if deletion_wave(entry.key.group_kind) == wave] for wave in range(4)]


async def prepare_removal(
    hub: Client, manifests: Sequence[Manifest], namespace: str, *, preserving: bool
) -> DeletePlan:
    """`preserving` says that the caller expects members to keep their copies."""
    storage = await open_storage(hub)
    given = admit_for_removal(manifests, namespace, await storage.kinds_to_remove(manifests))
    withdrawn, unserved = await _of_withdrawn_kinds(hub, [entry for entry in given if not entry.resource.plural])
    served = [entry for entry in given if entry.resource.plural]
    entries = served + withdrawn
    policies = [(policy_resource(entry.key), policy_key(entry.key)) for entry in entries if entry.is_template]
    present = await storage.read([*((entry.resource, entry.key) for entry in served), *policies])

    leaving = {entry.key for entry in entries}
    if preserving:
        await _require_preservation(hub, leaving)
    kept = {}
    for entry in entries:
        container = present.get(entry.key) if entry.key.group_kind in CONTAINER_KINDS else None
        if container and not is_terminating(container) and (why := await storage.in_use_by(container, leaving)):
            kept[entry.key] = Pending("Occupied", f"it is kept, because {why}", None, reference_to(container))
    entries = [entry for entry in entries if entry.key not in kept]
    for template in [entry.key for entry in entries if entry.is_template]:
        policy = present.get(policy_key(template))
        if policy and is_generated(policy) and policy_key(template) not in leaving:
            entries.append(ApplyItem(GENERATED, policy_resource(template), policy))
    return DeletePlan(storage, entries, present, list(kept.values()), unserved)


async def _require_preservation(hub: Client, keys: set[ObjectKey]) -> None:
    bindings = await read_bindings(hub, {key.namespace for key in keys})
    doomed = [key for key in sorted(keys) if key in bindings and not bindings[key].policy_spec.preserve]
    advice = "was not placed with preserve_on_deletion, so its copies would go; run with state: present first"
    refuse([f"{key}: {advice}" for key in doomed], "Nothing was deleted.")


async def _of_withdrawn_kinds(hub: Client, entries: Sequence[ApplyItem]) -> tuple[list[ApplyItem], list[ApplyItem]]:
    """Those that a binding still names, in the scope that it gives them; and the others."""
    bindings = await read_bindings(hub, {scope for entry in entries for scope in (entry.key.namespace, "")})
    bound, unbound = [], []
    for entry in entries:
        if binding := bindings.get(entry.key) or bindings.get(entry.key._replace(namespace="")):
            metadata = {"namespace": binding.key.namespace, "name": binding.key.name}
            bound.append(ApplyItem(entry.source, entry.resource, {**entry.body, "metadata": metadata}))
        else:
            unbound.append(entry)
    return bound, unbound


async def delete_wave(hub: Client, removal: DeletePlan, wave: Sequence[ApplyItem], journal: ChangeRecorder) -> None:
    await gather_or_cancel(lambda entry: removal.storage.delete(entry, removal.present.get(entry.key), journal), wave)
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

    await gather_or_cancel(confirm, (bindings[key] for key in templates if key in bindings))


async def remove(
    hub: Client,
    removal: DeletePlan,
    journal: ChangeRecorder,
    settings: EngineOptions,
    patience: WaitOptions,
    say: Callable[[str], None],
) -> WaitResult:
    first, *later = removal.waves
    await delete_wave(hub, removal, first, journal)
    progress = ProgressReporter(say)
    async with running(hub, settings, progress.note) as engine:
        departure = _DeleteWaiter(engine, removal, first)

        async def until(goal: Callable[[], bool], most: float = patience.timeout) -> bool:
            return await attend(engine, progress, goal, min(most, patience.timeout - progress.elapsed))

        async def has_passed() -> bool:
            grace = patience.timeout if patience.wait else _FINALIZER_GRACE_SECONDS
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


class _DeleteWaiter:
    def __init__(self, engine: Engine, removal: DeletePlan, begun: Sequence[ApplyItem]) -> None:
        self.begun = list(begun)
        self._engine = engine
        self._removal = removal
        self._hub = engine.workload_controller
        self._templates = [entry.key for entry in removal.entries if entry.is_template]
        rules = [removal.present.get(entry.key) for entry in removal.entries if not entry.is_template]
        self._affected = AffectedWorkloads(
            engine, self._templates, [rule for rule in rules if rule and not is_generated(rule)]
        )

    def has_settled(self) -> bool:
        return self._affected.has_settled(self._engine)

    def is_recorded(self) -> bool:
        return self.has_settled() and not any(map(self._lingers, self.begun))

    def is_complete(self) -> bool:
        return self.is_recorded() and not self._remaining()

    def _lingers(self, entry: ApplyItem) -> bool:
        """Whether the engine has yet to take the object for deleted."""
        key = entry.key
        if not entry.is_template:
            stored = self._engine.context.hub_cache[entry.resource].get(key.namespace, key.name)
            return stored is not None and not is_terminating(stored)
        binding = self._hub.binding_index.bindings.get(key)
        return self._hub.templates.get(key) is not None or (binding is not None and not binding.template_deleted)

    def _remaining(self) -> list[ObjectKey]:
        return [key for key in self._templates if key in self._hub.binding_index.works]

    def delivery(self, wait: bool) -> WaitResult:
        engine = self._engine
        keys = self._affected.all() if engine.context.hub_cache.synced else self._affected.own()
        begun = {entry.key for entry in self.begun}
        undone = [self._why_lingering(entry) for entry in self.begun if self._lingers(entry)]
        undone += (
            Pending("NotDeleted", "it stays until the templates have gone; run this again", None, reference_to(stored))
            for entry in self._removal.entries
            if entry.key not in begun and (stored := self._removal.present.get(entry.key))
        )
        finished = self.is_recorded() and not undone
        run = RunResult.of(engine, finished, [*undone, *pending_for(engine, keys), *self._removal.kept])
        unmet = []
        if wait and not (finished and self.is_complete()):
            unmet = undone + pending_for(engine, self._remaining()) or [UNFINISHED]
        plans = [self._hub.plans[key] for key in sorted(keys) if key in self._hub.plans]
        return WaitResult(run, plans, engine.context.snapshot(), unmet)

    def _why_lingering(self, entry: ApplyItem) -> Pending:
        stored = self._hub.templates.get(entry.key)
        message = "the engine has not recorded its deletion yet"
        if stored:
            holders = ", ".join(stored["metadata"].get("finalizers") or ()) or "what it holds"
            message = f"it is still on the hub, and waits for {holders}"
        return Pending("NotDeleted", message, None, reference_to(entry.body))
