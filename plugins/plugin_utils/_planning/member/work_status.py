"""Builds a Work's status from what the member controller found, whether or not it could apply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..._api import names
from ..._api.conditions import Condition, ConditionType, stored_conditions
from ..._api.kinds.drift import Pause
from ..._api.kinds.incarnation import Incarnation
from ..._api.kinds.works import Health, Report, Work
from ..._api.objects import GroupKind, Object, annotations_of, is_terminating
from ..._api.patches import sparse, without_nulls
from ..._api.resources import POD, Resource
from ..._api.times import format_micro_time
from ..._interpreters.interpreter import Interpreter, InterpreterError
from .drift import pause_condition

# Anyone can write the annotation, and a server stores no number beyond 64 bits.
_GENERATION = re.compile(r"[0-9]{1,18}")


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


def observe(previous: Report, live: Object, interpreter: Interpreter, *, count_replicas: bool, now: float) -> Report:
    """Computed from scratch each time; only the receipt and the age of an unchanged health carry over. May run Lua."""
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
        # A run that has ended is as healthy as it ended, also while the member cleans it up.
        lost = is_terminating(live) and not report.finished
        health = Health.HEALTHY if interpreter.healthy(live) and not lost else Health.UNHEALTHY
    except InterpreterError as error:
        return replace(report, message=str(error))
    unchanged = (health, report.applied_digest) == (previous.health, previous.applied_digest)
    return replace(report, health=health, health_since=previous.health_since if unchanged else format_micro_time(now))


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
