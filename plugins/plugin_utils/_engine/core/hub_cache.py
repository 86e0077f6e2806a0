"""The informers for the hub's own objects, which all controllers share."""

import asyncio
import functools
import time
from collections import defaultdict
from collections.abc import Callable, Collection

from ..._api import resources
from ..._api.objects import Object, is_terminating
from ..._api.resources import Resource
from ..._api.write_times import PROBE, RENEWAL, with_stamp_only
from ..._fleet.works_by_name import read_works_by_name
from ..._kube.client import Client
from ..._kube.errors import KubeError
from ..._kube.scope import Scope
from ..._planning.state.view import View
from ..._runtime.controller import Controller
from ..._runtime.informer import Informer, Listener
from ..._runtime.leader_election import LeaseObserver
from ..._runtime.transforms import crd_outline, trim_template, without_managed_fields

_TRIMS: dict[Resource, Callable[[Object], Object]] = {
    resources.CRD: crd_outline,
    resources.WRAPPER: trim_template,
    resources.LEASE: functools.partial(with_stamp_only, field=RENEWAL),
    resources.CLUSTER: functools.partial(with_stamp_only, field=PROBE),
}


class HubCache:
    """One informer for each of `scopes`. Given `only`, it watches those instead, and the other informers stay empty.

    An `optional` resource that cannot be read holds nothing up, so whoever uses its informer must check that itself.
    """

    def __init__(
        self, hub: Client, scopes: Collection[Scope], only: Collection[Scope] = (), optional: Collection[Resource] = ()
    ) -> None:
        self.synced = False
        self.has_synced = asyncio.Event()
        """It stays set when a cache falls behind again."""
        self._hub = hub
        self._optional = optional
        self.lease_observer = LeaseObserver(hub.now)
        self._listeners: dict[Resource, list[Listener]] = defaultdict(list)
        self._on_synced: list[Callable[[], None]] = []
        self._failing_since: float | None = None
        self._caches = {scope.resource: self._new_cache(hub, scope) for scope in (*scopes, *only)}
        self._watched = [self._caches[scope.resource] for scope in only or scopes]
        self.listen(self._lease_changed, resources.LEASE)
        self.listen(self._definition_changed, resources.CRD)

    def _new_cache(self, hub: Client, scope: Scope) -> Informer:
        return Informer(
            hub,
            scope.resource,
            on_change=functools.partial(self._tell, scope.resource),
            on_state=self._optional_changed if scope.resource in self._optional else self._review,
            namespace=scope.namespace,
            fields=scope.fields,
            trim=_TRIMS.get(scope.resource, without_managed_fields),
        )

    def __getitem__(self, resource: Resource) -> Informer:
        return self._caches[resource]

    def listen(self, listener: Listener, *kinds: Resource) -> None:
        """Listeners hear of a change in the order in which they were added."""
        for resource in kinds:
            self._listeners[resource].append(listener)

    def subscribe(self, controller: Controller) -> None:
        for resource in controller.watches:
            self.listen(functools.partial(controller.on_change, resource), resource)
        self.when_synced(controller.enqueue_all)

    def when_synced(self, callback: Callable[[], None]) -> None:
        """Nothing is decided while any cache is behind, so `callback` must enqueue whatever was skipped."""
        self._on_synced.append(callback)

    @property
    def error(self) -> KubeError | None:
        return next((cache.error for cache in self._needed() if cache.error), None)

    @property
    def failing_for(self) -> float:
        return 0.0 if self._failing_since is None else time.monotonic() - self._failing_since

    def notify(self) -> None:
        """Has whatever was skipped enqueued, now or when the caches are in sync."""
        for callback in self._on_synced if self.synced else ():
            callback()

    def relist(self) -> None:
        for cache in self._watched:
            cache.relist()

    def limit_to(self, view: View) -> None:
        self[resources.WORK].shortcut = functools.partial(read_works_by_name, self._hub, view)
        for cache in self._watched:
            if cache.resource in resources.HUB_API:
                cache.rescope(*view.scope_of(cache.resource))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for cache in self._watched:
                tasks.create_task(cache.run())

    def _tell(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        for listener in self._listeners[resource]:
            listener(old, new)

    def _lease_changed(self, old: Object | None, new: Object | None) -> None:
        self.lease_observer.note((new or old or {})["metadata"]["name"], new)

    def _definition_changed(self, _old: Object | None, new: Object | None) -> None:
        for cache in self._watched:
            if new and cache.error and new["metadata"]["name"] == cache.resource.crd_name:
                cache.relist()
        self._review()

    def _needed(self) -> list[Informer]:
        return [cache for cache in self._watched if not (cache.error and self._can_do_without(cache.resource))]

    def _can_do_without(self, resource: Resource) -> bool:
        if resource in resources.PUBLIC_RESOURCES:  # Taking unread grants for none would open every member.
            definitions = self[resources.CRD]
            return definitions in self._watched and definitions.get("", resource.crd_name) is None
        return resource in self._optional

    def _optional_changed(self) -> None:
        was_synced = self.synced
        self._review()
        if was_synced:
            self.notify()

    def _review(self) -> None:
        self.lease_observer.is_current = self[resources.LEASE].synced
        self._failing_since = (self._failing_since or time.monotonic()) if self.error else None
        # Clusters that go with their CRD would look like members that are being removed.
        definition = self[resources.CRD].get("", resources.CLUSTER.crd_name)
        is_served = definition is None or not is_terminating(definition)
        was_synced, self.synced = self.synced, is_served and all(cache.synced for cache in self._needed())
        if self.synced:
            self.has_synced.set()
        if not was_synced:
            self.notify()
