"""Keeps each Cluster's taints in line with its conditions and the ClusterTaintPolicies."""

from ..._api.objects import ObjectKey, dig, is_terminating
from ..._api.resources import CLUSTER, CLUSTER_TAINT_POLICY
from ..._fleet.write_counts import WriteKind
from ..._planning.clusters.taints import wanted_taints
from ..._runtime.controller import Permission, Result
from .base import HubController


class TaintController(HubController):
    watches = (CLUSTER, CLUSTER_TAINT_POLICY)
    permissions = (Permission([CLUSTER], ["patch"]),)
    needs_whole_hub = False

    async def reconcile(self, key: ObjectKey) -> Result:
        cluster = self._get_if_leading(CLUSTER, key)
        if cluster is None or is_terminating(cluster):
            return Result()
        taints = wanted_taints(cluster, self._cache[CLUSTER_TAINT_POLICY].values(), self._context.options.clock())
        if taints != dig(cluster, "spec", "taints", default=[]):
            await self._writer.patch(self._cache[CLUSTER], cluster, {"spec": {"taints": taints or None}}, locked=True)
            self._context.write_counts.count(WriteKind.CLUSTER)
        return Result()
