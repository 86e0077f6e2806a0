"""The hub half: one pass takes a workload from its template to its Works, and its status back.

Without the Lease it plans all the same and writes nothing. That is how a task sees that the holder is done, and
how a standby is ready to take over.
"""

from __future__ import annotations

import contextlib
from dataclasses import replace
from functools import partial

from ...._api.conditions import Condition
from ...._api.errors import FlotillaError
from ...._api.objects import Object, ObjectKey
from ...._api.patches import merge_diff
from ...._fleet.write_counts import WriteKind
from ...._kube.errors import ApiError, NotFound
from ...._planning.state.binding_index import BindingIndex
from ...._planning.state.claim import Claim, Interpretation, resolve
from ...._planning.state.snapshot import Snapshot, Workload
from ...._planning.workload.bind import BindResult, bind, is_managed
from ...._planning.workload.plan import Plan, Writes, complete
from ...._planning.workload.render import uses_jinja
from ...._planning.workload.status import HEALTHY, INTERPRETED, binding_status, by_cluster
from ...._runtime.leader_election import LeaderElector
from ...._runtime.workqueue import WorkQueue
from ...._runtime.writer import CachingWriter
from ...core.context import Context
from ...templates.source import TemplateSource
from .dependency_gate import DependencyGate
from .eviction_limiter import EvictionRateLimiter
from .handlers import EventHandlers
from .missing_template import AskAgain, MissingTemplateCheck
from .scheduling_gate import SchedulingGate
from .writer import PlanWriter

_WORKERS = 16
_REQUEUE_SECONDS = 0.2


class WorkloadController:
    def __init__(self, context: Context, lease: LeaderElector, templates: TemplateSource) -> None:
        self.plans: dict[ObjectKey, Plan] = {}
        """The latest for each workload."""
        self.unwritten: set[ObjectKey] = set()
        """Workloads that wait for the reconciler that holds the Lease."""
        self.binding_index = BindingIndex(templates.get, lambda: context.rules.interpreters, context.settings.clock)
        self.queue: WorkQueue[ObjectKey] = WorkQueue(
            self._pass, width=_WORKERS, lane_of=lambda key: key.group_kind, expects_edits=context.has_backlog
        )
        self.templates = templates
        self._context = context
        self._lease = lease
        self._missing_templates = MissingTemplateCheck(context.hub, templates, self.binding_index, context.settings)
        self.handlers = EventHandlers(context, self.binding_index, self.templates, self.queue, self._missing_templates)
        self._dependency_gate = DependencyGate(self.templates, self.binding_index)
        self._scheduling_gate = SchedulingGate(self.templates, self.binding_index)
        self._eviction_limiter = EvictionRateLimiter(context.settings.eviction_rate)
        writer = context.hub.fenced(lease.check)
        self._writes = PlanWriter(writer, context.hub_cache, context.journal)
        self._store = CachingWriter(writer)

    async def _pass(self, key: ObjectKey) -> None:
        kind = key.group_kind
        if not self._context.hub_cache.synced or not (self.templates.knows(kind) or self.templates.problem(kind)):
            return  # The cache that is behind makes this key due again when it has caught up.
        workload = self.binding_index.workload(key, self.templates.get(key))
        snapshot = self._context.snapshot()
        self.handlers.forget_waits(key)
        if not is_managed(workload, snapshot, self.binding_index):
            self._drop(key)
            if self._lease.held:
                await self._writes.release_deleted_works(workload.works.values())
                await self._report_idle(key)
            return
        decided = await self._decide(workload, snapshot)
        if isinstance(decided, AskAgain):
            self.queue.add_after(key, decided.seconds, awaited=True)
            return
        bound, examined = decided
        # The next decision must see this one, though it is not stored yet.
        provisional = self._lease.held and bound.binding != workload.binding
        displaced = self.binding_index.bindings.get(key)  # It may have changed while a script ran.
        if provisional:
            self.binding_index.record_binding(key, bound.binding)
        try:
            completion = partial(complete, workload, bound, examined, snapshot)
            scripted = workload.interpreter(snapshot).scripted or uses_jinja(workload, bound, snapshot)
            plan = await self._context.scripts.run_in_thread(kind, completion) if scripted else completion()
            await self._carry_out(plan, snapshot)
        finally:
            if provisional and self.binding_index.bindings.get(key) is bound.binding:
                self.binding_index.record_binding(key, displaced)

    def _drop(self, key: ObjectKey) -> None:
        self.plans.pop(key, None)
        self.unwritten.discard(key)

    async def _decide(
        self, workload: Workload, snapshot: Snapshot
    ) -> tuple[BindResult, tuple[Claim, Interpretation] | None] | AskAgain:
        key, template = workload.key, workload.template
        if template is None:
            verdict = await self._missing_templates.judge(workload, self.binding_index.bindings[key])
            return verdict if isinstance(verdict, AskAgain) else (verdict, None)
        interpreter, measuring = workload.interpreter(snapshot), self._context.is_measuring()
        examined = await self._context.scripts.call(key.group_kind, interpreter, resolve, workload, template, snapshot)
        self.handlers.note_facts(key, examined[1])
        may_evict, confirmed = self._eviction_limiter.admits(key), self._context.settings.confirm_deletions
        bound = bind(
            workload, template, *examined, snapshot, self.binding_index, may_evict=may_evict, confirmed=confirmed
        )
        if self._scheduling_gate.waits(workload, examined[0], bound, snapshot, measuring=measuring):
            return AskAgain(_REQUEUE_SECONDS)
        if bound.schedule.evicted and self._lease.held:
            self._eviction_limiter.spend(key)  # Before the next await, or every pass under way would get the same turn.
        return bound, examined

    async def _carry_out(self, plan: Plan, snapshot: Snapshot) -> None:
        key = plan.workload.key
        self._tell_of_rollout(self.plans.get(key), plan)
        self.plans[key] = plan
        self._set_alarms(plan, snapshot)
        if plan.can_delete_binding and not self.binding_index.listing(plan.binding.full_name):
            await self._retire(plan)
            return
        writes = plan.writes()
        waits = self._dependency_gate.waits(plan, writes.works, snapshot)
        contents = (inner for held in plan.workload.contents.values() for inner in held.managed)
        self.handlers.wake_with_workloads(key, (*contents, *(wait.prerequisite for wait in waits.values())))
        obstacles = {cluster: wait.message for cluster, wait in waits.items()}
        writes = writes.without_works(waits)
        if writes and not self._lease.held:
            self.unwritten.add(key)
            return

        failures = await self._write_specs(plan, writes) if writes else {}
        if failures is None:
            self.queue.follow_up(key)
            return
        if obstacles or failures:
            interpreter = plan.workload.interpreter(snapshot)
            obstructed = self._context.scripts.call(
                key.group_kind, interpreter, plan.obstructed, obstacles | failures, snapshot
            )
            self.plans[key] = plan = await obstructed
        await self._write_statuses(plan, snapshot)
        if failures:
            raise FlotillaError(by_cluster(failures))
        if failed_script := plan.summary.condition(INTERPRETED):
            raise FlotillaError(failed_script.message)  # It may work next time, and no event need come to say so.

    async def _retire(self, plan: Plan) -> None:
        key, stored = plan.workload.key, plan.workload.binding
        if stored and not self._lease.held:
            self.unwritten.add(key)
            return
        if stored:
            await self._writes.remove_binding(plan)
        self._drop(key)

    async def _write_specs(self, plan: Plan, writes: Writes) -> dict[str, str] | None:
        """None when the writes have made the workload due again, so that its status is better left to that pass."""
        key = plan.workload.key
        failures = await self._writes.write_specs(plan, writes)
        for cluster, decision in writes.withdrawals.items():
            if decision.note:
                self._context.journal.warn(f"{key} on {cluster} is released and not deleted: {decision.note}")
        if evicted := plan.bound.schedule.evicted:
            self._context.journal.count(WriteKind.EVICTION)
            self._context.journal.say(f"{key} leaves {', '.join(evicted)} for {', '.join(plan.binding.clusters)}")
        if failures or self.binding_index.workload(key, plan.workload.template) == plan.workload:
            return failures
        return None

    def _tell_of_rollout(self, earlier: Plan | None, plan: Plan) -> None:
        before, now = earlier and earlier.bound.rollout_state.condition, plan.bound.rollout_state.condition
        if now and now != before and (before or not now.holds):
            self._context.journal.say(f"{plan.workload.key} rollout: {now.reason}. {now.message}".rstrip(". "))

    def _set_alarms(self, plan: Plan, snapshot: Snapshot) -> None:
        key, schedule = plan.workload.key, plan.bound.schedule
        if schedule.wake_at is not None:
            self.queue.add_after(key, schedule.wake_at - snapshot.now)
        if schedule.throttled:
            self.queue.add_after(key, self._eviction_limiter.book(key), awaited=True)
        if schedule.failed or schedule.blocked or schedule.watches_fleet:
            self.handlers.wake_with_fleet(key)
        self.handlers.wake_with_probes(key, schedule.awaited_probes)

    async def _write_statuses(self, plan: Plan, snapshot: Snapshot) -> None:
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
                refused = Condition("TemplateUpdated", False, "StatusRefused", str(error))
                summary = replace(summary, conditions=(*summary.conditions, refused))
        wanted = binding_status(plan.workload, replace(plan.binding, stored=stored), summary, snapshot)
        if not self._lease.held and merge_diff(stored.get("status") or {}, wanted):
            self.unwritten.add(key)
            return
        self.unwritten.discard(key)
        if await self._store.report(self._context.hub_cache[plan.binding.api], stored, wanted):
            self._context.journal.count(WriteKind.STATUS)
        if refusal:
            raise refusal

    def _stored_binding(self, plan: Plan) -> Object:
        stored = self._context.hub_cache[plan.binding.api].get(*plan.binding.full_name)
        if stored is None:
            raise FlotillaError(f"the binding of {plan.workload.key} was deleted meanwhile")
        return stored

    async def _write_template(self, plan: Plan) -> None:
        template, summary = plan.workload.template, plan.summary
        if template is None:
            return
        if plan.template_patch:
            # A revised list would be sent whole, so the patch must land on the version that it was made from.
            wrote = await self.templates.revise(self._store, template, plan.template_patch)
        else:
            health = summary.condition(HEALTHY)
            wrote = await self.templates.report(self._store, template, summary.template_status, health)
        if wrote:
            self._context.journal.count(WriteKind.STATUS)

    async def _report_idle(self, key: ObjectKey) -> None:
        with contextlib.suppress(NotFound):
            if await self.templates.report_idle(self._store, key):
                self._context.journal.count(WriteKind.STATUS)
