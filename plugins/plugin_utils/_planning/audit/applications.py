"""How each application stands, by what the audit found of its objects."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..._api.kinds.applications import ApplicationName
from ..._api.objects import Object
from ..application.plan import ApplicationPlan, plan_application
from .evaluate import Evidence
from .grid import Row
from .verdicts import AuditVerdict


def application_entries(evidence: Evidence, rows: Iterable[Row]) -> list[Object]:
    """Worst first, as `rows` are. An audit of some members leaves out those that have nothing there."""
    held: dict[ApplicationName | None, list[Row]] = defaultdict(list)
    for row in rows:
        held[row.application].append(row)
    entries = [
        _entry(plan_application(application, evidence.plans.get, evidence.snapshot), held[name])
        for name, application in sorted(evidence.snapshot.applications.items())
        if held[name] or evidence.covers_fleet
    ]
    return sorted(entries, key=lambda entry: AuditVerdict(entry["verdict"]).rank)


def _entry(plan: ApplicationPlan, rows: Sequence[Row]) -> Object:
    state, (verdict, message) = plan.application.state, _verdict(plan, rows)
    return {
        **plan.stored.name._asdict(),
        "verdict": verdict.value,
        "message": message,
        "revision": state.progress.number if state else None,
        "phase": plan.rolled_out.reason,
        "workload_count": len(rows),
        "sound_count": sum(row.verdict is AuditVerdict.SOUND for row in rows),
    }


def _verdict(plan: ApplicationPlan, rows: Sequence[Row]) -> tuple[AuditVerdict, str]:
    """Its worst object's, unless its release has failed or lacks something."""
    state = plan.application.state
    verdicts = [(row.verdict, f"{row.subject.key}: {row.message}" if row.message else "") for row in rows[:1]]
    if state and state.progress.has_failed:
        verdicts.append((AuditVerdict.IN_TROUBLE, plan.rolled_out.message))
    verdicts += [(AuditVerdict.UNKNOWN, f"{key}: {why}") for key, why in plan.parts.unknown.items()]
    return min(verdicts, key=lambda each: each[0].rank, default=(AuditVerdict.UNKNOWN, "it has no copy on any member"))
