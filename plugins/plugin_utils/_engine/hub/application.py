"""The application controller: it records each release and each member's next step, which the workloads then follow.

Like the workload controller, it plans also without the Lease, and then writes nothing.
"""

import math
import time
from collections.abc import Collection

from ..._api.kinds.applications import Application, ApplicationName
from ..._api.objects import Object, ObjectKey, dig
from ..._api.patches import merge_diff
from ..._api.resources import APPLICATION, CLUSTER, Resource
from ..._fleet.write_counts import WriteKind
from ..._kube.errors import Conflict, NotFound
from ..._planning.application.plan import ApplicationPlan, plan_application
from ..._planning.state.snapshot import Snapshot
from ..._runtime.controller import Permission, Result
from ..._runtime.subscriptions import Subscriptions
from ..core.context import Context
from .base import HubController, HubState

# Changes within this time become one plan.
_DELAY_SECONDS = 0.02
# One plan looks at all of an application's objects, so the next one waits for this long for each of them.
_PAUSE_SECONDS_PER_OBJECT = 0.002
# While some of them are still queued, a plan would be outdated at once.
_BUSY_PAUSE_SECONDS_PER_OBJECT = 0.02
_MAX_PAUSE_SECONDS = 10.0
_POLL_SECONDS_PER_OBJECT = 0.0002


class ApplicationController(HubController):
    watches = (APPLICATION, CLUSTER)
    permissions = (Permission([APPLICATION], ["patch"]), Permission([APPLICATION], ["patch"], "status"))

    def __init__(self, context: Context, hub: HubState) -> None:
        super().__init__(context, hub)
        self._listing = Subscriptions[ObjectKey, ApplicationName]()
        self._planned_at: dict[ApplicationName, float] = {}
        hub.on_planned = self._workload_planned

    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        key = ObjectKey.of(new or old or {})
        if resource == CLUSTER:
            for each in self._hub.applications:
                if key.name in self._hub.awaited_probes.get(each.key, ()):
                    self.queue.add(each.key)
            return
        name = ApplicationName(key.namespace, key.name)
        application = self._context.policy_store.applications.get(name)
        for template in application.templates if application else ():
            self._listing.add(template, name)
        if not self._cache[APPLICATION].own_writes.is_echo(old, new):
            self._enqueue_soon(name)
        if dig(old, "status") != dig(new, "status") or dig(old, "spec", "sequence") != dig(new, "spec", "sequence"):
            for other in self._context.policy_store.applications.values():
                if name in other.prerequisites:
                    self.queue.add(other.key)

    def _workload_planned(self, key: ObjectKey) -> None:
        for name in self._listing.subscribers_of(key):
            application = self._context.policy_store.applications.get(name)
            self._enqueue_soon(name)
            if not (application and key in application.by_key):
                self._listing.discard(key, name)

    def _forget_departed(self, name: ApplicationName, application: Application | None) -> None:
        """The workloads that went while it still listed them. No further plan of theirs will come."""
        for key in self._listing.topics_of(name):
            if key not in self._hub.plans and not (application and key in application.by_key):
                self._listing.discard(key, name)

    def _enqueue_soon(self, name: ApplicationName) -> None:
        self.queue.add_after(name.key, _DELAY_SECONDS, awaited=True)

    def is_idle(self, workloads: Collection[ObjectKey] | None = None) -> bool:
        if workloads is None:
            return not self.depth
        concerned = {name.key for key in workloads for name in self._listing.subscribers_of(key)}
        concerned.update(key for key in workloads if key.group_kind == APPLICATION.group_kind)
        return not any(self.queue.is_queued(key) or key in self._hub.unwritten for key in concerned)

    async def reconcile(self, key: ObjectKey) -> Result:
        name = ApplicationName(key.namespace, key.name)
        application = self._context.policy_store.applications.get(name)
        self._hub.awaited_probes.pop(key, None)
        self._hub.unwritten.discard(key)
        if application is None:
            self._forget_departed(name, None)
            self._hub.applications.pop(name, None)
            self._planned_at.pop(name, None)
        if application is None or not (self._cache.synced and self._cache[APPLICATION].synced):
            return Result()
        if self._context.focus.is_narrow and not self._context.focus.view.suffices_for_application(application):
            self._context.focus.widen(f"{key} reaches beyond its namespace")
            return Result()
        if self._is_too_early(application) or self._has_unplanned_objects(application):
            return Result(_DELAY_SECONDS + _POLL_SECONDS_PER_OBJECT * len(application.entries), awaited=True)
        self._forget_departed(name, application)
        snapshot = self._context.snapshot()
        plan = self._plan(application, snapshot)
        self._report(self._hub.applications.get(name), plan)
        self._hub.applications[name], self._planned_at[name] = plan, time.monotonic()
        if plan.awaited:
            self._follow_prerequisites(application)
        if plan.awaited_probes:
            self._hub.awaited_probes[key] = plan.awaited_probes
        for cluster in plan.awaited_probes:
            self._context.signals.request_probe(cluster)
        try:
            await self._write(plan, snapshot.now)
        except (Conflict, NotFound):
            self._enqueue_soon(name)  # A task was faster, and its write is on the way.
        return Result(requeue_after=min(plan.timers) - snapshot.now if plan.timers else None)

    def _follow_prerequisites(self, application: Application) -> None:
        """Until the next plan of each of their objects."""
        for other in filter(None, map(self._context.policy_store.applications.get, application.prerequisites)):
            for template in other.templates:
                self._listing.add(template, application.name)

    def _plan(self, application: Application, snapshot: Snapshot) -> ApplicationPlan:
        return plan_application(application, self._hub.plans.get, snapshot)

    def _is_too_early(self, application: Application) -> bool:
        if application.key in self.queue.failures:
            return False  # A pause would count as a success, and so hide the failure and end its back-off.
        since = time.monotonic() - self._planned_at.get(application.name, -math.inf)
        if since >= min(_BUSY_PAUSE_SECONDS_PER_OBJECT * len(application.entries), _MAX_PAUSE_SECONDS):
            return False
        is_busy = any(map(self._hub.is_queued, application.templates))
        return is_busy or since < _PAUSE_SECONDS_PER_OBJECT * len(application.entries)

    def _has_unplanned_objects(self, application: Application) -> bool:
        """A plan that has yet to be made must not be taken for a template that is missing."""
        unplanned = [key for key in application.templates if key not in self._hub.plans]
        return bool(unplanned) and (not self._hub.templates.settled or any(map(self._hub.is_queued, unplanned)))

    async def _write(self, plan: ApplicationPlan, now: float) -> None:
        cache, stored, state = self._cache[APPLICATION], plan.stored.stored, plan.application.state
        if not self._hub.lease.held:
            if plan.changes_state:
                self._hub.unwritten.add(plan.stored.key)
        elif state and plan.changes_state:
            # The lock keeps a release from being made while a task, unseen so far, has begun to store the next.
            patch = {"spec": {"state": merge_diff(dig(stored, "spec", "state", default={}), state.to_json())}}
            await self._writer.patch(cache, stored, patch, locked=True)
            self._context.write_counts.count(WriteKind.BINDING)
        elif await self._writer.update_status(cache, stored, plan.status(now)):
            self._context.write_counts.count(WriteKind.STATUS)

    def _report(self, earlier: ApplicationPlan | None, plan: ApplicationPlan) -> None:
        """A line for each stage and each outcome of a staged release."""
        now, state = plan.rolled_out, plan.application.state
        is_news = earlier.milestone != plan.milestone if earlier else not now.holds
        if state and state.staged and is_news:
            self._context.display(f"{plan.stored.key} rollout: {now.reason}. {now.message}".rstrip(". "))
