"""The native templates: one cache for each kind that a policy, a binding or a dependency names."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ..._api.objects import GroupKind, Object, ObjectKey
from ..._api.resources import Resource
from ..._fleet.hub_queries import template_resource, why_unlisted
from ..._kube.client import Client
from ..._kube.discovery import Discovery
from ..._kube.errors import KubeError, NotServed
from ..._planning.selection.policies import is_selectable_kind
from ..._planning.state.policy_store import PolicyStore
from ..._runtime.informer import Informer, Listener
from ..._runtime.transforms import trim_template
from ..._runtime.waiting import wait_for_event
from ..._runtime.writer import CachingWriter
from ..core.focus import Focus

_REDISCOVERY_SECONDS = 5.0


@dataclass(slots=True)
class _Kind:
    # The versions that have been named, by anything.
    named: set[str] = field(default_factory=set)
    cache: Informer | None = None
    task: asyncio.Task[None] | None = None
    problem: str = ""
    unserved: bool = False


class NativeTemplates:
    def __init__(self, hub: Client, policy_store: PolicyStore, focus: Focus) -> None:
        self._focus = focus
        focus.when_widened(self._rescope)
        self._hub = hub
        self._policy_store = policy_store
        self._discovery = Discovery(hub)
        self.on_change: Listener = lambda old, new: None
        self.on_state: Callable[[GroupKind], None] = lambda kind: None
        self._kinds: dict[GroupKind, _Kind] = {}
        self._outdated = asyncio.Event()
        self._resolving = False

    def want(self, kind: GroupKind, api_version: str) -> None:
        if not is_selectable_kind(kind):
            return  # Any namespace can name a kind, and Events or Leases would be a costly watch for nothing.
        if kind not in self._kinds:
            self._kinds[kind] = _Kind()
        if api_version not in self._kinds[kind].named:
            self._kinds[kind].named.add(api_version)
            self.rediscover()

    def rediscover(self) -> None:
        self._outdated.set()

    def cache(self, kind: GroupKind) -> Informer | None:
        """The kind's cache, only while it can be believed."""
        entry = self._kinds.get(kind)
        return entry.cache if entry and entry.cache and entry.cache.synced else None

    def knows(self, kind: GroupKind) -> bool:
        return self.cache(kind) is not None

    def problem(self, kind: GroupKind) -> str:
        entry = self._kinds.get(kind, _Kind())
        cache = entry.cache
        return entry.problem or (why_unlisted(cache.resource, cache.error) if cache and cache.error else "")

    def is_unserved(self, kind: GroupKind) -> bool:
        return kind in self._kinds and self._kinds[kind].unserved

    def problems(self) -> dict[GroupKind, str]:
        return {kind: problem for kind in self._kinds if (problem := self.problem(kind))}

    @property
    def settled(self) -> bool:
        looking = self._resolving or self._outdated.is_set()
        return not looking and all(self.cache(kind) or self.problem(kind) for kind in self._kinds)

    def get(self, key: ObjectKey) -> Object | None:
        cache = self.cache(key.group_kind)
        return cache.get(key.namespace, key.name) if cache else None

    def keys(self, kind: GroupKind | None = None) -> Iterator[ObjectKey]:
        for each in [kind] if kind else sorted(self._kinds):
            if cache := self.cache(each):
                yield from map(ObjectKey.of, cache.values())

    async def is_deleted(self, key: ObjectKey) -> bool:
        cache = self.cache(key.group_kind)
        if cache is None:
            return False
        if cache.resource.namespaced != bool(key.namespace):
            return True  # No such object can exist, and the request would find another.
        found = await self._hub.get(cache.resource, key.namespace, key.name)
        if found:
            cache.record_reply(found)
        return found is None

    def definition_name(self, kind: GroupKind) -> str:
        cache = self.cache(kind)
        return f"{cache.resource.plural}.{kind.group}" if cache and "." in kind.group else ""

    def stored_under(self, kind: GroupKind) -> tuple[GroupKind, str]:
        return kind, self.definition_name(kind)

    async def revise(self, store: CachingWriter, template: Object, patch: Object) -> bool:
        cache = self.cache(GroupKind.of(template))
        if cache is None:
            return False
        await store.patch(cache, template, patch, locked=True)
        return True

    async def report(self, store: CachingWriter, template: Object, status: Object | None) -> bool:
        cache = self.cache(GroupKind.of(template))
        if cache is None or status is None or "status" not in cache.resource.subresources:
            return False
        return await store.update_status(cache, template, status)

    def relist(self) -> None:
        for entry in self._kinds.values():
            if entry.cache:
                entry.cache.relist()

    def _rescope(self) -> None:
        for entry in self._kinds.values():
            if entry.cache:
                entry.cache.rescope(*self._focus.view.scope_of(entry.cache.resource))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                await wait_for_event(self._outdated, _REDISCOVERY_SECONDS)
                self._resolving = self._outdated.is_set()
                if self._resolving or self.problems():
                    self._outdated.clear()
                    await self._resolve(tasks)
                self._resolving = False

    async def _resolve(self, tasks: asyncio.TaskGroup) -> None:
        kinds = dict(self._kinds)
        try:
            catalog = await self._discovery.refresh()
        except KubeError as error:
            for kind, entry in kinds.items():
                if entry.cache is None:
                    self._set_problem(kind, entry, str(error))
            return
        selected = self._policy_store.policies.kinds()
        for kind, entry in kinds.items():
            resource = template_resource(catalog, kind, selected.get(kind, ()), entry.named)
            certain = catalog.is_certain_about(kind.group)
            if resource and self._focus.view.is_confined and not resource.namespaced:
                self._set_problem(kind, entry, f"the kind {kind} is cluster-wide")
                continue
            if entry.cache and (resource == entry.cache.resource or not certain):
                entry.cache.resource = resource or entry.cache.resource  # Its subresources may have changed.
                continue
            if entry.task:
                entry.task.cancel()
            entry.cache = entry.task = None
            entry.unserved = resource is None and certain
            if resource:
                entry.problem, entry.cache = "", self._new_cache(kind, resource)
                entry.task = tasks.create_task(entry.cache.run())
            else:
                why = "does not serve" if certain else "cannot say whether it serves"
                self._set_problem(kind, entry, f"the hub {why} the kind {kind}")

    def _new_cache(self, kind: GroupKind, resource: Resource) -> Informer:
        def on_change(old: Object | None, new: Object | None) -> None:
            if not cache.own_writes.is_echo(old, new):
                self.on_change(old, new)

        def on_state() -> None:
            if isinstance(cache.error, NotServed):
                self.rediscover()
            self.on_state(kind)

        cache = Informer(self._hub, resource, on_change=on_change, on_state=on_state, trim=trim_template)
        cache.rescope(*self._focus.view.scope_of(resource))
        return cache

    def _set_problem(self, kind: GroupKind, entry: _Kind, problem: str) -> None:
        if entry.problem != problem:
            entry.problem = problem
            self.on_state(kind)
