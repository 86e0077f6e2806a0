"""Stores a task's objects on the hub: first every check, and only then the writes that change something."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..._api import resources
from ..._api.errors import InvalidInput
from ..._api.field_errors import did_you_mean, refuse
from ..._api.kind_order import ApplyOrder
from ..._api.kinds.applications import ApplicationName, owner_of
from ..._api.kinds.policies import PropagationPolicy
from ..._api.kinds.wrappers import as_wrapped
from ..._api.manifests import Manifest
from ..._api.objects import Object, ObjectKey, is_terminating
from ..._api.resources import NAMESPACE
from ..._api.validation.own_kinds import validate
from ..._fleet.hub_view import read_clusters
from ..._fleet.member_credentials import MemberCredentials
from ..._interpreters.lua import LuaPool
from ..._interpreters.lua.script import script_errors
from ..._kube.client import Client
from ..._kube.discovery import Discovery
from ..._kube.errors import ApiError, Conflict, Invalid, NotServed, TooLarge
from ..._planning.selection.generated_policy import InlinePlacement, is_generated, policy_key, policy_resource
from ..._planning.selection.policies import Policies
from ..admission.checks import ApplyItem, admit_to_hub, defined_resources
from ..admission.dry_run import PlannedWrite, describe_rejection, dry_run_item, namespace_key
from ..requests.batch import gather_or_cancel, read_objects
from ..requests.recorder import ChangeRecorder
from ..requests.retry import TimedOut, poll_until
from ..storage.mixed import calls_for_wrapper, open_storage
from ..storage.native import TemplateStorage
from .config_digests import with_config_digests
from .deselection import Deselection, deselections_from
from .replica_sync import KeptCounts

GENERATED = "placement"
"""The source of the policies that the short form writes."""

_PROPAGATION = (resources.PROPAGATION_POLICY, resources.CLUSTER_PROPAGATION_POLICY)
# A server takes a moment to validate by the new schema of a CRD that was changed.
_SCHEMA_DELAY_SECONDS = 3.0


@dataclass(frozen=True, slots=True)
class ApplyPlan:
    """The writes that a task needs, checked and not yet made."""

    storage: TemplateStorage
    writes: Sequence[PlannedWrite]
    new_namespaces: Sequence[str]
    """Those that the objects need, and that are not among them."""
    superseded: Sequence[Object]
    """Generated policies whose templates a policy of this task now selects."""
    kept_counts: KeptCounts = field(default_factory=KeptCounts)
    placed: frozenset[ObjectKey] = frozenset()
    """The templates that this task's placement or policies select."""
    deselections: Sequence[Deselection] = ()

    @property
    def needed(self) -> list[PlannedWrite]:
        return [write for write in self.writes if write.is_needed]

    @property
    def foreseen(self) -> list[Object]:
        """For a preview: the objects as they would be stored."""
        return [*(write.after for write in self.needed), *(obj for each in self.deselections for obj in each.foreseen)]

    @property
    def deleted(self) -> list[ObjectKey]:
        return [*map(ObjectKey.of, self.superseded), *(key for each in self.deselections for key in each.deleted)]

    @property
    def warnings(self) -> list[str]:
        return [
            f"{write.item.key} leaves {owner.key}, because this task has no name. The application's task takes it back."
            for write in self.writes
            if (owner := owner_of(write.before)) and not owner_of(write.after)
        ]


class ObjectClaims(Protocol):
    """An application's say in what its task stores."""

    name: ApplicationName
    shared: dict[ObjectKey, ApplicationName]
    """After `stake`, the objects that another application holds and places."""

    async def stake(self, items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object]) -> list[ApplyItem]: ...

    def errors(self, writes: Sequence[PlannedWrite]) -> Iterator[str]: ...


async def prepare(
    hub: Client,
    manifests: Sequence[Manifest],
    namespace: str,
    placement: InlinePlacement | None,
    access: MemberCredentials | None = None,
    *,
    restart_on_config_change: bool = False,
    claims: ObjectClaims | None = None,
) -> ApplyPlan:
    """`access` leads to the members that check wrapped templates of kinds that the hub lacks."""
    storage = await open_storage(hub, access)
    items, errors = admit_to_hub(manifests, namespace, (await storage.kinds(manifests)).exact, storage.identity)
    errors += await asyncio.to_thread(_script_errors, items)
    items = with_config_digests(items) if restart_on_config_change else items
    selected = _selected_within(items)
    if placement:
        errors += (f"placement: {each.ref} selects {key} too; give only one of them" for key, each in selected.items())
        errors += await _placement_errors(hub, placement, items)
        if not errors and not any(item.is_template for item in items):
            raise InvalidInput("placement is given, but the task holds no template to place.")
    placed = frozenset(item.key for item in items if item.is_template) if placement else frozenset(selected)

    namespaces = sorted({item.key.namespace for item in items} - {""})
    hub_namespaces = await read_objects(hub, ((NAMESPACE, namespace_key(name)) for name in namespaces))
    namesakes = [*placed, claims.name.key] if placement and claims else placed
    policies = [(policy_resource(key), policy_key(key)) for key in namesakes]
    present = await storage.read([(item.resource, item.key) for item in items] + policies)
    items = await claims.stake(items, present) if claims else items
    theirs = frozenset(claims.shared if placement and claims else ())
    if placement and not errors:
        templates = [item.body for item in items if item.is_template and item.key not in theirs]
        generated = placement.policies_for(templates, claims.name if claims else None)
        items += (ApplyItem(GENERATED, policy_resource(ObjectKey.of(policy)), policy) for policy in generated)
    errors += _terminating(items, present)
    kept_counts = await KeptCounts.read(hub, items, present)
    items = [kept_counts.kept_in(item, present.get(item.key)) for item in items]
    writes, refused = await storage.dry_run_all(items, present, hub_namespaces)
    refuse([*errors, *refused, *(claims.errors(writes) if claims else ())])

    given = {item.key for item in items}
    known = hub_namespaces.keys() | {write.item.key for write in writes if not write.item.wrapped}
    former = (present.get(policy_key(key)) for key in sorted(placed - theirs) if policy_key(key) not in given)
    return ApplyPlan(
        storage=storage,
        writes=writes,
        new_namespaces=[name for name in namespaces if namespace_key(name) not in known],
        superseded=[policy for policy in former if policy and is_generated(policy)],
        kept_counts=kept_counts,
        placed=placed,
        deselections=await _deselections(hub, writes, placed),
    )


async def _deselections(hub: Client, writes: Sequence[PlannedWrite], placed: frozenset[ObjectKey]) -> list[Deselection]:
    taken = {write.item.key: owner for write in writes if (owner := owner_of(write.before)) != owner_of(write.after)}
    writes_policy = any(write.item.order is ApplyOrder.POLICY and write.is_needed for write in writes)
    unowned = (write for write in writes if write.item.key in placed and not owner_of(write.before))
    newly_placed = [write.after for write in unowned if writes_policy or write.before is None]
    return await deselections_from(hub, taken, taken.keys() - placed, newly_placed)


def _script_errors(items: Sequence[ApplyItem]) -> list[str]:
    customizations = (item for item in items if item.order is ApplyOrder.CUSTOMIZATION)
    with LuaPool() as lua:
        return [f"{item.source}: {error}" for item in customizations for error in script_errors(item.body, lua)]


def _selected_within(items: Sequence[ApplyItem]) -> dict[ObjectKey, PropagationPolicy]:
    """The task's templates that one of its own policies selects."""
    policies = Policies(PropagationPolicy.parse(item.body) for item in items if item.resource in _PROPAGATION)
    templates = {item.key: as_wrapped(item.body) for item in items if item.is_template}  # Where it matters, they are.
    return {key: policy for key, template in templates.items() if (policy := policies.select(template))}


async def _placement_errors(hub: Client, placement: InlinePlacement, items: Sequence[ApplyItem]) -> list[str]:
    # A misspelt name would take the workload off the member that was meant.
    members = {cluster["metadata"]["name"] for cluster in await read_clusters(hub, metadata_only=True)}
    unknown = sorted(placement.named_clusters - members)
    errors = [f"placement: no member is named {name}{did_you_mean(name, members)}" for name in unknown]
    if template := next((item for item in items if item.is_template), None):
        try:
            validate(placement.policy_for(template.body))
        except InvalidInput as error:
            errors.append(f"placement, as the {error}")
    return errors


def _terminating(items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object]) -> Iterator[str]:
    for item in items:
        if item.key in present and is_terminating(present[item.key]):
            yield f"{item}: is still being deleted from the hub; run this again when it has gone"


async def store(apply_plan: ApplyPlan, recorder: ChangeRecorder) -> list[PlannedWrite]:
    """Returns the writes as they came out."""
    storage, hub = apply_plan.storage, apply_plan.storage.hub
    made: list[PlannedWrite] = []
    await storage.before_writes(recorder)
    await gather_or_cancel(lambda name: create_namespace(apply_plan, name, recorder), apply_plan.new_namespaces)
    await gather_or_cancel(lambda deselection: deselection.keep_places(hub, recorder), apply_plan.deselections)
    for order in ApplyOrder:
        writes = [write for write in apply_plan.writes if write.item.order is order]
        made += await gather_or_cancel(lambda write: _write(apply_plan, write, recorder), writes)
        if order is ApplyOrder.DEFINITION and not recorder.check_mode:
            await _await_kinds(hub, [write for write in writes if not write.item.wrapped])
            await _verify_late(hub, [write.item for write in apply_plan.writes if not write.verified])
        elif order is ApplyOrder.POLICY:  # While the templates still say whose they were, in case the task is killed.
            await gather_or_cancel(lambda deselection: deselection.let_go(hub, recorder), apply_plan.deselections)
    for policy in apply_plan.superseded:
        await recorder.delete(hub, policy_resource(ObjectKey.of(policy)), policy)
    await storage.after_writes(recorder)
    return made


async def create_namespace(apply_plan: ApplyPlan, name: str, recorder: ChangeRecorder) -> None:
    storage, key = apply_plan.storage, namespace_key(name)
    if any(write.before is None and write.item.key == key for write in apply_plan.writes):
        recorder = ChangeRecorder(recorder.check_mode)  # Its template is about to be listed, in the same words.
    with contextlib.suppress(Conflict):
        await recorder.create(storage.hub, NAMESPACE, storage.new_namespace(name))


async def _write(apply_plan: ApplyPlan, write: PlannedWrite, recorder: ChangeRecorder) -> PlannedWrite:
    if not write.is_needed:
        return write
    storage, item = apply_plan.storage, write.item
    if not recorder.check_mode:
        if write.before and apply_plan.kept_counts.may_change(item.key):  # The checks may have taken a while.
            live = await storage.read([(item.resource, item.key)])
            item = apply_plan.kept_counts.kept_in(item, live.get(item.key))
        try:
            write = PlannedWrite(item, write.before, await storage.apply(item))
        except ApiError as error:
            raise InvalidInput(f"The hub refused {describe_rejection(item, error)}") from error
    if write.is_needed:
        recorder.record(storage.hub, write.before, write.after)
    return write


async def _await_kinds(hub: Client, definitions: Sequence[PlannedWrite]) -> None:
    wanted = [resource for write in definitions if write.is_needed for resource in defined_resources(write.item.body)]
    discovery = Discovery(hub)

    async def are_served() -> bool:
        catalog = await discovery.refresh()
        return all(catalog.find(resource.api_version, resource.kind) for resource in wanted)

    if wanted:
        kinds = ", ".join(sorted({resource.kind for resource in wanted}))
        await poll_until(are_served, f"the hub does not serve all of {kinds}. See the conditions of their CRDs.")


async def _verify_late(hub: Client, items: Sequence[ApplyItem]) -> None:
    """The dry runs that had to wait, still before any policy or workload is stored."""
    errors: list[str] = []

    async def rejection(item: ApplyItem) -> str:
        try:
            await dry_run_item(hub, item)
        except (Invalid, TooLarge, NotServed) as error:
            return "" if calls_for_wrapper(item, error, None) else describe_rejection(item, error)
        except ApiError:
            pass  # Admission waits for an object of a later stage; the write itself will tell.
        return ""

    async def all_pass() -> bool:
        errors[:] = filter(None, await gather_or_cancel(rejection, items))
        return not errors

    with contextlib.suppress(TimedOut):
        await poll_until(all_pass, "", _SCHEMA_DELAY_SECONDS)
    refuse(errors, "Only namespaces and CRDs were stored.")
