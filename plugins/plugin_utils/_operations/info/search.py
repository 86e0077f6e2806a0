"""Finds workloads on a hub, and reports on them from a fresh plan, so that no stale status is believed."""

import asyncio
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field

from ..._api.errors import FlotillaError
from ..._api.kinds.applications import ApplicationName, claimants_of
from ..._api.kinds.wrappers import is_wrapped
from ..._api.objects import GroupKind, Object, ObjectKey, group_of, labels_of
from ..._fleet.hub_view import choose_view
from ..._interpreters.lua import LuaPool
from ..._kube.client import Client
from ..._kube.discovery import Discovery
from ..._planning.application.plan import plan_application
from ..._planning.selection.policies import exclusion_reason
from ..._planning.simulation.planner import OfflinePlanner
from ..._planning.workload.plan import Plan
from ..snapshot import HubSnapshot, read_hub_or_karmada
from .workloads import application_report, unselected_report, workload_report


@dataclass(frozen=True, slots=True)
class WorkloadFilter:
    """Selects workloads. A field that is None matches any."""

    api_version: str | None = None
    kind: str | None = None
    namespace: str | None = None
    name: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    cluster: str | None = None
    application: str | None = None
    """With it, `namespace` is the application's, whose objects may be anywhere."""

    def admits_kind(self, kind: GroupKind) -> bool:
        """An object is the same in every version of its group."""
        in_group = self.api_version is None or group_of(self.api_version) == kind.group
        return in_group and (self.kind is None or self.kind.lower() == kind.kind.lower())

    def _is_in_scope(self, key: ObjectKey, template: Object | None) -> bool:
        if self.application is None:
            return self.namespace in (None, key.namespace)
        return any(map(self.names, claimants_of(template)))

    def names(self, application: ApplicationName) -> bool:
        return application.name == self.application and self.namespace in (None, application.namespace)

    def admits(self, key: ObjectKey, template: Object | None, clusters: Container[str]) -> bool:
        return (
            self.admits_kind(key.group_kind)
            and self._is_in_scope(key, template)
            and self.name in (None, key.name)
            and self.labels.items() <= (labels_of(template) if template else {}).items()
            and (self.cluster is None or self.cluster in clusters)
        )


@dataclass(frozen=True, slots=True)
class Found:
    """The reports on the matching workloads, and the kinds that could not be listed."""

    workloads: list[Object]
    unreadable: Mapping[GroupKind, str]
    applications: list[Object]
    """The reports on those that the filter names."""


async def find_workloads(hub: Client, wanted: WorkloadFilter) -> Found:
    asked_for: set[GroupKind] = set()
    if wanted.kind is not None:
        catalog = await Discovery(hub).refresh()
        asked_for = set(filter(wanted.admits_kind, (resource.group_kind for resource in catalog.resources)))
    hub_snapshot = await read_hub_or_karmada(hub, asked_for, view=await choose_view(hub, [wanted.namespace or ""]))
    unreadable = {kind: why for kind, why in hub_snapshot.coverage.unreadable.items() if wanted.admits_kind(kind)}
    reports, applications = await asyncio.to_thread(_reports, hub_snapshot, wanted)
    if unreadable and not reports:
        raise FlotillaError(f"No workload was found, but not all could be read: {'; '.join(unreadable.values())}")
    return Found([reports[key] for key in sorted(reports)], unreadable, applications)


def _reports(hub_snapshot: HubSnapshot, wanted: WorkloadFilter) -> tuple[dict[ObjectKey, Object], list[Object]]:
    with LuaPool() as lua:
        planner = hub_snapshot.planner(lua, hub_snapshot.clock())
        plans = hub_snapshot.present_plans(planner)
    named = (each for each in planner.snapshot.applications.values() if wanted.names(each.name))
    applications = [application_report(plan_application(each, plans.get, planner.snapshot)) for each in named]
    return dict(_workload_reports(hub_snapshot, planner, plans, wanted)), applications


def _workload_reports(
    hub_snapshot: HubSnapshot, planner: OfflinePlanner, plans: Mapping[ObjectKey, Plan], wanted: WorkloadFilter
) -> Iterator[tuple[ObjectKey, Object]]:
    for key, plan in plans.items():
        is_pruned = plan.bound.membership and plan.bound.membership.is_retired and not plan.workload.works
        if not is_pruned and wanted.admits(key, plan.workload.template, planner.binding_index.presence(plan.binding)):
            yield key, workload_report(plan, planner.snapshot)
    if wanted.kind is None and wanted.name is None:
        return  # Most objects on a hub are no workloads, and nobody asked about them.
    for key, template in planner.templates.items():
        unplanned = (key.group_kind in hub_snapshot.coverage.listed or is_wrapped(template)) and key not in plans
        if unplanned and wanted.admits(key, template, ()) and (wanted.name or not exclusion_reason(template)):
            yield key, unselected_report(template)
