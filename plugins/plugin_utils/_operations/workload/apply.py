"""Stores a task's objects on the hub: first every check, and only then the writes that change something."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..._api import resources
from ..._api.errors import InvalidInput
from ..._api.field_errors import did_you_mean, refuse
from ..._api.kinds.customizations import Customization
from ..._api.kinds.policies import PropagationPolicy
from ..._api.manifests import Manifest
from ..._api.objects import Object, ObjectKey, is_terminating
from ..._api.resources import NAMESPACE
from ..._api.validation.own_kinds import validate
from ..._fleet.member_credentials import MemberCredentials
from ..._interpreters.interpreter import InterpreterError
from ..._interpreters.lua import LuaPool
from ..._interpreters.lua.script import Script
from ..._kube.client import Client
from ..._kube.discovery import Discovery
from ..._kube.errors import ApiError, Conflict, Invalid, NotServed, TooLarge
from ..._planning.selection.generated_policy import InlinePlacement, is_generated, policy_key, policy_resource
from ..._planning.selection.policies import Policies
from ..admission.checks import ApplyItem, ApplyOrder, admit_to_hub, defined_resources
from ..admission.dry_run import PlannedWrite, dry_run_item, fault_of, namespace_key
from ..requests.batch import gather_or_cancel, read_objects
from ..requests.recorder import Change, ChangeRecorder
from ..requests.retry import TimedOut, poll_until
from ..storage.native import TemplateStorage
from ..storage.wrapped import open_storage
from .replica_sync import keep_synced_counts

GENERATED = "placement"
"""The source of the policies that the short form writes."""

_PROPAGATION = (resources.PROPAGATION_POLICY, resources.CLUSTER_PROPAGATION_POLICY)
# A server takes a moment to validate by the new schema of a CRD that was changed.
_SCHEMA_DELAY_SECONDS = 3.0


@dataclass(frozen=True, slots=True)
class ApplyPlan:
    """What a task comes to, with nothing written yet."""

    storage: TemplateStorage
    writes: Sequence[PlannedWrite]
    new_namespaces: Sequence[str]
    """Those that the objects need, and that are not among them."""
    superseded: Sequence[Object]
    """Generated policies whose templates a policy of this task now selects."""

    @property
    def needed(self) -> list[PlannedWrite]:
        return [write for write in self.writes if write.is_needed]


async def prepare(
    hub: Client,
    manifests: Sequence[Manifest],
    namespace: str,
    placement: InlinePlacement | None,
    access: MemberCredentials | None = None,
) -> ApplyPlan:
    """`access` leads to the members that check wrapped templates of kinds that the hub lacks."""
    storage = await open_storage(hub, access)
    entries, faults = admit_to_hub(manifests, namespace, (await storage.kinds(manifests)).exact)
    faults += await asyncio.to_thread(_script_faults, entries)
    selected = _selected_within(entries)
    if placement:
        faults += await _placement_faults(hub, placement, entries, selected)
        entries += _generated(placement, entries) if not faults else []

    namespaces = sorted({entry.key.namespace for entry in entries} - {""})
    homes = await read_objects(hub, ((NAMESPACE, namespace_key(name)) for name in namespaces))
    present = await storage.read(
        [
            *((entry.resource, entry.key) for entry in entries),
            *((policy_resource(key), policy_key(key)) for key in selected),
        ]
    )
    faults += _departing(entries, present)
    writes, refused = await storage.dry_run_all(await keep_synced_counts(hub, entries, present), present, homes)
    refuse(faults + refused)

    given = {entry.key for entry in entries}
    known = homes.keys() | (given if storage.templates_take_effect else ())
    former = (present.get(policy_key(key)) for key in selected if policy_key(key) not in given)
    return ApplyPlan(
        storage=storage,
        writes=writes,
        new_namespaces=[name for name in namespaces if namespace_key(name) not in known],
        superseded=[policy for policy in former if policy and is_generated(policy)],
    )


def _script_faults(entries: Sequence[ApplyItem]) -> list[str]:
    faults = []
    with LuaPool() as lua:
        for entry in (entry for entry in entries if entry.stage is ApplyOrder.CUSTOMIZATION):
            for operation, source in Customization.parse(entry.body).scripts.items():
                try:
                    Script(entry.key.name, operation, source, lua).check()
                except InterpreterError as error:
                    faults.append(f"{entry.source}: {error}")
    return faults


def _selected_within(entries: Sequence[ApplyItem]) -> dict[ObjectKey, PropagationPolicy]:
    """The task's templates that one of its own policies selects."""
    policies = Policies(PropagationPolicy.parse(entry.body) for entry in entries if entry.resource in _PROPAGATION)
    return {entry.key: policy for entry in entries if entry.is_template and (policy := policies.select(entry.body))}


async def _placement_faults(
    hub: Client,
    placement: InlinePlacement,
    entries: Sequence[ApplyItem],
    selected: Mapping[ObjectKey, PropagationPolicy],
) -> list[str]:
    faults = [f"placement: {policy.ref} selects {key} too; give only one of them" for key, policy in selected.items()]
    # A misspelt name would take the workload off the member that was meant.
    members = {cluster["metadata"]["name"] for cluster in await hub.list(resources.CLUSTER, metadata_only=True)}
    for name in sorted(placement.named_clusters - members):
        faults.append(f"placement: no member is named {name}{did_you_mean(name, members)}")
    if template := next((entry for entry in entries if entry.is_template), None):
        try:
            validate(placement.policy_for(template.body))
        except InvalidInput as error:
            faults.append(f"placement, as the {error}")
    return faults


def _generated(placement: InlinePlacement, entries: Sequence[ApplyItem]) -> list[ApplyItem]:
    templates = [entry for entry in entries if entry.is_template]
    if not templates:
        raise InvalidInput("placement is given, but the task holds no template to place.")
    return [ApplyItem(GENERATED, policy_resource(entry.key), placement.policy_for(entry.body)) for entry in templates]


def _departing(entries: Sequence[ApplyItem], present: Mapping[ObjectKey, Object]) -> Iterator[str]:
    for entry in entries:
        if entry.key in present and is_terminating(present[entry.key]):
            yield f"{entry}: is still being deleted from the hub; run this again when it has gone"


async def store(hub: Client, deployment: ApplyPlan, journal: ChangeRecorder) -> None:
    storage = deployment.storage
    await gather_or_cancel(lambda name: _create_namespace(deployment, name, journal), deployment.new_namespaces)
    for stage in ApplyOrder:
        writes = [write for write in deployment.writes if write.entry.stage is stage]
        await gather_or_cancel(lambda write: _write(storage, write, journal), writes)
        if stage is ApplyOrder.DEFINITION and not journal.check_mode:
            await _await_kinds(hub, writes if storage.templates_take_effect else ())
            await _verify_late(hub, [write.entry for write in deployment.writes if not write.verified])
    for policy in deployment.superseded:
        await journal.delete(hub, policy_resource(ObjectKey.of(policy)), policy)


async def _create_namespace(deployment: ApplyPlan, name: str, journal: ChangeRecorder) -> None:
    storage, key = deployment.storage, namespace_key(name)
    if any(write.before is None and write.entry.key == key for write in deployment.writes):
        journal = ChangeRecorder(journal.check_mode)  # Its wrapped template is about to be listed, in the same words.
    with contextlib.suppress(Conflict):
        await journal.create(storage.hub, NAMESPACE, storage.new_namespace(name))


async def _write(storage: TemplateStorage, write: PlannedWrite, journal: ChangeRecorder) -> None:
    if not write.is_needed:
        return
    entry = write.entry
    if not journal.check_mode:
        try:
            write = PlannedWrite(entry, write.before, await storage.apply(entry))
        except ApiError as error:
            raise InvalidInput(f"The hub refused {fault_of(entry, error)}") from error
    if write.is_needed:
        verb = "update" if write.before else "create"
        journal.changes.append(Change(f"{verb} {entry.key} on {storage.hub.name}", write.before, write.after))


async def _await_kinds(hub: Client, definitions: Sequence[PlannedWrite]) -> None:
    wanted = [resource for write in definitions if write.is_needed for resource in defined_resources(write.entry.body)]
    discovery = Discovery(hub)

    async def are_served() -> bool:
        catalog = await discovery.refresh()
        return all(catalog.find(resource.api_version, resource.kind) for resource in wanted)

    if wanted:
        kinds = ", ".join(sorted({resource.kind for resource in wanted}))
        await poll_until(are_served, f"the hub does not serve all of {kinds}. See the conditions of their CRDs.")


async def _verify_late(hub: Client, entries: Sequence[ApplyItem]) -> None:
    """The dry runs that had to wait, still before any policy or workload is stored."""
    faults: list[str] = []

    async def fault(entry: ApplyItem) -> str:
        try:
            await dry_run_item(hub, entry)
        except (Invalid, TooLarge, NotServed) as error:
            return fault_of(entry, error)
        except ApiError:
            pass  # Admission waits for an object of a later stage; the write itself will tell.
        return ""

    async def all_pass() -> bool:
        faults[:] = filter(None, await gather_or_cancel(fault, entries))
        return not faults

    with contextlib.suppress(TimedOut):
        await poll_until(all_pass, "", _SCHEMA_DELAY_SECONDS)
    refuse(faults, "Only namespaces and CRDs were stored.")
