"""Drills outages: what would move, what would be stranded and why, and which survivor would be full."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from ..._api.conditions import ConditionType, find_condition
from ..._api.editing import without
from ..._api.field_errors import listing
from ..._api.kinds.applications import ApplicationName, entry_name
from ..._api.kinds.bindings import Binding
from ..._api.kinds.clusters import Amounts, format_amounts
from ..._api.kinds.works import Health, HealthState, Withdrawal, Work
from ..._api.objects import Object, ObjectKey, dig, reference_to
from ..features.application.together import chooses_members
from ..placement.room import Footprint, Room
from ..placement.room.footprint import total_of
from ..placement.room.millis import to_amounts
from ..state.snapshot import Snapshot
from ..workload.plan import Plan
from .converge import SimulatedResult
from .outage import Outage, failure_domains, tolerated_seconds
from .planner import OfflinePlanner


class Fate(StrEnum):
    """What becomes of a workload that has a copy on a member that goes down."""

    STRANDED = "stranded"
    """It runs nowhere, or without some of its divided replicas."""
    DEGRADED = "degraded"
    """It runs on, with fewer full copies."""
    MOVED = "moved"


class Hindrance(NamedTuple):
    """Why the survivors do not take a workload over."""

    reason: str
    message: str


_NO_FAILOVER = Hindrance("NoFailover", "its policy has neither failover.cluster nor a toleration with a time limit")
_TOLERATED = Hindrance("Tolerated", "its policy tolerates the outage without a time limit")
_STANDALONE = Hindrance("StandaloneWork", "a standalone Work stays on its member")


@dataclass(frozen=True, slots=True)
class Impact:
    """What one outage does to one workload."""

    template: Object
    fate: Fate
    lost: Mapping[str, int]
    gained: Mapping[str, int] = field(default_factory=dict)
    running: int = 0
    """Replicas on the survivors, or copies of a kind that has none."""
    hindrance: Hindrance | None = None
    after_seconds: int = 0
    application: ApplicationName | None = None

    def to_json(self) -> Object:
        return {
            "template": without(self.template, "uid"),
            "application": str(self.application) if self.application else None,
            "lost": dict(self.lost),
            "gained": dict(self.gained),
            "running": self.running,
            **(self.hindrance._asdict() if self.hindrance else {"after_seconds": self.after_seconds}),
        }


@dataclass(frozen=True, slots=True)
class FullMember:
    """A survivor that runs out of room."""

    cluster: str
    shortfall: Amounts
    """What it is sent beyond its room, by placements that do not look at capacity."""
    turned_away: Sequence[ObjectKey]

    def to_json(self) -> Object:
        shortfall = format_amounts(self.shortfall)
        lacking = ", ".join(f"{amount} {resource}" for resource, amount in shortfall.items())
        clauses = [f"it lacks {lacking} for what it is sent, so pods stay pending"] if lacking else []
        clauses += [f"it has no room for {listing(self.turned_away, 3)}"] if self.turned_away else []
        message = "; ".join(clauses) or "what it takes over fits, with no room for another replica"
        return {"cluster": self.cluster, "shortfall": shortfall, "message": message}


@dataclass(frozen=True, slots=True)
class Drill:
    """The outage of one cluster, zone, region or provider."""

    name: str
    down: Sequence[str]
    impacts: Sequence[Impact]
    full: Sequence[FullMember]

    def that_are(self, fate: Fate) -> list[Impact]:
        return [impact for impact in self.impacts if impact.fate is fate]

    def to_json(self) -> Object:
        return {
            "name": self.name,
            "down": list(self.down),
            **{fate.value: [impact.to_json() for impact in self.that_are(fate)] for fate in Fate},
            "full": [member.to_json() for member in self.full],
        }


@dataclass(frozen=True, slots=True)
class Drills:
    """One drill for each failure domain, and what they leave out."""

    scope: str
    results: Sequence[Drill]
    warnings: Sequence[str]
    skipped: Sequence[str] = ()
    """The failure domains for which there was no time."""

    @property
    def why_none(self) -> str:
        return "there is no Cluster" if self.scope == "cluster" else f"no Cluster has a {self.scope}"


def drill_each(
    scope: str,
    planner: OfflinePlanner,
    outcomes: Mapping[ObjectKey, SimulatedResult],
    has_time: Callable[[], bool] = lambda: True,
) -> Drills:
    """`planner` has converged on `outcomes`, and stays as it is. May run Lua."""
    settled = {key: outcome.last for key, outcome in outcomes.items()}
    domains = failure_domains(scope, planner.snapshot.clusters.values())
    running = {key: _running(planner.binding_index.works.get(key, {}), planner.snapshot) for key in settled}
    results = []
    for name, down in domains.items():
        if not has_time():
            break
        aftermath = _Aftermath(Outage.of(down, planner, settled), settled, running)
        impacts = aftermath.impacts()
        results.append(Drill(name, down, list(impacts.values()), list(aftermath.full_members(impacts))))
    return Drills(scope, results, list(_left_out(scope, domains, planner, settled)), list(domains)[len(results) :])


def _left_out(
    scope: str, domains: Mapping[str, Sequence[str]], planner: OfflinePlanner, settled: Mapping[ObjectKey, Plan]
) -> Iterator[str]:
    if spared := sorted(set(planner.snapshot.clusters).difference(*domains.values())):
        yield f"No drill takes down {listing(spared, 5)}: the Cluster has no {scope}."
    if unplanned := sorted(planner.binding_index.works.keys() - settled.keys()):
        yield f"The drills leave out {listing(unplanned, 5)}: the template or the binding was not found."


def _running(works: Mapping[str, Work], snapshot: Snapshot) -> dict[str, int]:
    """Replicas by member. A copy that has failed is no help in an outage, but one that is being updated is."""

    def runs(work: Work) -> bool:
        state = report.state if (report := work.report) else None
        return state is not HealthState.FAILED if work.applied else work.last_health is Health.HEALTHY

    staying = (work for work in works.values() if snapshot.is_ready(work.cluster) and not work.withdrawal)
    return {work.cluster: work.replicas or 0 for work in staying if runs(work)}


class _Aftermath:
    """Compares where the engine has come to rest with where it was."""

    def __init__(
        self, outage: Outage, settled: Mapping[ObjectKey, Plan], running: Mapping[ObjectKey, Mapping[str, int]]
    ) -> None:
        self._outage = outage
        self._settled = settled
        self._running_before = running
        self._snapshot = outage.planner.snapshot
        self._index = outage.planner.binding_index

    def impacts(self) -> dict[ObjectKey, Impact]:
        found = {key: self._impact(key) for key in sorted(self._outage.decisions.keys() & self._settled.keys())}
        for work in self._outage.planner.standalone_works:
            if work.cluster in self._outage.down and not work.terminating:
                impact = Impact(reference_to(work.stored), Fate.STRANDED, {work.cluster: 0}, hindrance=_STANDALONE)
                found[ObjectKey.of(work.stored)] = impact
        return {key: impact for key, impact in found.items() if impact}

    def _impact(self, key: ObjectKey) -> Impact | None:
        before, bound = self._settled[key].binding, self._outage.decisions[key]
        lost = {name: before.clusters.get(name, 0) for name in self._lost_by(before)}
        if not lost:
            return None
        ran = self._running_before[key]
        if key in self._outage.plans:
            runs = _running(self._index.works.get(key, {}), self._snapshot)
        else:
            runs = {name: count for name, count in ran.items() if name not in self._outage.down}
        hindrance = self._hindrance(key) or self._hindrance_to_dependents(key)
        if hindrance is None and not runs:
            hindrance = Hindrance("NoHealthyCopy", "it has failed on the members that remain")
        is_divided = bool(before.replicas) and before.policy_spec.placement.divided
        return Impact(
            template=before.resource,
            fate=Fate.MOVED if hindrance is None else Fate.STRANDED if is_divided or not runs else Fate.DEGRADED,
            lost=lost,
            gained={name: runs[name] - ran.get(name, 0) for name in sorted(runs) if runs[name] > ran.get(name, -1)},
            running=len(runs) if before.replicas is None else sum(runs.values()),
            hindrance=hindrance,
            after_seconds=0 if hindrance else self._delay(key),
            application=bound.membership.name if bound.membership else None,
        )

    def _lost_by(self, binding: Binding) -> list[str]:
        """A run that has finished loses nothing with its member."""
        return sorted(self._outage.down.intersection(binding.targets).difference(binding.finished))

    def _hindrance(self, key: ObjectKey) -> Hindrance | None:
        binding = self._outage.decisions[key].binding
        if not binding.clusters.keys().isdisjoint(self._lost_by(binding)):
            return self._why_it_stays(key)
        plan = self._outage.plans.get(key)
        return _why_not_started(plan, self._snapshot) if plan else None

    def _hindrance_to_dependents(self, key: ObjectKey) -> Hindrance | None:
        stuck = [other for other in self._dependents(key) if self._hindrance(other)]
        return Hindrance("Dependency", f"it stays with {listing(stuck, 3)}") if stuck else None

    def _why_it_stays(self, key: ObjectKey) -> Hindrance:
        bound = self._outage.decisions[key]
        if (leader := self._leader(key)) and (hindrance := self._hindrance(leader)):
            return hindrance._replace(message=f"it stays with {leader}: {hindrance.message}")
        scheduled, policy_spec = bound.schedule.condition, bound.binding.policy_spec
        causes = [bound.schedule.blocked]
        if scheduled is None:  # It is held as it is.
            causes += (each for each in bound.conditions if each.type != ConditionType.FIELDS_IGNORED)
        elif scheduled.reason != "Success":
            causes.append(scheduled)
        if cause := next(filter(None, causes), None):
            return Hindrance(cause.reason, cause.message)
        return _TOLERATED if policy_spec.leaves_tainted_clusters else _NO_FAILOVER

    def _leader(self, key: ObjectKey) -> ObjectKey | None:
        """The other object of its application that decides where it goes."""
        bound = self._settled[key].bound
        application = bound.membership.application if bound.membership else None
        if not (application and application.state and chooses_members(bound.binding.policy_spec.placement)):
            return None
        leader = application.state.location.leader
        others = (other for other in application.templates if other != key and other in self._outage.decisions)
        return next((other for other in others if entry_name(other) == leader), None)

    def _dependents(self, key: ObjectKey) -> list[ObjectKey]:
        """Those for whose sake alone it was on a member that is down."""
        binding = self._settled[key].binding
        needed = self._outage.down - binding.clusters.keys()
        names = (requirer.binding for requirer in binding.required_by if not needed.isdisjoint(requirer.clusters))
        holders = (
            holder
            for holder in map(self._index.holder_of, names)
            if holder and holder in self._settled and holder in self._outage.decisions
        )
        # One that is only a dependency there itself passes nothing on.
        return [holder for holder in holders if not needed.isdisjoint(self._settled[holder].binding.clusters)]

    def _delay(self, key: ObjectKey) -> int:
        """An application's object goes with its leader, and a dependency with the first workload that needs it."""
        bindings = (self._settled[each].binding for each in (self._leader(key) or key, *self._dependents(key)))
        seconds = min(tolerated_seconds(binding, self._outage.down, self._snapshot) for binding in bindings)
        return int(seconds) if seconds < math.inf else 0

    def full_members(self, impacts: Mapping[ObjectKey, Impact]) -> Iterator[FullMember]:
        arrivals: dict[str, list[tuple[Footprint, int]]] = defaultdict(list)
        turned_away: dict[str, list[ObjectKey]] = defaultdict(list)
        for key in sorted(impacts.keys() & self._outage.decisions.keys()):
            bound = self._outage.decisions[key]
            binding = bound.binding
            footprint = Footprint.of(key.namespace, binding.replicas, binding.requirements, binding.components)
            for name, count in impacts[key].gained.items():
                units = binding.units_on(name) if binding.replicas is None else count
                arrivals[name] += [(footprint, units)] if units else []
            for name in bound.schedule.full - self._outage.down if impacts[key].hindrance else ():
                turned_away[name].append(key)
        for name in sorted(arrivals.keys() | turned_away.keys()):
            cluster = self._snapshot.clusters[name]
            room = Room() if cluster.free is None else self._index.room(cluster)
            if turned_away[name] or any(not room.count(footprint) for footprint, _units in arrivals[name]):
                yield FullMember(name, _shortfall(arrivals[name], room), turned_away[name])


def _why_not_started(plan: Plan, snapshot: Snapshot) -> Hindrance | None:
    """It has left the members that are down, but a successor cannot be sent its share."""
    works, binding = plan.workload.works, plan.binding
    for name, obstacle in sorted(plan.rendering.obstacles.items()):
        has_share = name in works and (works[name].replicas or 0) >= binding.clusters.get(name, 0)
        if has_share or not snapshot.is_ready(name):
            continue
        if Withdrawal.PURGE in plan.rendering.withdrawals.values():
            return Hindrance("AwaitingPurge", f"on {name}, {obstacle}")
        application = plan.bound.membership.application if plan.bound.membership and name in plan.bound.held else None
        awaited = dig(find_condition(application.stored, ConditionType.ROLLED_OUT), "message") if application else ""
        return Hindrance("NotStarted", f"on {name}, {obstacle}" + (f" ({awaited})" if awaited else ""))
    return None


def _shortfall(arrivals: Sequence[tuple[Footprint, int]], room: Room) -> Amounts:
    """`room` has the arrivals taken off already, but only of the resources that the member has at all."""
    if room.totals is None:
        return {}
    needs = total_of((pod, count * units) for footprint, units in arrivals for pod, count in footprint.pods)
    lacking = {resource: min(need, -room.totals.get(resource, -need)) for resource, need in needs.items()}
    return to_amounts({resource: amount for resource, amount in lacking.items() if amount > 0})
