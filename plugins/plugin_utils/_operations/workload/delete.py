"""Removes a task's objects from the hub, and their copies from the members.

Templates go first, and policies only once each template's binding records its deletion. A template that outlived its
policy for a moment could be claimed by another and moved; one that outlived its override would be rendered again.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..._api import names
from ..._api.field_errors import refuse
from ..._api.kind_order import CONTAINER_KINDS, deletion_wave
from ..._api.kinds.applications import ApplicationName, owner_of
from ..._api.kinds.bindings import Binding
from ..._api.kinds.wrappers import is_wrapped
from ..._api.manifests import Manifest
from ..._api.objects import Object, ObjectKey, is_terminating, reference_to
from ..._engine import EngineStatus, Pending
from ..._fleet.hub_queries import read_bindings
from ..._kube.client import Client
from ..._kube.errors import NotFound
from ..._planning.removal.protection import refuse_protected
from ..._planning.selection.generated_policy import is_generated, policy_key, policy_resource
from ..._planning.selection.policies import exclusion_reason
from ..admission.checks import ApplyItem, admit_for_removal
from ..requests.batch import gather_or_cancel
from ..requests.recorder import ChangeRecorder
from ..run.runner import UNFINISHED, Runner, unfinished_unless
from ..run.scope import AffectedWorkloads, WaitResult
from ..storage.mixed import open_storage
from ..storage.native import TemplateStorage
from .apply import GENERATED
from .deselection import Deselection, deselections_from

# Without `wait`, a finalizer on a template gets this long to be removed.
_FINALIZER_GRACE_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class DeletePlan:
    """The deletions that a task needs, with nothing deleted yet."""

    storage: TemplateStorage
    entries: Sequence[ApplyItem]
    present: Mapping[ObjectKey, Object]
    kept: Sequence[Pending]
    """Namespaces and CRDs that stay, because they hold something else."""
    unserved: Sequence[ApplyItem]
    """Those of a kind that the hub does not have, and has no binding for."""
    deselections: Sequence[Deselection] = ()

    @property
    def waves(self) -> list[list[ApplyItem]]:
        return [[entry for entry in self.entries if deletion_wave(entry.key.group_kind) == wave] for wave in range(4)]

    async def foresee(self, recorder: ChangeRecorder) -> None:
        """For check mode."""
        for wave in self.waves:
            await delete_wave(self, wave, recorder)
        await self.let_go(recorder)

    async def let_go(self, recorder: ChangeRecorder) -> None:
        await gather_or_cancel(lambda deselection: deselection.let_go(self.storage.hub, recorder), self.deselections)


async def prepare_removal(
    hub: Client,
    manifests: Sequence[Manifest],
    namespace: str,
    *,
    preserving: bool,
    application: ApplicationName | None = None,
) -> DeletePlan:
    """`preserving` says that the caller expects members to keep their copies. `application` is the one that prunes."""
    storage = await open_storage(hub)
    given = admit_for_removal(manifests, namespace, await storage.kinds_to_remove(manifests), storage.identity)
    withdrawn, unserved = await _of_withdrawn_kinds(hub, [entry for entry in given if not entry.resource.plural])
    served = [entry for entry in given if entry.resource.plural]
    entries = served + withdrawn
    policies = [(policy_resource(entry.key), policy_key(entry.key)) for entry in entries if entry.is_template]
    present = await storage.read([*((entry.resource, entry.key) for entry in served), *policies])

    leaving = {entry.key for entry in entries}
    if preserving:
        await require_preservation(hub, leaving)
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
    refuse_protected(present[entry.key] for entry in entries if entry.key in present)
    holders = {entry.key: application or owner_of(present.get(entry.key)) for entry in entries}
    return DeletePlan(storage, entries, present, list(kept.values()), unserved, await deselections_from(hub, holders))


async def require_preservation(hub: Client, keys: set[ObjectKey]) -> None:
    bindings = await read_bindings(hub, {key.namespace for key in keys})
    unpreserved = [key for key in sorted(keys) if key in bindings and not bindings[key].policy_spec.preserve]
    advice = "was not placed with preserve_on_deletion, so its copies would go; run with state: present first"
    refuse([f"{key}: {advice}" for key in unpreserved], "Nothing was deleted.")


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


async def delete_wave(removal: DeletePlan, wave: Sequence[ApplyItem], recorder: ChangeRecorder) -> None:
    hub = removal.storage.hub
    await gather_or_cancel(lambda entry: removal.storage.delete(entry, removal.present.get(entry.key), recorder), wave)
    templates = [entry.key for entry in wave if entry.is_template]
    bindings = await read_bindings(hub, {key.namespace for key in templates})

    async def confirm(binding: Binding) -> None:
        if binding.template_deleted or binding.deletion_confirmed:
            return
        if not recorder.check_mode:
            metadata = {"uid": binding.uid, "annotations": {names.CONFIRMED_ANNOTATION: binding.resource.get("uid")}}
            # A running reconciler may have finished with it already.
            with contextlib.suppress(NotFound):
                await hub.merge_patch(binding.api, *binding.full_name, {"metadata": metadata})
        if binding.key not in removal.present:
            recorder.note(f"confirm the deletion of {binding.key}")

    await gather_or_cancel(confirm, (bindings[key] for key in templates if key in bindings))


async def remove(runner: Runner, removal: DeletePlan, recorder: ChangeRecorder, *, wait: bool) -> WaitResult:
    """With `wait`, it waits for the copies to be gone as well as for the engine."""
    first, *later = removal.waves
    await delete_wave(removal, first, recorder)
    async with runner.start() as run:
        status, waiter = run.status, _DeleteWaiter(run.status, removal, first)
        run.report_on(waiter.affected.all)

        async def is_recorded() -> bool:
            grace = runner.timeout if wait else _FINALIZER_GRACE_SECONDS
            return not (await run.run_until(waiter.unsettled) or await run.run_until(waiter.unrecorded, grace))

        for wave in filter(None, later):
            if not await is_recorded():
                break
            waiter.begun += wave
            await delete_wave(removal, wave, recorder)
        else:
            if await is_recorded():
                await removal.let_go(recorder)
        # After a wave that timed out, no time is left, and this only says what is unmet.
        unmet = await run.run_until(waiter.unmet) if wait else []
        keys, undone = waiter.affected.all(), list(waiter.undeleted())
        finished = waiter.affected.has_settled() and not undone
        result = run.result(finished, [*undone, *status.pending_for(keys), *removal.kept], unmet)
        plans = [status.plans[key] for key in sorted(keys) if key in status.plans]
        return WaitResult(result, plans, status.snapshot())


class _DeleteWaiter:
    """The goals of a deletion, each stricter than the one before."""

    def __init__(self, status: EngineStatus, removal: DeletePlan, begun: Sequence[ApplyItem]) -> None:
        self.begun = list(begun)
        self._status = status
        self._removal = removal
        self._templates = [entry.key for entry in removal.entries if entry.is_template]
        rules = [removal.present.get(entry.key) for entry in removal.entries if not entry.is_template]
        self.affected = AffectedWorkloads(
            status, self._templates, [rule for rule in rules if rule and not is_generated(rule)]
        )

    def unsettled(self) -> list[Pending]:
        return unfinished_unless(self.affected.has_settled())

    def unrecorded(self) -> list[Pending]:
        return self.unsettled() or unfinished_unless(not any(map(self._lingers, self.begun)))

    def unmet(self) -> Iterator[Pending]:
        remaining = [entry.key for entry in self._removal.entries if self._status.works_of(entry.key)]
        if self.unsettled() or remaining or any(self.undeleted()):
            yield UNFINISHED
            yield from self.undeleted()
            yield from self._status.pending_for(remaining)

    def undeleted(self) -> Iterator[Pending]:
        yield from map(self._why_lingering, filter(self._lingers, self.begun))
        begun, message = {entry.key for entry in self.begun}, "it stays until the templates have gone; run this again"
        for entry in self._removal.entries:
            if entry.key not in begun and (stored := self._removal.present.get(entry.key)):
                yield Pending("NotDeleted", message, None, reference_to(stored))

    def _lingers(self, entry: ApplyItem) -> bool:
        """Whether the engine has yet to take the object for deleted."""
        key = entry.key
        if not entry.is_template:
            stored = self._status.cached(entry.resource, key.namespace, key.name)
            return stored is not None and not is_terminating(stored)
        binding = self._status.binding_index.bindings.get(key)
        template = self._status.template(key)
        is_stored = template is not None and not exclusion_reason(template)  # The hub's own of that name stays.
        return is_stored or (binding is not None and not binding.template_deleted)

    def _why_lingering(self, entry: ApplyItem) -> Pending:
        stored = self._status.template(entry.key)
        message = "the engine has not recorded its deletion yet"
        if stored and is_wrapped(stored):
            message = "its ResourceTemplate is still on the hub; see that object's finalizers"
        elif stored:
            holders = ", ".join(stored["metadata"].get("finalizers") or ()) or "what it holds"
            message = f"it is still on the hub, and waits for {holders}"
        return Pending("NotDeleted", message, None, reference_to(entry.body))
