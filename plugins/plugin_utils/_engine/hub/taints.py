"""The hub half's small duties beside workloads: Clusters' taints, WorkloadRebalancers, and ignored records."""

from __future__ import annotations

from collections.abc import Iterable

from ..._api import names
from ..._api.conditions import stored_conditions
from ..._api.kinds.bindings import Binding
from ..._api.objects import Object, ObjectKey, dig, is_terminating
from ..._api.patches import merge_diff, sparse
from ..._api.resources import BINDING, CLUSTER, CLUSTER_BINDING, CLUSTER_TAINT_POLICY, REBALANCER, WORK, Resource
from ..._api.times import format_time, parse_time
from ..._fleet.write_counts import Change
from ..._planning.clusters.taints import wanted_taints
from ..._planning.features.rebalancing import is_finished, rebalance_request, requests, successes
from ..._planning.state.binding_index import Ledger
from ..._runtime.leader_election import Lease
from ..._runtime.workqueue import Priority, WorkQueue
from ..._runtime.writer import Store
from ..core.context import Context

_RESOURCES = {each.group_kind: each for each in (CLUSTER, REBALANCER, BINDING, CLUSTER_BINDING, WORK)}


class Upkeep:
    def __init__(self, context: Context, lease: Lease, ledger: Ledger) -> None:
        self.queue: WorkQueue[ObjectKey] = WorkQueue(self._pass, width=4, lane_of=lambda key: key.group_kind)
        self._context = context
        self._lease = lease
        self._ledger = ledger
        self._writer = context.hub.fenced(lease.check)
        self._store = Store(self._writer)
        context.mirror.listen(self._changed, CLUSTER, REBALANCER)
        context.mirror.listen(lambda old, new: self._mark_all(), CLUSTER_TAINT_POLICY)
        context.mirror.listen(self._record_changed, BINDING, CLUSTER_BINDING, WORK)
        context.mirror.when_synced(self._mark_all)

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if new:
            self.queue.mark(ObjectKey.of(new))

    def _record_changed(self, old: Object | None, new: Object | None) -> None:
        if new and self._ledger.stored.rejections:
            self._mark_ignored(self._ledger.stored.with_rivals(ObjectKey.of(new)))

    def _mark_ignored(self, keys: Iterable[ObjectKey]) -> None:
        for key in keys:
            if key.group_kind in _RESOURCES and self._ledger.stored.is_ignored(key):
                self.queue.mark(key, Priority.ROUTINE)

    def _mark_all(self) -> None:
        self._mark_ignored(self._ledger.stored.rejections)
        for resource in (CLUSTER, REBALANCER):
            for obj in self._context.mirror[resource].values():
                self.queue.mark(ObjectKey.of(obj))

    async def _pass(self, key: ObjectKey) -> None:
        mirror = self._context.mirror
        resource = _RESOURCES[key.group_kind]
        obj = mirror[resource].get(key.namespace, key.name)
        if not (obj and mirror.synced and self._lease.held):
            return
        if self._ledger.stored.is_ignored(key):
            await self._turn_down(resource, obj)
        elif resource in (CLUSTER, REBALANCER) and not is_terminating(obj):
            await (self._taint(obj) if resource == CLUSTER else self._rebalance(obj))

    async def _turn_down(self, resource: Resource, obj: Object) -> None:
        """No plan speaks of it, so nothing else would correct its status, or remove our finalizer."""
        cache, key = self._context.mirror[resource], ObjectKey.of(obj)
        if is_terminating(obj):
            await self._store.remove(cache, obj, names.WORK_FINALIZER if resource == WORK else names.BINDING_FINALIZER)
        elif resource != WORK:
            condition = self._ledger.stored.rejections[key].condition
            status = {"conditions": stored_conditions([condition], obj, self._context.settings.clock())}
            if await self._store.report(cache, obj, status):
                self._context.journal.count(Change.STATUS)

    async def _taint(self, cluster: Object) -> None:
        mirror = self._context.mirror
        taints = wanted_taints(cluster, mirror[CLUSTER_TAINT_POLICY].values(), self._context.settings.clock())
        if taints != dig(cluster, "spec", "taints", default=[]):
            guard = {"resourceVersion": cluster["metadata"]["resourceVersion"]}
            await self._store.patch(mirror[CLUSTER], cluster, {"metadata": guard, "spec": {"taints": taints or None}})
            self._context.journal.count(Change.CLUSTER)

    async def _rebalance(self, rebalancer: Object) -> None:
        now, stored = self._context.settings.clock(), rebalancer.get("status") or {}
        if is_finished(rebalancer):
            await self._expire(rebalancer, now)
            return
        done = successes(rebalancer)
        for key, workload in requests(rebalancer).items():
            done.append({"workload": workload, **await self._trigger(self._ledger.bindings.get(key), now)})
        generation = rebalancer["metadata"]["generation"]
        status = sparse({"observedWorkloads": done, "observedGeneration": generation, "finishTime": format_time(now)})
        patch = {"status": merge_diff(stored, status)}
        await self._store.patch(self._context.mirror[REBALANCER], rebalancer, patch, subresource="status")
        self._context.journal.count(Change.STATUS)

    async def _trigger(self, binding: Binding | None, now: float) -> Object:
        if binding is None or binding.stored is None:
            return {"result": "Failed", "reason": "ReferencedBindingNotFound"}
        await self._store.patch(self._context.mirror[binding.api], binding.stored, rebalance_request(now))
        self._context.journal.count(Change.BINDING)
        return {"result": "Successful"}

    async def _expire(self, rebalancer: Object, now: float) -> None:
        lifetime = rebalancer["spec"].get("ttlSecondsAfterFinished")
        if lifetime is None:
            return
        left = (parse_time(rebalancer["status"].get("finishTime")) or now) + lifetime - now
        if left > 0:
            self.queue.mark_after(ObjectKey.of(rebalancer), left)
        else:
            await self._store.remove(self._context.mirror[REBALANCER], rebalancer)
