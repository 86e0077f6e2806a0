"""Builds the results of the modules that run the engine, or preview a run."""

from collections.abc import Sequence

from .._api.field_errors import counted
from .._api.objects import Object, ObjectKey
from .._api.resources import JOB
from .._engine import Pending
from .._fleet.write_counts import WriteKind
from .._operations.preview import Preview
from .._operations.run.explanation import explain_pending, grouped_lines
from .._operations.run.runner import RunResult
from .._planning.application.plan import WAITING
from .._planning.features.rollout.stages import AWAITING_APPROVAL
from .action import Result, Task
from .diffs import member_edit
from .result_size import FAILURE_BYTES, MAX_MEMBER_CHANGES, PENDING_BYTES, as_many_as_fit

_MAX_WARNED = 10
_TO_APPROVE = "\nTo approve in the same play, give this task wait: false, and follow it with flotilla.kube.rollout."
_GRANT_REASONS = ("GrantWithdrawn", "NotGranted")
# These are news of the members, and no change that the task made.
_OBSERVATIONS = (WriteKind.STATUS.value, WriteKind.CLUSTER.value)


def run_result(task: Task, run: RunResult) -> Result:
    task.warn(*run.warnings)
    return {"changed": run.changed, **run.to_json(), "converged": run.reached}


def after_timeout(task: Task) -> str:
    option = "timeout" if "timeout" in task.options else "wait_timeout"
    return f"after {task.options[option]:g} s ({option})"


def wait_result(task: Task, run: RunResult, message: str) -> Result:
    has_acted = any(count for name, count in run.counts.items() if name not in _OBSERVATIONS)
    result = {**run_result(task, run), "changed": has_acted}
    result["pending"] = as_many_as_fit(result["pending"], PENDING_BYTES)
    if run.unmet:
        when = "" if all(entry.terminal for entry in run.unmet) else f" {after_timeout(task)}"
        advice = _TO_APPROVE if any(entry.reason == AWAITING_APPROVAL for entry in run.unmet) else ""
        return result | {"failed": True, "msg": f"{message}{when}.\n{explain_pending(run.unmet)}{advice}"}
    if not run.reached:
        task.warn("The task ended before reconciling had finished. The next run continues from here.")
    _warn_of(task, run.pending)
    return result


def abridged(result: Result) -> Result:
    """Keeps a failure's message from being buried. Playbooks rely on each unhealthy workload of a task with no name."""
    if not (result.get("failed") and result.get("workloads")):
        return result
    workloads, pending = result["workloads"], result["pending"]
    if "application" in result:
        workloads, needed = sorted(workloads, key=_urgency), 1
        pending = sorted(pending, key=lambda entry: entry["reason"] == WAITING)
        pending = as_many_as_fit(pending, FAILURE_BYTES) or pending[:1]
    else:
        workloads = sorted(workloads, key=lambda workload: (workload["healthy"], not _needs_attention(workload)))
        needed = sum(map(_needs_attention, workloads))
    kept = max(needed, len(as_many_as_fit(workloads, FAILURE_BYTES)))
    return result | {"workloads": workloads[:kept], "pending": pending}


def _needs_attention(workload: Object) -> bool:
    """A Job that is still running is healthy, and may be what the task waited for."""
    return not workload["healthy"] or workload["template"]["kind"] == JOB.kind


def _has_causes(workload: Object) -> bool:
    return any(copy["causes"] for copy in workload["clusters"].values())


def _urgency(workload: Object) -> tuple[bool, ...]:
    return not _has_causes(workload), workload["health_state"] != "Failed", workload["healthy"], not workload["applied"]


def preview_result(task: Task, preview: Preview) -> Result:
    changes = [change.to_json() for change in preview.changes[:MAX_MEMBER_CHANGES]]
    diff = list(map(member_edit, preview.changes)) if task.diff else []
    return {"changes": changes, "change_count": len(preview.changes), "diff": diff}


def predicted_result(
    task: Task, preview: Preview, pending: Sequence[Pending] | None, about: Sequence[ObjectKey] | None = None
) -> Result:
    """The result of check mode, or what diff mode shows before a run. `pending` is what would stay undone.

    It warns `about` the task's objects, or else about the whole hub.
    """
    task.warn(*(preview if about is None else preview.about(about)).warnings)
    result = {"changed": preview.changed, **preview_result(task, preview)}
    if pending is None or not task.check_mode:
        return result
    _warn_of(task, pending)
    entries = as_many_as_fit((entry.to_json() for entry in pending), PENDING_BYTES)
    return result | {"pending": entries, "pending_count": len(pending)}


def _warn_of(task: Task, pending: Sequence[Pending]) -> None:
    """A lost member is a notice as well, which has been warned of already."""
    lines = grouped_lines(entry for entry in pending if not _is_told(task, entry))
    task.warn(*lines[:_MAX_WARNED])
    if len(lines) > _MAX_WARNED:
        task.warn(f"See pending in the task's result for {counted(len(lines) - _MAX_WARNED, 'more problem')}.")


def _is_told(task: Task, entry: Pending) -> bool:
    return entry.reason in _GRANT_REASONS and any(warning.endswith(entry.message) for warning in task.warnings)
