"""What a run leaves undone, and why."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from .._api import names
from .._api.conditions import find_condition
from .._api.kinds.drift import DRIFTED
from .._api.kinds.works import Work
from .._api.objects import Object, ObjectKey, dig, reference_to
from .._api.resources import BINDING_KINDS, CLUSTER
from .._api.times import format_time
from .._planning.features.rollout.stages import ROLLED_OUT
from .._planning.features.scheduling import SCHEDULED
from .._planning.workload.bind import FIELDS_IGNORED
from .._planning.workload.plan import Plan
from .manager import Engine
from .member.controller import MemberController

_NOT_OBSERVED = "NotObserved"
_TOLD_BY_COPIES = ("FullyApplied", "Healthy", "CleanedUp", DRIFTED, FIELDS_IGNORED)


@dataclass(frozen=True, slots=True)
class Pending:
    reason: str
    message: str
    cluster: str | None = None
    subject: Object | None = None

    def to_json(self) -> Object:
        return {"object": self.subject, "cluster": self.cluster, "reason": self.reason, "message": self.message}

    def __str__(self) -> str:
        subject = str(ObjectKey.from_reference(self.subject)) if self.subject else ""
        place = " on ".join(filter(None, (subject, self.cluster)))
        return f"{place}: {self.message.removeprefix(f'{subject}: ')}" if place else self.message


def all_pending(engine: Engine) -> list[Pending]:
    hub = engine.workload_controller
    found = list(hub_pending(engine))
    found += _rejected_pending(engine)
    found += (Pending("KindUnreadable", problem) for problem in hub.templates.problems().values())
    for controller in engine.members.controllers.values():
        found += member_pending(engine, controller)
        found += _standalone_pending(engine, controller)
        found += _residuals_pending(controller)
    if not engine.context.settings.agent_for:  # An agent reads no binding.
        found += _unbound_pending(engine)
    found += (
        Pending("Failing", f"{key}: {last_failure.message}")
        for key, last_failure in engine.upkeep.queue.failures.items()
    )
    return found + workloads_pending(engine, sorted({*hub.plans, *hub.queue.failures}))


def hub_pending(engine: Engine) -> Iterator[Pending]:
    hub_cache = engine.context.hub_cache
    if not hub_cache.synced:
        yield Pending("HubUnreadable", str(hub_cache.error or "the hub's objects are still being read"))


def _rejected_pending(engine: Engine) -> Iterator[Pending]:
    """A binding that still counts in part has a plan, which tells of it."""
    stored = engine.workload_controller.binding_index.stored
    for key, rejection in sorted((engine.context.rules.rejections | stored.rejections).items()):
        if key.group_kind not in BINDING_KINDS or stored.is_ignored(key):
            yield Pending(rejection.reason, rejection.message, None, rejection.subject)


def member_pending(engine: Engine, controller: MemberController) -> Iterator[Pending]:
    ready = find_condition(engine.context.hub_cache[CLUSTER].get("", controller.name), "Ready")
    if problem := controller.monitor.problem or controller.lease.error:
        yield Pending("ClusterNotReady", str(problem), controller.name)
    elif dig(ready, "status") != "True":
        yield Pending("ClusterNotReady", dig(ready, "message") or "it has not been probed yet", controller.name)
    elif (
        not controller.lease.held
        and controller.name not in engine.context.freshness.since
        and not _has_reported(engine, controller)
    ):
        yield Pending(_NOT_OBSERVED, _why_unobserved(engine, controller.name), controller.name)


def _has_reported(engine: Engine, controller: MemberController) -> bool:
    return any(map(engine.has_seen, controller.works))


def _why_unobserved(engine: Engine, cluster: str) -> str:
    holder = engine.context.hub_cache.lease_observer.holder(names.member_lease(cluster))
    cause = f"its reconciler {holder} has not reported" if holder else "no reconciler or agent has served it"
    return f"{cause} since this task began, so the status on the hub may be old"


def unobserved_pending(engine: Engine, works: Iterable[Work]) -> Iterator[Pending]:
    """No wait may end while there is one of these. On a member that is not ready, no status counts anyway."""
    clusters = engine.context.rules.clusters
    for work in works:
        if work.applied and not work.withdrawal and work.cluster in clusters and clusters[work.cluster].ready:
            stale = list(status_pending(engine, [work]))
            if not (stale or engine.has_seen(work)):
                subject = work.template or reference_to(work.stored)
                yield Pending(_NOT_OBSERVED, _why_unobserved(engine, work.cluster), work.cluster, subject)


def _residuals_pending(controller: MemberController) -> Iterator[Pending]:
    for untracked, note in controller.recovery.residuals:
        yield Pending("Residual", note, controller.name, reference_to(untracked.live))
    if problem := controller.recovery.problem:
        yield Pending("ResidualsUnknown", f"it could not be searched for residuals: {problem}", controller.name)


def _unbound_pending(engine: Engine) -> Iterator[Pending]:
    binding_index = engine.workload_controller.binding_index
    message = "its Work has no binding, so the copy stays as it is. Restore its template and policy, or delete the Work"
    for key in sorted(binding_index.works.keys() - binding_index.bindings.keys()):
        for cluster, work in sorted(binding_index.works[key].items()):
            yield Pending("NoBinding", message, cluster, work.template)


def _standalone_pending(engine: Engine, controller: MemberController) -> Iterator[Pending]:
    works = [work for work in controller.works if work.template is None]
    for work in works:
        if not work.applied:
            message = dig(work.outcome, "message") or "it waits for the member"
            yield Pending("NotApplied", message, controller.name, reference_to(work.stored))
    yield from status_pending(engine, works)


def status_pending(engine: Engine, works: Iterable[Work]) -> Iterator[Pending]:
    """What the hub says of these may no longer be true."""
    for work in works:
        controller, cluster = (
            engine.members.controllers.get(work.cluster),
            engine.context.rules.clusters.get(work.cluster),
        )
        cause = controller.unreported.get(work.name) if controller and controller.connected else None
        if not cause and cluster and cluster.ready and work.name in cluster.observations.failing_works:
            cause = "the member's reconciler keeps failing at its Work; see that reconciler's log"
        if cause:
            message = f"its status on the hub is not up to date: {cause}"
            yield Pending("StatusNotStored", message, work.cluster, work.template or reference_to(work.stored))


def workloads_pending(engine: Engine, keys: Collection[ObjectKey]) -> list[Pending]:
    hub, found = engine.workload_controller, []
    for key in keys:
        plan = hub.plans.get(key)
        own = list(_plan_pending(plan)) if plan else []
        subject = _subject(plan) if plan else None
        if key in hub.unwritten:
            holder = engine.lease.holder or "that holds the Lease"
            own = [
                Pending(
                    "AwaitingReconciler", _stored_cause(plan) or f"it waits for the reconciler {holder}", None, subject
                )
            ]
        if (last_failure := hub.queue.failures.get(key)) and not any(
            entry.message in last_failure.message for entry in own
        ):
            own.append(
                Pending("Failing", last_failure.message if plan else f"{key}: {last_failure.message}", None, subject)
            )
        own += status_pending(engine, hub.binding_index.works.get(key, {}).values())
        found += own
    return found


def _subject(plan: Plan) -> Object:
    return {key: value for key, value in plan.binding.resource.items() if key != "uid"}


def _stored_cause(plan: Plan | None) -> str:
    """What the holder has said of a workload, which may be more than a plan can know."""
    applied = find_condition(plan.binding.stored, "FullyApplied") if plan else None
    return str(applied["message"]) if applied and applied["status"] == "False" else ""


def _plan_pending(plan: Plan) -> Iterator[Pending]:
    subject, summary = _subject(plan), plan.summary
    for condition in summary.conditions:
        if condition.type in _TOLD_BY_COPIES or (condition.type == ROLLED_OUT and condition.holds):
            continue
        if condition.type != SCHEDULED or (not condition.holds and plan.bound.schedule.condition):
            yield Pending(condition.reason, condition.message, None, subject)
    for copy in summary.copies:
        if not copy.applied:
            yield Pending("NotApplied", copy.message, copy.cluster, subject)
    for cluster, message in sorted(summary.leaving.items()):
        yield Pending("NotRemoved", message, cluster, subject)
    if plan.bound.schedule.wake_at is not None:
        yield Pending("Timer", f"a timer ends at {format_time(plan.bound.schedule.wake_at)}", None, subject)
