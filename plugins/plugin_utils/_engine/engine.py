"""One run of the engine: both halves, under their Leases, for as long as the caller stays in `running`."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection

from .._api import names
from .._api.hubs import WRAPPED, HubIdentity, UnusableHub
from .._api.objects import ObjectKey
from .._api.resources import CLUSTER
from .._interpreters.lua import LuaPool
from .._kube.client import Client
from .._kube.errors import KubeError
from .._planning.rules import Rules
from .agents import agent_scopes, agent_settings, expecting_no_agent, is_pulled
from .context import Context
from .events import Events
from .holders import new_identity
from .hub_half import HubHalf
from .identity import read_identity
from .journal import Journal
from .leases import Lease
from .member_half import MemberHalf
from .members import Members
from .mirror import Mirror
from .native_templates import NativeTemplates
from .peers import Peers
from .queue import Priority
from .rivals import refuse_beside_karmada
from .scripts import Scripts
from .settings import Settings
from .silence import Silence, is_unknown
from .templates import Templates
from .upkeep import Upkeep
from .wrapped_templates import WrappedTemplates

_RIVAL_CHECK = 10.0


class Engine:
    def __init__(self, hub: Client, identity: HubIdentity, settings: Settings, lua: LuaPool, journal: Journal) -> None:
        self.context = Context(
            hub=hub,
            hub_id=identity.id,
            holder=new_identity(),
            settings=settings,
            mirror=Mirror(hub, agent_scopes(settings.agent_for) if settings.agent_for else None, identity.templates),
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
        self.events = Events(self.context, self.lease)

    @property
    def is_converged(self) -> bool:
        """Caches are in sync, nothing is due, and every member's state is known. Replies have fed our own writes in."""
        hub = self.hub_half
        return (
            self._is_informed
            and not (hub.queue.due or hub.unwritten or self.upkeep.queue.due)
            and not any(self._awaits_probe(key) for key in hub.triggers.awaited_probes)
            and all(self._is_settled(half) and half.recovery.settled for half in self.members.halves.values())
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
        return all(self.has_dispatched(cluster, works) for cluster, works in clusters.items())

    def has_dispatched(self, cluster: str, works: Collection[str]) -> bool:
        half = self.members.halves.get(cluster)
        return self.context.mirror.synced and (half is None or self._is_settled(half, works))

    @property
    def _is_informed(self) -> bool:
        hub = self.hub_half
        knows_templates = bool(self.context.settings.agent_for) or hub.templates.settled
        return self.context.mirror.synced and knows_templates and not hub.triggers.lingering

    def _request_probe(self, cluster: str) -> None:
        self.members.request_probe(cluster)
        self.silence.request_probe(cluster)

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
        if cluster.observations.is_changing or is_unknown(stored):
            return False
        concerned = (work for work in half.works if works is None or work.name in works)
        return not cluster.ready or all(work.outcome for work in concerned)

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
