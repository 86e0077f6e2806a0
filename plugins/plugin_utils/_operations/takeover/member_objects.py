"""Puts our ownership mark on Karmada's objects on the members.

Every member must answer. The engine deletes only what carries our mark, so a deletion that is owed on a member that
was skipped would be forgotten.
"""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from ..._api.editing import with_value
from ..._api.errors import FlotillaError
from ..._api.field_errors import explain
from ..._api.kinds.clusters import is_pulled
from ..._api.kinds.hubs import UnusableHub
from ..._api.kinds.karmada import WORK_ID_LABEL
from ..._api.kinds.works import Work
from ..._api.objects import GroupKind, Object, ObjectKey, group_of
from ..._fleet.member_credentials import MemberCredentials, secret_name
from ..._fleet.probe import cluster_id, require_ready
from ..._fleet.scan import scan_labelled
from ..._kube.client import Client
from ..._kube.credentials import Connection
from ..._kube.discovery import Catalog, Discovery
from ..._planning.audit.evaluate import wanted_versions
from ..._planning.audit.member_scan import MemberScan
from ..._planning.karmada.member_objects import KarmadaObjects
from ..requests.batch import gather_or_cancel
from ..requests.recorder import ChangeRecorder
from .hub_objects import for_each
from .patching import amend_metadata


@dataclass(frozen=True, slots=True)
class Member:
    """A member that answered, with Karmada's objects on it."""

    cluster: Object
    """With the ID that the member really has."""
    client: Client
    catalog: Catalog
    member_scan: MemberScan


async def reach_all(
    hub: Client,
    clusters: Sequence[Object],
    works: Collection[Work],
    access: MemberCredentials,
    connections: contextlib.AsyncExitStack,
    warn: Callable[[str], None],
) -> list[Member]:
    versions = wanted_versions((), works)
    failures = []

    async def reach(cluster: Object) -> Member | None:
        name = cluster["metadata"]["name"]
        try:
            client = await connections.enter_async_context(Client(await _connection(hub, cluster, access), name=name))
            member = await _read(cluster, client, versions.get(name, set()))
        except FlotillaError as error:
            failures.append(str(error))
            return None
        if member.member_scan.scan_errors:
            warn(f"What Karmada left behind on {name} may be overlooked: {member.member_scan.scan_errors}")
        return member

    reached = await gather_or_cancel(reach, clusters)
    if failures:
        raise UnusableHub(
            f"A takeover must reach every member. Bring these back, or unjoin them with Karmada.\n{explain(failures)}"
        )
    return list(filter(None, reached))


async def _connection(hub: Client, cluster: Object, access: MemberCredentials) -> Connection:
    name = cluster["metadata"]["name"]
    if is_pulled(cluster) and access.local_kubeconfig is not None:
        return access.local(name)
    if is_pulled(cluster) and not secret_name(cluster):
        raise UnusableHub(
            f"{name}: it is a pull member whose agent left no credentials on the hub. "
            f"Give member_kubeconfig with a context named {name}."
        )
    return await access.look_up(hub, with_value(cluster, ("spec", "syncMode"), "Push"))


async def _read(cluster: Object, client: Client, in_use: Collection[tuple[str, str]]) -> Member:
    catalog = await require_ready(client, Discovery(client), cluster)
    member_scan = await scan_labelled(client, catalog, WORK_ID_LABEL, in_use)
    if not all(member_scan.shows(GroupKind(group_of(api_version), kind)) for api_version, kind in in_use):
        raise FlotillaError(f"{client.name}: {member_scan.scan_errors}")
    return Member(with_value(cluster, ("spec", "id"), await cluster_id(client)), client, catalog, member_scan)


async def convert(
    member: Member, works: Collection[Work], retired: Collection[ObjectKey], hub_id: str, recorder: ChangeRecorder
) -> None:
    """The objects of the `retired` Works are orphaned."""
    objects, karmada_objects = member.member_scan.objects, KarmadaObjects(member.client.name, works)

    def is_released(live: Object) -> bool:
        found = karmada_objects.find(live)
        return bool(found and found.work and ObjectKey.of(found.work.stored) in retired)

    def converted(live: Object) -> Object:
        if found := karmada_objects.find(live):
            return found.released(hub_id) if is_released(live) else found.adopted(hub_id)
        return live

    async def write(key: ObjectKey) -> None:
        if resource := member.catalog.find(objects[key]["apiVersion"], key.kind):
            await amend_metadata(member.client, resource, objects[key], converted)

    inherited = sorted(key for key, live in objects.items() if karmada_objects.find(live))
    await for_each(member.client, recorder, "adopt", write, [key for key in inherited if not is_released(objects[key])])
    await for_each(member.client, recorder, "release", write, [key for key in inherited if is_released(objects[key])])
