"""The workload controller: one reconcile takes a workload from its template to its Works, and its status back.

Without the Lease it plans all the same and writes nothing. That is how a task sees that the holder is done, and
how a standby is ready to take over.
"""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

from ...._api.conditions import Condition, ConditionType
from ...._api.editing import with_value
from ...._api.errors import FlotillaError
from ...._api.field_errors import by_cluster
from ...._api.kinds.accounts import ACCOUNT
from ...._api.kinds.bindings import Binding
from ...._api.names import SYSTEM_NAMESPACE
from ...._api.objects import Object, ObjectKey
from ...._api.patches import merge_diff
from ...._api.resources import (
    APPLICATION,
    BINDING,
    CLUSTER_BINDING,
    NAMESPACE,
    PRIORITY_CLASS,
    REVISION,
    WORK,
    Resource,
)
from ...._fleet.write_counts import WriteKind
from ...._kube.errors import ApiError, NotFound
from ...._planning.state.claim import Interpretation, resolve
from ...._planning.state.snapshot import Snapshot, Workload
from ...._planning.state.view import View
from ...._planning.workload.account import account_of
from ...._planning.workload.bind import BindResult, bind, is_managed
from ...._planning.workload.plan import Plan, Writes, complete
from ...._planning.workload.render import uses_jinja
from ...._planning.workload.status import binding_status, comparable
from ...._runtime.controller import Permission, Result
from ...._runtime.workqueue import Priority
from ...core.context import Context
from ..base import HubController, HubState
from .dependency_gate import DependencyGate, Wait
from .eviction_limiter import EvictionRateLimiter
from .handlers import EventHandlers
from .marks import MarkWriter
from .missing_template import MissingTemplateCheck
from .priority_gate import PriorityGate
from .scheduling_gate import SchedulingGate
from .writer import PlanWriter

_REQUEUE_SECONDS = 0.2


class WorkloadController(HubController):
    watches = tuple(EventHandlers.BY_RESOURCE)
    permissions = (
        Permission([BINDING, CLUSTER_BINDING, WORK], ["create", "patch", "delete"]),
        Permission([BINDING, CLUSTER_BINDING], ["patch"], "status"),
        Permission([NAMESPACE], ["get", "create"]),
        Permission([PRIORITY_CLASS], ["get", "list", "watch"]),
        Permission([REVISION], ["create", "delete"], namespace=SYSTEM_NAMESPACE),
    )
    workers = 16

    def __init__(self, context: Context, hub: HubState) -> None:
        super().__init__(context, hub)
        context.signals.workload_queue = self.queue
        hub.is_queued = self.queue.is_queued
        self._lease, self._templates, self._binding_index = hub.lease, hub.templates, hub.binding_index
        self._missing_templates = MissingTemplateCheck(context.hub, hub.templates, hub.binding_index, context.options)
        self._priority_gate = PriorityGate(hub)
        self._handlers = EventHandlers(context, hub, self.queue, self._missing_templates, self._priority_gate)
        self._dependency_gate = DependencyGate(hub.templates, hub.binding_index, hub.plans)
        self._scheduling_gate = SchedulingGate(hub.templates, hub.binding_index)
        self._eviction_limiter = EvictionRateLimiter(context.options.eviction_rate)
        self._writes = PlanWriter(context, context.hub.fenced(hub.lease.check), hub.namespaces)
        self._marks = MarkWriter(context, self._writer, hub.templates)

    async def run(self) -> None:
        await self._cache.has_synced.wait()  # Each object of the first lists would cost a reconcile that does nothing.
        await super().run()

    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        EventHandlers.BY_RESOURCE[resource](self._handlers, old, new)

    def enqueue_all(self, priority: Priority = Priority.HIGH) -> None:
        if self._cache.synced:
            index = self._binding_index
            self._handlers.enqueue(sorted({*index.bindings, *index.works, *self._templates.keys()}), priority)

    def is_idle(self, workloads: Collection[ObjectKey] | None = None) -> bool:
        if not self._templates.settled or self._handlers.lingering:
            return False
        if workloads is None:
            return not (self.depth or self._hub.unwritten)
        is_busy = any(self.queue.is_queued(key) or key in self._hub.unwritten for key in workloads)
        return not (is_busy or self.queue.has_urgent)

    async def reconcile(self, key: ObjectKey) -> Result:
        if key.group_kind == APPLICATION.group_kind:
            return Result()  # It is among those that await a probe, but has a controller of its own.
        kind, template = key.group_kind, self._templates.get(key)
        if not self._cache.synced or not (template or self._templates.knows(kind) or self._templates.problem(kind)):
            return Result()  # The cache that is behind enqueues this key again when it has caught up.
        workload, view = self._binding_index.workload(key, template), self._context.focus.view
        if not view.holds(key) or self._outgrows(view, workload, workload.binding):
            return Result()
        snapshot = self._priority_gate.with_classes(self._context.snapshot())
        self._hub.awaited_probes.pop(key, None)
        if not is_managed(workload, snapshot, self._binding_index):
            self._forget(key)
            if self._lease.held:
                await self._writes.release_deleted_works(workload.works.values())
                await self._report_idle(key)
            return Result()
        decided = await self._decide(workload, snapshot)
        if isinstance(decided, Result):
            return decided
        bound, interpretation = decided
        if self._outgrows(view, workload, bound.binding):
            return Result()
        # The next decision must see this one, though it is not stored yet.
        provisional = self._lease.held and bound.binding != workload.binding
        displaced = self._binding_index.bindings.get(key)  # It may have changed while a script ran.
        if provisional:
            self._binding_index.record_binding(key, bound.binding)
        try:
            completion = partial(complete, workload, bound, interpretation, snapshot)
            scripted = workload.interpreter(snapshot).scripted or uses_jinja(workload, bound, snapshot)
            plan = await self._context.threads.call(kind, completion, scripted=scripted)
            await self._carry_out(plan, snapshot)
        finally:
            if provisional and self._binding_index.bindings.get(key) is bound.binding:
                self._binding_index.record_binding(key, displaced)
        return Result()

    def _outgrows(self, view: View, workload: Workload, binding: Binding | None) -> bool:
        """`view` is the one that it was read through. All workloads are enqueued when the whole hub has been read."""
        if view.suffices_for(workload.template, binding):
            return False
        self._context.focus.widen(f"{workload.key} depends on more than its namespace")
        return True

    def _keep(self, plan: Plan) -> None:
        key = plan.workload.key
        self._report_rollout(self._hub.plans.get(key), plan)
        self._hub.plans[key] = plan
        self._hub.on_planned(key)

    def _drop(self, key: ObjectKey) -> None:
        if self._hub.plans.pop(key, None):
            self._hub.on_planned(key)
        self._hub.unwritten.discard(key)

    def _forget(self, key: ObjectKey) -> None:
        """Every workload that goes has a last reconcile, which ends here."""
        self._drop(key)
        self._handlers.forget(key)
        self._eviction_limiter.forget(key)
        self._binding_index.forget_derived(key)

    async def _decide(
        self, workload: Workload, snapshot: Snapshot
    ) -> tuple[BindResult, Interpretation | None] | Result:
        key, template = workload.key, workload.template
        if template is None:
            decision = await self._missing_templates.check(workload, self._binding_index.bindings[key])
            return decision if isinstance(decision, Result) else (decision, None)
        interpreter, measuring = workload.interpreter(snapshot), self._context.signals.is_measuring()
        step = partial(resolve, workload, template, snapshot)
        resolved = await self._context.threads.call(key.group_kind, step, scripted=interpreter.scripted)
        self._handlers.note_facts(key, resolved[1])
        if resolved[0].priority_class:
            self._handlers.wake_with_priority_classes(key)
            if self._priority_gate.awaits_classes(snapshot):
                return Result(requeue_after=_REQUEUE_SECONDS, awaited=True)
        may_evict, confirmed = self._eviction_limiter.admits(key), self._context.options.confirm_deletions
        bound = bind(
            workload, template, *resolved, snapshot, self._binding_index, may_evict=may_evict, confirmed=confirmed
        )
        if self._scheduling_gate.waits(workload, resolved[0], bound, snapshot, measuring=measuring):
            return Result(requeue_after=_REQUEUE_SECONDS, awaited=True)
        if self._priority_gate.waits(workload, bound.binding, snapshot):
            return Result(requeue_after=_REQUEUE_SECONDS, awaited=True)
        if bound.schedule.evicted and self._lease.held:
            # Before the next await, or every running reconcile would get this turn.
            self._eviction_limiter.consume(key)
        return bound, resolved[1]

    async def _carry_out(self, plan: Plan, snapshot: Snapshot) -> None:
        key = plan.workload.key
        self._handlers.note_obstacles(self._hub.plans.get(key), plan)
        self._keep(plan)
        self._schedule_requeues(plan, snapshot)
        if plan.bound.unbound:
            self._hub.unwritten.discard(key)
            return
        if plan.can_delete_binding and not self._binding_index.listing(plan.binding.full_name):
            await self._retire(plan)
            return
        writes = plan.writes()
        waits = self._dependency_gate.waits(plan, writes.works, snapshot)
        contents = (inner for held in plan.workload.contents.values() for inner in held.managed)
        self._handlers.wake_with_workloads(key, (*contents, *(wait.prerequisite for wait in waits.values())))
        focus = self._context.focus
        if not all(focus.view.holds(wait.prerequisite) for wait in waits.values() if wait.prerequisite.name):
            focus.widen(f"{key} waits for a cluster-wide object")
        obstacles = {cluster: wait.message for cluster, wait in waits.items()}
        writes = writes.without_works(waits)
        if writes and not self._lease.held:
            self._hub.unwritten.add(key)
            return

        failures = await self._write_specs(plan, writes) if writes else {}
        if failures is None:
            self.queue.follow_up(key)
            return
        if obstacles or failures:
            interpreter = plan.workload.interpreter(snapshot)
            step = partial(plan.obstructed, obstacles | failures, snapshot)
            plan = await self._context.threads.call(key.group_kind, step, scripted=interpreter.scripted)
            self._hub.plans[key] = plan
        await self._write_statuses(plan, snapshot, waits)
        if failures:
            raise FlotillaError(by_cluster(failures))
        if failed_script := plan.summary.condition(ConditionType.INTERPRETED):
            raise FlotillaError(failed_script.message)  # It may work next time, and no event need come to say so.

    async def _retire(self, plan: Plan) -> None:
        key, stored = plan.workload.key, plan.workload.binding
        if stored and not self._lease.held:
            self._hub.unwritten.add(key)
            return
        if stored:
            await self._writes.remove_binding(plan)
        self._drop(key)

    async def _write_specs(self, plan: Plan, writes: Writes) -> dict[str, str] | None:
        """None when the writes have enqueued the workload again, so that its status is left to that reconcile."""
        key = plan.workload.key
        failures = await self._writes.write_specs(plan, writes)
        for cluster, decision in writes.withdrawals.items():
            if decision.note:
                self._context.write_counts.warn(f"{key} on {cluster} is released and not deleted: {decision.note}")
        if evicted := plan.bound.schedule.evicted:
            self._context.write_counts.count(WriteKind.EVICTION)
            self._context.display(f"{key} leaves {', '.join(evicted)} for {', '.join(plan.binding.clusters)}")
        if failures or self._binding_index.workload(key, plan.workload.template) == plan.workload:
            return failures
        return None

    def _report_rollout(self, earlier: Plan | None, plan: Plan) -> None:
        before, now = earlier and earlier.bound.rollout_state.condition, plan.bound.rollout_state.condition
        if now and now != before and (before or not now.holds):
            self._context.display(f"{plan.workload.key} rollout: {now.reason}. {now.message}".rstrip(". "))

    def _schedule_requeues(self, plan: Plan, snapshot: Snapshot) -> None:
        key, schedule = plan.workload.key, plan.bound.schedule
        if schedule.timers:
            self.queue.add_after(key, min(schedule.timers) - snapshot.now)
        if schedule.throttled:
            self.queue.add_after(key, self._eviction_limiter.reserve(key), awaited=True)
        if schedule.failed or schedule.blocked or schedule.watches_fleet:
            self._handlers.wake_with_fleet(key)
        if schedule.failed:
            self._handlers.wake_with_quota(key)
        self._handlers.wake_with_probes(key, schedule.awaited_probes)

    async def _write_statuses(self, plan: Plan, snapshot: Snapshot, waits: Mapping[str, Wait]) -> None:
        """The binding's status goes last: once it is right, a task that only watches knows that all is."""
        key, stored = plan.workload.key, self._stored_binding(plan)
        summary, refusal = plan.summary, None
        if self._lease.held:
            try:
                await self._write_template(plan)
            except NotFound:
                return
            except ApiError as error:
                refusal = error
                refused = Condition(ConditionType.TEMPLATE_UPDATED, False, "StatusRefused", str(error))
                summary = replace(summary, conditions=(*summary.conditions, refused))
        binding = plan.binding if plan.binding.stored is stored else replace(plan.binding, stored=stored)
        wanted = binding_status(plan.workload, binding, summary, snapshot)
        if not self._lease.held and merge_diff(comparable(stored.get("status") or {}), comparable(wanted)):
            self._hub.unwritten.add(key)
            return
        self._hub.unwritten.discard(key)
        if not self._lease.held:
            return
        if key.namespace:
            unsent = [cluster for cluster, wait in waits.items() if wait.is_brief]
            account = account_of(plan, binding, snapshot, unsent)
            wanted = with_value(wanted, ("flotilla", ACCOUNT), account.to_json())
            self._handlers.wake_with_probes(key, account.unprobed.difference(unsent))
        if await self._writer.update_status(self._cache[plan.binding.api], stored, wanted):
            self._context.write_counts.count(WriteKind.STATUS)
        if refusal:
            raise refusal

    def _stored_binding(self, plan: Plan) -> Object:
        stored = self._cache[plan.binding.api].get(*plan.binding.full_name)
        if stored is None:
            raise FlotillaError(f"the binding of {plan.workload.key} was deleted meanwhile")
        return stored

    async def _write_template(self, plan: Plan) -> None:
        template, summary = plan.workload.template, plan.summary
        await self._marks.mark_records(plan)
        # A template that has changed is reconciled again.
        if template is None or await self._marks.mark_template(template, plan.binding.claim):
            return
        if plan.template_patch:
            # A revised list would be sent whole, so the patch must land on the version that it was made from.
            wrote = await self._templates.revise(self._writer, template, plan.template_patch)
        else:
            health = summary.condition(ConditionType.HEALTHY)
            wrote = await self._templates.report(self._writer, template, summary.template_status, health)
        if wrote:
            self._context.write_counts.count(WriteKind.STATUS)

    async def _report_idle(self, key: ObjectKey) -> None:
        with contextlib.suppress(NotFound):
            await self._marks.mark_template(self._templates.get(key), None)
            if await self._templates.report_idle(self._writer, key):
                self._context.write_counts.count(WriteKind.STATUS)
