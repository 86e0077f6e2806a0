"""One run of the engine: both halves, under their Leases, for as long as the caller stays in `running`."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection

from .._api import names
from .._api.kinds.clusters import Observations, is_pulled
from .._api.kinds.hubs import WRAPPED, HubIdentity, UnusableHub
from .._api.kinds.works import Work
from .._api.objects import Object, ObjectKey
from .._api.resources import CLUSTER
from .._fleet.hub_identity import read_identity
from .._fleet.karmada_guard import ensure_karmada_stopped
from .._fleet.write_counts import WriteCounts
from .._interpreters.lua import LuaPool
from .._kube.client import Client
from .._kube.errors import KubeError
from .._planning.clusters.readiness import is_unknown
from .._planning.state.policy_store import PolicyStore
from .._runtime.holder_identity import new_identity
from .._runtime.leader_election import LeaderElector
from .._runtime.workqueue import Priority
from .agent import agent_scopes, agent_settings, expecting_no_agent
from .core.context import Context
from .core.freshness import Freshness
from .core.hub_cache import HubCache
from .core.interpreter_threads import InterpreterThreads
from .core.options import EngineOptions
from .hub.cluster_lifecycle import ClusterLifecycleController
from .hub.events.recorder import EventRecorder
from .hub.taints import Upkeep
from .hub.workload.controller import WorkloadController
from .member.controller import MemberController
from .member.peers import Peers
from .member.supervisor import MemberSupervisor
from .templates.native import NativeTemplates
from .templates.source import TemplateSource
from .templates.wrapped import WrappedTemplates


class Engine:
    def __init__(
        self, hub: Client, identity: HubIdentity, settings: EngineOptions, lua: LuaPool, journal: WriteCounts
    ) -> None:
        hub_cache = HubCache(hub, agent_scopes(settings.agent_for) if settings.agent_for else None, identity.templates)
        self.context = Context(
            hub=hub,
            hub_id=identity.id,
            holder=new_identity(),
            settings=settings,
            hub_cache=hub_cache,
            freshness=Freshness(hub, hub_cache),
            rules=PolicyStore(lua, fresh_since=settings.clock()),
            scripts=InterpreterThreads(),
            journal=journal,
            request_probe=self._request_probe,
            is_measuring=lambda: self.members.is_measuring(),
            has_backlog=lambda kind: self.workload_controller.queue.has_backlog(kind),
        )
        self.lease = LeaderElector(
            hub,
            names.HUB_LEASE,
            self.context.holder,
            self._lease_acquired,
            self._lease_resumed,
            timings=self.context.settings.lease_timings,
        )
        self.workload_controller: WorkloadController = WorkloadController(
            self.context, self.lease, _templates(self.context, identity)
        )
        self.upkeep = Upkeep(self.context, self.lease, self.workload_controller.binding_index)
        self.peers = Peers(self.context, self.lease)
        self.members: MemberSupervisor = MemberSupervisor(self.context, self.peers)
        self.lifecycle = ClusterLifecycleController(self.context, self.lease)
        self.events = EventRecorder(self.context, self.lease, self.workload_controller.binding_index.stored.is_ignored)
        hub_cache.listen(self._replan_stale_works, CLUSTER)

    @property
    def is_converged(self) -> bool:
        """Caches are in sync, nothing is due, and every member's state is known. Replies have fed our own writes in."""
        hub = self.workload_controller
        return (
            self._is_informed
            and not (hub.queue.due or hub.unwritten or self.upkeep.queue.due)
            and not any(self._awaits_probe(key) for key in hub.handlers.awaited_probes)
            and not [
                controller
                for controller in self.members.controllers.values()
                if not (self._is_settled(controller) and controller.recovery.settled)
            ]
            and self._is_hub_holder_alive
        )

    def has_settled(self, keys: Collection[ObjectKey]) -> bool:
        """Whether these workloads have converged, whatever goes on elsewhere in the fleet."""
        hub = self.workload_controller
        if not self._is_informed or hub.queue.has_urgent or self.upkeep.queue.due:
            return False
        clusters: dict[str, list[str]] = {}
        for key in keys:
            if hub.queue.is_due(key) or key in hub.unwritten or self._awaits_probe(key):
                return False
            plan = hub.plans.get(key)
            # One that fits nowhere may yet fit on a member that has not been heard from.
            for cluster in self.members.controllers if plan and plan.bound.schedule.failed else ():
                clusters.setdefault(cluster, [])
            for work in hub.binding_index.works.get(key, {}).values():
                clusters.setdefault(work.cluster, []).append(work.name)
        # Each is asked, so that their probes are requested together.
        return not [cluster for cluster, works in clusters.items() if not self.has_dispatched(cluster, works)]

    def has_dispatched(self, cluster: str, works: Collection[str]) -> bool:
        controller = self.members.controllers.get(cluster)
        return self.context.hub_cache.synced and (controller is None or self._is_settled(controller, works))

    def has_seen(self, work: Work) -> bool:
        """Whether the Work's status was observed after this run began. If not, a probe is asked for."""
        controller, cluster = self.members.controllers.get(work.cluster), self.context.rules.clusters.get(work.cluster)
        if controller and controller.lease.held:
            return controller.has_swept(work.name)
        if cluster and self.context.freshness.covers(work, cluster):
            return True
        self._ask_holder(work.cluster)
        return False

    def _has_heard_from(self, cluster: str) -> bool:
        self._ask_holder(cluster)
        return cluster in self.context.freshness.since

    def _ask_holder(self, cluster: str) -> None:
        if self.context.hub_cache.lease_observer.holder(names.member_lease(cluster)) not in ("", self.context.holder):
            self.context.freshness.request_probe(cluster)

    @property
    def _is_hub_holder_alive(self) -> bool:
        """Another holder must have renewed the hub's Lease in this run, or have probed a member."""
        holder, lease_observer = self.lease.holder, self.context.hub_cache.lease_observer
        probers = (lease_observer.holder(names.member_lease(name)) for name in self.context.freshness.since)
        return not holder or lease_observer.was_renewed(names.HUB_LEASE) or holder in probers

    def _replan_stale_works(self, old: Object | None, new: Object | None) -> None:
        if old is None or new is None:
            return
        member = new["metadata"]["name"]
        changed = Observations.parse(old).failing_works ^ Observations.parse(new).failing_works
        for key, works in self.workload_controller.binding_index.works.items() if changed else ():
            if member in works and works[member].name in changed:
                self.workload_controller.queue.add(key, Priority.NORMAL)

    @property
    def _is_informed(self) -> bool:
        hub = self.workload_controller
        knows_templates = bool(self.context.settings.agent_for) or hub.templates.settled
        return self.context.hub_cache.synced and knows_templates and not hub.handlers.lingering

    def _request_probe(self, cluster: str) -> None:
        self.members.request_probe(cluster)
        self.lifecycle.request_probe(cluster)
        self._ask_holder(cluster)

    def _awaits_probe(self, key: ObjectKey) -> bool:
        awaited = self.workload_controller.handlers.awaited_probes.get(key, ())
        return any(
            name in self.members.controllers and not self.lifecycle.is_within_grace_period(name) for name in awaited
        )

    def _is_settled(self, controller: MemberController, works: Collection[str] | None = None) -> bool:
        if controller.lease.held:
            busy = controller.queue.due if works is None else any(map(controller.queue.is_due, works))
            return controller.monitor.settled and not (controller.connected and busy)
        stored = self.context.hub_cache[CLUSTER].get("", controller.name)
        if not controller.lease.holder:
            return (
                is_pulled(stored)
                and not self.context.settings.agent_for
                and self.lifecycle.has_verdict(controller.name)
            )
        # Another reconciler serves this member, so its Works' status is all that there is to go by.
        cluster = self.context.rules.clusters[controller.name]
        concerned = [work for work in controller.works if works is None or work.name in works] if cluster.ready else []
        failing = cluster.observations.failing_works
        # A status that was written in this run shows by itself that the holder is alive.
        needs_probe = works is None or not concerned or any(work.name in failing for work in concerned)
        if needs_probe and not self._has_heard_from(controller.name):
            return False
        if cluster.observations.is_changing or is_unknown(stored):
            return False
        return all(work.name in failing or (work.outcome and self.has_seen(work)) for work in concerned)

    def _lease_acquired(self) -> None:
        """What the last holder wrote in its last moments may not have reached a standby's caches."""
        self.context.hub_cache.relist()
        self.workload_controller.templates.relist()

    def _lease_resumed(self) -> None:
        """A hub that is slow to renew a Lease would only be slower if everything were listed again."""
        self.context.hub_cache.announce()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            if not self.context.settings.agent_for:
                await self._start_hub_duties(tasks)
            # An agent's hub half knows no template and holds no Lease, so its queues only drain.
            for part in (self.context.hub_cache, self.workload_controller.queue, self.upkeep.queue, self.members):
                tasks.create_task(part.run())
            tasks.create_task(self.context.freshness.run())
            tasks.create_task(self._resync())
            tasks.create_task(self._watch_for_rivals())

    async def _start_hub_duties(self, tasks: asyncio.TaskGroup) -> None:
        tasks.create_task(self.lease.run())
        await self.lease.tried.wait()
        if self.lease.error:
            raise self.lease.error
        for part in (self.workload_controller.templates, self.lifecycle, self.events):
            tasks.create_task(part.run())
        if self.context.settings.long_running:
            tasks.create_task(self.peers.run())

    async def _resync(self) -> None:
        while True:
            await asyncio.sleep(self.context.settings.resync_interval)
            self.workload_controller.handlers.enqueue_all(Priority.LOW)
            for controller in self.members.controllers.values():
                controller.enqueue_all(Priority.LOW)

    async def _watch_for_rivals(self) -> None:
        while True:
            await asyncio.sleep(self.context.settings.hub_check_interval)
            with contextlib.suppress(KubeError):
                if not self.context.settings.agent_for:
                    await ensure_karmada_stopped(self.context.hub)
                # A hub that was removed and installed again has another ID, and our marks would be wrong.
                if (await read_identity(self.context.hub)).id != self.context.hub_id:
                    raise UnusableHub("The hub was installed anew while the engine ran. Start it again.")


def _templates(context: Context, identity: HubIdentity) -> TemplateSource:
    return WrappedTemplates(context) if identity.templates == WRAPPED else NativeTemplates(context.hub, context.rules)


@contextlib.asynccontextmanager
async def running(hub: Client, settings: EngineOptions, say: Callable[[str], None]) -> AsyncIterator[Engine]:
    """A fault that stops the engine interrupts the caller's block, and is raised from here."""
    settings = settings.timed_by(hub)
    if settings.agent_for:
        settings = await agent_settings(hub, settings.agent_for, settings)
    else:
        with expecting_no_agent():
            await ensure_karmada_stopped(hub)
    identity = await read_identity(hub)
    with LuaPool() as lua:
        engine = Engine(hub, identity, settings, lua, WriteCounts(say))
        try:
            async with asyncio.TaskGroup() as tasks:
                run = tasks.create_task(engine.run())
                yield engine
                await engine.events.flush()
                run.cancel()
        except ExceptionGroup as errors:
            raise _first(errors) from None
        finally:
            engine.context.scripts.close()


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
