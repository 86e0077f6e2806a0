"""Stores an application's objects between two writes of its record, so that the engine releases all of them or none."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from ..._api.errors import InvalidInput
from ..._api.field_errors import refuse
from ..._api.kind_order import ApplyOrder
from ..._api.kinds.applications import Application, ApplicationName, Entry
from ..._api.kinds.hubs import is_hubs_namespace
from ..._api.manifests import Manifest
from ..._api.objects import Object, ObjectKey, dig, reference_to
from ..._api.resources import NAMESPACE
from ..._api.validation.own_kinds import validate, with_defaults
from ..._fleet.member_credentials import MemberCredentials
from ..._kube.client import Client
from ..._kube.errors import Forbidden
from ..._planning.selection.generated_policy import InlinePlacement
from ..admission.dry_run import PlannedWrite
from ..requests.recorder import ChangeRecorder
from ..workload.apply import GENERATED, ApplyPlan, create_namespace, prepare, store
from .claims import Claims, is_listed
from .departures import Departures
from .placement import with_own_deselection
from .record import begin_storing, entry_for, in_order, read_application, update


@dataclass(frozen=True, slots=True)
class ReleaseOptions:
    """What a task says of its application, besides the objects."""

    prune: bool = True
    depends_on: Sequence[ApplicationName] = ()
    restart_on_config_change: bool = False
    rendering: Object = field(default_factory=dict)


async def open_application(hub: Client, name: ApplicationName) -> Application:
    """As it is stored, or a new one."""
    new = Application(name)
    validate(new.to_object())
    if is_hubs_namespace(name.namespace):
        raise InvalidInput(f"namespace: {name.namespace} is the hub's own, and can hold no application.")
    return await read_application(hub, name) or new


@dataclass(frozen=True, slots=True)
class ReleasePlan:
    """The writes of a named task, checked and not yet made."""

    stored: Application
    settings: Application
    """It has no entries."""
    apply_plan: ApplyPlan
    departures: Departures

    @property
    def keys(self) -> list[ObjectKey]:
        """Of all that the task concerns."""
        return [self.stored.key, *self.stored.by_key, *(write.item.key for write in self.apply_plan.writes)]

    @property
    def warnings(self) -> list[str]:
        return list(self.departures.claims.warnings(self.apply_plan.writes))

    def _final(self, present: Application, writes: Sequence[PlannedWrite]) -> Application:
        shared, settings = self.departures.claims.shared, self.settings
        entries = (entry_for(write.after, shared=write.item.key in shared) for write in writes if is_listed(write.item))
        return replace(
            settings,
            entries=in_order([*self.departures.retired, *entries]),
            sequence=present.sequence,
            storing=False,
            controls=present.controls,
            state=present.state,
            stored=present.stored,
        )

    @property
    def is_needed(self) -> bool:
        stored, departures = self.stored, self.departures
        changed = (write.item for write in self.apply_plan.needed)
        if any(is_listed(item) or item.source == GENERATED for item in changed):
            return True
        if departures.passed_on or departures.deleted:
            return True
        final = self._final(stored, self.apply_plan.writes)
        # Once they are released, it no longer matters in which versions the task left its objects.
        return _without_versions(final) != _without_versions(stored) if stored.is_released else final != stored

    @property
    def foreseen(self) -> list[Object]:
        """For a preview: the objects as they would be stored."""
        objects = [*self.apply_plan.foreseen, *self.departures.foreseen]
        if not self.is_needed:
            return objects
        present = replace(self.stored, sequence=self.stored.sequence + 1)
        return [*objects, self._final(present, self.apply_plan.writes).to_object()]

    @property
    def deleted(self) -> list[ObjectKey]:
        return [*self.apply_plan.deleted, *(ObjectKey.of(each.body) for each in self.departures.deleted)]

    async def store(self, recorder: ChangeRecorder) -> None:
        if not self.is_needed:
            await store(self.apply_plan, recorder)
            return
        hub, present = self.departures.claims.hub, self.stored
        await self._create_namespace(recorder)
        if not recorder.check_mode:
            given = (write.item for write in self.apply_plan.writes if is_listed(write.item))
            present = await begin_storing(
                hub,
                replace(present, rendering=self.settings.rendering),
                (Entry(reference_to(item.body)) for item in given),
            )
        recorder.note(f"{'update' if self.stored.stored else 'create'} {present.key} on {hub.name}")
        writes = await store(self.apply_plan, recorder)
        await self.departures.carry_out(recorder)
        if not recorder.check_mode:
            await update(hub, present, lambda latest: self._final(latest, writes))

    async def _create_namespace(self, recorder: ChangeRecorder) -> None:
        storage, name = self.apply_plan.storage, self.stored.name.namespace
        if self.stored.stored or recorder.check_mode or await storage.hub.get(NAMESPACE, "", name):
            return
        await create_namespace(self.apply_plan, name, recorder)


async def prepare_release(
    hub: Client,
    stored: Application,
    manifests: Sequence[Manifest],
    placement: InlinePlacement | None,
    access: MemberCredentials,
    options: ReleaseOptions,
) -> ReleasePlan:
    claims, restarts = Claims(hub, stored.name), options.restart_on_config_change
    apply_plan = await prepare(
        hub, manifests, stored.name.namespace, placement, access, restart_on_config_change=restarts, claims=claims
    )
    given = {write.item.key for write in apply_plan.writes}
    if not any(write.item.is_template for write in apply_plan.writes):
        raise InvalidInput(f"The task holds no template. To remove {stored.key}, use state: absent.")
    await _refuse_cycles(hub, stored.name, options.depends_on)
    settings = replace(
        _with_placement(stored, apply_plan.writes),
        removing=False,
        depends_on=tuple(sorted(map(str, set(options.depends_on)))),
        rendering=options.rendering,
    )
    leaving = [entry for entry in stored.entries if entry.key not in given]
    departures = await Departures.of(claims, leaving, prune=options.prune)
    apply_plan = await with_own_deselection(apply_plan, placement, departures)
    return ReleasePlan(stored, settings, apply_plan, departures)


def _without_versions(application: Application) -> Application:
    return replace(application, entries=tuple(replace(entry, digest="", generation=0) for entry in application.entries))


def _with_placement(stored: Application, writes: Sequence[PlannedWrite]) -> Application:
    """A task without policies leaves its objects where they are, and so its stages too."""
    policies = [
        write.item
        for write in writes
        if "resourceSelectors" in dig(write.item.body, "spec", default=()) and write.item.order is ApplyOrder.POLICY
    ]
    if not policies:
        return stored
    staged = {
        item.key: rollout
        for item in policies
        if (rollout := dig(with_defaults(item.body), "spec", "flotilla", "rollout"))
    }
    rollout = next(iter(staged.values()), {})
    advice = "has another rollout than the task's other policies, but an application has only one"
    refuse([f"{key}: {advice}" for key, other in staged.items() if other != rollout])
    return replace(stored, raw_rollout=rollout, together=all(item.source == GENERATED for item in policies))


async def _refuse_cycles(hub: Client, name: ApplicationName, depends_on: Sequence[ApplicationName]) -> None:
    graph = {name: list(depends_on)}
    while unread := {each for needed in graph.values() for each in needed} - graph.keys():
        for other in unread:
            validate(Application(other).to_object())
            graph[other] = []
            with contextlib.suppress(Forbidden):  # It is another team's.
                found = await read_application(hub, other)
                graph[other] = found.prerequisites if found else []
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        circle = " waits for ".join(map(str, reversed(error.args[1])))
        raise InvalidInput(f"depends_on: these would wait for each other for ever: {circle}.") from None
