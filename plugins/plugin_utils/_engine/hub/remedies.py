"""Keeps each Cluster's `status.remedyActions` in line with its conditions and the Remedies."""

from ..._api.objects import ObjectKey, dig
from ..._api.resources import CLUSTER, REMEDY
from ..._fleet.write_counts import WriteKind
from ..._planning.clusters.remedies import remedy_actions
from ..._planning.state.admission import readable_cluster
from ..._runtime.controller import Permission, Result
from .base import HubController


class RemedyController(HubController):
    watches = (CLUSTER, REMEDY)
    permissions = (Permission([CLUSTER], ["patch"], "status"),)
    needs_whole_hub = False

    async def reconcile(self, key: ObjectKey) -> Result:
        cluster, remedies = self._get_if_leading(CLUSTER, key), self._cache[REMEDY]
        if cluster is None or not remedies.synced or readable_cluster(cluster) is not cluster:
            return Result()
        actions = remedy_actions(cluster, remedies.values())
        if actions != dig(cluster, "status", "remedyActions", default=[]):
            patch = {"status": {"remedyActions": actions or None}}
            await self._writer.patch(self._cache[CLUSTER], cluster, patch, subresource="status")
            self._context.write_counts.count(WriteKind.CLUSTER)
        return Result()
