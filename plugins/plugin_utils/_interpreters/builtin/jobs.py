"""Interpreters for Jobs and CronJobs.

An API server validates a Job's status: counts of ended pods never fall, times are set once, FailureTarget or
SuccessCriteriaMet comes no later than Failed or Complete, and a finished Job has no active pod. The merged status
keeps to these rules whatever the members report.
"""

from collections.abc import Sequence

from ..._api.editing import only, with_list, without_at
from ..._api.objects import Object, dig
from ..._api.patches import without_nulls
from ..interpreter import Dependency, Interpreter, Replicas, StatusItem, read_count, statuses_of
from ..merging import Statuses, reported, total, totals
from ..verdict import Verdict, cause_in, failed, healthy
from .pods import pod_dependencies, pod_requirements

_PARALLELISM = ("spec", "parallelism")
_GENERATED_LABELS = (
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
)
_REFLECTED = ("active", "ready", "succeeded", "failed", "startTime", "completionTime", "conditions")


class Job(Interpreter):
    def __init__(self) -> None:
        super().__init__(_PARALLELISM)

    def replicas(self, obj: Object) -> Replicas:
        parallelism, completions = read_count(obj, _PARALLELISM), read_count(obj, ("spec", "completions"))
        count = 1 if parallelism is None else parallelism
        if completions is not None:
            count = min(count, completions)
        return Replicas(count, pod_requirements(dig(obj, "spec", "template", default={})))

    def dependencies(self, obj: Object) -> list[Dependency]:
        return pod_dependencies(dig(obj, "spec", "template", default={}), obj["metadata"].get("namespace") or "")

    def prune(self, obj: Object) -> Object:
        # A Job that ended and was cleaned up while no engine watched would look as if it had never run.
        job = without_at(super().prune(obj), ("spec",), "ttlSecondsAfterFinished")
        if dig(job, "spec", "manualSelector"):
            return job
        for labels in (
            ("metadata", "labels"),
            ("spec", "selector", "matchLabels"),
            ("spec", "template", "metadata", "labels"),
        ):
            job = without_at(job, labels, *_GENERATED_LABELS)
        return job if dig(job, "spec", "selector") else without_at(job, ("spec",), "selector")

    def reflect(self, observed: Object) -> Object | None:
        status = without_nulls(only(observed.get("status") or {}, *_REFLECTED))
        # A pod stops being active one write before it is counted, and a merged result set in between is final.
        for name in ("succeeded", "failed"):
            if uncounted := dig(observed, "status", "uncountedTerminatedPods", name):
                status[name] = status.get(name, 0) + len(uncounted)
        return status

    def health(self, observed: Object) -> Verdict:
        """As in Karmada and kstatus, a Job is healthy while it runs."""
        if failure := _failure(observed.get("status")):
            return failed(cause_in(failure, "no cause was given"))
        return healthy("it is suspended" if dig(observed, "spec", "suspend") else "")

    def finished(self, status: Object | None) -> bool:
        return bool(_holding(status, "Complete") or _holding(status, "Failed"))

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object:
        previous: Object = template.get("status") or {}
        if self.finished(previous):
            return previous
        statuses = statuses_of(items)
        status = _counts(statuses, previous)
        conditions = _conditions(statuses, previous, running="active" in status)
        status = with_list(status, "conditions", conditions)

        starts = reported(statuses, "startTime")
        if "startTime" in previous:
            status["startTime"] = previous["startTime"]
        elif self.finished(status) or (starts and len(starts) == len(statuses)):
            status["startTime"] = min(starts, default=template["metadata"].get("creationTimestamp"))
        if _holding(status, "Complete"):
            # Members' clocks differ, and the end may not come before the start.
            status["completionTime"] = max([*reported(statuses, "completionTime"), status["startTime"]])
        return status


class CronJob(Interpreter):
    def dependencies(self, obj: Object) -> list[Dependency]:
        pod_template = dig(obj, "spec", "jobTemplate", "spec", "template", default={})
        return pod_dependencies(pod_template, obj["metadata"].get("namespace") or "")

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object:
        statuses = statuses_of(items)
        status = {
            name: max(times)
            for name in ("lastScheduleTime", "lastSuccessfulTime")
            if (times := reported(statuses, name))
        }
        return with_list(status, "active", [job for jobs in reported(statuses, "active") for job in jobs])


def _counts(statuses: Statuses, previous: Object) -> Object:
    counts = totals(statuses, unless_zero=("active",))
    for name in ("succeeded", "failed"):
        if ended := max(total(statuses, name), previous.get(name, 0)):
            counts[name] = ended
    if reported(statuses, "ready"):
        counts["ready"] = min(total(statuses, "ready"), counts.get("active", 0))
    return counts


def _conditions(statuses: Statuses, previous: Object, *, running: bool) -> list[Object]:
    if target := _holding(previous, "FailureTarget") or _first_failure(statuses):
        return [target] if running else [target, {**target, "type": "Failed"}]
    if not running and (complete := _everywhere(statuses, "Complete")):
        return [{**complete, "type": "SuccessCriteriaMet"}, complete]
    suspended = _everywhere(statuses, "Suspended")
    return [suspended] if suspended else []


def _first_failure(statuses: Statuses) -> Object | None:
    for cluster, status in statuses.items():
        if failure := _failure(status):
            message = f"Failed in {cluster}: {failure.get('message') or 'no cause was given'}"
            return {**_as_stored(failure), "type": "FailureTarget", "message": message}
    return None


def _everywhere(statuses: Statuses, condition_type: str) -> Object | None:
    """The last member's condition, once it holds in all of them."""
    found = [condition for status in statuses.values() if (condition := _holding(status, condition_type))]
    if not found or len(found) < len(statuses):
        return None
    return _as_stored(max(found, key=lambda condition: condition.get("lastTransitionTime") or ""))


def _failure(status: Object | None) -> Object | None:
    return _holding(status, "Failed") or _holding(status, "FailureTarget")


def _holding(status: Object | None, condition_type: str) -> Object | None:
    conditions: list[Object] = dig(status, "conditions", default=[])
    return next((found for found in conditions if (found["type"], found["status"]) == (condition_type, "True")), None)


def _as_stored(condition: Object) -> Object:
    return {"lastProbeTime": None, "lastTransitionTime": None, **condition}
