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
from .member.controller import MemberHalf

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
    hub = engine.hub_half
    found = list(hub_pending(engine))
    found += _rejected_pending(engine)
    found += (Pending("KindUnreadable", problem) for problem in hub.templates.problems().values())
    for half in engine.members.halves.values():
        found += member_pending(engine, half)
        found += _hand_made_pending(engine, half)
        found += _residuals_pending(half)
    if not engine.context.settings.agent_for:  # An agent reads no binding.
        found += _unbound_pending(engine)
    found += (Pending("Failing", f"{key}: {setback.message}") for key, setback in engine.upkeep.queue.setbacks.items())
    return found + workloads_pending(engine, sorted({*hub.plans, *hub.queue.setbacks}))


def hub_pending(engine: Engine) -> Iterator[Pending]:
    mirror = engine.context.mirror
    if not mirror.synced:
        yield Pending("HubUnreadable", str(mirror.error or "the hub's objects are still being read"))


def _rejected_pending(engine: Engine) -> Iterator[Pending]:
    """A binding that still counts in part has a plan, which tells of it."""
    stored = engine.hub_half.ledger.stored
    for key, rejection in sorted((engine.context.rules.rejections | stored.rejections).items()):
        if key.group_kind not in BINDING_KINDS or stored.is_ignored(key):
            yield Pending(rejection.reason, rejection.message, None, rejection.subject)


def member_pending(engine: Engine, half: MemberHalf) -> Iterator[Pending]:
    ready = find_condition(engine.context.mirror[CLUSTER].get("", half.name), "Ready")
    if problem := half.monitor.problem or half.lease.error:
        yield Pending("ClusterNotReady", str(problem), half.name)
    elif dig(ready, "status") != "True":
        yield Pending("ClusterNotReady", dig(ready, "message") or "it has not been probed yet", half.name)
    elif not half.lease.held and half.name not in engine.context.freshness.since and not _has_reported(engine, half):
        yield Pending(_NOT_OBSERVED, _why_unobserved(engine, half.name), half.name)


def _has_reported(engine: Engine, half: MemberHalf) -> bool:
    return any(map(engine.has_seen, half.works))


def _why_unobserved(engine: Engine, cluster: str) -> str:
    holder = engine.context.mirror.sightings.holder(names.member_lease(cluster))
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


def _residuals_pending(half: MemberHalf) -> Iterator[Pending]:
    for stray, note in half.recovery.residuals:
        yield Pending("Residual", note, half.name, reference_to(stray.live))
    if problem := half.recovery.problem:
        yield Pending("ResidualsUnknown", f"it could not be searched for residuals: {problem}", half.name)


def _unbound_pending(engine: Engine) -> Iterator[Pending]:
    ledger = engine.hub_half.ledger
    message = "its Work has no binding, so the copy stays as it is. Restore its template and policy, or delete the Work"
    for key in sorted(ledger.works.keys() - ledger.bindings.keys()):
        for cluster, work in sorted(ledger.works[key].items()):
            yield Pending("NoBinding", message, cluster, work.template)


def _hand_made_pending(engine: Engine, half: MemberHalf) -> Iterator[Pending]:
    works = [work for work in half.works if work.template is None]
    for work in works:
        if not work.applied:
            message = dig(work.outcome, "message") or "it waits for the member"
            yield Pending("NotApplied", message, half.name, reference_to(work.stored))
    yield from status_pending(engine, works)


def status_pending(engine: Engine, works: Iterable[Work]) -> Iterator[Pending]:
    """What the hub says of these may no longer be true."""
    for work in works:
        half, cluster = engine.members.halves.get(work.cluster), engine.context.rules.clusters.get(work.cluster)
        cause = half.unreported.get(work.name) if half and half.connected else None
        if not cause and cluster and cluster.ready and work.name in cluster.observations.failing_works:
            cause = "the member's reconciler keeps failing at its Work; see that reconciler's log"
        if cause:
            message = f"its status on the hub is not up to date: {cause}"
            yield Pending("StatusNotStored", message, work.cluster, work.template or reference_to(work.stored))


def workloads_pending(engine: Engine, keys: Collection[ObjectKey]) -> list[Pending]:
    hub, found = engine.hub_half, []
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
        if (setback := hub.queue.setbacks.get(key)) and not any(entry.message in setback.message for entry in own):
            own.append(Pending("Failing", setback.message if plan else f"{key}: {setback.message}", None, subject))
        own += status_pending(engine, hub.ledger.works.get(key, {}).values())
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
