"""Keeps a finalizer on each Cluster, and finishes the removal of one that was deleted, as by `karmadactl unjoin`.

The workload controller has the copies of a terminating Cluster released. Here its standalone Works follow, and then
what the join made. The Cluster goes last, so that a later run finds a removal that was cut short.
"""

import contextlib
from collections.abc import Collection

from ..._api import names
from ..._api.errors import FlotillaError
from ..._api.kinds.clusters import as_joined, membership_of
from ..._api.kinds.hubs import CLUSTER_FINALIZER
from ..._api.objects import Object, ObjectKey, dig, is_terminating
from ..._api.patches import merge_diff
from ..._api.resources import CLUSTER, CLUSTER_ROLE_BINDING, CRD, LEASE, NAMESPACE, SECRET, WORK, Resource
from ..._fleet.member_credentials import secret_name, unshared_secrets
from ..._fleet.write_counts import WriteKind
from ..._kube.client import Client
from ..._kube.errors import Forbidden, KubeError, NotFound, Unauthorized
from ..._planning.state.admission import template_of
from ..._runtime.controller import Permission, Result
from ..._runtime.writer import CachingWriter
from .base import HubController

# A task that has just stored `workloads` is about to delete the Cluster. If it is only slow, it stores that again.
_DELETION_SECONDS = 2.0


class ClusterFinalizerController(HubController):
    watches = (CLUSTER, WORK)
    permissions = (
        Permission([CLUSTER], ["patch"]),
        Permission([WORK], ["patch", "delete"]),
        # Not "delete": RBAC cannot limit that to `karmada-es-*`, and the hub may be a cluster with other uses.
        Permission([NAMESPACE], ["get"]),
        Permission([SECRET], ["delete"], namespace=names.CREDENTIALS_NAMESPACE),
        Permission([LEASE], ["delete"], namespace=names.SYSTEM_NAMESPACE),
    )

    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        if resource == WORK:
            cluster = self._cache[CLUSTER].get("", names.cluster_of((new or old or {})["metadata"]["namespace"]))
            if cluster and is_terminating(cluster) and not (old and new):
                self.queue.add(ObjectKey.of(cluster))
        elif new and (old is None or is_terminating(new) or "workloads" not in membership_of(new)):
            self.queue.add(ObjectKey.of(new))
        elif new and "workloads" not in membership_of(old):
            self.queue.add_after(ObjectKey.of(new), _DELETION_SECONDS)

    def is_idle(self, workloads: Collection[ObjectKey] | None = None) -> bool:
        return workloads is not None or super().is_idle()

    async def reconcile(self, key: ObjectKey) -> Result:
        cluster = self._cache[CLUSTER].get("", key.name)
        with contextlib.suppress(NotFound):
            if cluster and is_terminating(cluster):
                await self._finalize(cluster)
            elif cluster and self._get_if_leading(CLUSTER, key) and (patch := merge_diff(cluster, as_joined(cluster))):
                await self._writer.patch(self._cache[CLUSTER], cluster, patch, locked=True)
        return Result()

    async def _finalize(self, cluster: Object) -> None:
        name, chosen = cluster["metadata"]["name"], self._context.options.clusters
        if CLUSTER_FINALIZER not in dig(cluster, "metadata", "finalizers", default=()):
            return
        definition = await self._context.hub.get(CRD, "", CLUSTER.crd_name)
        if definition is None or is_terminating(definition):
            # That removes no member. No cache is in sync by now, and no Lease is needed to get out of the way.
            await CachingWriter(self._context.hub).remove(self._cache[CLUSTER], cluster, CLUSTER_FINALIZER)
            return
        is_ours = "workloads" not in membership_of(cluster) and (chosen is None or name in chosen)
        if not (is_ours and self._get_if_leading(CLUSTER, ObjectKey.of(cluster))):
            return
        namespace = names.execution_namespace(name)
        if works := [work for work in self._cache[WORK].values() if work["metadata"]["namespace"] == namespace]:
            await self._release_standalone(works)
            return
        await self._revoke_account(cluster)
        left = await self._delete(NAMESPACE, "", namespace)
        for secret in unshared_secrets(cluster, self._cache[CLUSTER].values()):
            left += await self._delete(SECRET, names.CREDENTIALS_NAMESPACE, secret)
        # Said first: once the Cluster is gone, a run that is stopped leaves nothing for a later one to find.
        self._warn_of(name, left)
        # This may conflict with a probe, and then all of the above is done again.
        await self._writer.remove(self._cache[CLUSTER], cluster, CLUSTER_FINALIZER)
        self._warn_of(name, await self._delete(LEASE, names.SYSTEM_NAMESPACE, names.member_lease(name)))
        self._context.write_counts.count(WriteKind.CLUSTER)
        self._context.display(f"{name} has left the fleet, because its Cluster was deleted")

    def _warn_of(self, name: str, left: list[str]) -> None:
        if left:
            self._context.write_counts.warn(
                f"{name} leaves its {' and its '.join(left)} on the hub, which this reconciler may not delete. "
                f"Run `cluster` with `state: absent` for {name}."
            )

    async def _release_standalone(self, works: list[Object]) -> None:
        for work in works:
            if template_of(work) is None and not is_terminating(work):
                kept = await self._writer.patch(
                    self._cache[WORK], work, {"spec": {"preserveResourcesOnDeletion": True}}
                )
                await self._writer.remove(self._cache[WORK], kept)
                self._context.write_counts.count(WriteKind.WORK)

    async def _revoke_account(self, cluster: Object) -> None:
        """With its own token. If that is refused, or gone from the hub, an earlier run got this far."""
        context, name = self._context, cluster["metadata"]["name"]
        secret = self._cache[SECRET].get(names.CREDENTIALS_NAMESPACE, secret_name(cluster) or "")
        twins = [
            each for each in self._cache[CLUSTER].values() if dig(each, "spec", "id") == dig(cluster, "spec", "id")
        ]
        if membership_of(cluster).get("credentials") != "service_account" or secret is None or len(twins) > 1:
            return
        account, connection = names.member_account(context.hub_id), context.options.access.connection(cluster, secret)
        try:
            async with Client(connection, name=name, timeout=context.options.probe_timeout) as member:
                if binding := await member.get(CLUSTER_ROLE_BINDING, "", account):
                    fenced = member.fenced(self._hub.lease.check)
                    await fenced.delete(CLUSTER_ROLE_BINDING, "", account, uid=binding["metadata"]["uid"])
        except (Forbidden, Unauthorized):
            return
        except KubeError as error:
            raise FlotillaError(
                f"{error} {name} is leaving, but still has the hub's ServiceAccount. "
                "Wait until it is back, or remove it with `state: absent` and `force`."
            ) from error

    async def _delete(self, resource: Resource, namespace: str, name: str) -> list[str]:
        """Returns what is left. A reconciler may lack the right, which must not hold the Cluster for good."""
        hub = self._context.hub.fenced(self._hub.lease.check)
        try:
            if (found := await hub.get(resource, namespace, name)) and not is_terminating(found):
                await hub.delete(resource, namespace, name, uid=found["metadata"]["uid"])
        except Forbidden:
            return [f"{resource.kind} {name}"]
        return []
