"""Reads the hub and the members, and reports where they differ. It writes nothing, and takes no Lease."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from ..._api import names
from ..._api.errors import FlotillaError, InvalidInput
from ..._api.field_errors import counted
from ..._api.kinds.clusters import is_pulled
from ..._api.kinds.karmada import WORK_ID_LABEL
from ..._api.kinds.works import Work
from ..._api.objects import Object, ObjectKey
from ..._api.resources import CLUSTER, LEASE
from ..._engine import EngineOptions
from ..._fleet.hub_queries import require_members, search_templates
from ..._fleet.karmada_guard import is_karmadas_lease
from ..._fleet.member_connection import MemberConnection
from ..._fleet.member_credentials import member_client
from ..._fleet.probe import require_ready
from ..._fleet.scan import scan, scan_labelled
from ..._interpreters.lua import LuaPool
from ..._kube.client import Client
from ..._kube.discovery import Catalog
from ..._planning.audit.agent_checks import agents_scan
from ..._planning.audit.evaluate import AuditResult, Evidence, evaluate, wanted_versions
from ..._planning.audit.finding import still_standing
from ..._planning.audit.member_scan import MemberScan
from ..._planning.audit.residuals import UntrackedObject, made_by_any, untracked_among
from ..._planning.karmada.member_objects import KarmadaObjects
from ..._planning.state.admission import Rejection
from ..._planning.state.snapshot import Snapshot
from ..._runtime.leader_election import live_holder
from ..snapshot import HubSnapshot, read_hub_or_karmada
from .causes import add_causes

# The audit is repeated while a running reconciler is still fixing findings, up to this many times.
_MAX_ROUNDS = 6


@dataclass(frozen=True, slots=True)
class Audit:
    """The findings of an audit, and the hub snapshot that they are based on."""

    snapshot: HubSnapshot
    result: AuditResult
    holder: str = ""
    """A reconciler that held a Lease during the audit."""


@dataclass(frozen=True, slots=True)
class Auditor:
    """Audits a hub and the selected members."""

    hub: Client
    options: EngineOptions
    lua: LuaPool
    display: Callable[[str], None]
    recheck_after: float = 5.0
    agent_max_age: float = 60.0

    async def audit(self) -> Audit:
        """While a reconciler runs, a finding counts only if every round finds it."""
        holder = await self._holder()
        audit = await self._collect()
        holder = await self._holder() or holder
        # Karmada can be told to run without Leases.
        if not (holder or audit.snapshot.identity.is_karmada):
            return audit
        standing = audit.result.findings
        for _round in range(_MAX_ROUNDS - 1):
            if not standing:
                break
            busy = f"{holder} is at work" if holder else "Karmada may be at work"
            self.display(f"{busy}; looking again at {counted(len(standing), 'finding')} in {self.recheck_after:g} s")
            await asyncio.sleep(self.recheck_after)
            audit, before = await self._collect(), standing
            standing = still_standing(before, audit.result.findings)
            if [found.identity for found in standing] == [found.identity for found in before]:
                break
        return Audit(audit.snapshot, replace(audit.result, findings=standing), holder)

    @contextlib.asynccontextmanager
    async def connect(self, name: str, snapshot: HubSnapshot) -> AsyncIterator[tuple[MemberConnection, Catalog]]:
        """Raises unless the member is ready, and is the very cluster that was joined."""
        cluster = _cluster_named(name, snapshot)
        connection = await self.options.access.look_up(self.hub, cluster)
        member = MemberConnection(name, connection, snapshot.identity.id, lambda old, new: None, lambda cache: None)
        try:
            yield member, await require_ready(member.client, member.discovery, cluster)
        finally:
            await member.close()

    async def _holder(self) -> str:
        leases = await self.hub.list(LEASE, names.SYSTEM_NAMESPACE)
        ours = (names.HUB_LEASE, names.MEMBER_LEASE)
        engines = (each for each in leases if each["metadata"]["name"].startswith(ours) or is_karmadas_lease(each))
        return next(filter(None, await asyncio.gather(*(live_holder(self.hub, lease) for lease in engines))), "")

    async def _collect(self) -> Audit:
        snapshot = await read_hub_or_karmada(self.hub)
        planner = snapshot.planner(self.lua, self.options.timed_by(self.hub).clock())
        chosen = self._selected_members(planner.snapshot.clusters.keys())
        plans = await asyncio.to_thread(snapshot.present_plans, planner)
        works = planner.binding_index.stored.works
        self.display(f"the hub has {counted(len(plans), 'workload')}; reading {counted(len(chosen), 'member')}")

        versions = wanted_versions(plans.values(), works)
        read = await asyncio.gather(
            *(self._read(name, snapshot, planner.snapshot, versions.get(name, ())) for name in chosen)
        )
        members = dict(zip(chosen, read, strict=True))
        if snapshot.identity.is_karmada:
            members = {
                name: KarmadaObjects(name, works).for_audit(held, snapshot.identity.id)
                for name, held in members.items()
            }
        rejections = planner.rejections
        untracked_objects = _untracked_objects(members, works, rejections, snapshot.identity.id)
        held_keys = {work.key for work in works if work.key} | {untracked.key for untracked in untracked_objects}
        search = await search_templates(self.hub, held_keys - plans.keys(), snapshot.identity)
        evidence = Evidence(
            hub_id=snapshot.identity.id,
            snapshot=planner.snapshot,
            plans=plans,
            works=works,
            members=members,
            untracked_objects=untracked_objects,
            templates=search.found.union(key for key, plan in plans.items() if plan.workload.template),
            unreadable={**search.unreadable, **snapshot.coverage.unreadable},
            kinds_with_status=snapshot.kinds_with_status,
            rejections=rejections,
            on_karmada=snapshot.identity.is_karmada,
        )
        result = await add_causes(
            await asyncio.to_thread(evaluate, evidence),
            lambda name: member_client(self.hub, _cluster_named(name, snapshot), self.options.access),
        )
        return Audit(snapshot, result)

    def _selected_members(self, clusters: Collection[str]) -> list[str]:
        if self.options.clusters is None:
            return sorted(clusters)
        if not self.options.clusters:
            raise InvalidInput("clusters is empty, so no member would be read. Leave it out to audit all of them.")
        require_members(self.options.clusters, clusters)
        return sorted(self.options.clusters)

    async def _read(
        self, name: str, snapshot: HubSnapshot, fleet: Snapshot, in_full: Collection[tuple[str, str]]
    ) -> MemberScan:
        is_pull_member = is_pulled(_cluster_named(name, snapshot))
        # Karmada's agent does not say how old its reports are.
        if is_pull_member and not snapshot.identity.is_karmada:
            return agents_scan(fleet.clusters[name], fleet.now, self.agent_max_age)
        try:
            async with self.connect(name, snapshot) as (member, catalog):
                if snapshot.identity.is_karmada:
                    return await scan_labelled(member.client, catalog, WORK_ID_LABEL, in_full)
                return await scan(member.client, catalog, snapshot.identity.id, in_full)
        except FlotillaError as error:
            return MemberScan(failure=str(error), was_tried=not is_pull_member)


def _cluster_named(name: str, snapshot: HubSnapshot) -> Object:
    return snapshot.objects[ObjectKey(*CLUSTER.group_kind, "", name)]


def _untracked_objects(
    members: Mapping[str, MemberScan], works: Collection[Work], rejections: Iterable[Rejection], hub_id: str
) -> list[UntrackedObject]:
    rejected = {each.key for each in rejections}
    by_cluster: dict[str, list[Work]] = {}
    for work in works:
        by_cluster.setdefault(work.cluster, []).append(work)
    untracked_objects: list[UntrackedObject] = []
    for name, member_scan in members.items():
        untracked_objects += untracked_among(member_scan.objects.values(), by_cluster.get(name, ()), name, hub_id)
    return [untracked for untracked in untracked_objects if not made_by_any(untracked, rejected)]
