"""Builds the controllers, and runs them under their Leases for as long as the caller stays in `running`."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from .._api import names, resources
from .._api.kinds.bindings import Binding
from .._api.kinds.hubs import WRAPPED, HubIdentity, UnusableHub
from .._api.resources import CLUSTER, LEASE, WORK
from .._fleet.hub_identity import read_identity
from .._fleet.karmada_guard import ensure_karmada_stopped
from .._fleet.write_counts import WriteCounts
from .._interpreters.lua import LuaPool
from .._kube.client import Client
from .._kube.errors import KubeError
from .._kube.scope import Scope
from .._planning.features.rebalancing import rebalance_request
from .._planning.state.policy_store import PolicyStore
from .._planning.state.view import View
from .._runtime.controller import Permission
from .._runtime.holder_identity import new_identity
from .._runtime.workqueue import Priority
from .._runtime.writer import CachingWriter
from .agent import agent_scopes, agent_settings, index_for_agent, require_no_agent
from .core.context import Context
from .core.focus import Focus
from .core.freshness import Freshness
from .core.hub_cache import HubCache
from .core.interpreter_threads import InterpreterThreads
from .core.options import EngineOptions
from .core.signals import Signals
from .follower import FOLLOWERS, FollowerStatus, follow, follower_scopes
from .hub.application import ApplicationController
from .hub.autoscaling.cron import CronHpaController
from .hub.autoscaling.horizontal import HpaController
from .hub.base import HubController, HubState
from .hub.cluster_finalizer import ClusterFinalizerController
from .hub.cluster_lifecycle import ClusterLifecycleController
from .hub.events.recorder import EventListener, EventRecorder
from .hub.ignored_records import IgnoredRecordController
from .hub.publisher import PublisherController
from .hub.quotas import QuotaController
from .hub.rebalancer import RebalancerController
from .hub.remedies import RemedyController
from .hub.taints import TaintController
from .hub.workload.controller import WorkloadController
from .hub.workload.marks import PolicyMarkController
from .hub.workload.namespaces import NamespaceController
from .member.peers import Peers
from .member.supervisor import MemberSupervisor
from .status import EngineStatus

HUB_CONTROLLERS: tuple[type[HubController], ...] = (
    WorkloadController,  # First: its event handlers update the indexes that the others read.
    ApplicationController,
    NamespaceController,
    PolicyMarkController,
    TaintController,
    RemedyController,
    QuotaController,
    RebalancerController,
    CronHpaController,
    HpaController,
    IgnoredRecordController,
    ClusterLifecycleController,
    ClusterFinalizerController,
    PublisherController,
)
_OPTIONAL = (*resources.OPTIONAL_RESOURCES, resources.WRAPPER)
# What the member controllers, leader election and the event recorder need of the hub.
_PERMISSIONS = (
    Permission([CLUSTER, WORK], ["patch"]),
    Permission([CLUSTER, WORK], ["patch"], "status"),
    Permission([WORK], ["delete"]),
    Permission([resources.EVENT], ["create"]),
    Permission([LEASE], ["create", "patch", "delete"], namespace=names.SYSTEM_NAMESPACE),
    Permission([resources.CONFIG_MAP], ["get"], namespace=names.SYSTEM_NAMESPACE, name=names.HUB_IDENTITY),
)


def hub_scopes() -> list[Scope]:
    """All that a reconciler watches on the hub, but for templates."""
    watched = dict.fromkeys(resource for controller in HUB_CONTROLLERS for resource in controller.watches)
    return [
        *map(Scope, watched),
        Scope(resources.SECRET, names.CREDENTIALS_NAMESPACE),
        Scope(LEASE, names.SYSTEM_NAMESPACE),
    ]


def watched_scopes(view: View) -> list[Scope]:
    """Those without which a task's engine cannot start."""
    scopes = follower_scopes(view) if view.is_confined else hub_scopes()
    return [each for each in scopes if each.resource not in (*_OPTIONAL, *resources.PUBLIC_RESOURCES)]


def hub_permissions() -> list[Permission]:
    """All rights that a reconciler needs on the hub, but for those on templates. They may overlap."""
    reads = (Permission([each.resource], ["get", "list", "watch"], namespace=each.namespace) for each in hub_scopes())
    return [*reads, *(each for controller in HUB_CONTROLLERS for each in controller.permissions), *_PERMISSIONS]


class Engine:
    """The controllers of one process. `status` is all that a caller can see of them."""

    def __init__(self, context: Context, identity: HubIdentity, on_event: EventListener | None) -> None:
        self._context = context
        self._is_agent = bool(context.options.agent_for)
        context.hub_cache.listen(context.namespace_index.record, WORK)
        context.policy_store.conventions = identity.karmada_conventions
        self._hub = hub = HubState(context, identity)
        is_confined = context.focus.view.is_confined
        kinds = () if self._is_agent else FOLLOWERS if is_confined else HUB_CONTROLLERS
        self._controllers = [controller(context, hub) for controller in kinds]
        if is_confined:
            follow(context, hub)
        for controller in self._controllers:
            context.hub_cache.subscribe(controller)
        if self._is_agent:
            index_for_agent(context, hub.binding_index)
        self._peers = Peers(context, hub.lease)
        self._members = MemberSupervisor(context, self._peers, hub.binding_index.stored)
        self._events = EventRecorder(context, hub, on_event)
        self.status = (FollowerStatus if is_confined else EngineStatus)(
            context, hub, self._controllers, self._members.controllers
        )

    async def request_reschedule(self, binding: Binding) -> None:
        """The reply feeds the cache, so the workload is queued when this returns."""
        if binding.stored:
            request = rebalance_request(self._context.options.clock())
            await CachingWriter(self._context.hub).patch(self._context.hub_cache[binding.api], binding.stored, request)

    @contextlib.asynccontextmanager
    async def started(self) -> AsyncIterator[None]:
        try:
            async with asyncio.TaskGroup() as tasks:
                run = tasks.create_task(self._run())
                yield
                await self._events.flush()
                run.cancel()
        except ExceptionGroup as errors:
            raise _first(errors) from None
        finally:
            self._context.threads.close()

    async def _run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            if not self._is_agent:
                await self._start_hub_side(tasks)
            for part in (self._context.hub_cache, self._members, self._context.freshness):
                tasks.create_task(part.run())
            tasks.create_task(self._resync())
            tasks.create_task(self._check_hub())
            tasks.create_task(self._widen_when_overdue())

    async def _start_hub_side(self, tasks: asyncio.TaskGroup) -> None:
        lease = self._hub.lease
        tasks.create_task(lease.run())
        await lease.tried.wait()
        if lease.error:
            raise lease.error
        for controller in self._controllers:
            tasks.create_task(controller.run())
        tasks.create_task(self._hub.templates.run())
        tasks.create_task(self._events.run())
        if self._context.options.long_running:
            tasks.create_task(self._peers.run())

    async def _widen_when_overdue(self) -> None:
        """Other namespaces wait for whoever holds a Lease. And a holder of release 0.1.0 labels no Work."""
        while self._context.focus.is_narrow:
            await asyncio.sleep(self._context.options.narrow_for)
            if self._hub.lease.held or self.status.served_members or self._hub.unwritten:
                self._context.focus.widen("the task takes a while")

    async def _resync(self) -> None:
        while True:
            await asyncio.sleep(self._context.options.resync_interval)
            for controller in self._controllers:
                controller.enqueue_all(Priority.LOW)
            for member in self._members.controllers.values():
                member.enqueue_all(Priority.LOW)

    async def _check_hub(self) -> None:
        while True:
            await asyncio.sleep(self._context.options.hub_check_interval)
            with contextlib.suppress(KubeError):
                if not self._is_agent:
                    await ensure_karmada_stopped(self._context.hub)
                identity = await read_identity(self._context.hub)
                # A hub that was removed and installed again has another ID, so our ownership labels would be wrong.
                if identity.id != self._context.hub_id:
                    raise UnusableHub(
                        "The hub was reinstalled while the engine ran, and has another ID. Run this again."
                    )
                self._follow(identity)

    def _follow(self, identity: HubIdentity) -> None:
        self._hub.templates.follow(identity)
        if identity.karmada_conventions != self._context.policy_store.conventions:
            self._context.policy_store.conventions = identity.karmada_conventions
            self._context.hub_cache.notify()


@contextlib.asynccontextmanager
async def running(
    hub: Client, options: EngineOptions, display: Callable[[str], None], on_event: EventListener | None = None
) -> AsyncIterator[Engine]:
    """An error that stops the engine interrupts the caller's block, and is raised from here."""
    options = options.timed_by(hub)
    if options.agent_for:
        options = await agent_settings(hub, options.agent_for, options)
    else:
        await require_no_agent(hub)
        await ensure_karmada_stopped(hub)
    identity, holder = await read_identity(hub), new_identity()
    optional = [each for each in _OPTIONAL if each != resources.WRAPPER or identity.templates != WRAPPED]
    focus, only = Focus(options.view), agent_scopes(options.agent_for)
    if options.view.is_confined:
        options, only = replace(options, clusters=frozenset()), follower_scopes(options.view)
    hub_cache = HubCache(hub, [*hub_scopes(), Scope(resources.WRAPPER)], only, optional)
    if focus.is_narrow:
        hub_cache.limit_to(focus.view)
        focus.when_widened(lambda: hub_cache.limit_to(focus.view))
    freshness = Freshness(hub, hub_cache, holder)
    with LuaPool() as lua:
        context = Context(
            hub=hub,
            hub_id=identity.id,
            holder=holder,
            options=options,
            hub_cache=hub_cache,
            freshness=freshness,
            policy_store=PolicyStore(lua, fresh_since=options.clock()),
            threads=InterpreterThreads(),
            write_counts=WriteCounts(display),
            signals=Signals(freshness),
            focus=focus,
        )
        engine = Engine(context, identity, on_event)
        async with engine.started():
            yield engine


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
