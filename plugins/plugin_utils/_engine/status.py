"""The read-only view of a running engine, for tasks, metrics and logs."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain

from .._api import names
from .._api.conditions import ConditionType, condition_holds, find_condition
from .._api.editing import without
from .._api.kinds.applications import ApplicationName
from .._api.kinds.clusters import Cluster, ignored_fields, membership_of
from .._api.kinds.works import Work
from .._api.objects import GroupKind, Object, ObjectKey, dig, is_terminating, reference_to
from .._api.resources import APPLICATION, AUTOSCALERS, BINDING_KINDS, CLUSTER, QUOTA, Resource
from .._fleet.write_counts import WriteKind
from .._kube.errors import KubeError
from .._planning.application.plan import ApplicationPlan
from .._planning.autoscaling.notices import autoscaler_notices
from .._planning.features.quotas.assignments import plan_assignments
from .._planning.state.binding_index import BindingIndex
from .._planning.state.quotas import FederatedQuota
from .._planning.state.snapshot import Snapshot
from .._planning.workload.notices import concerning, idle_override_notices, warnings_of, workload_notices
from .._planning.workload.plan import Plan
from .convergence import Convergence
from .hub.autoscaling.base import AutoscalerController
from .member.controller import MemberController
from .pending import Pending, application_pending, plan_pending, quota_pending


class EngineStatus(Convergence):
    """What the engine knows, and what it has left undone. It is live, so read it on the engine's own thread."""

    @property
    def hub_id(self) -> str:
        return self._context.hub_id

    @property
    def identity(self) -> str:
        """This run's name in Leases."""
        return self._context.holder

    @property
    def is_synced(self) -> bool:
        return self._cache.synced

    @property
    def hub_error(self) -> KubeError | None:
        return self._cache.error

    @property
    def is_leader(self) -> bool:
        return self._hub.lease.held

    @property
    def other_leader(self) -> str:
        """Another reconciler that holds the hub's Lease."""
        return self._hub.lease.holder

    @property
    def served_members(self) -> list[str]:
        return sorted(name for name, controller in self._members.items() if controller.lease.held)

    @property
    def unknown_members(self) -> list[str]:
        """Those that the options name, and that are not joined."""
        return sorted(set(self._context.options.clusters or ()) - self.clusters.keys())

    @property
    def queue_depths(self) -> dict[str, int]:
        return {
            "hub": sum(controller.depth for controller in self._controllers),
            "member": sum(controller.queue.depth for controller in self._members.values()),
        }

    @property
    def write_counts(self) -> Counter[WriteKind]:
        return self._context.write_counts.counts.copy()

    @property
    def clusters(self) -> Mapping[str, Cluster]:
        return self._context.policy_store.clusters

    @property
    def plans(self) -> Mapping[ObjectKey, Plan]:
        return self._hub.plans

    @property
    def applications(self) -> Mapping[ApplicationName, ApplicationPlan]:
        return self._hub.applications

    @property
    def binding_index(self) -> BindingIndex:
        return self._hub.binding_index

    def snapshot(self) -> Snapshot:
        return self._context.snapshot()

    def cached(self, resource: Resource, namespace: str, name: str) -> Object | None:
        return self._cache[resource].get(namespace, name)

    def template(self, key: ObjectKey) -> Object | None:
        return self._hub.templates.get(key)

    def template_keys(self, kind: GroupKind | None = None) -> Iterator[ObjectKey]:
        return self._hub.templates.keys(kind)

    def ready_conditions(self) -> list[Object | None]:
        return [find_condition(cluster, "Ready") for cluster in self._cache[CLUSTER].values()]

    def warnings(self, about: Collection[ObjectKey] | None = None) -> list[str]:
        """Those that concern these objects, or all."""
        plans, snapshot = self.plans.values(), self.snapshot()
        notices = [*workload_notices(plans, snapshot), *chain.from_iterable(self._hub.namespaces.notices.values())]
        autoscalers = (each for resource in AUTOSCALERS for each in self._cache[resource].values())
        notices += autoscaler_notices(autoscalers, of_metrics=about is None)
        if about is not None:
            idle = idle_override_notices(plans, snapshot, about) if self.has_settled(()) else ()
            return warnings_of(concerning([*notices, *idle], about))
        return [
            *warnings_of(notices),
            *filter(None, (each.why_idle() for each in self._controllers if isinstance(each, AutoscalerController))),
            *(line for each in self._cache[CLUSTER].values() for line in ignored_fields(each)),
        ]

    def pending(self) -> list[Pending]:
        """Everything that is undone."""
        found = [*self.hub_pending(), *self._rejected_pending()]
        found += (Pending("KindUnreadable", problem) for problem in self._hub.templates.problems().values())
        for controller in self._members.values():
            found += self.member_pending(controller.name)
            found += self._standalone_pending(controller)
            found += _residuals_pending(controller)
        if not self._context.options.agent_for:  # An agent reads no binding.
            found += self._unbound_pending()
        failing = (controller.queue.failures for controller in self._controllers)
        return found + self.workloads_pending(set(self.plans).union(*failing, (name.key for name in self.applications)))

    def pending_for(self, keys: Collection[ObjectKey]) -> list[Pending]:
        """What is undone for these workloads, and what is wrong with the hub and the members that they are on."""
        templates, found = self._hub.templates, list(self.hub_pending())
        # A kind that went with its CRD is no error.
        kinds = {key.group_kind for key in keys if not templates.is_unserved(key.group_kind)}
        found += (Pending("KindUnreadable", problem) for kind, problem in templates.problems().items() if kind in kinds)
        for cluster in sorted({work.cluster for key in keys for work in self.works_of(key)}):
            found += self.member_pending(cluster)
        return found + self.workloads_pending(keys)

    def hub_pending(self) -> Iterator[Pending]:
        if not self.is_synced:
            yield Pending("HubUnreadable", str(self.hub_error or "the hub's objects are still being read"))

    def member_pending(self, name: str) -> Iterator[Pending]:
        if (controller := self._members.get(name)) is None:
            return
        ready = find_condition(self.cached(CLUSTER, "", name), "Ready")
        if problem := controller.monitor.problem or controller.lease.error:
            yield Pending("ClusterNotReady", str(problem), name)
        elif dig(ready, "status") != "True":
            yield Pending("ClusterNotReady", dig(ready, "message") or "it has not been probed yet", name)
        elif not (
            controller.lease.held or name in self._context.freshness.since or any(map(self.has_seen, controller.works))
        ):
            yield self._not_observed(name)
        yield from _leaving_pending(self.cached(CLUSTER, "", name))

    def workloads_pending(self, keys: Iterable[ObjectKey]) -> list[Pending]:
        found = []
        for key in sorted(keys):
            plan = self.plans.get(key)
            own, subject = (list(plan_pending(plan)), without(plan.binding.resource, "uid")) if plan else ([], None)
            if key.group_kind == APPLICATION.group_kind:
                application = self.applications.get(ApplicationName(key.namespace, key.name))
                own, subject = (
                    list(application_pending(application)) if application else [],
                    reference_to(APPLICATION.new(key.name, key.namespace)),
                )
            if key.group_kind == QUOTA.group_kind:
                snapshot = self.snapshot()
                quota = snapshot.quota(key) or FederatedQuota(key, {}, {})
                own = list(quota_pending(plan_assignments(quota, self.works_of(key), snapshot), snapshot))
            if key in self._hub.unwritten:
                own = [Pending("AwaitingReconciler", self._why_unwritten(plan), None, subject)]
            for failure in filter(None, (controller.queue.failures.get(key) for controller in self._controllers)):
                if not any(entry.message in failure.message for entry in own):
                    own.append(
                        Pending("Failing", failure.message if plan else f"{key}: {failure.message}", None, subject)
                    )
            found += [*own, *self.stale_status_pending(self.works_of(key))]
        return found

    def stale_status_pending(self, works: Iterable[Work]) -> Iterator[Pending]:
        """For the Works whose reconciles fail without storing a status, so that the hub's may no longer be true."""
        for work in works:
            controller, cluster = self._members.get(work.cluster), self.clusters.get(work.cluster)
            cause = controller.unreported.get(work.name) if controller and controller.connected else None
            if not cause and cluster and cluster.ready and work.name in cluster.observations.failing_works:
                cause = "the member's reconciler keeps failing at its Work; see that reconciler's log"
            if cause:
                message = f"its status on the hub is not up to date: {cause}"
                yield Pending("StatusNotStored", message, work.cluster, work.template or reference_to(work.stored))

    def unobserved_pending(self, works: Iterable[Work]) -> Iterator[Pending]:
        """No wait may end while there is one of these. On a member that is not ready, no status counts anyway."""
        for work in works:
            cluster = self.clusters.get(work.cluster)
            counts = work.applied and not work.withdrawal and cluster and cluster.ready
            if counts and not (any(self.stale_status_pending([work])) or self.has_seen(work)):
                yield self._not_observed(work.cluster, work.template or reference_to(work.stored))

    def _not_observed(self, cluster: str, subject: Object | None = None) -> Pending:
        holder = self._cache.lease_observer.holder(names.member_lease(cluster))
        cause = f"its reconciler {holder} has not reported" if holder else "no reconciler or agent has served it"
        cause = "it has not been read from the member" if holder == self.identity else cause
        message = f"{cause} since this task began, so the status on the hub may be old"
        return Pending("NotObserved", message, cluster, subject)

    def _why_unwritten(self, plan: Plan | None) -> str:
        """What the Lease's holder has said of a workload may be more than a plan can know."""
        applied = find_condition(plan.binding.stored, ConditionType.FULLY_APPLIED) if plan else None
        cause = applied["message"] if applied and applied["status"] == "False" else ""
        return cause or f"it waits for the reconciler {self.other_leader or 'that holds the Lease'}"

    def _rejected_pending(self) -> Iterator[Pending]:
        """A binding that still counts in part has a plan, which reports it."""
        stored = self.binding_index.stored
        for key, rejection in sorted((self._context.policy_store.rejections | stored.rejections).items()):
            if key.group_kind not in BINDING_KINDS or stored.is_ignored(key):
                yield Pending(rejection.reason, rejection.message, None, rejection.subject)

    def _unbound_pending(self) -> Iterator[Pending]:
        index = self.binding_index
        advice = "Restore its template and policy, or delete the Work"
        for key in sorted(index.works.keys() - index.bindings.keys()):
            for cluster, work in sorted(index.works[key].items()):
                message = f"its Work has no binding, so the copy stays as it is. {advice}"
                yield Pending("NoBinding", message, cluster, work.template)

    def _standalone_pending(self, controller: MemberController) -> Iterator[Pending]:
        works = [work for work in controller.works if work.template is None]
        for work in works:
            if not work.applied:
                message = dig(work.outcome, "message") or "it waits for the member"
                yield Pending("NotApplied", message, controller.name, reference_to(work.stored))
        yield from self.stale_status_pending(works)


def _leaving_pending(cluster: Object | None) -> Iterator[Pending]:
    if cluster is None or not is_terminating(cluster):
        return
    name = cluster["metadata"]["name"]
    if not condition_holds(cluster, ConditionType.READY):
        advice = "If it will not be back, run `cluster` with `state: absent` and `force: true`"
        yield Pending("ClusterLeaving", f"its Cluster is deleted, and waits for the member. {advice}", name)
    elif "workloads" in membership_of(cluster):
        advice = "If that task has ended, run `cluster` with `state: absent` again"
        yield Pending("ClusterLeaving", f"a task has begun to remove it. {advice}", name)


def _residuals_pending(controller: MemberController) -> Iterator[Pending]:
    for untracked, note in controller.recovery.residuals:
        yield Pending("Residual", note, controller.name, reference_to(untracked.live))
    if problem := controller.recovery.problem:
        yield Pending("ResidualsUnknown", f"it could not be searched for residuals: {problem}", controller.name)
