"""Asks the bindings that a WorkloadRebalancer lists to reschedule, and deletes it when its TTL has passed."""

from ..._api.objects import Object, ObjectKey, is_terminating
from ..._api.patches import merge_diff, sparse
from ..._api.resources import BINDING, CLUSTER_BINDING, REBALANCER
from ..._api.times import format_time, parse_time
from ..._fleet.write_counts import WriteKind
from ..._planning.features.rebalancing import in_order, is_finished, request_of, requests, successes
from ..._runtime.controller import Permission, Result
from .base import HubController


class RebalancerController(HubController):
    watches = (REBALANCER,)
    permissions = (
        Permission([BINDING, CLUSTER_BINDING], ["patch"]),
        Permission([REBALANCER], ["delete"]),
        Permission([REBALANCER], ["patch"], "status"),
    )

    async def reconcile(self, key: ObjectKey) -> Result:
        rebalancer, now = self._get_if_leading(REBALANCER, key), self._context.options.clock()
        if rebalancer is None or is_terminating(rebalancer):
            return Result()
        if is_finished(rebalancer):
            return await self._expire(rebalancer, now)
        done = successes(rebalancer)
        for workload, reference in requests(rebalancer).items():
            done.append({"workload": reference, **await self._reschedule(workload, rebalancer, now)})
        generation = rebalancer["metadata"]["generation"]
        status = sparse(
            {"observedWorkloads": in_order(done), "observedGeneration": generation, "finishTime": format_time(now)}
        )
        patch = {"status": merge_diff(rebalancer.get("status") or {}, status)}
        await self._writer.patch(self._cache[REBALANCER], rebalancer, patch, subresource="status")
        self._context.write_counts.count(WriteKind.STATUS)
        return Result()

    async def _reschedule(self, workload: ObjectKey, rebalancer: Object, now: float) -> Object:
        binding = self._hub.binding_index.bindings.get(workload)
        if binding is None or binding.stored is None:
            return {"result": "Failed", "reason": "ReferencedBindingNotFound"}
        await self._writer.patch(self._cache[binding.api], binding.stored, request_of(rebalancer, binding, now))
        self._context.write_counts.count(WriteKind.BINDING)
        return {"result": "Successful"}

    async def _expire(self, rebalancer: Object, now: float) -> Result:
        if (ttl := rebalancer["spec"].get("ttlSecondsAfterFinished")) is not None:
            left = (parse_time(rebalancer["status"].get("finishTime")) or now) + ttl - now
            if left > 0:
                return Result(requeue_after=left)
            await self._writer.remove(self._cache[REBALANCER], rebalancer)
        return Result()
