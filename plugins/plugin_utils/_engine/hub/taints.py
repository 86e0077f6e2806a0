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
from ..._fleet.write_counts import WriteKind
from ..._planning.clusters.taints import wanted_taints
from ..._planning.features.rebalancing import is_finished, rebalance_request, requests, successes
from ..._planning.state.binding_index import BindingIndex
from ..._runtime.leader_election import LeaderElector
from ..._runtime.workqueue import Priority, WorkQueue
from ..._runtime.writer import CachingWriter
from ..core.context import Context

_RESOURCES = {each.group_kind: each for each in (CLUSTER, REBALANCER, BINDING, CLUSTER_BINDING, WORK)}


class Upkeep:
    def __init__(self, context: Context, lease: LeaderElector, binding_index: BindingIndex) -> None:
        self.queue: WorkQueue[ObjectKey] = WorkQueue(self._pass, width=4, lane_of=lambda key: key.group_kind)
        self._context = context
        self._lease = lease
        self._binding_index = binding_index
        self._writer = context.hub.fenced(lease.check)
        self._store = CachingWriter(self._writer)
        context.hub_cache.listen(self._changed, CLUSTER, REBALANCER)
        context.hub_cache.listen(lambda old, new: self._mark_all(), CLUSTER_TAINT_POLICY)
        context.hub_cache.listen(self._record_changed, BINDING, CLUSTER_BINDING, WORK)
        context.hub_cache.when_synced(self._mark_all)

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if new:
            self.queue.add(ObjectKey.of(new))

    def _record_changed(self, old: Object | None, new: Object | None) -> None:
        if new and self._binding_index.stored.rejections:
            self._mark_ignored(self._binding_index.stored.with_rivals(ObjectKey.of(new)))

    def _mark_ignored(self, keys: Iterable[ObjectKey]) -> None:
        for key in keys:
            if key.group_kind in _RESOURCES and self._binding_index.stored.is_ignored(key):
                self.queue.add(key, Priority.NORMAL)

    def _mark_all(self) -> None:
        self._mark_ignored(self._binding_index.stored.rejections)
        for resource in (CLUSTER, REBALANCER):
            for obj in self._context.hub_cache[resource].values():
                self.queue.add(ObjectKey.of(obj))

    async def _pass(self, key: ObjectKey) -> None:
        hub_cache = self._context.hub_cache
        resource = _RESOURCES[key.group_kind]
        obj = hub_cache[resource].get(key.namespace, key.name)
        if not (obj and hub_cache.synced and self._lease.held):
            return
        if self._binding_index.stored.is_ignored(key):
            await self._turn_down(resource, obj)
        elif resource in (CLUSTER, REBALANCER) and not is_terminating(obj):
            await (self._taint(obj) if resource == CLUSTER else self._rebalance(obj))

    async def _turn_down(self, resource: Resource, obj: Object) -> None:
        """No plan speaks of it, so nothing else would correct its status, or remove our finalizer."""
        cache, key = self._context.hub_cache[resource], ObjectKey.of(obj)
        if is_terminating(obj):
            await self._store.remove(cache, obj, names.WORK_FINALIZER if resource == WORK else names.BINDING_FINALIZER)
        elif resource != WORK:
            condition = self._binding_index.stored.rejections[key].condition
            status = {"conditions": stored_conditions([condition], obj, self._context.settings.clock())}
            if await self._store.report(cache, obj, status):
                self._context.journal.count(WriteKind.STATUS)

    async def _taint(self, cluster: Object) -> None:
        hub_cache = self._context.hub_cache
        taints = wanted_taints(cluster, hub_cache[CLUSTER_TAINT_POLICY].values(), self._context.settings.clock())
        if taints != dig(cluster, "spec", "taints", default=[]):
            guard = {"resourceVersion": cluster["metadata"]["resourceVersion"]}
            await self._store.patch(
                hub_cache[CLUSTER], cluster, {"metadata": guard, "spec": {"taints": taints or None}}
            )
            self._context.journal.count(WriteKind.CLUSTER)

    async def _rebalance(self, rebalancer: Object) -> None:
        now, stored = self._context.settings.clock(), rebalancer.get("status") or {}
        if is_finished(rebalancer):
            await self._expire(rebalancer, now)
            return
        done = successes(rebalancer)
        for key, workload in requests(rebalancer).items():
            done.append({"workload": workload, **await self._trigger(self._binding_index.bindings.get(key), now)})
        generation = rebalancer["metadata"]["generation"]
        status = sparse({"observedWorkloads": done, "observedGeneration": generation, "finishTime": format_time(now)})
        patch = {"status": merge_diff(stored, status)}
        await self._store.patch(self._context.hub_cache[REBALANCER], rebalancer, patch, subresource="status")
        self._context.journal.count(WriteKind.STATUS)

    async def _trigger(self, binding: Binding | None, now: float) -> Object:
        if binding is None or binding.stored is None:
            return {"result": "Failed", "reason": "ReferencedBindingNotFound"}
        await self._store.patch(self._context.hub_cache[binding.api], binding.stored, rebalance_request(now))
        self._context.journal.count(WriteKind.BINDING)
        return {"result": "Successful"}

    async def _expire(self, rebalancer: Object, now: float) -> None:
        lifetime = rebalancer["spec"].get("ttlSecondsAfterFinished")
        if lifetime is None:
            return
        left = (parse_time(rebalancer["status"].get("finishTime")) or now) + lifetime - now
        if left > 0:
            self.queue.add_after(ObjectKey.of(rebalancer), left)
        else:
            await self._store.remove(self._context.hub_cache[REBALANCER], rebalancer)
