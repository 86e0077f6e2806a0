"""The engine of a task that is confined to a namespace. It follows the reconciler's records, and decides nothing.

Its one write asks for a fresh status: a token on a binding, which the reconciler echoes with the members that it has
not seen since.
"""

import contextlib
import secrets
from collections.abc import Collection
from functools import cached_property

from .._api import names, resources
from .._api.kinds.accounts import Account, status_request
from .._api.kinds.applications import Application
from .._api.kinds.bindings import Binding
from .._api.kinds.publications import PUBLISHED, published_in
from .._api.kinds.works import Work
from .._api.objects import GroupKind, Object, ObjectKey
from .._api.resources import APPLICATION, BINDING, CLUSTER_PUBLICATION, PUBLICATION, Resource
from .._kube.errors import NotFound
from .._kube.scope import Scope
from .._planning.application.plan import ApplicationPlan
from .._planning.application.recorded import UNRECONCILED, recorded_application
from .._planning.state.snapshot import Snapshot
from .._planning.state.view import View
from .._planning.workload.recorded import RecordedWorkload, gets_a_binding
from .._runtime.controller import Result
from .._runtime.writer import CachingWriter
from .core.context import Context
from .hub.application import ApplicationController
from .hub.base import HubController, HubState
from .hub.workload.controller import WorkloadController
from .status import EngineStatus

_NAMESPACED = (resources.PROPAGATION_POLICY, resources.OVERRIDE_POLICY, BINDING, APPLICATION, PUBLICATION)


def follower_scopes(view: View) -> list[Scope]:
    """All that it watches, but for native templates."""
    own = (Scope(resource, view.namespace) for resource in (*_NAMESPACED, resources.WRAPPER))
    return [
        *own,
        Scope(CLUSTER_PUBLICATION),
        Scope(resources.CLUSTER_GRANT),
        Scope(resources.LEASE, names.SYSTEM_NAMESPACE),
    ]


def follow(context: Context, hub: HubState) -> None:
    """Feeds the caches of cluster-wide kinds from their Publications, and never asks for the Lease."""
    cache, namespace = context.hub_cache, context.focus.view.namespace

    def take(old: Object | None, new: Object | None) -> None:
        name = (new or old or {})["metadata"]["name"]
        counting = cache[PUBLICATION].get(namespace, name) or cache[CLUSTER_PUBLICATION].get("", name)
        if obj := published_in(counting or old):
            cache[PUBLISHED[GroupKind.of(obj)]].record_event(obj, counting is None)

    cache.listen(take, CLUSTER_PUBLICATION, PUBLICATION)
    hub.lease.follow(cache.lease_observer, lambda: False)


class WorkloadFollower(WorkloadController):
    def __init__(self, context: Context, hub: HubState) -> None:
        super().__init__(context, hub)
        self._awaited: set[ObjectKey] = set()
        # By the binding's UID. Any task's request will do, as long as it was made in this run.
        self._requests: dict[str, set[str]] = {}

    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        if resource == BINDING and old and new and (request := status_request(new)) not in ("", status_request(old)):
            self._requests.setdefault(new["metadata"]["uid"], set()).add(request)
        super().on_change(resource, old, new)

    def is_idle(self, workloads: Collection[ObjectKey] | None = None) -> bool:
        """To ask about a workload is to request a fresh status of it, once."""
        for key in set(workloads or ()) - self._awaited:
            self._awaited.add(key)
            self.queue.add(key)
        return super().is_idle(workloads) and all(map(self._is_answered, workloads or ()))

    def _is_answered(self, key: ObjectKey) -> bool:
        """A member that nobody serves is not waited for. It still does not count as seen."""
        binding, holder = self._binding_index.bindings.get(key), self._cache.lease_observer.holder
        if binding is None:
            return True
        account = self._fresh_account(binding)
        return account is not None and not any(holder(names.member_lease(name)) for name in account.unseen)

    def has_seen(self, work: Work) -> bool:
        binding = self._binding_index.bindings.get(work.key) if work.key else None
        account = self._fresh_account(binding) if binding else None
        return account is not None and work.cluster not in account.unseen

    def _fresh_account(self, binding: Binding) -> Account | None:
        account = Account.of(binding)
        return account if account.request in self._requests.get(binding.uid, ()) else None

    async def reconcile(self, key: ObjectKey) -> Result:
        kind, template, binding = key.group_kind, self._templates.get(key), self._binding_index.bindings.get(key)
        is_known = template or self._templates.knows(kind) or self._templates.problem(kind)
        if kind == APPLICATION.group_kind or not (self._cache.synced and is_known):
            return Result()
        snapshot = self._context.snapshot()
        if binding is None:
            self._binding_index.record_works(key, {})
            self._drop(key)
            if template and gets_a_binding(template, snapshot, self._binding_index):
                self._hub.unwritten.add(key)
            return Result()
        is_unread = template is None and bool(self._templates.why_unreadable(key))
        recorded = RecordedWorkload(binding, template, snapshot, is_template_unread=is_unread)
        scripted = snapshot.interpreters.of(binding.resource["apiVersion"], key.kind).scripted
        plan = await self._context.threads.call(kind, lambda: recorded.plan, scripted=scripted)
        self._binding_index.record_works(key, dict(plan.workload.works))
        self._keep(plan)
        (self._hub.unwritten.discard if recorded.is_current else self._hub.unwritten.add)(key)
        if key in self._awaited and binding.uid not in self._requests:
            await self._request_status(binding)
        return Result()

    async def _request_status(self, binding: Binding) -> None:
        patch = {"metadata": {"annotations": {names.STATUS_REQUEST_ANNOTATION: secrets.token_hex(8)}}}
        with contextlib.suppress(NotFound):
            await CachingWriter(self._context.hub).patch(self._cache[BINDING], binding.stored or {}, patch)


class ApplicationFollower(ApplicationController):
    @cached_property
    def _reported(self) -> dict[ObjectKey, ApplicationPlan]:
        return {}

    def _plan(self, application: Application, snapshot: Snapshot) -> ApplicationPlan:
        plan = recorded_application(application, self._hub.plans.get, snapshot)
        if plan.rolled_out is UNRECONCILED:
            self._hub.unwritten.add(application.key)
        return plan

    def _report(self, earlier: ApplicationPlan | None, plan: ApplicationPlan) -> None:
        """The moment between a write of the reconciler's and its status is no stage of a release."""
        if plan.rolled_out is not UNRECONCILED:
            super()._report(self._reported.get(plan.stored.key, earlier), plan)
            self._reported[plan.stored.key] = plan


FOLLOWERS: tuple[type[HubController], ...] = (WorkloadFollower, ApplicationFollower)


class FollowerStatus(EngineStatus):
    def has_seen(self, work: Work) -> bool:
        return any(each.has_seen(work) for each in self._controllers if isinstance(each, WorkloadFollower))
