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
from .._fleet.karmada_guard import refuse_beside_karmada
from .._fleet.write_counts import Journal
from .._interpreters.lua import LuaPool
from .._kube.client import Client
from .._kube.errors import KubeError
from .._planning.clusters.readiness import is_unknown
from .._planning.state.policy_store import Rules
from .._runtime.holder_identity import new_identity
from .._runtime.leader_election import Lease
from .._runtime.workqueue import Priority
from .agent import agent_scopes, agent_settings, expecting_no_agent
from .core.context import Context
from .core.freshness import Freshness
from .core.hub_cache import Mirror
from .core.interpreter_threads import Scripts
from .core.options import Settings
from .hub.cluster_lifecycle import Silence
from .hub.events.recorder import Events
from .hub.taints import Upkeep
from .hub.workload.controller import HubHalf
from .member.controller import MemberHalf
from .member.peers import Peers
from .member.supervisor import Members
from .templates.native import NativeTemplates
from .templates.source import Templates
from .templates.wrapped import WrappedTemplates

_RIVAL_CHECK = 10.0


class Engine:
    def __init__(self, hub: Client, identity: HubIdentity, settings: Settings, lua: LuaPool, journal: Journal) -> None:
        mirror = Mirror(hub, agent_scopes(settings.agent_for) if settings.agent_for else None, identity.templates)
        self.context = Context(
            hub=hub,
            hub_id=identity.id,
            holder=new_identity(),
            settings=settings,
            mirror=mirror,
            freshness=Freshness(hub, mirror),
            rules=Rules(lua, fresh_since=settings.clock()),
            scripts=Scripts(),
            journal=journal,
            request_probe=self._request_probe,
            is_measuring=lambda: self.members.is_measuring(),
            has_backlog=lambda kind: self.hub_half.queue.has_backlog(kind),
        )
        self.lease = Lease(hub, names.HUB_LEASE, self.context.holder, self._lease_acquired, self._lease_resumed)
        self.hub_half: HubHalf = HubHalf(self.context, self.lease, _templates(self.context, identity))
        self.upkeep = Upkeep(self.context, self.lease, self.hub_half.ledger)
        self.peers = Peers(self.context, self.lease)
        self.members: Members = Members(self.context, self.peers)
        self.silence = Silence(self.context, self.lease)
        self.events = Events(self.context, self.lease, self.hub_half.ledger.stored.is_ignored)
        mirror.listen(self._replan_stale_works, CLUSTER)

    @property
    def is_converged(self) -> bool:
        """Caches are in sync, nothing is due, and every member's state is known. Replies have fed our own writes in."""
        hub = self.hub_half
        return (
            self._is_informed
            and not (hub.queue.due or hub.unwritten or self.upkeep.queue.due)
            and not any(self._awaits_probe(key) for key in hub.triggers.awaited_probes)
            and not [
                half for half in self.members.halves.values() if not (self._is_settled(half) and half.recovery.settled)
            ]
            and self._is_hub_holder_alive
        )

    def has_settled(self, keys: Collection[ObjectKey]) -> bool:
        """Whether these workloads have converged, whatever goes on elsewhere in the fleet."""
        hub = self.hub_half
        if not self._is_informed or hub.queue.has_urgent or self.upkeep.queue.due:
            return False
        clusters: dict[str, list[str]] = {}
        for key in keys:
            if hub.queue.is_due(key) or key in hub.unwritten or self._awaits_probe(key):
                return False
            plan = hub.plans.get(key)
            # One that fits nowhere may yet fit on a member that has not been heard from.
            for cluster in self.members.halves if plan and plan.bound.schedule.failed else ():
                clusters.setdefault(cluster, [])
            for work in hub.ledger.works.get(key, {}).values():
                clusters.setdefault(work.cluster, []).append(work.name)
        # Each is asked, so that their probes are requested together.
        return not [cluster for cluster, works in clusters.items() if not self.has_dispatched(cluster, works)]

    def has_dispatched(self, cluster: str, works: Collection[str]) -> bool:
        half = self.members.halves.get(cluster)
        return self.context.mirror.synced and (half is None or self._is_settled(half, works))

    def has_seen(self, work: Work) -> bool:
        """Whether the Work's status was observed after this run began. If not, a probe is asked for."""
        half, cluster = self.members.halves.get(work.cluster), self.context.rules.clusters.get(work.cluster)
        if half and half.lease.held:
            return half.has_swept(work.name)
        if cluster and self.context.freshness.covers(work, cluster):
            return True
        self._ask_holder(work.cluster)
        return False

    def _has_heard_from(self, cluster: str) -> bool:
        self._ask_holder(cluster)
        return cluster in self.context.freshness.since

    def _ask_holder(self, cluster: str) -> None:
        if self.context.mirror.sightings.holder(names.member_lease(cluster)) not in ("", self.context.holder):
            self.context.freshness.request_probe(cluster)

    @property
    def _is_hub_holder_alive(self) -> bool:
        """Another holder must have renewed the hub's Lease in this run, or have probed a member."""
        holder, sightings = self.lease.holder, self.context.mirror.sightings
        probers = (sightings.holder(names.member_lease(name)) for name in self.context.freshness.since)
        return not holder or sightings.was_renewed(names.HUB_LEASE) or holder in probers

    def _replan_stale_works(self, old: Object | None, new: Object | None) -> None:
        if old is None or new is None:
            return
        member = new["metadata"]["name"]
        changed = Observations.parse(old).failing_works ^ Observations.parse(new).failing_works
        for key, works in self.hub_half.ledger.works.items() if changed else ():
            if member in works and works[member].name in changed:
                self.hub_half.queue.mark(key, Priority.ROUTINE)

    @property
    def _is_informed(self) -> bool:
        hub = self.hub_half
        knows_templates = bool(self.context.settings.agent_for) or hub.templates.settled
        return self.context.mirror.synced and knows_templates and not hub.triggers.lingering

    def _request_probe(self, cluster: str) -> None:
        self.members.request_probe(cluster)
        self.silence.request_probe(cluster)
        self._ask_holder(cluster)

    def _awaits_probe(self, key: ObjectKey) -> bool:
        awaited = self.hub_half.triggers.awaited_probes.get(key, ())
        return any(name in self.members.halves and not self.silence.is_resting(name) for name in awaited)

    def _is_settled(self, half: MemberHalf, works: Collection[str] | None = None) -> bool:
        if half.lease.held:
            busy = half.queue.due if works is None else any(map(half.queue.is_due, works))
            return half.monitor.settled and not (half.connected and busy)
        stored = self.context.mirror[CLUSTER].get("", half.name)
        if not half.lease.holder:
            return is_pulled(stored) and not self.context.settings.agent_for and self.silence.has_verdict(half.name)
        # Another reconciler serves this member, so its Works' status is all that there is to go by.
        cluster = self.context.rules.clusters[half.name]
        concerned = [work for work in half.works if works is None or work.name in works] if cluster.ready else []
        failing = cluster.observations.failing_works
        # A status that was written in this run shows by itself that the holder is alive.
        needs_probe = works is None or not concerned or any(work.name in failing for work in concerned)
        if needs_probe and not self._has_heard_from(half.name):
            return False
        if cluster.observations.is_changing or is_unknown(stored):
            return False
        return all(work.name in failing or (work.outcome and self.has_seen(work)) for work in concerned)

    def _lease_acquired(self) -> None:
        """What the last holder wrote in its last moments may not have reached a standby's caches."""
        self.context.mirror.relist()
        self.hub_half.templates.relist()

    def _lease_resumed(self) -> None:
        """A hub that is slow to renew a Lease would only be slower if everything were listed again."""
        self.context.mirror.announce()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            if not self.context.settings.agent_for:
                await self._start_hub_duties(tasks)
            # An agent's hub half knows no template and holds no Lease, so its queues only drain.
            for part in (self.context.mirror, self.hub_half.queue, self.upkeep.queue, self.members):
                tasks.create_task(part.run())
            tasks.create_task(self.context.freshness.run())
            tasks.create_task(self._resync())
            tasks.create_task(self._watch_for_rivals())

    async def _start_hub_duties(self, tasks: asyncio.TaskGroup) -> None:
        tasks.create_task(self.lease.run())
        await self.lease.tried.wait()
        if self.lease.error:
            raise self.lease.error
        for part in (self.hub_half.templates, self.silence, self.events):
            tasks.create_task(part.run())
        if self.context.settings.long_running:
            tasks.create_task(self.peers.run())

    async def _resync(self) -> None:
        while True:
            await asyncio.sleep(self.context.settings.resync_interval)
            self.hub_half.triggers.mark_all(Priority.SPARE)
            for half in self.members.halves.values():
                half.mark_all(Priority.SPARE)

    async def _watch_for_rivals(self) -> None:
        while True:
            await asyncio.sleep(_RIVAL_CHECK)
            with contextlib.suppress(KubeError):
                if not self.context.settings.agent_for:
                    await refuse_beside_karmada(self.context.hub)
                # A hub that was removed and installed again has another ID, and our marks would be wrong.
                if (await read_identity(self.context.hub)).id != self.context.hub_id:
                    raise UnusableHub("The hub was installed anew while the engine ran. Start it again.")


def _templates(context: Context, identity: HubIdentity) -> Templates:
    return WrappedTemplates(context) if identity.templates == WRAPPED else NativeTemplates(context.hub, context.rules)


@contextlib.asynccontextmanager
async def running(hub: Client, settings: Settings, say: Callable[[str], None]) -> AsyncIterator[Engine]:
    """A fault that stops the engine interrupts the caller's block, and is raised from here."""
    settings = settings.timed_by(hub)
    if settings.agent_for:
        settings = await agent_settings(hub, settings.agent_for, settings)
    else:
        with expecting_no_agent():
            await refuse_beside_karmada(hub)
    identity = await read_identity(hub)
    with LuaPool() as lua:
        engine = Engine(hub, identity, settings, lua, Journal(say))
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
