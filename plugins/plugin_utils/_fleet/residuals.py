"""Finds and removes residuals: objects that this hub made and no longer wants. It reads no informer cache."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from .._api import names
from .._api.kinds.bindings import Binding
from .._api.kinds.clusters import Cluster
from .._api.kinds.works import Withdrawal
from .._api.objects import Object, ObjectKey, dig, is_terminating
from .._api.resources import CLUSTER, WORK
from .._kube.client import Client
from .._kube.errors import KubeError
from .._planning.audit.residuals import UntrackedObject, made_by_any, maker_of, untracked_among
from .._planning.clusters.readiness import looks_down
from .._planning.removal.gate import RemovalCause, RemovalRequest, Successor
from .._planning.state.record_index import RecordIndex
from .delete import DeletionPending, RemovalHeld, remove_copy
from .hub_queries import read_bindings, search_templates
from .member_connection import KindNotServed, MemberConnection
from .write_counts import WriteCounts


@dataclass(frozen=True, slots=True)
class Residual:
    """An object on a member that no Work accounts for, with its binding if it has one."""

    untracked: UntrackedObject
    binding: Binding | None

    def request(
        self, order: Withdrawal, members: Mapping[str, Cluster], fresh_from: Callable[[str], float]
    ) -> RemovalRequest:
        """The caller has checked that the user allows deleting a protected kind."""
        binding = self.binding
        preserve = order is Withdrawal.KEEP or (binding is not None and binding.policy_spec.preserve)
        request = RemovalRequest(self.untracked.key, RemovalCause.UNNEEDED, preserve=preserve, confirmed=True)
        if binding is None or binding.template_deleted:
            return request
        successors = [
            _successor(binding, members.get(name), name, fresh_from(name)) for name in sorted(binding.targets)
        ]
        replicas = min(binding.replicas or 0, sum(binding.clusters.values()))
        return replace(request, cause=RemovalCause.MOVED, successors=successors, replicas=replicas)


def _successor(binding: Binding, member: Cluster | None, name: str, since: float) -> Successor:
    status = dig(binding.stored, "status", default={})
    is_current = status.get("schedulerObservedGeneration") == dig(binding.stored, "metadata", "generation")
    applied = any(each["clusterName"] == name and each.get("applied") for each in status.get("aggregatedStatus") or ())
    return Successor(
        cluster=name,
        share=binding.clusters.get(name, 0),
        reachable=member is not None and member.ready and not looks_down(member),
        seen=member is not None and (member.observations.synced or 0) >= since,
        shortfall="" if applied and is_current else "the workload has not arrived there yet",
    )


async def residuals_among(hub: Client, hub_id: str, cluster: str, objects: Collection[Object]) -> list[Residual]:
    """`objects` were read before this call, so the Work of one that was just made is sure to be seen."""
    records = RecordIndex(await hub.list(WORK, names.execution_namespace(cluster)))
    found = untracked_among(objects, records.works, cluster, hub_id)
    untracked_objects = [
        untracked
        for untracked in found
        if not (is_terminating(untracked.live) or made_by_any(untracked, records.rejections))
    ]
    keys = [untracked.key for untracked in untracked_objects]
    bindings = await read_bindings(hub, {key.namespace for key in keys})
    templates = await search_templates(hub, keys)
    return [
        Residual(untracked, bindings.get(untracked.key))
        for untracked in untracked_objects
        if untracked.key.group_kind not in templates.unreadable
        and untracked.is_residual(bindings.get(untracked.key), has_template=untracked.key in templates.found)
    ]


async def still_on(member: MemberConnection, residuals: Sequence[Residual]) -> list[Residual]:
    """A copy that was removed after the member was read has no Work either, and is no residual."""

    async def is_there(key: ObjectKey) -> bool:
        resource = await member.any_version(key.group_kind)
        live = await member.client.get(resource, key.namespace, key.name) if resource else None
        return live is not None and not is_terminating(live)

    return [residual for residual in residuals if await is_there(residual.untracked.key)]


@dataclass(frozen=True, slots=True)
class ResidualCollector:
    """Deletes or orphans one member's residuals."""

    hub: Client
    hub_id: str
    connection: MemberConnection
    writer: Client
    """The member's client, fenced where the caller holds its Lease."""
    write_counts: WriteCounts
    fresh_from: Callable[[str], float]
    """From when an observation of a member belongs to this run."""

    async def remove(self, orders: Sequence[tuple[UntrackedObject, Withdrawal]]) -> dict[ObjectKey, str]:
        """Checks each again, on the hub and on the member. Returns why some were left."""
        objects = [untracked.live for untracked, _order in orders]
        current = await residuals_among(self.hub, self.hub_id, self.connection.client.name, objects)
        confirmed = {residual.untracked.key: residual for residual in current}
        members = {each.name: each for each in map(Cluster.parse, await self.hub.list(CLUSTER))}
        left = {}
        for untracked, order in orders:
            try:
                why = await self._remove(confirmed.get(untracked.key), order, members)
            except (KindNotServed, KubeError, RemovalHeld) as error:
                why = str(error)
            if why:
                left[untracked.key] = why
        return left

    async def _remove(self, residual: Residual | None, order: Withdrawal, members: Mapping[str, Cluster]) -> str:
        if residual is None:
            return "the hub may still need it: it has a Work, a binding or a template"
        untracked, key = residual.untracked, residual.untracked.key
        resource = await self.connection.any_version(key.group_kind)
        live = await self.connection.client.get(resource, key.namespace, key.name) if resource else None
        if live is None:
            return ""
        if live["metadata"]["uid"] != untracked.uid or maker_of(live, self.hub_id) != untracked.mark:
            return "it was replaced, or got another owner, since it was found"
        request = residual.request(order, members, self.fresh_from)
        # One that waits for its finalizers is no residual any more.
        with contextlib.suppress(DeletionPending):
            await remove_copy(self.connection, self.writer, request, untracked.mark, self.write_counts)
        return ""
