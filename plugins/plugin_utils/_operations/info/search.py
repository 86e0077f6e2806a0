"""Finds workloads on a hub, and reports on them from a fresh plan, so that no stale status is believed."""

import asyncio
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace

from ..._api.errors import FlotillaError
from ..._api.kinds.applications import ApplicationName, claimants_of
from ..._api.kinds.wrappers import is_wrapped
from ..._api.objects import GroupKind, Object, ObjectKey, group_of, labels_of
from ..._api.resources import WRAPPER
from ..._fleet.hub_view import choose_view
from ..._interpreters.lua import LuaPool
from ..._kube.client import Client
from ..._kube.discovery import Discovery
from ..._planning.selection.policies import exclusion_reason
from ..._planning.simulation.planner import OfflinePlanner
from ..._planning.state.snapshot import Snapshot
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
    listed: frozenset[ObjectKey] = frozenset()
    """What that application lists, for the templates that are gone or cannot be read."""

    def admits_kind(self, kind: GroupKind) -> bool:
        """An object is the same in every version of its group."""
        in_group = self.api_version is None or group_of(self.api_version) == kind.group
        return in_group and (self.kind is None or self.kind.lower() == kind.kind.lower())

    def _is_in_scope(self, key: ObjectKey, template: Object | None) -> bool:
        if self.application is None:
            return self.namespace in (None, key.namespace)
        return any(map(self.names, claimants_of(template))) if template else key in self.listed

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
    reports, applications = await asyncio.to_thread(_reports, hub_snapshot, wanted)
    unreadable = _blind_spots(hub_snapshot, wanted, has_found=bool(reports))
    if unreadable and not reports:
        raise FlotillaError(f"No workload was found, but not all could be read: {'; '.join(unreadable.values())}")
    return Found([reports[key] for key in sorted(reports)], unreadable, applications)


def _blind_spots(hub_snapshot: HubSnapshot, wanted: WorkloadFilter, *, has_found: bool) -> dict[GroupKind, str]:
    """A confined view reports from bindings. It needs a template only for its labels, or if that is not placed."""
    coverage = hub_snapshot.coverage
    if coverage.view.is_confined and not wanted.labels and (has_found or wanted.name is None):
        return {}
    return {
        kind: why for kind, why in coverage.unreadable.items() if kind == WRAPPER.group_kind or wanted.admits_kind(kind)
    }


def _reports(hub_snapshot: HubSnapshot, wanted: WorkloadFilter) -> tuple[dict[ObjectKey, Object], list[Object]]:
    with LuaPool() as lua:
        planner = hub_snapshot.planner(lua, hub_snapshot.clock())
        plans = hub_snapshot.present_plans(planner)
    named = [each for each in planner.snapshot.applications.values() if wanted.names(each.name)]
    applications = [application_report(hub_snapshot.application_plan(each, plans, planner.snapshot)) for each in named]
    wanted = replace(wanted, listed=frozenset(key for each in named for key in each.by_key))
    return dict(_workload_reports(hub_snapshot, planner, plans, wanted)), applications


def _workload_reports(
    hub_snapshot: HubSnapshot, planner: OfflinePlanner, plans: Mapping[ObjectKey, Plan], wanted: WorkloadFilter
) -> Iterator[tuple[ObjectKey, Object]]:
    for key, plan in plans.items():
        if not _is_pruned(plan, planner.snapshot) and wanted.admits(
            key, plan.workload.template, planner.binding_index.presence(plan.binding)
        ):
            yield key, workload_report(plan, planner.snapshot)
    if wanted.kind is None and wanted.name is None:
        return  # Most objects on a hub are no workloads, and nobody asked about them.
    for key, template in planner.templates.items():
        unplanned = (key.group_kind in hub_snapshot.coverage.listed or is_wrapped(template)) and key not in plans
        if unplanned and wanted.admits(key, template, ()) and (wanted.name or not exclusion_reason(template)):
            yield key, unselected_report(template)


def _is_pruned(plan: Plan, snapshot: Snapshot) -> bool:
    if plan.workload.works:
        return False
    if plan.workload.template is None:
        return (
            any(each.retires(plan.workload.key) for each in snapshot.applications.values()) and not plan.binding.targets
        )
    return plan.bound.membership is not None and plan.bound.membership.is_retired
