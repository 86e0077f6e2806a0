"""Passes a change of a hub's Namespace, or of its overrides, on to the members that have Works in it."""

import asyncio
import contextlib
from collections.abc import Collection

from ...._api.kinds.clusters import Cluster
from ...._api.objects import Object, ObjectKey, dig
from ...._api.resources import CLUSTER, CLUSTER_OVERRIDE_POLICY, NAMESPACE, WORK, WRAPPER, Resource
from ...._fleet.write_counts import WriteKind
from ...._kube.errors import NotFound
from ...._planning.state.namespace_index import entry_of
from ...._planning.workload.notices import warnings_of
from ...._runtime.controller import Permission, Result
from ...._runtime.workqueue import Priority
from ...core.context import Context
from ..base import HubController, HubState

_REQUEUE_SECONDS = 0.2


class NamespaceController(HubController):
    watches = (WORK, CLUSTER, CLUSTER_OVERRIDE_POLICY)
    permissions = (Permission([NAMESPACE], ["get", "list", "watch"]), Permission([WORK], ["patch"]))

    def __init__(self, context: Context, hub: HubState) -> None:
        super().__init__(context, hub)
        self._index, self._namespaces = context.namespace_index, hub.namespaces
        self._clusters: dict[str, Cluster] = {}
        self._deleted_overrides: set[str] = set()
        hub.namespaces.on_change, hub.namespaces.on_state = self._enqueue, self.enqueue_all
        context.hub_cache.listen(self._wrapper_changed, WRAPPER)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._namespaces.cache.run())
            tasks.create_task(super().run())

    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        if resource == WORK:
            before, after = entry_of(old), entry_of(new)
            for entry in filter(None, (before, after) if before != after else ()):
                self.queue.add(_key(entry.namespace), Priority.NORMAL)  # Works come by the hundred.
        elif resource == CLUSTER_OVERRIDE_POLICY:
            name = (new or old or {})["metadata"]["name"]
            (self._deleted_overrides.discard if new else self._deleted_overrides.add)(name)
            self.enqueue_all()
        else:
            # Kept even if it is equal, so that the next comparison finds all but one cluster identical.
            known, self._clusters = self._clusters, self._context.policy_store.clusters
            if known != self._clusters:  # As against a probe.
                self.enqueue_all()

    def enqueue_all(self, priority: Priority = Priority.HIGH) -> None:
        for name in self._index.namespaces:
            self.queue.add(_key(name), priority)

    def is_idle(self, workloads: Collection[ObjectKey] | None = None) -> bool:
        return self._namespaces.settled and super().is_idle()

    def _enqueue(self, name: str) -> None:
        if name in self._index.namespaces:
            self.queue.add(_key(name))

    def _wrapper_changed(self, old: Object | None, new: Object | None) -> None:
        for template in (dig(wrapper, "spec", "template") for wrapper in (old, new)):
            if dig(template, "kind") == NAMESPACE.kind:
                self._enqueue(str(dig(template, "metadata", "name")))

    async def reconcile(self, key: ObjectKey) -> Result:
        if not (self._cache.synced and self._namespaces.settled):
            return Result()  # All are enqueued when that changes.
        if self._has_lingering_override():
            return Result(requeue_after=_REQUEUE_SECONDS, awaited=True)
        clusters = list(self._index.clusters(key.name))
        plan = await self._namespaces.plan(key.name, clusters) if clusters else None
        known = self._namespaces.notices.pop(key.name, ())
        if plan is None:
            return Result()
        self._namespaces.notices[key.name] = plan.notices
        if self._context.options.long_running:  # A task shows only those that concern it.
            for warning in warnings_of(notice for notice in plan.notices if notice not in known):
                self._context.write_counts.warn(warning)
        for work, metadata in plan.writes(self._index, self._context.options.clock()) if self._hub.lease.held else ():
            patch = {"metadata": {"annotations": metadata.to_annotations()}}
            with contextlib.suppress(NotFound):  # Its going enqueues the namespace again.
                await self._writer.patch(self._cache[WORK], work.stored, patch)
                self._context.write_counts.count(WriteKind.WORK)
        return Result()

    def _has_lingering_override(self) -> bool:
        """A deleted one counts for a moment longer, and no event says when that ends."""
        overrides = self._context.snapshot().overrides
        self._deleted_overrides = {name for name in self._deleted_overrides if overrides.exists("", name)}
        return bool(self._deleted_overrides)


def _key(name: str) -> ObjectKey:
    return ObjectKey(*NAMESPACE.group_kind, "", name)
