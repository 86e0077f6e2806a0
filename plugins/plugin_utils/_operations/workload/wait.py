"""Runs the engine until what a task stored has converged, or is healthy, and says what stands in the way."""

from collections.abc import Iterable, Iterator

from ..._api import resources
from ..._api.conditions import ConditionType
from ..._api.field_errors import listing
from ..._api.kind_order import ApplyOrder
from ..._api.objects import Object, ObjectKey, dig, reference_to
from ..._engine import Pending
from ..._planning.features.dependencies import dependents_of
from ..._planning.features.grants import is_shut_out
from ..._planning.features.rollout.revisions import has_failed
from ..._planning.features.rollout.stages import is_advancing
from ..._planning.state.member_status import MemberStatus
from ..._planning.workload.plan import Plan
from ..run.health_details import ending_the_wait, unhealthy_copies
from ..run.runner import UNFINISHED, EngineRun, Runner, unfinished_unless
from ..run.scope import AffectedWorkloads, WaitResult
from .apply import GENERATED, ApplyPlan

_UNCLAIMED = "Unclaimed"
_NO_MATCH = "NoMatch"


async def wait_until_ready(runner: Runner, apply_plan: ApplyPlan, *, wait: bool) -> WaitResult:
    """With `wait`, it waits for health as well as for the engine."""
    async with runner.start() as run:
        waiter = ReadyWaiter(run, apply_plan, wait=wait)
        return waiter.result(await run.run_until(waiter.unmet))


class ReadyWaiter:
    """The goal of a task that has stored workloads, and its result."""

    def __init__(self, run: EngineRun, apply_plan: ApplyPlan, *, wait: bool) -> None:
        entries = [write.item for write in apply_plan.writes]
        self._run = run
        self._status = run.status
        self._plans = run.status.plans
        self._wait = wait
        self._templates = {entry.key: entry.body for entry in entries if entry.is_template}
        self._written = {write.item.key: write.item.body for write in apply_plan.needed if write.item.is_template}
        self._given = {entry.key for entry in entries}
        self._quotas = {key for key in self._given if key.group_kind == resources.QUOTA.group_kind}
        self._generated = {entry.key for entry in entries if entry.source == GENERATED}
        self._rebalancer_names = [entry.key.name for entry in entries if entry.order is ApplyOrder.REBALANCER]
        self._policies = [entry.key for entry in entries if entry.order in (ApplyOrder.POLICY, ApplyOrder.OVERRIDE)]
        rules = [
            rule
            for write in apply_plan.writes
            if not write.item.is_template and write.item.key not in self._generated
            for rule in (write.before, write.after)
            if rule
        ]
        self._affected = AffectedWorkloads(run.status, self._templates, rules)
        run.report_on(self._awaited)

    def unmet(self) -> Iterator[Pending]:
        if not self._has_settled():
            yield UNFINISHED
            yield from self._causes(self._affected.own() | self._quotas) if self._wait else ()
        elif self._wait:
            yield from self._unmet_health()

    def _unmet_health(self) -> Iterator[Pending]:
        """One template that no policy places, or one workload that has failed, decides the task's outcome."""
        unapplied = self._status.workloads_pending(self._quotas)
        if misplaced := [*self._misplaced(), *(entry for entry in unapplied if entry.terminal)]:
            yield from ending_the_wait(misplaced)
        elif failed := {key for key in self._awaited() if self._is_hopeless(key) and self._is_unhealthy(key)}:
            first = self._causes(failed)
            rest = [cause for cause in self._causes(set(self._unhealthy()) - failed) if cause not in first]
            yield from ending_the_wait(first + rest)
        elif unapplied or any(self._unhealthy()):
            yield UNFINISHED
            yield from unapplied
            yield from self._causes(self._unhealthy())

    def _has_settled(self) -> bool:
        """No binding shows a rebalancer that the holder of the Lease has yet to see."""
        return self._affected.has_settled() and all(
            dig(rebalancer, "status", "observedGeneration") == rebalancer["metadata"]["generation"]
            for rebalancer in self._rebalancers()
        )

    def _concerned(self) -> set[ObjectKey]:
        return self._affected.all()

    def _rebalancers(self) -> Iterator[Object]:
        return filter(None, (self._status.cached(resources.REBALANCER, "", name) for name in self._rebalancer_names))

    def _is_hopeless(self, key: ObjectKey) -> bool:
        """It has failed, or has a change for a member that its namespace is not granted."""
        if self._has_no_granted_member(key):
            return True
        blocked = self._plans[key].rendering.obstacles if key in self._plans else ()
        return self._has_failed(key) or any(
            cluster in self._status.snapshot().grants.denied_to(key.namespace) for cluster in blocked
        )

    def _has_no_granted_member(self, key: ObjectKey) -> bool:
        plan = self._plans.get(key)
        return bool(plan and plan.bound.schedule.failed and is_shut_out(plan.binding, self._status.snapshot()))

    def _has_failed(self, key: ObjectKey) -> bool:
        """Not while the engine has yet to answer the failure, by halting a rollout or by a failover."""
        plan = self._plans.get(key)
        if plan is None:
            return False
        rollout = plan.bound.rollout_state.condition
        if has_failed(rollout) or is_advancing(rollout):
            return has_failed(rollout)
        return any(self._stays_failed(copy, plan) for copy in plan.summary.copies if copy.has_failed)

    def _stays_failed(self, copy: MemberStatus, plan: Plan) -> bool:
        if copy.current and not copy.finished and self._may_mend(plan.workload.key):
            return False
        fails_over = plan.binding.policy_spec.failover.application and copy.cluster in plan.binding.clusters
        may_move = fails_over and copy.failing and plan.bound.schedule.blocked is None
        return copy.finished or (not may_move and self._status.has_seen(plan.workload.works[copy.cluster]))

    def _may_mend(self, key: ObjectKey) -> bool:
        """Whether the task leaves this workload as it was, and brings something that it may have lacked."""
        return key not in self._written and any(not dig(body, "spec", "template") for body in self._written.values())

    def result(self, unmet: list[Pending]) -> WaitResult:
        keys, settled = self._concerned(), self._has_settled()
        pending = self._status.pending_for(keys)
        if settled:
            # One that was placed before says for itself that it is unclaimed.
            pending += (entry for entry in self._misplaced() if entry.reason != _UNCLAIMED or not self._has_plan(entry))
            pending += self._unmatched()
        ordered = sorted(keys, key=lambda key: (key not in self._templates, key))
        plans = [self._plans[key] for key in ordered if key in self._plans]
        run = self._run.result(settled, pending, unmet if self._wait else (), about=keys | self._given)
        return WaitResult(run, plans, self._status.snapshot())

    def _unmatched(self) -> Iterator[Pending]:
        """What reaches no workload, most likely through a typo in a name."""
        for rebalancer in self._rebalancers():
            for entry in dig(rebalancer, "status", "observedWorkloads", default=()):
                if entry.get("result") == "Failed":
                    yield Pending(_NO_MATCH, "it was not rebalanced: no policy has placed it", None, entry["workload"])
        if self._wait and self._policies and not self._affected.all():
            message = "The task's policies select no template, so there was nothing to wait for"
            yield Pending(_NO_MATCH, f"{message}: {listing(self._policies)}.")

    def _has_plan(self, entry: Pending) -> bool:
        return entry.subject is not None and ObjectKey.from_reference(entry.subject) in self._plans

    def _is_wanted(self, key: ObjectKey) -> bool:
        """By a policy, or as a dependency. It needs no plan, which a failing reconcile may not have left."""
        template = self._status.template(key) or self._templates.get(key)
        if template is None:
            return False
        policy = self._status.snapshot().policies.select(template)
        return policy is not None or bool(dependents_of(key, template, self._status.binding_index))

    def _awaited(self) -> set[ObjectKey]:
        """A task that holds only policies waits for the workloads that they govern."""
        return self._affected.own() or self._affected.all()

    def _unhealthy(self) -> Iterator[ObjectKey]:
        return filter(self._is_unhealthy, self._awaited())

    def _is_unhealthy(self, key: ObjectKey) -> bool:
        plan = self._plans.get(key)
        return not (plan and self._is_healthy(plan)) and self._is_wanted(key)

    def _is_healthy(self, plan: Plan) -> bool:
        """A dependency also stays beside an old copy that has yet to go, perhaps on a member that is down."""
        template = plan.workload.template
        if any(self._status.stale_status_pending(plan.workload.works.values())) or any(self._unobserved(plan)):
            return False
        if plan.summary.holds(ConditionType.HEALTHY) or plan.binding.claim or template is None:
            return plan.summary.holds(ConditionType.HEALTHY) and not any(unhealthy_copies(plan))
        dependents = dependents_of(plan.workload.key, template, self._status.binding_index)
        needed_on = frozenset[str]().union(*(dependent.targets for dependent in dependents))
        return bool(needed_on) and needed_on <= {copy.cluster for copy in plan.summary.copies if copy.healthy}

    def _unobserved(self, plan: Plan) -> Iterator[Pending]:
        works = (work for cluster, work in plan.workload.works.items() if cluster in plan.binding.targets)
        return self._status.unobserved_pending(works)

    def _misplaced(self) -> Iterator[Pending]:
        for key, template in self._templates.items():
            claim = self._plans[key].binding.claim if key in self._plans else None
            if claim is None and not (self._serves_the_hub(key) or self._is_wanted(key)):
                message = "no policy selects it; give the task a placement or a PropagationPolicy"
                yield Pending(_UNCLAIMED, message, None, reference_to(template))
            elif claim and self._generated and claim.key not in self._generated:
                message = f"placement has no effect, because {claim} outranks it"
                yield Pending("Outranked", message, None, reference_to(template))

    def _serves_the_hub(self, key: ObjectKey) -> bool:
        """Such an object is of use even if it goes to no member."""
        if key.group_kind == resources.PRIORITY_CLASS.group_kind:
            return key.name in self._status.snapshot().policies.priority_class_names
        return key.group_kind == resources.NAMESPACE.group_kind

    def _causes(self, unhealthy: Iterable[ObjectKey]) -> list[Pending]:
        keys = sorted(unhealthy)
        plans = [self._plans[key] for key in keys if key in self._plans]
        causes = [cause for plan in plans for cause in (*unhealthy_copies(plan), *self._unobserved(plan))]
        return self._status.pending_for(keys) + causes or unfinished_unless(not keys)
