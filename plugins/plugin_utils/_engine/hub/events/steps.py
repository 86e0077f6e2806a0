"""Derives the Events by which Karmada reports each step, under its reasons. Pure."""

from collections.abc import Iterator, Sequence
from enum import Flag, auto

from ...._api.conditions import ConditionType, condition_holds, find_condition
from ...._api.events import Event
from ...._api.kinds.bindings import Binding
from ...._api.kinds.works import Health, Work
from ...._api.objects import Object, dig
from ...._planning.features.quotas.overall import QUOTA_EXCEEDED
from ...._planning.state.snapshot import Snapshot

# Alerts and scripts match these very words.
_DISPATCHING = "Work is being dispatched to member clusters."
_SUSPENDED = "Work dispatching is in a suspended state."
_QUOTA_DENIAL = 'admission webhook "resourcebinding.karmada.io" denied the request'
_CONFLICTS = {
    "overwrite": "ConflictResolution conflicted (Overwrite vs Abort)",
    "preserve": "PreserveResourcesOnDeletion conflicted (true vs false)",
}


class About(Flag):
    """The objects that an Event is written for."""

    RECORD = auto()
    """The binding, Work, Cluster or quota that has changed."""
    TEMPLATE = auto()
    BOTH = RECORD | TEMPLATE


Said = tuple[About, Event]


def _done(about: About, reason: str, message: str) -> Said:
    return about, Event(reason, message, is_warning=False)


def of_cluster(old: Object, new: Object) -> Iterator[Said]:
    before, after = (sorted(map(_taint, dig(each, "spec", "taints", default=()))) for each in (old, new))
    if before != after:
        yield _done(About.RECORD, "TaintClusterSucceed", f"its taints are now: {', '.join(after) or 'none'}")


def of_quota(old: Object, new: Object) -> Iterator[Said]:
    before, after = (each.get("status") or {} for each in (old, new))
    if any(before.get(part) != after.get(part) for part in ("overall", "overallUsed")):
        yield _done(About.RECORD, "CollectOverallStatusSucceed", "its overall use is counted")
    if after.get("aggregatedStatus") not in (None, before.get("aggregatedStatus")):
        yield _done(About.RECORD, "AggregateStatusSucceed", "its status has its members' reports")
        if condition_holds(new, ConditionType.FULLY_APPLIED):
            yield _done(About.RECORD, "SyncWorkSucceed", "all its Works are applied")


def of_scheduling_failure(failure: Event) -> Iterator[Said]:
    message = failure.message
    if failure.reason == QUOTA_EXCEEDED:
        message += f" (in Karmada's words: {_QUOTA_DENIAL})"
        yield About.TEMPLATE, Event("ApplyPolicyFailed", message)
    yield About.BOTH, Event("ScheduleBindingFailed", message)


def of_binding(old: Binding, new: Binding, snapshot: Snapshot) -> Iterator[Said]:
    if new.claim and (new.claim != old.claim or not dig(old.stored, "status")):
        yield _done(About.TEMPLATE, "ApplyPolicySucceed", f"{new.claim} governs it")
        if old.claim not in (None, new.claim) and _is_preempting(new, old, snapshot):
            yield _done(About.TEMPLATE, "PreemptPolicySucceed", f"{new.claim} has taken it from {old.claim}")
    if _has_come_to_hold(old, new, ConditionType.SCHEDULED) and new.clusters:
        if new.replicas is not None:
            yield _done(About.TEMPLATE, "GetReplicasSucceed", f"it asks for {new.replicas} replicas")
        yield _done(About.BOTH, "ScheduleBindingSucceed", f"it is placed on {', '.join(sorted(new.clusters))}")
    if _has_come_to_hold(old, new, ConditionType.FULLY_APPLIED):
        yield _done(About.BOTH, "SyncWorkSucceed", "all its Works are applied")
        yield _done(About.BOTH, "AggregateStatusSucceed", "its status has the reports of all its members")
        if new.dependencies:
            yield _done(About.TEMPLATE, "GetDependenciesSucceed", f"it names {len(new.dependencies)} dependencies")
            yield _done(About.RECORD, "SyncScheduleResultToDependenciesSucceed", "its dependencies follow it")
    for cluster in sorted({task.cluster for task in new.evictions} - {task.cluster for task in old.evictions}):
        yield _done(About.BOTH, "EvictWorkloadFromClusterSucceed", f"it is evicted from {cluster}")


def of_work(old: Work, new: Work, overrides: Sequence[str]) -> Iterator[Said]:
    """`overrides` names the policies that have a rule for its member."""
    if _is_suspended(new) and not _is_suspended(old):
        yield _done(About.RECORD, "WorkDispatching", _SUSPENDED)
    if new.applied and not old.applied and not (new.suspended or new.withdrawal):
        yield _done(About.RECORD, "WorkDispatching", _DISPATCHING)
        yield _done(About.RECORD, "SyncSucceed", f"it is applied on {new.cluster}")
        for policy in overrides:
            yield _done(About.TEMPLATE, "ApplyOverridePolicySucceed", f"{policy} is applied for {new.cluster}")
    if _has_status(new) and not _has_status(old):
        yield _done(About.RECORD, "ReflectStatusSucceed", f"it has the status from {new.cluster}")
    if old.last_health is Health.UNKNOWN and new.last_health is not Health.UNKNOWN:
        yield _done(About.RECORD, "InterpretHealthSucceed", f"its health on {new.cluster} is known")


def dependency_conflict(dependents: Sequence[Binding]) -> Event | None:
    """For a template that has no policy but those of its dependents. Overwriting and preserving win."""
    specs = [dependent.policy_spec for dependent in dependents]
    found = [words for field, words in _CONFLICTS.items() if len({getattr(spec, field) for spec in specs}) > 1]
    return Event("DependencyPolicyConflict", "; ".join(found)) if found else None


def _is_preempting(new: Binding, old: Binding, snapshot: Snapshot) -> bool:
    taker, holder = (snapshot.policies.get(each.claim) if each.claim else None for each in (new, old))
    return taker is not None and taker.preempts and holder is not None


def _has_come_to_hold(old: Binding, new: Binding, condition_type: str) -> bool:
    """Or holds for a later spec than before."""
    before, after = (find_condition(each.stored, condition_type) or {} for each in (old, new))
    is_same = all(before.get(part) == after.get(part) for part in ("status", "observedGeneration"))
    return after.get("status") == "True" and not is_same


def _is_suspended(work: Work) -> bool:
    return bool(dig(find_condition(work.stored, ConditionType.DISPATCHING), "status") == "False")


def _taint(taint: Object) -> str:
    return f"{taint['key']}:{taint['effect']}"


def _has_status(work: Work) -> bool:
    return any(report.status is not None for report in work.reports)
