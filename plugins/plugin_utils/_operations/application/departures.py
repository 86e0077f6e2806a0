"""Decides what becomes of each object that has left an application's source, and carries out the hub's part of that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

from ..._api.kind_order import CONTAINER_KINDS
from ..._api.kinds.applications import ApplicationName, Entry, claimants_of, owner_of
from ..._api.manifests import Manifest
from ..._api.objects import Object, ObjectKey
from ..._api.patches import sparse
from ..._api.resources import Resource
from ..._planning.removal.protection import refuse_protected
from ..._planning.selection.generated_policy import is_generated, policy_key, policy_resource
from ..requests.batch import gather_or_cancel
from ..requests.recorder import ChangeRecorder
from ..storage.edits import edited, patch_template
from ..storage.mixed import open_storage
from .claims import Claims, claims_annotation


@dataclass(frozen=True, slots=True)
class StoredObject:
    """A template or a policy as the hub has it."""

    resource: Resource
    body: Object = field(repr=False)


def bare_manifest(entry: Entry, application: ApplicationName) -> Manifest:
    reference = entry.reference
    metadata = sparse({"namespace": reference.get("namespace"), "name": reference["name"]})
    return Manifest(
        str(application.key), {"apiVersion": reference["apiVersion"], "kind": reference["kind"], "metadata": metadata}
    )


async def read_entries(claims: Claims, entries: Sequence[Entry]) -> dict[ObjectKey, StoredObject]:
    """Those that exist."""
    if not entries:
        return {}
    storage = await open_storage(claims.hub)
    manifests = [bare_manifest(entry, claims.name) for entry in entries]
    kinds = await storage.kinds_to_remove(manifests)
    resources = {ObjectKey.of(manifest.body): kinds.nearest(manifest.body) for manifest in manifests}
    found = await storage.read((resource, key) for key, resource in resources.items() if resource.plural)
    return {key: StoredObject(resources[key], body) for key, body in found.items()}


@dataclass(frozen=True, slots=True)
class Departures:
    """A template that is retired stays on the hub until no member, and no release that is kept, needs it."""

    claims: Claims
    retired: Sequence[Entry]
    passed_on: Sequence[tuple[StoredObject, list[ApplicationName]]]
    """With the claimants that remain, if any."""
    deleted: Sequence[StoredObject]
    """Policies. They are part of the release, so they go at once."""
    existing: frozenset[ObjectKey] = frozenset()
    """All of them that are still on the hub."""

    @classmethod
    async def of(cls, claims: Claims, leaving: Sequence[Entry], *, prune: bool) -> Self:
        stored = await read_entries(claims, leaving)
        await claims.look_up(each.body for each in stored.values())
        retired, passed_on, deleted = [], [], []
        for entry in leaving:
            found = stored.get(entry.key)
            if found is None or claims.name not in claimants_of(found.body):
                continue
            others = [name for name in claims.standing(entry.key, found.body) if name != claims.name]
            if others or not (prune or entry.retired) or owner_of(found.body) != claims.name:
                passed_on.append((found, others))
                continue
            retired.append(Entry(entry.reference, retired=True))
            deleted += [] if entry.is_template else [found]
        refuse_protected(stored[entry.key].body for entry in retired)
        return cls(claims, retired, passed_on, deleted, frozenset(stored))

    @property
    def foreseen(self) -> list[Object]:
        return [edited(found.body, _claimed_by(others)) for found, others in self.passed_on]

    async def carry_out(self, recorder: ChangeRecorder) -> None:
        hub = self.claims.hub

        async def pass_on(found: StoredObject, others: list[ApplicationName]) -> None:
            if not recorder.check_mode:
                await patch_template(hub, found.resource, found.body, _claimed_by(others))
            heir = f"leave {ObjectKey.of(found.body)} to {others[0].key}" if others else ""
            recorder.note(heir or f"take {ObjectKey.of(found.body)} out of {self.claims.name.key}, and keep it")

        await gather_or_cancel(lambda each: pass_on(*each), self.passed_on)
        await gather_or_cancel(lambda found: recorder.delete(hub, found.resource, found.body), self.deleted)


async def release_containers(claims: Claims, entries: Iterable[Entry], recorder: ChangeRecorder) -> None:
    """A Namespace or a CRD may hold other things on the hub, so it stays there, placed by nothing."""
    hub, containers = claims.hub, [entry for entry in entries if entry.key.group_kind in CONTAINER_KINDS]
    own = [found for found in (await read_entries(claims, containers)).values() if owner_of(found.body) == claims.name]
    for found in own:
        key = ObjectKey.of(found.body)
        policy = await hub.get(policy_resource(key), policy_key(key).namespace, policy_key(key).name)
        await recorder.delete(hub, policy_resource(key), policy if policy and is_generated(policy) else None)
    await Departures(claims, (), [(found, []) for found in own], ()).carry_out(recorder)


def _claimed_by(claimants: Sequence[ApplicationName]) -> Object:
    return {"metadata": {"annotations": claims_annotation(claimants)}}
