"""Sends a FederatedResourceQuota's assignments to their members, and keeps its status.

A quota has a finalizer for as long as it has Works. So a ResourceQuota is deleted only by an edit or a deletion that
was seen, and never because a restore left its quota out.
"""

from ..._api import names
from ..._api.errors import FlotillaError
from ..._api.field_errors import by_cluster
from ..._api.kinds.works import Work
from ..._api.objects import Object, ObjectKey, dig, is_terminating
from ..._api.patches import merge_diff
from ..._api.resources import BINDING, CLUSTER, CLUSTER_GRANT, QUOTA, WORK, Resource
from ..._fleet.write_counts import WriteKind
from ..._planning.features.quotas.assignments import AssignmentPlan, as_stored, plan_assignments, quota_of, quota_status
from ..._planning.features.quotas.overall import bindings_in
from ..._planning.state.admission import admit_work
from ..._runtime.controller import Permission, Result
from ..._runtime.writer import finalizers_with
from ..core.context import Context
from .base import HubController


def works_of(quota: ObjectKey, context: Context) -> list[Work]:
    name, clusters = names.unique_name(quota), context.policy_store.clusters
    stored = (context.hub_cache[WORK].get(names.execution_namespace(cluster), name) for cluster in clusters)
    return [work for each in stored if each and (work := admit_work(each).record)]


class QuotaController(HubController):
    watches = (QUOTA, WORK, BINDING, CLUSTER, CLUSTER_GRANT)
    permissions = (
        Permission([QUOTA], ["patch"]),
        Permission([QUOTA], ["patch"], "status"),
        Permission([WORK], ["create", "patch", "delete"]),
    )
    needs_whole_hub = False

    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        obj = new or old or {}
        if resource == WORK:
            if key := quota_of(obj):
                self.queue.add(key)
        elif resource != BINDING:
            super().on_change(resource, old, new)
        elif dig(old, "metadata", "generation") != dig(new, "metadata", "generation"):
            for quota in self._context.policy_store.quotas.get(obj["metadata"]["namespace"], ()):
                self.queue.add(quota.key)

    async def reconcile(self, key: ObjectKey) -> Result:
        snapshot = self._context.snapshot()
        quota = snapshot.quota(key)
        if quota is None or not self._cache.synced:
            return Result()
        plan = plan_assignments(quota, works_of(key, self._context), snapshot)
        is_due = bool(plan.outdated or plan.dropped)
        if not self._get_if_leading(QUOTA, key):
            return Result(requeue_after=0.2, awaited=True) if is_due and self._hub.lease.holder else Result()
        if is_due and self._context.focus.is_narrow:  # Its Works were found by a list that may lag.
            self._context.focus.widen(f"{key} has changed")
            return Result()
        stored = await self._send(plan)
        if not is_terminating(stored):
            plan = plan_assignments(quota, works_of(key, self._context), snapshot)
            status = quota_status(plan, bindings_in(key.namespace, self._hub.binding_index), snapshot)
            if await self._writer.update_status(self._cache[QUOTA], stored, status):
                self._context.write_counts.count(WriteKind.STATUS)
        if plan.refusals:
            raise FlotillaError(by_cluster(plan.refusals))
        return Result()

    async def _send(self, plan: AssignmentPlan) -> Object:
        """Returns the quota as it is stored afterwards."""
        quotas, works, key, stored = self._cache[QUOTA], self._cache[WORK], plan.quota.key, plan.quota.stored
        if plan.wanted and (held := finalizers_with(stored, names.QUOTA_FINALIZER)):
            stored = await self._writer.patch(quotas, stored, {"metadata": held})
        for work in plan.outdated:
            if present := plan.present.get(work.cluster):
                await self._writer.patch(
                    works, present.stored, merge_diff(as_stored(present, key), as_stored(work, key))
                )
            else:
                await self._writer.create(works, as_stored(work, key))
            self._context.write_counts.count(WriteKind.WORK)
        for work in plan.dropped:
            await self._writer.remove(works, work.stored)
            self._context.write_counts.count(WriteKind.WORK)
        finalizers = dig(stored, "metadata", "finalizers", default=[])
        if names.QUOTA_FINALIZER in finalizers and not plan.quota.assignments:
            others = [each for each in finalizers if each != names.QUOTA_FINALIZER]
            stored = await self._writer.patch(quotas, stored, {"metadata": {"finalizers": others or None}}, locked=True)
        return stored
