"""Previews what the engine would do to the members if some objects were stored on the hub, or deleted."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from .._api.editing import with_value, without
from .._api.errors import MISREAD, InvalidInput, describe
from .._api.kinds.bindings import BindingName
from .._api.kinds.policies import PolicyRef
from .._api.objects import GroupKind, Object, ObjectKey
from .._api.resources import BINDING_KINDS, NAMESPACE, QUOTA
from .._api.times import format_time
from .._api.validation.own_kinds import with_defaults
from .._engine import Pending
from .._fleet.hub_queries import require_members
from .._fleet.member_credentials import MemberCredentials
from .._interpreters.lua import LuaPool
from .._kube.client import Client
from .._kube.errors import Forbidden
from .._planning.features.quotas.assignments import local_key
from .._planning.simulation.autoscalers import Autoscaling, Samples, simulate_autoscalers
from .._planning.simulation.changes import MemberChange, standalone_changes, workload_changes
from .._planning.simulation.converge import SimulatedResult, simulate
from .._planning.simulation.drill import Drills, drill_each
from .._planning.simulation.hub_controllers import simulate_hub_controllers
from .._planning.simulation.namespaces import simulate_namespaces
from .._planning.simulation.planner import Coverage, OfflinePlanner
from .._planning.simulation.quotas import with_assignments
from .._planning.state.admission import Rejection
from .._planning.state.record_index import RecordIndex
from .._planning.state.snapshot import Snapshot
from .._planning.state.view import WHOLE_HUB, View
from .._planning.workload.notices import Notice, concerning, idle_override_notices, warnings_of, workload_notices
from .._runtime.transforms import trim_template
from .member_metrics import read_samples
from .snapshot import HubSnapshot, read_hub

_CONFINED = "With these credentials, no member is asked, and what cluster-wide overrides add is not shown."
_SERVER_METADATA = ("uid", "creationTimestamp", "generation")


@dataclass(frozen=True, slots=True)
class Preview:
    """The simulated result for each workload, and the changes on members that follow."""

    outcomes: Mapping[ObjectKey, SimulatedResult]
    changes: Sequence[MemberChange]
    """By cluster, then by object."""
    snapshot: Snapshot
    coverage: Coverage
    failures: Mapping[ObjectKey, str] = field(default_factory=dict)
    """What could not be planned, and why."""
    rejections: Sequence[Rejection] = ()
    unchecked: Mapping[str, str] = field(default_factory=dict)
    """The members on which its changes could not be dry-run, and why."""
    notices: Sequence[Notice] = ()
    edited_namespaces: frozenset[str] = frozenset()
    drills: Drills | None = None
    """Of every workload, also in a part of the preview: they all compete for the survivors' room."""
    autoscalings: Sequence[Autoscaling] = ()
    is_partial: bool = False
    """Whether it is only about some objects."""

    @classmethod
    def of(
        cls,
        objects: Mapping[ObjectKey, Object],
        coverage: Coverage | None = None,
        clock: Callable[[], float] = time.time,
        namespaces: Mapping[str, Object] | None = None,
        drill: str | None = None,
        samples: Samples | None = None,
    ) -> Self:
        """Blocks, and may run Lua. `namespaces` are the hub's real ones, by name."""
        now = math.ceil(clock())  # A whole second comes back from a stored time unchanged.
        with LuaPool() as lua:
            planner = OfflinePlanner(simulate_hub_controllers(objects, now), lua, now, coverage)
            autoscalings = simulate_autoscalers(planner, samples or {})
            outcomes, snapshot = simulate(planner), planner.snapshot
            changes = [change for outcome in outcomes.values() for change in workload_changes(outcome, snapshot)]
            failures = {key: describe(error) for key, error in planner.failures.items()}
            is_confined = coverage is not None and coverage.view.is_confined  # It cannot see which Works are there.
            for work in () if is_confined else with_assignments(planner.standalone_works, snapshot):
                try:
                    changes += list(standalone_changes(work, snapshot))
                except MISREAD as error:
                    failures[ObjectKey.of(work.stored)] = describe(error)
            drills = drill_each(drill, planner, outcomes) if drill else None
        changes.sort(key=lambda change: (change.cluster, change.key))
        edited, notices = simulate_namespaces(objects, namespaces or {}, outcomes.values(), snapshot)
        notices += workload_notices((outcome.last for outcome in outcomes.values()), snapshot)
        found = cls(outcomes, changes, snapshot, coverage or Coverage(), failures, planner.rejections)
        return replace(found, notices=notices, edited_namespaces=edited, drills=drills, autoscalings=autoscalings)

    @property
    def changed(self) -> bool:
        """Whether a run would write to a member, or record another decision. Status cannot be predicted."""
        decides = any(outcome.first.writes().records_a_decision for outcome in self.outcomes.values())
        decides = decides or any(each.before != each.after for each in self.autoscalings)
        return decides or bool(self.edited_namespaces) or any(not change.delay for change in self.changes)

    @property
    def warnings(self) -> list[str]:
        unknown = {
            f"Templates of the kind {kind} are left out: {why}" for kind, why in self.coverage.unreadable.items()
        }
        unknown |= {f"{key} cannot be planned: {why}" for key, why in self.failures.items()}
        unknown |= {rejection.message for rejection in self.rejections}
        unknown |= {f"What {name} would refuse is not known: {why}" for name, why in self.unchecked.items()}
        if self.coverage.view.is_confined and self.changes:
            unknown.add(_CONFINED)
        scaling = (notice for each in self.autoscalings for notice in each.notices(of_metrics=not self.is_partial))
        return sorted(unknown.union(warnings_of([*self.notices, *scaling])))

    @property
    def refusals(self) -> list[Pending]:
        """What members refused in a dry run, and what they refuse now and would be sent again as it is."""
        return [
            Pending("NotApplied", change.refusal, change.cluster, change.subject, change.refused_for_good)
            for change in self.changes
            if change.refusal
        ] + [
            Pending(
                "NotApplied",
                copy.message,
                copy.cluster,
                without(outcome.last.binding.resource, "uid"),
                work.is_refused_for_good,
            )
            for outcome in self.outcomes.values()
            for copy in outcome.last.summary.copies
            if (work := outcome.last.workload.works.get(copy.cluster))
            and work.is_refused
            and work == outcome.works.get(copy.cluster)
        ]

    @property
    def unplaced(self) -> list[Pending]:
        """The workloads that no cluster would take."""
        plans = (outcome.last for outcome in self.outcomes.values() if outcome.last.bound.schedule.failed)
        return [
            Pending(failure.reason, failure.message, None, without(plan.binding.resource, "uid"))
            for plan in plans
            if (failure := plan.bound.schedule.condition)
        ]

    @property
    def idle_policies(self) -> list[PolicyRef]:
        """The propagation policies that govern none of these workloads."""
        return sorted(self.snapshot.policies.refs - {outcome.last.binding.claim for outcome in self.outcomes.values()})

    def about(self, keys: Iterable[ObjectKey]) -> Self:
        """The part that concerns these workloads and their dependencies. Policies among them bring their warnings."""
        chosen = set(keys)
        for each in self.autoscalings:  # A cron rule comes before the FederatedHPA that it sets.
            chosen |= {each.target} if each.key in chosen else set()
        chosen |= {local_key(key) for key in chosen if key.group_kind == QUOTA.group_kind}
        requirers = {self.outcomes[key].last.binding.full_name for key in chosen & self.outcomes.keys()}
        chosen |= {key for key, outcome in self.outcomes.items() if not requirers.isdisjoint(_requirers(outcome))}
        outcomes = {key: outcome for key, outcome in self.outcomes.items() if key in chosen}
        namespaces = {key.namespace for key in chosen}
        idle = idle_override_notices((outcome.last for outcome in self.outcomes.values()), self.snapshot, chosen)
        kinds = set(_kinds_named_by(chosen, outcomes.values(), self.snapshot))
        unreadable = {kind: why for kind, why in self.coverage.unreadable.items() if kind in kinds}
        return replace(
            self,
            outcomes=outcomes,
            autoscalings=[each for each in self.autoscalings if each.target in chosen],
            is_partial=True,
            coverage=replace(self.coverage, unreadable=unreadable),
            notices=concerning([*self.notices, *idle], chosen),
            changes=[change for change in self.changes if change.key in chosen],
            failures={key: why for key, why in self.failures.items() if key in chosen},
            rejections=[rejection for rejection in self.rejections if rejection.key.namespace in namespaces],
        )

    def on(self, clusters: frozenset[str]) -> Self:
        """The part that a run for these members alone would carry out."""
        require_members(clusters, self.snapshot.clusters)
        return replace(self, changes=[change for change in self.changes if change.cluster in clusters])


async def preview(
    hub: Client,
    stored: Sequence[Object] = (),
    deleted: Sequence[ObjectKey] = (),
    *,
    confirm_deletions: bool = False,
    view: View = WHOLE_HUB,
    drill: str | None = None,
    access: MemberCredentials | None = None,
    measured: Collection[ObjectKey] = (),
) -> Preview:
    """`stored` are best the replies to dry runs, which have the server's defaults. `deleted` counts as confirmed.

    With `access`, FederatedHPAs read the members' metrics: those that concern the objects in `measured`, or else all.
    """
    if drill and view.is_confined:
        raise InvalidInput("A drill moves every namespace's workloads, and these credentials cannot read them all.")
    hub_snapshot = await read_hub(hub, stored, WHOLE_HUB if drill else view)
    objects, confirmed = _without(hub_snapshot.objects, frozenset(deleted), hub_snapshot.clock()), set(deleted)
    if confirm_deletions:
        confirmed |= RecordIndex(objects.values()).bindings.keys()
    ignored = {key: why for key, why in hub_snapshot.coverage.ignored.items() if key not in deleted}
    coverage = replace(hub_snapshot.coverage, confirmed=frozenset(confirmed), ignored=ignored)
    hub_snapshot = replace(hub_snapshot, objects=objects, coverage=coverage)
    namespaces = await _read_namespaces(hub, coverage.view)
    samples: Samples = {}
    if access and not view.is_confined:
        samples = await read_samples(hub, access, objects | {ObjectKey.of(obj): obj for obj in stored}, measured)
    return await asyncio.to_thread(preview_of, hub_snapshot, stored, namespaces, drill, samples)


def preview_of(
    hub_snapshot: HubSnapshot,
    stored: Sequence[Object] = (),
    namespaces: Mapping[str, Object] | None = None,
    drill: str | None = None,
    samples: Samples | None = None,
) -> Preview:
    """Blocks, and may run Lua."""
    objects = dict(hub_snapshot.objects)
    for obj in stored:
        key = ObjectKey.of(obj)
        objects[key] = _as_stored(obj, objects.get(key), hub_snapshot.clock())
    coming = {obj["metadata"]["name"]: obj for obj in stored if GroupKind.of(obj) == NAMESPACE.group_kind}
    namespaces = {**(namespaces or {}), **coming}
    return Preview.of(objects, hub_snapshot.coverage, hub_snapshot.clock, namespaces, drill, samples)


def _kinds_named_by(
    keys: Iterable[ObjectKey], outcomes: Iterable[SimulatedResult], snapshot: Snapshot
) -> Iterator[GroupKind]:
    for key in keys:
        policy = snapshot.policies.get(PolicyRef(key.kind, key.namespace, key.name))
        yield from (selector.group_kind for selector in policy.selectors) if policy else [key.group_kind]
    for outcome in outcomes:
        yield from map(GroupKind.of, outcome.last.binding.dependencies)


async def _read_namespaces(hub: Client, view: View) -> dict[str, Object]:
    """A stand-in for a Work does not say what its namespace was given."""
    if view.is_confined:
        return {}
    try:
        found = await hub.list(NAMESPACE) if view.is_whole else [await hub.get(NAMESPACE, "", view.namespace)]
        return {namespace["metadata"]["name"]: namespace for namespace in filter(None, found)}
    except Forbidden:  # The role of release 0.1.0 may not list them.
        return {}


def _requirers(outcome: SimulatedResult) -> list[BindingName]:
    bindings = filter(None, (outcome.first.workload.binding, outcome.last.binding))
    return [requirer.binding for binding in bindings for requirer in binding.required_by]


def _without(objects: Mapping[ObjectKey, Object], deleted: frozenset[ObjectKey], now: float) -> dict[ObjectKey, Object]:
    """A Namespace takes what is in it, except the bindings, which stay as the record of that.

    A quota stays for its finalizer, until its ResourceQuotas are ordered to go.
    """
    namespaces = {key.name for key in deleted if key.group_kind == NAMESPACE.group_kind}
    kept = {
        key: obj
        for key, obj in objects.items()
        if key not in deleted and (key.namespace not in namespaces or key.group_kind in BINDING_KINDS)
    }
    quotas = (key for key in objects.keys() - kept.keys() if key.group_kind == QUOTA.group_kind)
    deletion = ("metadata", "deletionTimestamp")
    return kept | {key: with_value(objects[key], deletion, format_time(now)) for key in quotas}


def _as_stored(obj: Object, present: Object | None, now: float) -> Object:
    """Adds what a server would, unless one has."""
    known = present["metadata"] if present else {"creationTimestamp": format_time(now)}
    metadata = {**{key: known[key] for key in _SERVER_METADATA if key in known}, **obj["metadata"]}
    status = {"status": present["status"]} if present and "status" in present else {}
    return trim_template({**status, **with_defaults(obj), "metadata": metadata})
