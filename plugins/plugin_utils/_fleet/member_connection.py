"""A connection to one member, with informers on this hub's objects there."""

import asyncio
import time
from collections.abc import Callable

from .._api.errors import FlotillaError
from .._api.objects import GroupKind
from .._api.ownership import hub_selector
from .._api.resources import Resource
from .._kube.client import Client
from .._kube.credentials import Connection
from .._kube.discovery import Catalog, Discovery
from .._kube.errors import ApiError
from .._runtime.informer import Informer, Listener
from .._runtime.transforms import trim_copy

_REDISCOVERY_SECONDS = 0.2


class KindNotServed(FlotillaError):
    """The member does not serve a kind, or its API discovery failed."""


class MemberConnection:
    """A member's client and discovery, and an informer for each kind in use."""

    def __init__(
        self,
        name: str,
        connection: Connection,
        hub_id: str,
        on_change: Listener,
        on_state: Callable[[Informer], None],
        concurrency: int = 16,
    ) -> None:
        self.connection = connection
        self.concurrency = concurrency
        self.client = Client(connection, name=name, concurrency=concurrency)
        self.discovery = Discovery(self.client)
        self.namespace_lock = asyncio.Lock()
        self.namespace_versions: dict[str, int] = {}
        """For each namespace that has Works, the version of its metadata that the member was last given."""
        self._namespace = ""
        self._selector = hub_selector(hub_id)
        self._on_change = on_change
        self._on_state = on_state
        self._informers: dict[Resource, Informer] = {}
        self._tasks: dict[Resource, asyncio.Task[None]] = {}
        self._state_changed = asyncio.Event()
        self._discovered = 0.0

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        self._state_changed.set()
        await self.client.close()

    @property
    def is_listening(self) -> bool:
        """Whether every informer is synced, or was refused by the API server."""
        return all(informer.synced or isinstance(informer.error, ApiError) for informer in self._informers.values())

    def relist(self) -> None:
        """After an outage a watch may be open but get no events, and the member may have been restored."""
        for informer in self._informers.values():
            informer.error = None
            informer.relist()

    def limit_to(self, namespace: str) -> None:
        """Of namespaced kinds, only this one is watched; "" for all."""
        self._namespace = namespace
        for resource, informer in self._informers.items():
            informer.rescope([namespace if resource.namespaced else ""], self._selector)

    def forget_unserved(self, catalog: Catalog) -> None:
        for resource in list(self._informers):
            if catalog.is_certain_about(resource.group_kind.group) and not catalog.find(
                resource.api_version, resource.kind
            ):
                del self._informers[resource]
                self._tasks.pop(resource).cancel()
                self._state_changed.set()

    async def resource(self, api_version: str, kind: str) -> Resource:
        catalog = self.discovery.catalog
        found = catalog.find(api_version, kind) if catalog else None
        if found is None and time.monotonic() - self._discovered > _REDISCOVERY_SECONDS:
            found = (await self.discovery.refresh()).find(api_version, kind)
            self._discovered = time.monotonic()
        if found is None:
            raise KindNotServed(f"the member does not serve {kind} in {api_version}")
        return found

    async def any_version(self, kind: GroupKind) -> Resource | None:
        """None only where the member is certain that it does not serve the kind."""
        if self.discovery.catalog and (known := self.discovery.catalog.versions(kind)):
            return known[0]
        catalog = await self.discovery.refresh()
        if not catalog.versions(kind) and not catalog.is_certain_about(kind.group):
            raise KindNotServed(f"API discovery on the member failed for {kind}")
        return next(iter(catalog.versions(kind)), None)

    async def informer(self, resource: Resource) -> Informer:
        """Waits for the informer to sync, and raises its error if it cannot."""
        if resource not in self._informers:
            self._start(resource)
        informer, task = self._informers[resource], self._tasks[resource]
        while not informer.synced:
            if informer.error:
                raise informer.error
            if task.done() or task.cancelling():
                raise KindNotServed(f"the member's {resource.plural} are no longer watched")
            self._state_changed.clear()
            await self._state_changed.wait()
        return informer

    def _start(self, resource: Resource) -> None:
        def on_state() -> None:
            self._state_changed.set()
            self._on_state(informer)

        informer = Informer(
            self.client,
            resource,
            on_change=self._on_change,
            on_state=on_state,
            labels=self._selector,
            trim=trim_copy,
            namespace=self._namespace if resource.namespaced else "",
        )
        self._informers[resource] = informer
        self._tasks[resource] = asyncio.create_task(informer.run())
