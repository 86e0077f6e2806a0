"""Derives Events from changes of the hub's objects: evictions, failures and recoveries. Pure."""

from collections.abc import Iterator

from ...._api.conditions import ConditionType, find_condition
from ...._api.events import Event, cause_to_publish
from ...._api.kinds.rollouts import Phase
from ...._api.objects import Object, dig
from ...._api.resources import SECRET

_APPLY_FAILURES = ("AppliedFailed", "Conflict")
# These are routine too: a dependency that nothing needs any more, and a workload on its way out.
_NOT_SCHEDULED_ON_PURPOSE = ("NotScheduled", "TemplateDeleted")
# The conditions that a binding has only while something is wrong, and the status that they then have.
_WARNING_STATES = {
    "FailoverBlocked": "True",
    "DeletionHeld": "True",
    "Interpreted": "False",
    ConditionType.ACCEPTED: "False",
    ConditionType.GRANTED: "False",
}
_REASONS = {"Interpreted": "InterpreterFailed", ConditionType.ACCEPTED: "Rejected", ConditionType.GRANTED: "NotGranted"}


def cluster_events(old: Object, new: Object) -> Iterator[Event]:
    before, after = find_condition(old, "Ready"), find_condition(new, "Ready")
    if before is None or after is None or before["status"] == after["status"]:
        return
    if after["status"] != "True":
        yield Event("ClusterNotReady", after.get("message", ""))
    elif dig(old, "status", "flotilla", "lastSeenTime"):
        yield Event("ClusterRecovered", f"{new['metadata']['name']} is ready again", is_warning=False)


def work_events(old: Object, new: Object) -> Iterator[Event]:
    before, after = find_condition(old, ConditionType.APPLIED) or {}, find_condition(new, ConditionType.APPLIED) or {}
    failed, fails = (found.get("reason") in _APPLY_FAILURES for found in (before, after))
    if fails and not failed:
        manifests = dig(new, "spec", "workload", "manifests", default=())
        yield Event("ApplyFailed", _cause(after, any(each.get("kind") == SECRET.kind for each in manifests)))
    elif failed and after.get("status") == "True":
        yield Event("ApplyRecovered", "it is applied after all", is_warning=False)


def binding_events(old: Object, new: Object) -> Iterator[Event]:
    yield from _evictions(old, new)
    secret = dig(new, "spec", "resource", "kind") == SECRET.kind
    if (failure := _scheduling_failure(new)) and not _scheduling_failure(old):
        yield Event("ScheduleFailed", _cause(failure, secret))
    elif _scheduling_failure(old) and _status(new, "Scheduled") == "True":
        yield Event("ScheduleRecovered", f"it is placed on {_targets(new)}", is_warning=False)
    yield from _rollout_events(old, new, secret)
    for condition_type, status in _WARNING_STATES.items():
        if _status(new, condition_type) == status != _status(old, condition_type):
            yield Event(
                _REASONS.get(condition_type, condition_type), _cause(find_condition(new, condition_type) or {}, secret)
            )


def new_scheduling_failure(old: Object, new: Object) -> Event | None:
    """Under the condition's own reason."""
    failure = _scheduling_failure(new)
    if failure is None or failure.get("reason") == dig(_scheduling_failure(old), "reason"):
        return None
    return Event(failure.get("reason", ""), _cause(failure, dig(new, "spec", "resource", "kind") == SECRET.kind))


def _rollout_events(old: Object, new: Object, secret: bool) -> Iterator[Event]:
    before, after = (find_condition(binding, ConditionType.ROLLED_OUT) or {} for binding in (old, new))
    if after.get("reason") in (Phase.HALTED, Phase.ROLLED_BACK) and after["reason"] != before.get("reason"):
        yield Event(f"Rollout{after['reason']}", _cause(after, secret))


def health_event(old: Object, new: Object, *, reported: bool) -> Event | None:
    """Every rollout is unhealthy for a while, so only a workload that became so without an edit is `reported`."""
    before, after = _status(old, "Healthy"), _status(new, "Healthy")
    if reported:
        return Event("HealthRecovered", "it is healthy again", is_warning=False) if after == "True" else None
    if (before, after) != ("True", "False") or _versions(old) != _versions(new):
        return None
    entries = dig(new, "status", "aggregatedStatus", default=())
    clusters = [entry["clusterName"] for entry in entries if entry.get("health") == "Unhealthy"]
    return Event("Unhealthy", f"it has become unhealthy on {', '.join(clusters)}")


def _evictions(old: Object, new: Object) -> Iterator[Event]:
    known = {task["fromCluster"] for task in dig(old, "spec", "gracefulEvictionTasks", default=())}
    for task in dig(new, "spec", "gracefulEvictionTasks", default=()):
        if task["fromCluster"] not in known:
            cause = task.get("message") or task.get("reason")
            yield Event("Evicted", f"it leaves {task['fromCluster']} for {_targets(new)}: {cause}")


def _scheduling_failure(binding: Object) -> Object | None:
    found = find_condition(binding, ConditionType.SCHEDULED)
    failed = found and found["status"] == "False" and found.get("reason") not in _NOT_SCHEDULED_ON_PURPOSE
    return found if failed else None


def _status(obj: Object, condition_type: str) -> str:
    return str(dig(find_condition(obj, condition_type), "status", default=""))


def _versions(binding: Object) -> tuple[object, object]:
    status = binding.get("status") or {}
    return status.get("schedulerObservedGeneration"), dig(status, "flotilla", "templateGeneration")


def _targets(binding: Object) -> str:
    return ", ".join(target["name"] for target in dig(binding, "spec", "clusters", default=())) or "no cluster"


def _cause(condition: Object, about_a_secret: bool) -> str:
    return cause_to_publish(str(condition.get("message", "")), about_a_secret)
