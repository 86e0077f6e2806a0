"""Keeps the publications of each cluster-wide object that a namespace's users need to know of."""

import asyncio
from collections.abc import Collection
from itertools import starmap

from ..._api.errors import MISREAD
from ..._api.kinds.publications import (
    COMPLETE,
    EVERYONE,
    PUBLISHED,
    completion,
    is_up_to_date,
    publication_resource,
    publish,
    published_in,
)
from ..._api.names import unique_name
from ..._api.objects import Object, ObjectKey, is_terminating
from ..._api.patches import merge_diff
from ..._api.resources import CLUSTER_PUBLICATION, PUBLICATION, Resource
from ..._runtime.controller import Permission, Result
from ..._runtime.informer import Informer
from ..._runtime.workqueue import Priority
from ..core.context import Context
from .base import HubController, HubState

_COMPLETION = ObjectKey(*CLUSTER_PUBLICATION.group_kind, "", COMPLETE)
_REQUEUE_SECONDS = 0.1
_NAMESPACE_POLL_SECONDS = 1.0


class PublisherController(HubController):
    """Its informers are outside the hub cache: the hub may lack the kinds, and a short run does not publish."""

    watches = tuple(PUBLISHED.values())
    permissions = (Permission([CLUSTER_PUBLICATION, PUBLICATION], ["list", "watch", "create", "patch", "delete"]),)

    def __init__(self, context: Context, hub: HubState) -> None:
        super().__init__(context, hub)
        self._stored = {
            resource: Informer(context.hub, resource, on_change=self._edited, on_state=self.enqueue_all)
            for resource in (CLUSTER_PUBLICATION, PUBLICATION)
        }

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for cache in self._stored.values() if self._context.options.publishes else ():
                tasks.create_task(cache.run())
            tasks.create_task(super().run())

    @property
    def _is_synced(self) -> bool:
        return all(cache.synced for cache in self._stored.values())

    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        if self._is_synced:
            self.queue.add(ObjectKey.of(new or old or {}))

    def enqueue_all(self, priority: Priority = Priority.HIGH) -> None:
        if self._is_synced:
            shown = (published_in(each) for cache in self._stored.values() for each in cache.values())
            for key in (*map(ObjectKey.of, filter(None, shown)), *self._sources(), _COMPLETION):
                self.queue.add(key, priority)

    def is_idle(self, workloads: Collection[ObjectKey] | None = None) -> bool:
        return True  # No workload waits for it.

    def _edited(self, old: Object | None, new: Object | None) -> None:
        for obj in map(published_in, filter(None, (old, new))):
            self.queue.add(ObjectKey.of(obj) if obj else _COMPLETION)

    def _sources(self) -> list[ObjectKey]:
        return [ObjectKey.of(obj) for resource in self.watches for obj in self._cache[resource].values()]

    async def reconcile(self, key: ObjectKey) -> Result:
        if not (self._cache.synced and self._is_synced and self._hub.lease.held):
            return Result()
        if key == _COMPLETION:
            return await self._complete()
        name, wanted = unique_name(key), self._wanted(key)
        ready = {namespace: each for namespace, each in wanted.items() if self._takes_objects(namespace)}
        for cache in self._stored.values():
            for stored in [each for each in cache.values() if each["metadata"]["name"] == name]:
                if ObjectKey.of(stored).namespace not in wanted:
                    await self._writer.remove(cache, stored)
        # One namespace's quota must not keep it from the others.
        outcomes = await asyncio.gather(*starmap(self._store, ready.items()), return_exceptions=True)
        if failure := next(filter(None, outcomes), None):
            raise failure
        return Result(requeue_after=None if ready == wanted else _NAMESPACE_POLL_SECONDS)

    async def _complete(self) -> Result:
        public = self._stored[CLUSTER_PUBLICATION]
        if any(EVERYONE in self._wanted(key) for key in self._sources() if not public.get("", unique_name(key))):
            return Result(requeue_after=_REQUEUE_SECONDS)
        await self._store(EVERYONE, completion())
        return Result()

    def _wanted(self, key: ObjectKey) -> dict[str, Object]:
        source = self._cache[PUBLISHED[key.group_kind]].get("", key.name)
        try:
            return publish(source) if source else {}
        except MISREAD:  # One that cannot be read counts for nobody.
            return {}

    def _takes_objects(self, namespace: str) -> bool:
        found = self._hub.namespaces.cache.get("", namespace)
        return namespace == EVERYONE or (found is not None and not is_terminating(found))

    async def _store(self, namespace: str, wanted: Object) -> None:
        cache = self._stored[publication_resource(namespace)]
        stored = cache.get(namespace, wanted["metadata"]["name"])
        if stored is None:
            await self._writer.create(cache, wanted)
        elif not is_up_to_date(stored, wanted):
            await self._writer.patch(cache, stored, {"spec": merge_diff(stored["spec"], wanted["spec"])})
