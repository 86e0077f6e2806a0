"""Keeps a member's residuals in its Cluster's status, where they outlast the run that found them."""

import asyncio
from collections.abc import Iterable

from ..._api.kinds.residuals import MAX_RECORDED, RESIDUALS, recorded_residuals
from ..._api.objects import Object, ObjectKey
from ..._api.resources import CLUSTER
from ..._fleet.member_connection import MemberConnection
from ..._fleet.residuals import residuals_among
from ..._runtime.leader_election import LeaderElector
from ..._runtime.writer import CachingWriter
from ..core.context import Context


class ResidualRecord:
    def __init__(self, name: str, context: Context, lease: LeaderElector) -> None:
        self._name = name
        self._context = context
        self._writer = CachingWriter(context.hub.fenced(lease.check))

    @property
    def references(self) -> list[Object]:
        return recorded_residuals(self._context.hub_cache[CLUSTER].get("", self._name))

    async def store(self, references: Iterable[Object]) -> None:
        by_key = {ObjectKey.from_reference(each): each for each in references}
        wanted = [by_key[key] for key in sorted(by_key)[:MAX_RECORDED]]
        cache = self._context.hub_cache[CLUSTER]
        if (cluster := cache.get("", self._name)) and wanted != self.references:
            patch = {"status": {"flotilla": {RESIDUALS: wanted or None}}}
            await self._writer.patch(cache, cluster, patch, subresource="status")

    async def drop_resolved(self, member: MemberConnection) -> None:
        """Looks at the recorded objects alone, so it costs nothing while there are none."""
        keys = set(map(ObjectKey.from_reference, self.references))
        if not keys:
            return
        objects = list(filter(None, await asyncio.gather(*(_read(member, key) for key in keys))))
        standing = await residuals_among(self._context.hub, self._context.hub_id, self._name, objects)
        resolved = keys - {residual.untracked.key for residual in standing}
        await self.store(each for each in self.references if ObjectKey.from_reference(each) not in resolved)


async def _read(member: MemberConnection, key: ObjectKey) -> Object | None:
    resource = await member.any_version(key.group_kind)
    return await member.client.get(resource, key.namespace, key.name) if resource else None
