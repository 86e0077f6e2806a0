"""Schedules a binding: asks `placement` for its clusters, and records the answer in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..._api.conditions import Condition, ConditionType
from ..._api.editing import updated
from ..._api.kinds.bindings import Binding
from ..._api.kinds.placement import Placement
from ..._api.kinds.policy_spec import DEFAULT_SCHEDULER
from ..._api.times import format_micro_time, format_time, parse_time
from ..placement import Decision, PlacementRequest, place
from ..state.binding_index import BindingIndex
from ..state.snapshot import Snapshot, Workload
from .grants import copies_on
from .jobs import finished_condition, is_indivisible, lost_part_condition, would_run_again

_WARY_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Schedule:
    """The result of scheduling one workload, and the timers and changes on which to schedule it again."""

    condition: Condition | None = None
    """`Scheduled`; None when placement was not asked."""
    reasons: Mapping[str, str] = field(default_factory=dict)
    blocked: Condition | None = None
    """Why a failover that is due does not happen."""
    full: frozenset[str] = frozenset()
    """The clusters that lack the room to take it."""
    evicted: tuple[str, ...] = ()
    throttled: bool = False
    watches_fleet: bool = False
    """Whether a change of any member's capacity or reachability could let it move."""
    timers: Mapping[float, str] = field(default_factory=dict)
    """What happens at each time. The workload is requeued at the first."""
    awaited_probes: frozenset[str] = frozenset()

    @property
    def failed(self) -> bool:
        return self.condition is not None and self.condition.holds is False


@dataclass(frozen=True, slots=True)
class Scheduler:
    """Places one workload, and records the result in its binding."""

    workload: Workload
    placement: Placement
    snapshot: Snapshot
    binding_index: BindingIndex
    # The rest is for an object of an application.
    barred: Mapping[str, str] = field(default_factory=dict)
    """Clusters that it must not use, each with the reason."""
    follows: bool = False
    """Another object decides where the application is, and when it fails over."""
    rolling_out: frozenset[str] = frozenset()
    """Clusters on which a release has yet to pass its stages."""

    def skip_condition(self, binding: Binding) -> Condition | None:
        """Why this binding's clusters are not ours to decide now."""
        if binding.policy_spec.scheduler != DEFAULT_SCHEDULER:
            message = f"the scheduler {binding.policy_spec.scheduler} sets spec.clusters"
            return Condition(ConditionType.SCHEDULED, True if binding.clusters else None, "OtherScheduler", message)
        if binding.scheduling_suspended:
            return Condition(
                ConditionType.SCHEDULED, None, "Suspended", "spec.suspension.scheduling is set on the binding"
            )
        # A Cluster that a restore has not brought back yet is no reason to move anything.
        works, known = self.workload.works, self.snapshot.clusters
        if unknown := [name for name in binding.clusters if name not in known and name in works]:
            advice = "join it again, or remove it with `state: absent` and `force`"
            message = f"no Cluster is named {', '.join(unknown)}: {advice}"
            return Condition(ConditionType.SCHEDULED, False, "UnknownCluster", message)
        return None

    def decide(self, binding: Binding, avoid: Mapping[str, str]) -> Decision:
        """Members that lately failed to schedule its replicas get more only if nothing else works."""
        if binding.ceilings and self.snapshot.now < (parse_time(binding.descheduled_at) or 0) + _WARY_SECONDS:
            decision = self.decide_within(binding, avoid, binding.ceilings)
            if decision.clusters is not None:
                return decision
        return self.decide_within(binding, avoid, {})

    def decide_within(
        self, binding: Binding, avoid: Mapping[str, str], ceilings: Mapping[str, int], *, reschedule: bool = False
    ) -> Decision:
        near = [mate.clusters for mate in self.binding_index.group_mates(binding, "affinityGroup") if mate.clusters]
        apart = map(self.binding_index.presence, self.binding_index.group_mates(binding, "antiAffinityGroup"))
        denied = self.snapshot.grants.denied_to(self.workload.key.namespace)
        request = PlacementRequest(
            key=self.workload.key,
            api_version=binding.resource["apiVersion"],
            placement=self.placement,
            replicas=binding.replicas,
            requirements=binding.requirements,
            components=binding.components,
            present=binding.clusters,
            affinity_name=binding.affinity_name,
            placement_changed=binding.placed_for not in ("", binding.policy_spec.placement_digest),
            reschedule=reschedule or wants_rebalance(binding),
            avoid={**self.barred, **avoid},
            near=frozenset(near[0]).intersection(*near[1:]) if near else None,
            apart=frozenset[str]().union(*apart),
            denied=denied,
            tolerated={} if wants_rebalance(binding) else copies_on(denied, self.workload.works),
            ceilings=ceilings,
            indivisible=is_indivisible(self.workload.template),
        )
        return place(request, self.snapshot.fleet, lambda name: self.binding_index.room(self.snapshot.clusters[name]))

    def record(self, binding: Binding, decision: Decision) -> tuple[Binding, Schedule]:
        if would_run_again(binding, decision.clusters):
            staying = self.staying(binding)
            # A part that is lost stays in the binding, or the others would seem to be the whole Job.
            if lost := binding.clusters.keys() - staying.clusters.keys() - binding.finished.keys():
                return binding, Schedule(lost_part_condition(lost))
            return staying, Schedule(finished_condition(binding))
        if decision.clusters is None:
            failure = Condition(ConditionType.SCHEDULED, False, "NoClusterFit", decision.message)
            return self.staying(binding), Schedule(failure, decision.reasons, full=decision.full)
        moves = self._moves(binding, decision.clusters)
        placed = updated(
            self._reserving(binding, decision.clusters),
            clusters=decision.clusters,
            moved_at=format_micro_time(self.snapshot.now) if moves else binding.moved_at,
            placed_for=binding.policy_spec.placement_digest,
            affinity_name=decision.affinity_name,
            rebalanced_at=binding.rebalance_request,
        )
        return placed, Schedule(Condition(ConditionType.SCHEDULED, True, "Success"), decision.reasons)

    def _moves(self, binding: Binding, clusters: Mapping[str, int]) -> bool:
        """As against only growing, or only following the template's replicas down."""
        if not binding.clusters.keys() <= clusters.keys():
            return True
        stored = self.workload.binding
        scales_down = stored is not None and (binding.replicas or 0) < (stored.replicas or 0)
        changes = [count - binding.clusters.get(name, 0) for name, count in clusters.items()]
        return min(changes, default=0) < 0 and (max(changes) > 0 or not scales_down)

    def staying(self, binding: Binding) -> Binding:
        known = self.snapshot.clusters
        staying = {name: count for name, count in binding.clusters.items() if name in known and not known[name].leaving}
        return replace(binding, clusters=staying)

    def _reserving(self, binding: Binding, clusters: Mapping[str, int]) -> Binding:
        if clusters == binding.clusters:
            return binding
        reserved, placed = {}, replace(binding, clusters=clusters)
        for name in clusters:
            added = placed.units_on(name) - binding.units_on(name) + self._still_reserved(binding, name)
            if added > 0:
                reserved[name] = added
        return replace(binding, reserved=reserved, reserved_at=format_time(self.snapshot.now) if reserved else "")

    def _still_reserved(self, binding: Binding, cluster: str) -> int:
        if cluster not in binding.reserved or cluster not in self.snapshot.clusters:
            return 0
        measured = self.snapshot.clusters[cluster].observations.measured or 0
        return binding.reserved[cluster] if self.binding_index.reserved_until(binding, cluster) > measured else 0


def wants_rebalance(binding: Binding) -> bool:
    return binding.rebalance_request not in ("", binding.rebalanced_at)
