"""Step two of a plan: the binding that is wanted. It runs no script, so the engine decides one workload at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..._api import names
from ..._api.conditions import Condition, ConditionType, find_condition
from ..._api.editing import updated
from ..._api.kinds.applications import owner_of
from ..._api.kinds.bindings import Binding, BindingName, without_namespace
from ..._api.kinds.placement import Placement
from ..._api.kinds.wrappers import is_wrapped_on_native_hub
from ..._api.objects import Object, ObjectKey, dig, labels_of, reference_to
from ..._api.times import format_micro_time
from ..features.application.membership import ApplicationMembership, release
from ..features.application.together import leaving_gracefully, within_application
from ..features.dependencies import dependencies_in_use, dependents_of, inherited_policy, requirers
from ..features.failover.eviction import Failover
from ..features.jobs import division_warnings, finished_runs, with_forgotten_run, with_late_finish
from ..features.priority import prioritize
from ..features.quotas.overall import quota_refusal
from ..features.retained_replicas import (
    is_scaled_by_hand,
    members_counts,
    retaining_clusters,
    scale_target,
    taking_over,
)
from ..features.rollout.revisions import RolloutState, stage
from ..features.rollout.stages import idle_stages
from ..features.scheduling import Schedule, Scheduler
from ..features.unclaimed import expire_unclaimed, is_expiring
from ..state.binding_index import BindingIndex
from ..state.claim import Claim, Interpretation
from ..state.incarnations import first_run_of, incarnation_of
from ..state.member_status import member_status
from ..state.rejections import blocking_rejection
from ..state.requeue import RequeueHints
from ..state.snapshot import Snapshot, Workload

_OF_ITS_SOURCES = (
    *("resource", "incarnation", "wrapped", "first_run", "template_deleted"),
    *("claim", "policy_spec", "activated_for", "unclaimed_since", "required_by"),
)


@dataclass(frozen=True, slots=True)
class BindResult:
    """The binding that is wanted, and what rendering and status need to know of it."""

    binding: Binding
    schedule: Schedule = field(default_factory=Schedule)
    rollout_state: RolloutState = field(default_factory=RolloutState)
    frozen: frozenset[str] = frozenset()
    """Targets that keep their last rendering."""
    retaining: frozenset[str] = frozenset()
    template_replicas: int | None = None
    """Set where the template's count should follow the members' total."""
    conditions: tuple[Condition, ...] = ()
    in_doubt: bool = False
    """The template or the policy may only be missing because a restore left it out."""
    set_aside: bool = False
    """No decision can be made, so nothing but its status is written."""
    unbound: bool = False
    """It is to have no binding yet, so not even a status is written."""
    membership: ApplicationMembership | None = None
    held: Mapping[str, str] = field(default_factory=dict)
    """Targets that its application holds back, and why. They are still scaled."""


def is_managed(workload: Workload, snapshot: Snapshot, binding_index: BindingIndex) -> bool:
    """Most objects of a watched kind are none of our business, and cost no more than this."""
    template = workload.template
    if workload.binding or template is None:
        return workload.binding is not None
    return bool(snapshot.policies.select(template, None) or dependents_of(workload.key, template, binding_index))


def bind(
    workload: Workload,
    template: Object,
    claim: Claim,
    interpretation: Interpretation,
    snapshot: Snapshot,
    binding_index: BindingIndex,
    *,
    may_evict: bool,
    confirmed: bool = False,
) -> BindResult:
    """`confirmed` lets removals go ahead that are held for a person to confirm.

    Where a quota has no room for more replicas, the workload goes on with those that it has. Where it has none for
    larger pods or more clusters, the workload stays as it is.
    """

    def attempt(interpreted: Interpretation) -> tuple[BindResult, Condition | None]:
        bound = _decide(
            workload, template, claim, interpreted, snapshot, binding_index, may_evict=may_evict, confirmed=confirmed
        )
        return bound, quota_refusal(_as_running(workload, bound), bound.binding, snapshot, binding_index)

    bound, refusal = attempt(interpretation)
    if refusal is None:
        return bound
    present, replicas = workload.binding, interpretation.replicas
    if present and present.clusters and replicas and replicas.count > (present.replicas or 0):
        unscaled, again = attempt(replace(interpretation, replicas=replace(replicas, count=present.replicas or 0)))
        if again is None:
            return replace(unscaled, schedule=replace(unscaled.schedule, condition=refusal), template_replicas=None)
    running = _first_binding(workload, template, claim, binding_index).clusters
    first = replace(bound.binding, clusters=running, reserved={}, reserved_at="", placed_for="", progress=None)
    return _unchanged_by(bound, present or first, refusal, snapshot)


def _as_running(workload: Workload, bound: BindResult) -> Binding | None:
    """Replicas that a member's own autoscaler has added run already, so to record them is no growth."""
    present = workload.binding
    if present is None or not (bound.retaining and present.policy_spec.placement.divided):
        return present
    return replace(present, clusters=members_counts(workload, present.clusters, bound.retaining) or present.clusters)


def _unchanged_by(bound: BindResult, present: Binding, refusal: Condition, snapshot: Snapshot) -> BindResult:
    """It keeps what it was given, and so does each member that has it.

    What it records of its template and policy stays up to date, since a deletion goes by that.
    """
    staying = {name: count for name, count in present.clusters.items() if not snapshot.is_leaving(name)}
    binding = replace(present, clusters=staying, **{name: getattr(bound.binding, name) for name in _OF_ITS_SOURCES})
    held = BindResult(binding, Schedule(refusal), frozen=binding.targets, conditions=bound.conditions)
    # Without a membership it holds up its application's release. But one that has left that must still be pruned.
    return _as_released(held, bound.membership) if bound.membership and bound.membership.is_retired else held


def _decide(
    workload: Workload,
    template: Object,
    claim: Claim,
    interpretation: Interpretation,
    snapshot: Snapshot,
    binding_index: BindingIndex,
    *,
    may_evict: bool,
    confirmed: bool,
) -> BindResult:
    present = workload.binding or _first_binding(workload, template, claim, binding_index)
    if rejection := blocking_rejection(present, snapshot):
        return set_aside(present, rejection)
    dependents = dependents_of(workload.key, template, binding_index)
    attached = claim.policy is None and not present.clusters
    binding = replace(
        _with_recovered_state(present, workload, snapshot.now),
        resource={**reference_to(template), "uid": template["metadata"].get("uid", "")},
        claim=claim.policy,
        policy_spec=inherited_policy(dependents, workload.binding) if attached else claim.policy_spec,
        activated_for=claim.activated_for,
        required_by=requirers(dependents, workload.binding, binding_index, snapshot.grants),
        scales=scale_target(workload),
        unclaimed_since="" if claim.policy or attached else present.unclaimed_since,
        template_deleted=False,
        wrapped=is_wrapped_on_native_hub(template),
        incarnation=incarnation_of(workload),
        first_run=first_run_of(workload),
        finished=finished_runs(workload),
        omitted=present.omitted if owner_of(template) else (),
    )
    priority = prioritize(binding, claim, snapshot)
    if priority.hold:
        return BindResult(binding, Schedule(priority.hold), set_aside=True, unbound=True)
    binding = updated(binding, priority=priority.value)
    claim = updated(claim, warnings=claim.warnings + priority.warnings)
    waiting = Schedule()
    if is_expiring(binding):
        expiry = expire_unclaimed(binding, workload, binding_index, snapshot.now, confirmed=confirmed)
        claim = replace(claim, hold=expiry.condition, in_doubt=expiry.in_doubt)
        binding, waiting = expiry.binding, Schedule(timers=expiry.timers)
    division = tuple(division_warnings(workload, binding, divided=claim.placement.divided))
    conditions = _conditions(updated(claim, warnings=claim.warnings + division), interpretation, snapshot, attached)
    if interpretation.error:
        return BindResult(binding, waiting, frozen=binding.targets, conditions=conditions, in_doubt=claim.in_doubt)
    membership = ApplicationMembership.of(workload, template, interpretation, snapshot)
    if claim.hold:
        staying = {name: count for name, count in binding.clusters.items() if not snapshot.is_leaving(name)}
        binding = replace(binding, clusters=staying)
        bound = BindResult(binding, waiting, frozen=frozenset(staying), conditions=conditions, in_doubt=claim.in_doubt)
        return _as_released(bound, membership) if membership and not claim.in_doubt else bound
    binding = _with_interpretation(binding, workload, template, claim, interpretation, snapshot)

    retaining = (
        retaining_clusters(workload, template, snapshot, binding_index) if interpretation.replicas else frozenset()
    )
    if retaining:
        retaining -= taking_over(workload, binding)
    counts = members_counts(workload, binding.clusters, retaining) if claim.placement.divided else None
    seen = binding.replicas if counts is not None and snapshot.conventions else None
    if is_scaled_by_hand(present, seen):
        counts = None
    binding = updated(binding, seen_replicas=seen)
    if counts is not None:
        binding = replace(binding, clusters=counts, replicas=sum(counts.values()))
    binding = with_late_finish(binding, workload)
    scheduler = Scheduler(workload, claim.placement, snapshot, binding_index)
    waits = RequeueHints(snapshot, workload.works)
    chosen = within_application(scheduler, binding, membership) if membership else scheduler
    if isinstance(chosen, Scheduler):
        placed, schedule = Failover(chosen, interpretation, waits).schedule(binding, may_evict=may_evict)
        binding = with_forgotten_run(leaving_gracefully(binding, placed, chosen), workload)
    else:
        binding, schedule = scheduler.staying(binding), Schedule(chosen)
    rollout_state = RolloutState()
    if membership is None:
        binding, rollout_state = stage(binding, workload, template, interpretation, snapshot, waits)
    follows = (
        counts is not None and interpretation.replicas is not None and interpretation.replicas.count != binding.replicas
    )
    bound = BindResult(
        binding,
        updated(schedule, timers=waits.timers, awaited_probes=frozenset(waits.probes)),
        rollout_state,
        frozen=frozenset(name for name, revision in rollout_state.behind.items() if revision is None),
        retaining=retaining - taking_over(workload, binding) if binding.moved_at != present.moved_at else retaining,
        template_replicas=binding.replicas if follows else None,
        conditions=conditions,
    )
    return _as_released(bound, membership) if membership else bound


def _as_released(bound: BindResult, membership: ApplicationMembership) -> BindResult:
    binding, rollout_state, held = release(bound.binding, membership)
    return replace(bound, binding=binding, rollout_state=rollout_state, membership=membership, held=held)


def unbind(binding: Binding) -> BindResult:
    """The record that a template is deleted, which is all that its Works' removal needs from then on."""
    emptied = replace(binding, clusters={}, evictions=(), required_by=(), reserved={}, reserved_at="", progress=None)
    return BindResult(replace(emptied, surplus={}, omitted=(), template_deleted=True))


def hold(binding: Binding, why: Condition) -> BindResult:
    """Leave everything as it is, while the template's fate is not certain."""
    return BindResult(binding, frozen=binding.targets, conditions=(why,), in_doubt=True)


def set_aside(binding: Binding, why: Condition) -> BindResult:
    return replace(hold(binding, why), set_aside=True)


def _first_binding(workload: Workload, template: Object, claim: Claim, binding_index: BindingIndex) -> Binding:
    """Works that outlived their binding say where the workload is, so that it does not move."""
    running = {
        name: work.replicas or 0 for name, work in workload.works.items() if not (work.withdrawal or work.dependency)
    }
    return Binding(
        _free_name(workload.key, binding_index), reference_to(template), clusters=running if claim.policy else {}
    )


def _with_recovered_state(binding: Binding, workload: Workload, now: float) -> Binding:
    """After a typed client's update, which drops `spec.flotilla`."""
    if binding.stored is None or "flotilla" in binding.stored["spec"]:
        return binding
    if workload.works.keys() - binding.targets:  # A move is under way, and its successors must be seen again.
        binding = replace(binding, moved_at=format_micro_time(now))
    if dig(find_condition(binding.stored, ConditionType.SCHEDULED), "reason") != "Success":
        return binding
    group = dig(binding.stored, "status", "schedulerObservingAffinityName", default="")
    return replace(binding, placed_for=binding.policy_spec.placement_digest, affinity_name=group)


def _free_name(key: ObjectKey, binding_index: BindingIndex) -> str:
    *preferred, unique = names.binding_names(key)
    return next((name for name in preferred if not binding_index.is_taken(BindingName(key.namespace, name))), unique)


def _with_interpretation(
    binding: Binding,
    workload: Workload,
    template: Object,
    claim: Claim,
    interpretation: Interpretation,
    snapshot: Snapshot,
) -> Binding:
    copies = (member_status(cluster, workload, snapshot, interpretation.digest) for cluster in workload.works)
    in_use = dependencies_in_use(interpretation.dependencies, binding, copies)
    if interpretation.replicas and binding.replicas is None:
        # Copies that were sent before the replicas were known run all of them, and not none.
        whole = (name for name, work in workload.works.items() if work.replicas is None and name in binding.clusters)
        binding = replace(binding, clusters={**binding.clusters, **dict.fromkeys(whole, interpretation.replicas.count)})
    return updated(
        binding,
        replicas=interpretation.replicas.count if interpretation.replicas else None,
        requirements=without_namespace(interpretation.requirements),
        components=interpretation.components,
        affinity_groups=_affinity_groups(claim.placement, template),
        dependencies=in_use if binding.policy_spec.propagate_deps else (),
        known_as=binding.uid if binding.finished or (in_use and binding.policy_spec.propagate_deps) else "",
    )


def _affinity_groups(placement: Placement, template: Object) -> dict[str, str]:
    labels = labels_of(template)
    keys = {"affinityGroup": placement.affinity_label, "antiAffinityGroup": placement.anti_affinity_label}
    return {relation: f"{key}={labels[key]}" for relation, key in keys.items() if key in labels}


def _conditions(
    claim: Claim, interpretation: Interpretation, snapshot: Snapshot, attached: bool
) -> tuple[Condition, ...]:
    conditions = []
    if claim.hold and not attached:
        conditions.append(claim.hold)
    if interpretation.error:
        conditions.append(Condition(ConditionType.INTERPRETED, False, "InterpreterFailed", interpretation.error))
    rollout = claim.policy_spec.rollout if claim.policy else None
    idle = idle_stages(rollout, snapshot) if rollout else ()
    if warnings := (*claim.warnings, *idle):
        conditions.append(Condition(ConditionType.FIELDS_IGNORED, True, "NotImplemented", "; ".join(warnings)))
    return tuple(conditions)
