"""The base class of the hub controllers, and the state that they share."""

from collections.abc import Callable
from typing import ClassVar

from ..._api import names
from ..._api.kinds.applications import ApplicationName
from ..._api.kinds.hubs import WRAPPED, HubIdentity
from ..._api.objects import Object, ObjectKey
from ..._api.resources import Resource
from ..._planning.application.plan import ApplicationPlan
from ..._planning.state.binding_index import BindingIndex
from ..._planning.workload.plan import Plan
from ..._runtime.controller import Controller
from ..._runtime.leader_election import LeaderElector
from ..._runtime.workqueue import Priority
from ..._runtime.writer import CachingWriter
from ..core.context import Context
from ..templates.mixed import MixedTemplates
from ..templates.namespaces import HubNamespaces
from ..templates.source import TemplateSource
from ..templates.wrapped import WrappedTemplates


class HubState:
    """What hub controllers share: the Lease, templates, indexes and plans. An agent uses only the index of Works."""

    def __init__(self, context: Context, identity: HubIdentity) -> None:
        self._hub_cache, self._focus, options = context.hub_cache, context.focus, context.options
        # After a renewal that was only late, listing everything again would make a slow hub slower.
        self.lease = LeaderElector(
            context.hub,
            names.HUB_LEASE,
            context.holder,
            self._relist,
            self._hub_cache.notify,
            timings=options.lease_timings,
        )
        self.templates: TemplateSource = (
            WrappedTemplates(context, identity)
            if identity.templates == WRAPPED
            else MixedTemplates(context, identity, self._was_wrapped)
        )
        self.namespaces = HubNamespaces(context, self.templates)
        self.binding_index = BindingIndex(self.templates.get, lambda: context.policy_store.interpreters, options.clock)
        self.plans: dict[ObjectKey, Plan] = {}
        """The latest for each workload."""
        self.unwritten: set[ObjectKey] = set()
        """Workloads that wait for the reconciler that holds the Lease."""
        self.awaited_probes: dict[ObjectKey, frozenset[str]] = {}
        """Workloads that wait for a probe of these members."""
        self.applications: dict[ApplicationName, ApplicationPlan] = {}
        """The latest plan for each. `unwritten` and `awaited_probes` hold applications too."""
        self.on_planned: Callable[[ObjectKey], None] = lambda key: None
        """Hears of each workload whose plan is renewed or dropped."""
        self.is_queued: Callable[[ObjectKey], bool] = lambda key: False
        """Whether a workload waits for its reconcile."""

    def _was_wrapped(self, key: ObjectKey) -> bool:
        binding = self.binding_index.bindings.get(key)
        return binding is not None and binding.wrapped

    def _relist(self) -> None:
        """What the last holder wrote in its last moments may not have reached a standby's caches."""
        if self.lease.tried.is_set():
            self._focus.widen("the last holder of the Lease may have left work in any namespace")
        self._hub_cache.relist()
        self.templates.relist()
        self.namespaces.cache.relist()


class HubController(Controller):
    """A controller that runs under the hub's Lease.

    By default it reconciles the objects of its first watch, and a change in any other enqueues them all.
    """

    needs_whole_hub: ClassVar[bool] = True
    """Whether `_get_if_leading` gives nothing while only one namespace is in view."""

    def __init__(self, context: Context, hub: HubState) -> None:
        super().__init__()
        self._context = context
        self._hub = hub
        self._cache = context.hub_cache
        self._writer = CachingWriter(context.hub.fenced(hub.lease.check))

    async def run(self) -> None:
        await self.queue.run()

    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        if resource != self.watches[0]:
            self.enqueue_all()
        elif new:
            self.queue.add(ObjectKey.of(new))

    def enqueue_all(self, priority: Priority = Priority.HIGH) -> None:
        for obj in self._cache[self.watches[0]].values():
            self.queue.add(ObjectKey.of(obj), priority)

    def _get_if_leading(self, resource: Resource, key: ObjectKey) -> Object | None:
        """None also without the Lease or with a cache that is behind. All keys are enqueued when that changes."""
        sees_enough = self._context.focus.view.is_whole or not self.needs_whole_hub
        may_act = self._cache.synced and self._hub.lease.held and sees_enough
        return self._cache[resource].get(key.namespace, key.name) if may_act else None
