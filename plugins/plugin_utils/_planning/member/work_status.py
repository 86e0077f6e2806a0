"""Builds a Work's status from what the member controller found, whether or not it could apply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..._api import names
from ..._api.conditions import Condition, ConditionType, stored_conditions
from ..._api.editing import updated
from ..._api.kinds.drift import Pause
from ..._api.kinds.incarnation import Incarnation
from ..._api.kinds.works import HealthState, Report, Work
from ..._api.objects import GroupKind, Object, annotations_of, digest, is_terminating
from ..._api.patches import sparse, without_nulls
from ..._api.resources import POD, Resource
from ..._api.times import format_micro_time
from ..._interpreters.builtin.storage import AWAITS_CONSUMER, UNPROVISIONED
from ..._interpreters.interpreter import Interpreter, InterpreterError
from ..._interpreters.verdict import Verdict, progressing
from .causes import is_in_trouble
from .drift import pause_condition

NOT_ON_MEMBER = "it is not on the member"

# Anyone can write the annotation, and a server stores no number beyond 64 bits.
_GENERATION = re.compile(r"[0-9]{1,18}")
_NUMBER = re.compile(r"[0-9]+")


@dataclass(frozen=True, slots=True)
class ApplyFailure:
    """Why a manifest was not applied, and whether to retry."""

    reason: str
    message: str
    retry: bool = True
    refused_for_good: bool = False
    retry_after: float = 0
    """In seconds, for a failure that has a timer of its own."""


def identifier(ordinal: int, manifest: Object, resource: Resource | None) -> Object:
    group, _slash, version = manifest["apiVersion"].rpartition("/")
    metadata = manifest["metadata"]
    optional = sparse({"group": group, "namespace": metadata.get("namespace")})
    plural = resource.plural if resource else ""
    required = {"ordinal": ordinal, "version": version, "kind": manifest["kind"], "resource": plural}
    return {**required, **optional, "name": metadata["name"]}


def observe(
    previous: Report,
    live: Object,
    interpreter: Interpreter,
    *,
    count_replicas: bool,
    now: float,
    binds_on_use: bool = False,
) -> Report:
    """Computed from scratch each time, apart from what only `previous` can tell. May run Lua.

    `binds_on_use` is for a claim whose StorageClass was seen to wait for the first consumer.
    """
    marks = annotations_of(live)
    generation = marks.get(names.TEMPLATE_GENERATION_ANNOTATION, "")
    report = Report(
        identifier=previous.identifier,
        template_generation=int(generation) if _GENERATION.fullmatch(generation) else None,
        receipt=previous.receipt,
        applied_digest=marks.get(names.DIGEST_ANNOTATION, ""),
        incarnation=Incarnation.of(live),
        pause=Pause.on(live, now),
    )
    try:
        status = without_nulls(interpreter.reflect(live))
        finished = interpreter.finished(status) and not _is_cut_short(live, previous)
        report = replace(report, status=status, finished=finished)
        if count_replicas and (replicas := interpreter.replicas(live)):
            report = replace(report, replicas=replicas.count)
        verdict = interpreter.health(live)
    except InterpreterError as error:
        return replace(report, message=str(error))
    # A StorageClass cannot change its binding mode.
    if verdict == UNPROVISIONED and (binds_on_use or previous.reason == AWAITS_CONSUMER.reason):
        verdict = AWAITS_CONSUMER
    # A run that has ended is as healthy as it ended, also while the member cleans it up.
    if is_terminating(live) and not finished:
        verdict = progressing("it is being deleted on the member")
    elif not (verdict.is_healthy or finished):
        report = replace(report, inherited_status=_inherited(interpreter.undated_status(live), report, previous))
    report = _with_verdict(report, verdict, previous, now)
    return replace(report, causes=()) if report.causes and not is_in_trouble(report, live) else report


def _inherited(undated_status: object, report: Report, previous: Report) -> str:
    """The status that is found right after a change is still about what was there before, until it changes."""
    fingerprint = digest(undated_status) if undated_status else ""
    was_just_changed = previous.applied_digest not in ("", report.applied_digest)
    return fingerprint if was_just_changed or fingerprint == previous.inherited_status else ""


def _with_verdict(report: Report, verdict: Verdict, previous: Report, now: float) -> Report:
    if verdict.state is HealthState.FAILED and report.inherited_status:
        verdict = progressing(f"it has not reported anew since it was changed; before that, {verdict.reason}")
    health = verdict.state.health
    unchanged = (health, report.applied_digest) == (previous.health, previous.applied_digest)
    report = replace(
        report,
        health=health,
        failed=verdict.state is HealthState.FAILED,
        reason=verdict.reason,
        health_since=previous.health_since if unchanged else format_micro_time(now),
        causes=previous.causes if report.applied_digest == previous.applied_digest else (),
    )
    # A count or a time in a reason is not worth a write of its own.
    is_reworded = _NUMBER.sub("", report.reason) != _NUMBER.sub("", previous.reason)
    return report if is_reworded or updated(report, reason=previous.reason) != previous else previous


def remembered(work: Work, previous: Report | None) -> Report:
    """What is known of a copy before a look at it. A run that has ended is known even if the status was lost."""
    report = previous or Report({})
    if work.finished and not has_finished(work, report):
        return replace(report, finished=True, health=work.finished, incarnation=work.incarnation)
    return report


def has_finished(work: Work, report: Report) -> bool:
    """Whether the run that `work` asks for has ended, as opposed to a predecessor's."""
    return report.finished and (work.template is None or report.incarnation == work.incarnation)


def _is_cut_short(live: Object, previous: Report) -> bool:
    """A Pod that is deleted while it runs is given a final phase too."""
    return GroupKind.of(live) == POD.group_kind and is_terminating(live) and not previous.finished


def unobserved(previous: Report, why: str) -> Report:
    """A run that has ended stays so, even after the member has cleaned it up."""
    if previous.finished:
        return replace(previous, pause=None)
    return Report(previous.identifier, message=why, receipt=previous.receipt, incarnation=previous.incarnation)


def work_status(work: Work, reports: Sequence[Report], failures: Sequence[ApplyFailure], now: float) -> Object:
    generation = work.stored["metadata"]["generation"]
    if failures:
        message = "; ".join(failure.message for failure in failures)
        conditions = [Condition(ConditionType.APPLIED, False, failures[0].reason, message, generation)]
    else:
        conditions = [Condition(ConditionType.APPLIED, True, "AppliedSuccessful", "", generation)]
    if work.suspended:
        conditions.append(Condition(ConditionType.DISPATCHING, False, "SuspendDispatching", "dispatching is suspended"))
    if pauses := {report.key: report.pause for report in reports if report.pause}:
        message = "; ".join(f"{key}: {pause}" for key, pause in pauses.items())
        conditions.append(pause_condition(pauses.values(), message))
    status = {
        "conditions": stored_conditions(conditions, work.stored, now),
        "manifestStatuses": [report.to_json() for report in reports],
    }
    return sparse(status)
