"""Step two of a plan: the binding that is wanted. It runs no script, so the engine decides one workload at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..._api import names
from ..._api.conditions import Condition
from ..._api.kinds.bindings import Binding, BindingName
from ..._api.kinds.placement import Placement
from ..._api.kinds.rollouts import Strategy
from ..._api.objects import Object, ObjectKey, dig, labels_of, reference_to
from ..features.dependencies import dependencies_in_use, dependents_of, inherited_terms, requirers
from ..features.failover.eviction import Failover
from ..features.jobs import division_warnings, finished_runs, with_forgotten_run
from ..features.retained_replicas import members_counts, retaining_clusters, scale_target, taking_over
from ..features.rollout.revisions import Staging, stage
from ..features.rollout.stages import idle_stages
from ..features.scheduling import Schedule, Scheduler
from ..features.unclaimed import abandon, is_abandoned
from ..state.binding_index import Ledger
from ..state.claim import Claim, Facts
from ..state.incarnations import first_run_of, incarnation_of
from ..state.member_status import copy_on
from ..state.rejections import blocking_rejection
from ..state.requeue import Waits
from ..state.snapshot import Workload, World

FIELDS_IGNORED = "FieldsIgnored"


@dataclass(frozen=True, slots=True)
class Bound:
    binding: Binding
    schedule: Schedule = field(default_factory=Schedule)
    staging: Staging = field(default_factory=Staging)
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


def is_concerned(workload: Workload, world: World, ledger: Ledger) -> bool:
    """Most objects of a watched kind are none of our business, and cost no more than this."""
    template = workload.template
    if workload.binding or template is None:
        return workload.binding is not None
    return bool(world.policies.select(template, None) or dependents_of(workload.key, template, ledger))


def bind(
    workload: Workload,
    template: Object,
    claim: Claim,
    facts: Facts,
    world: World,
    ledger: Ledger,
    *,
    may_evict: bool,
    confirmed: bool = False,
) -> Bound:
    """`confirmed` lets removals go ahead that are held for a person to confirm."""
    present = workload.binding or _first_binding(workload, template, claim, ledger)
    if rejection := blocking_rejection(present, world):
        return set_aside(present, rejection)
    dependents = dependents_of(workload.key, template, ledger)
    attached = claim.policy is None and not present.clusters
    binding = replace(
        present,
        resource={**reference_to(template), "uid": template["metadata"].get("uid", "")},
        claim=claim.policy,
        terms=inherited_terms(dependents, workload.binding) if attached else claim.terms,
        activated_for=claim.activated_for,
        required_by=requirers(dependents, workload.binding, ledger),
        scales=scale_target(workload),
        unclaimed_since="" if claim.policy or attached else present.unclaimed_since,
        template_deleted=False,
        incarnation=incarnation_of(workload),
        first_run=first_run_of(workload),
        finished=finished_runs(workload),
    )
    waiting = Schedule()
    if is_abandoned(binding):
        fate = abandon(binding, workload, ledger, world.now, confirmed=confirmed)
        claim = replace(claim, hold=fate.condition, in_doubt=fate.in_doubt)
        binding, waiting = fate.binding, Schedule(wake_at=fate.wake_at)
    divided_in_vain = tuple(division_warnings(workload, binding, divided=claim.placement.divided))
    conditions = _conditions(replace(claim, warnings=claim.warnings + divided_in_vain), facts, world, attached)
    if facts.error:
        return Bound(binding, waiting, frozen=binding.targets, conditions=conditions, in_doubt=claim.in_doubt)
    if claim.hold:
        staying = {name: count for name, count in binding.clusters.items() if not world.is_leaving(name)}
        binding = replace(binding, clusters=staying)
        return Bound(binding, waiting, frozen=frozenset(staying), conditions=conditions, in_doubt=claim.in_doubt)
    binding = _with_facts(binding, workload, template, claim, facts, world)

    retaining = retaining_clusters(workload, template, world, ledger) if facts.replicas else frozenset()
    if retaining:
        retaining -= taking_over(workload, binding)
    counts = members_counts(workload, binding.clusters, retaining) if claim.placement.divided else None
    if counts is not None:
        binding = replace(binding, clusters=counts, replicas=sum(counts.values()))
    scheduler = Scheduler(workload, claim.placement, world, ledger)
    waits = Waits(world, workload.works)
    binding, schedule = Failover(workload, facts, world, scheduler, waits).schedule(binding, may_evict=may_evict)
    binding = with_forgotten_run(binding, workload)
    binding, staging = stage(binding, workload, template, facts, world, waits)
    follows = counts is not None and facts.replicas is not None and facts.replicas.count != binding.replicas
    return Bound(
        binding,
        replace(schedule, wake_at=min(waits.timers, default=None), awaited_probes=frozenset(waits.probes)),
        staging,
        frozen=frozenset(name for name, revision in staging.behind.items() if revision is None),
        retaining=retaining - taking_over(workload, binding) if schedule.evicted else retaining,
        template_replicas=binding.replicas if follows else None,
        conditions=conditions,
    )


def unbind(binding: Binding) -> Bound:
    """The record that a template is deleted, which is all that its Works' removal needs from then on."""
    emptied = replace(binding, clusters={}, evictions=(), required_by=(), reserved={}, reserved_at="", progress=None)
    return Bound(replace(emptied, surplus={}, template_deleted=True))


def hold(binding: Binding, why: Condition) -> Bound:
    """Leave everything as it is, while the template's fate is not certain."""
    return Bound(binding, frozen=binding.targets, conditions=(why,), in_doubt=True)


def set_aside(binding: Binding, why: Condition) -> Bound:
    return replace(hold(binding, why), set_aside=True)


def _first_binding(workload: Workload, template: Object, claim: Claim, ledger: Ledger) -> Binding:
    """Works that outlived their binding say where the workload is, so that it does not move."""
    running = {
        name: work.replicas or 0 for name, work in workload.works.items() if not (work.withdrawal or work.dependency)
    }
    return Binding(_free_name(workload.key, ledger), reference_to(template), clusters=running if claim.policy else {})


def _free_name(key: ObjectKey, ledger: Ledger) -> str:
    *preferred, unique = names.binding_names(key)
    return next((name for name in preferred if not ledger.is_taken(BindingName(key.namespace, name))), unique)


def _with_facts(
    binding: Binding, workload: Workload, template: Object, claim: Claim, facts: Facts, world: World
) -> Binding:
    copies = (copy_on(cluster, workload, world, facts.digest) for cluster in workload.works)
    in_use = dependencies_in_use(facts.dependencies, binding, copies)
    return replace(
        binding,
        replicas=facts.replicas.count if facts.replicas else None,
        requirements=(facts.replicas.requirements or None) if facts.replicas else None,
        components=facts.components,
        affinity_groups=_affinity_groups(claim.placement, template),
        dependencies=in_use if binding.terms.propagate_deps else (),
        known_as=binding.uid if in_use and binding.terms.propagate_deps else "",
    )


def _affinity_groups(placement: Placement, template: Object) -> dict[str, str]:
    labels = labels_of(template)
    keys = {"affinityGroup": placement.affinity_label, "antiAffinityGroup": placement.anti_affinity_label}
    return {relation: f"{key}={labels[key]}" for relation, key in keys.items() if key in labels}


def _uncounted_needs(placement: Placement, facts: Facts) -> Iterator[str]:
    if not placement.needs_capacity:
        return
    if facts.replicas and dig(facts.replicas.requirements, "nodeClaim"):
        yield "replicaRequirements.nodeClaim is ignored: room is counted on all nodes, whichever the pods may run on"
    if facts.components:
        yield "the needs of spec.components are ignored: room is counted for replicas only"


def _conditions(claim: Claim, facts: Facts, world: World, attached: bool) -> tuple[Condition, ...]:
    conditions = []
    if claim.hold and not attached:
        conditions.append(claim.hold)
    if facts.error:
        conditions.append(Condition("Interpreted", False, "InterpreterFailed", facts.error))
    rollout = claim.terms.extensions.get("rollout") if claim.policy else None
    idle = idle_stages(Strategy.parse(rollout), world) if rollout else ()
    if warnings := (*claim.warnings, *facts.warnings, *_uncounted_needs(claim.placement, facts), *idle):
        conditions.append(Condition(FIELDS_IGNORED, True, "NotImplemented", "; ".join(warnings)))
    return tuple(conditions)
