"""Simulates reconciles until nothing changes, assuming that every ready member applies its Works.

One is not enough: an old copy goes only when the new one has arrived, and a dependency only after that.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from ..._api.kinds.applications import Application, ApplicationName
from ..._api.kinds.drift import PAUSED
from ..._api.kinds.works import Health, Report, Withdrawal, Work
from ..._api.objects import Object, ObjectKey, dig
from ..._api.resources import CRD
from ..._api.times import format_micro_time
from ..application.plan import plan_application
from ..state.snapshot import Snapshot
from ..workload.plan import Plan
from .planner import OfflinePlanner

# A move takes three reconciles and its dependencies two more, and a rollout may take the clusters one by one.
_MAX_PASSES = 16
_MORE_FOR_A_CLUSTER = 3
# Each of their waves takes a few.
_TIMES_FOR_APPLICATIONS = 8


@dataclass(frozen=True, slots=True)
class SimulatedResult:
    """One workload's plans, from the first simulated reconcile to the last."""

    first: Plan
    """Made from what the hub holds now."""
    deciding: Plan
    """The one that chose the clusters, and so knows the reasons."""
    last: Plan
    withdrawals: Mapping[str, Withdrawal]
    """What becomes of each copy that is not wanted in the end."""

    @property
    def works(self) -> Mapping[str, Work]:
        """Those that stay."""
        return self.last.rendering.works


def simulate(planner: OfflinePlanner) -> dict[ObjectKey, SimulatedResult]:
    """Leaves `planner` in the state that it reaches."""
    return _converge(planner, planner.plans(), None)


def resume(
    planner: OfflinePlanner, keys: Collection[ObjectKey], settled: Mapping[ObjectKey, Plan]
) -> dict[ObjectKey, SimulatedResult]:
    """Goes on from the `settled` plans of a simulation. Only `keys`, and what they affect, are planned again."""
    return _converge(planner, planner.plans(keys), settled)


def _converge(
    planner: OfflinePlanner, plans: Mapping[ObjectKey, Plan], settled: Mapping[ObjectKey, Plan] | None
) -> dict[ObjectKey, SimulatedResult]:
    outcomes: dict[ObjectKey, SimulatedResult] = {}
    passes = _MAX_PASSES + _MORE_FOR_A_CLUSTER * len(planner.snapshot.clusters)
    for _pass in range(passes * (_TIMES_FOR_APPLICATIONS if planner.snapshot.applications else 1)):
        queued: set[ObjectKey] = set()
        for key, plan in plans.items():
            outcomes[key] = _followed_by(outcomes.get(key), plan)
            works = _carried_out(plan, planner.snapshot)
            planner.store(plan, works)
            if key.group_kind == CRD.group_kind:
                queued.update(*(planner.serve(name, work.manifests[0]) for name, work in works.items() if work.applied))
            # A workload that had no copies has nothing to leave behind.
            is_followed_up = plan.workload.works or plan.bound.membership
            if is_followed_up and (plan.changes_binding or _differ(works, plan.workload.works)):
                queued.update((key,), planner.concerned_by(plan.binding))
        queued = queued or _advance_applications(planner, outcomes, settled)
        if not queued:
            break
        plans = planner.plans(queued)
    return {key: outcomes[key] for key in sorted(outcomes)}


def _advance_applications(
    planner: OfflinePlanner, outcomes: Mapping[ObjectKey, SimulatedResult], settled: Mapping[ObjectKey, Plan] | None
) -> set[ObjectKey]:
    """Returns the workloads to which that is news."""
    plans, affected = {key: outcome.last for key, outcome in outcomes.items()}, set[ObjectKey]()
    applications = list(planner.snapshot.applications.values())
    if settled is not None:
        touched = (each for each in applications if not outcomes.keys().isdisjoint(each.templates))
        plans, applications = {**settled, **plans}, _after_their_prerequisites(touched, planner.snapshot)
    for application in applications:
        plan = plan_application(application, plans.get, planner.snapshot, foreseeing=True)
        stored = {**application.stored, "status": plan.status(planner.snapshot.now)}
        planner.store_application(replace(plan.application, stored=stored))
        if plan.changes_state or dig(application.stored, "status", "clusters") != dig(stored, "status", "clusters"):
            affected.update(application.templates)
    return affected


def _after_their_prerequisites(applications: Iterable[Application], snapshot: Snapshot) -> list[Application]:
    """With those, since an application must not go ahead on a status that is out of date."""
    ordered, unvisited = [], dict(snapshot.applications)

    def visit(names: Iterable[ApplicationName]) -> None:
        for name in names:
            if application := unvisited.pop(name, None):
                visit(application.prerequisites)
                ordered.append(application)

    visit(each.name for each in applications)
    return ordered


def _followed_by(earlier: SimulatedResult | None, plan: Plan) -> SimulatedResult:
    if earlier is None:
        return SimulatedResult(plan, plan, plan, plan.rendering.withdrawals)
    moved = plan.binding.clusters != earlier.last.binding.clusters
    orders = {**earlier.withdrawals, **plan.rendering.withdrawals}
    withdrawals = {cluster: order for cluster, order in orders.items() if cluster not in plan.rendering.works}
    return SimulatedResult(earlier.first, plan if moved else earlier.deciding, plan, withdrawals)


def _differ(after: Mapping[str, Work], before: Mapping[str, Work]) -> bool:
    return after.keys() != before.keys() or any(work is not before[cluster] for cluster, work in after.items())


def _carried_out(plan: Plan, snapshot: Snapshot) -> dict[str, Work]:
    stored, writes = plan.workload.works, plan.writes()
    outdated = {work.cluster for work in writes.works}
    works = {}
    for cluster, wanted in plan.rendering.works.items():
        present = stored.get(cluster)
        if present and cluster not in outdated:
            works[cluster] = _applied(present, present, snapshot) if is_awaited(present, snapshot) else present
        elif present and present.pause_at(snapshot.now):
            works[cluster] = replace(wanted, stored=_held_back(present))
        elif snapshot.is_ready(cluster) and not wanted.suspended:
            works[cluster] = _applied(wanted, present, snapshot)
        else:
            works[cluster] = replace(wanted, stored={})
    for cluster in plan.rendering.withdrawals:
        if not snapshot.is_ready(cluster):
            works[cluster] = stored[cluster]
            if decision := writes.withdrawals.get(cluster):
                works[cluster] = decision.recorded_in(stored[cluster])
    return works


def is_awaited(work: Work, snapshot: Snapshot) -> bool:
    """Whether its member can apply it, and has not tried yet. One that it refused will most likely be refused again."""
    return work.outcome is None and snapshot.is_ready(work.cluster) and not work.suspended


def _held_back(present: Work) -> Object:
    paused = {"type": "Applied", "status": "False", "reason": PAUSED, "message": "it is paused on the member"}
    return {"metadata": {}, "status": {**present.stored["status"], "conditions": [paused]}}


def _applied(work: Work, present: Work | None, snapshot: Snapshot) -> Work:
    previous = (present.report if present else None) or Report({})
    if previous.incarnation != work.incarnation:
        previous = Report(previous.identifier, incarnation=work.incarnation)
    report = replace(previous, health=Health.HEALTHY, health_since=format_micro_time(snapshot.now))
    status = {"conditions": [{"type": "Applied", "status": "True"}], "manifestStatuses": [report.to_json()]}
    return replace(work, stored={"metadata": {}, "status": status})
