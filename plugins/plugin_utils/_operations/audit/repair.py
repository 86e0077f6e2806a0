"""Repairs what an audit found. It deletes only what it counted beforehand."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace

from ..._api import names
from ..._api.errors import FlotillaError
from ..._api.resources import WORK
from ..._fleet.hub_queries import read_bindings, search_templates
from ..._fleet.karmada_guard import ensure_karmada_stopped
from ..._fleet.residuals import ResidualCollector
from ..._fleet.write_counts import WriteCounts
from ..._kube.client import Client
from ..._planning.audit.finding import Finding, FindingType, StatusLink
from ..._planning.audit.repair_plan import PlannedRemoval, RepairOptions, removals
from ..._planning.simulation.converge import simulate
from ..._planning.simulation.hub_controllers import simulate_hub_controllers
from ..._planning.simulation.planner import OfflinePlanner
from ..._runtime.holder_identity import new_identity
from ..._runtime.leader_election import LeaderElector, contending
from ..run.runner import Runner
from .collect import Audit, Auditor


@dataclass(frozen=True, slots=True)
class RepairPlan:
    """What a repair would remove, worked out before any write."""

    audit: Audit
    removals: Sequence[PlannedRemoval]
    spared: Sequence[PlannedRemoval]
    """Those that need remove_orphans or remove_protected_kinds, which was not set."""

    @property
    def deletions(self) -> list[PlannedRemoval]:
        return [removal for removal in self.removals if removal.deletes]

    @property
    def addressed(self) -> list[Finding]:
        """The findings that it tries to repair."""
        removed = {removal.place for removal in self.removals}
        spared = {removal.place for removal in self.spared}
        unreachable = {name for name, held in self.audit.result.evidence.members.items() if not held.was_listed}

        def is_addressed(finding: Finding) -> bool:
            is_out_of_reach = finding.place in spared or finding.cluster in unreachable
            if finding.type is FindingType.STUCK_DELETION and is_out_of_reach:
                return False
            return finding.self_healing or finding.place in removed

        return list(filter(is_addressed, self.audit.result.findings))

    def repaired_in(self, after: Audit) -> list[Finding]:
        """A finding that has turned into another, or can no longer be seen, is not repaired."""
        earlier = {finding.identity for finding in self.audit.result.findings}
        remaining = {finding.identity for finding in after.result.findings}
        turned = {
            finding.place
            for finding in after.result.findings
            if finding.identity not in earlier and finding.type is not FindingType.STALE_STATUS
        }

        def was_scanned(finding: Finding) -> bool:
            member_scan = after.result.evidence.members.get(finding.cluster or "")
            about_member = finding.link is StatusLink.CLUSTER
            return member_scan is None or about_member or member_scan.shows(finding.subject.key.group_kind)

        gone = (finding for finding in self.addressed if finding.identity not in remaining)
        return [finding for finding in gone if finding.place not in turned and was_scanned(finding)]


async def plan_repair(auditor: Auditor, audit: Audit, options: RepairOptions) -> RepairPlan:
    snapshot, now = audit.snapshot, math.ceil(auditor.options.timed_by(auditor.hub).clock())
    planner = OfflinePlanner(simulate_hub_controllers(snapshot.objects, now), auditor.lua, now, snapshot.coverage)
    outcomes = await asyncio.to_thread(simulate, planner)
    # While a reconciler runs, the last round may show a residual or an orphan that is only transient.
    standing = {finding.place for finding in audit.result.findings}
    found = [
        removal
        for removal in removals(audit.result, outcomes)
        if not (removal.untracked or removal.orphan) or removal.place in standing
    ]
    allowed = [removal for removal in found if removal.is_allowed(options)]
    return RepairPlan(audit, allowed, [removal for removal in found if not removal.is_allowed(options)])


@dataclass(slots=True)
class Repair:
    """Carries out a RepairPlan, and notes whether it wrote anything."""

    auditor: Auditor
    plan: RepairPlan
    changed: bool = False
    warnings: list[str] = field(default_factory=list)

    async def carry_out(self, timeout: float) -> None:
        """Residuals go last: by then the engine has judged each missing template, and moved what has to move."""
        await ensure_karmada_stopped(self.auditor.hub)
        began = self.auditor.options.timed_by(self.auditor.hub).clock()
        await self._remove_orphan_works()
        await self._converge(timeout)
        clusters = {removal.cluster for removal in self.plan.removals if removal.untracked}
        await asyncio.gather(*(self._remove_residuals(cluster, began) for cluster in sorted(clusters)))

    async def _remove_orphan_works(self) -> None:
        """Marks them for removal, as the hub controllers would if there were a binding."""
        hub = self.auditor.hub
        keys = {removal.key for removal in self.plan.removals if removal.orphan}
        bindings = await read_bindings(hub, {key.namespace for key in keys})
        templates = await search_templates(hub, keys)
        for removal in self.plan.removals:
            key, work = removal.key, removal.orphan
            if work is None or key in bindings or key in templates.found or key.group_kind in templates.unreadable:
                continue
            guard = {"uid": work.stored["metadata"]["uid"]}
            patch = {"metadata": guard, "spec": {"flotilla": {"withdrawal": removal.order.value}}}
            await hub.merge_patch(WORK, work.namespace, work.name, patch)
            self.changed = True

    async def _converge(self, timeout: float) -> None:
        auditor = self.auditor
        counted = frozenset(removal.place for removal in self.plan.removals)
        options = replace(auditor.options, deletable=counted)
        run = await Runner(auditor.hub, options, auditor.display, timeout).converge()
        self.changed |= run.changed
        self.warnings += run.warnings
        if not run.reached:
            self.warnings.append(f"The repair had not converged after {timeout:g} s.\n{run.causes}")

    async def _remove_residuals(self, cluster: str, began: float) -> None:
        auditor, snapshot = self.auditor, self.plan.audit.snapshot
        orders = [
            (each.untracked, each.order) for each in self.plan.removals if each.untracked and each.cluster == cluster
        ]
        write_counts = WriteCounts(auditor.display)
        try:
            # pylint: disable-next=used-before-assignment  # The first context binds it.
            async with auditor.connect(cluster, snapshot) as (member, _catalog), self._fenced(member.client) as writer:
                collector = ResidualCollector(
                    auditor.hub, snapshot.identity.id, member, writer, write_counts, lambda _name: began
                )
                left = await collector.remove(orders)
            self.warnings += (f"{key} stays on {cluster}: {why}" for key, why in left.items())
        except FlotillaError as error:
            self.warnings.append(f"The residuals on {cluster} could not be removed: {error}")
        self.changed |= any(write_counts.counts.values())

    @contextlib.asynccontextmanager
    async def _fenced(self, member: Client) -> AsyncIterator[Client]:
        """Under the member's Lease if that is free. Another holder has no Work for a residual, and so ignores it."""
        lease = LeaderElector(self.auditor.hub, names.member_lease(member.name), new_identity())
        async with contending(lease):
            yield member if lease.holder else member.fenced(lease.check)
