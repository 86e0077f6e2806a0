"""Deletes or orphans an object on a member. Nothing else deletes there, and this asks the removal gate first."""

import asyncio
from dataclasses import replace

from .._api.errors import FlotillaError
from .._api.kind_order import CONTAINER_KINDS
from .._api.kinds.works import Withdrawal
from .._api.objects import Object, dig, is_terminating
from .._api.ownership import Mark
from .._kube.client import Client, Propagation
from .._kube.errors import NotServed
from .._planning.removal.containers import ContainerScope, live_contents
from .._planning.removal.gate import Contents, RemovalRequest, decide_removal
from .member_connection import KindNotServed, MemberConnection
from .write_counts import WriteCounts, WriteKind


class DeletionPending(FlotillaError):
    """The object is terminating, and has not gone yet."""


class RemovalHeld(FlotillaError):
    """The removal gate does not allow the deletion yet."""


async def remove_copy(
    connection: MemberConnection, writer: Client, request: RemovalRequest, mark: Mark, write_counts: WriteCounts
) -> None:
    """Returns once the member is seen to hold no object of ours under the key. The caller has the record for it."""
    key = request.key
    resource = await connection.any_version(key.group_kind)
    if resource is None or (resource.namespaced and not key.namespace):
        return
    try:
        live = await connection.client.get(resource, key.namespace, key.name)
    except NotServed:
        await connection.discovery.refresh()
        raise
    if live is None or not mark.is_on(live):
        return
    if key.group_kind in CONTAINER_KINDS and not (request.preserve or is_terminating(live)):
        request = replace(request, contents=await _contents(connection, live, mark.hub))
    decision = decide_removal(request)
    if not (decision.allowed or is_terminating(live)):
        raise RemovalHeld(f"{key} stays until {decision.waits_for}")
    if decision.order is Withdrawal.KEEP:
        await writer.merge_patch(resource, key.namespace, key.name, mark.removal(live))
        write_counts.count(WriteKind.RELEASED)
        if decision.note:
            write_counts.warn(f"{key} on {connection.client.name} is released and not deleted: {decision.note}")
        return
    if not is_terminating(live):
        usual = Propagation.ORPHAN if request.orphans_dependents else Propagation.BACKGROUND
        propagation = Propagation.FOREGROUND if decision.order is Withdrawal.PURGE else usual
        live = await writer.delete(
            resource, key.namespace, key.name, uid=live["metadata"]["uid"], propagation=propagation
        )
        write_counts.count(WriteKind.DELETED)
    if live:
        await connection.informer(resource)  # Its watch tells when the object has gone.
        finalizers = ", ".join(dig(live, "metadata", "finalizers", default=()))
        raise DeletionPending(f"{key} is being deleted" + (f", and waits for {finalizers}" if finalizers else ""))


async def _contents(connection: MemberConnection, container: Object, hub_id: str) -> Contents:
    """A kind that cannot be listed raises: it is not known to be empty."""
    scope, catalog = ContainerScope.of(container), await connection.discovery.refresh()
    if catalog.failed and (scope.kind is None or not catalog.is_certain_about(scope.kind.group)):
        unknown = ", ".join(sorted(catalog.failed))
        raise KindNotServed(f"{container['metadata']['name']} may not be empty: API discovery failed for {unknown}")
    # A kind without the verb delete, such as a metric, is not stored.
    kinds = {each.group_kind: each for each in catalog.resources if each.verbs >= {"list", "delete"}}
    inside = (each for kind, each in kinds.items() if scope.may_hold(kind, namespaced=each.namespaced))
    lists = await asyncio.gather(
        *(connection.client.list(each, scope.namespace, metadata_only=True) for each in inside)
    )
    cluster_wide = {each.group_kind for each in catalog.resources if not each.namespaced}
    return live_contents(scope, (obj for listed in lists for obj in listed), hub_id, cluster_wide)
