"""Sets the status of invalid or duplicate bindings, and removes our finalizer from such bindings and Works.

No workload's plan includes them, so nothing else would.
"""

from collections.abc import Iterable

from ..._api import names
from ..._api.conditions import stored_conditions
from ..._api.objects import Object, ObjectKey, is_terminating
from ..._api.resources import BINDING, CLUSTER_BINDING, WORK, Resource
from ..._fleet.write_counts import WriteKind
from ..._runtime.controller import Permission, Result
from ..._runtime.workqueue import Priority
from .base import HubController

_RESOURCES = {resource.group_kind: resource for resource in (BINDING, CLUSTER_BINDING, WORK)}


class IgnoredRecordController(HubController):
    watches = tuple(_RESOURCES.values())
    permissions = (Permission(watches, ["patch"]), Permission([BINDING, CLUSTER_BINDING], ["patch"], "status"))

    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        if new and self._hub.binding_index.stored.rejections:
            self._enqueue(self._hub.binding_index.stored.with_rivals(ObjectKey.of(new)), Priority.NORMAL)

    def enqueue_all(self, priority: Priority = Priority.HIGH) -> None:
        self._enqueue(self._hub.binding_index.stored.rejections, min(priority, Priority.NORMAL))

    def _enqueue(self, keys: Iterable[ObjectKey], priority: Priority) -> None:
        for key in keys:
            if key.group_kind in _RESOURCES and self._hub.binding_index.stored.is_ignored(key):
                self.queue.add(key, priority)

    async def reconcile(self, key: ObjectKey) -> Result:
        resource, records = _RESOURCES[key.group_kind], self._hub.binding_index.stored
        obj, cache = self._get_if_leading(resource, key), self._cache[resource]
        if obj is None or not records.is_ignored(key):
            return Result()
        if is_terminating(obj):
            await self._writer.remove(cache, obj, names.WORK_FINALIZER if resource == WORK else names.BINDING_FINALIZER)
        elif resource != WORK:
            conditions = stored_conditions([records.rejections[key].condition], obj, self._context.options.clock())
            if await self._writer.update_status(cache, obj, {"conditions": conditions}):
                self._context.write_counts.count(WriteKind.STATUS)
        return Result()
