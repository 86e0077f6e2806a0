"""The audit's table of workloads by clusters."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..._api.kinds.applications import ApplicationName
from ..._api.kinds.works import Health
from ..._api.objects import Object, ObjectKey
from .evaluate import AuditResult
from .finding import Finding, FindingType, Subject
from .member_checks import ObservedCopy
from .verdicts import AuditVerdict, WorkloadFacts, members_down

UNWANTED = "Unwanted"
_LEFT_BEHIND = (FindingType.RESIDUAL, FindingType.STUCK_DELETION, FindingType.UNCLAIMED)


@dataclass(slots=True)
class Cell:
    """One workload's state on one cluster."""

    copy: ObservedCopy | None = None
    """None where it is not wanted."""
    findings: list[str] = field(default_factory=list)

    def to_json(self) -> Object:
        copy = self.copy
        if copy is None:
            return {"state": UNWANTED, "replicas": None, "findings": self.findings}
        cell: Object = {"state": str(copy.state), "replicas": copy.replicas, "findings": self.findings}
        if copy.report and (copy.report.reason or copy.report.causes or copy.state != Health.HEALTHY):
            cell |= {"health_state": copy.report.state.value, "health_reason": copy.reason}
        return cell if copy.age is None else cell | {"age": copy.age}


@dataclass(frozen=True, slots=True)
class Row:
    """One workload, with a cell for each of its clusters."""

    subject: Subject
    cells: Mapping[str, Cell]
    findings: Sequence[str]
    """Those that are about no one member."""
    verdict: AuditVerdict
    message: str
    application: ApplicationName | None

    def to_json(self) -> Object:
        return {
            "object": self.subject.to_json(),
            "application": str(self.application) if self.application else None,
            "verdict": self.verdict.value,
            "message": self.message,
            "findings": list(self.findings),
            "clusters": {cluster: cell.to_json() for cluster, cell in sorted(self.cells.items())},
        }


def grid_rows(result: AuditResult) -> list[Row]:
    """Worst first."""
    subjects: dict[ObjectKey, Subject] = {}
    copies: dict[ObjectKey, dict[str, ObservedCopy]] = defaultdict(dict)
    findings: dict[ObjectKey, list[Finding]] = defaultdict(list)
    for copy in result.copies:
        subjects.setdefault(copy.subject.key, copy.subject)
        copies[copy.subject.key][copy.cluster] = copy
    for finding in result.findings:
        findings[finding.subject.key].append(finding)
        if finding.type in (*_LEFT_BEHIND, FindingType.STUCK_BINDING):
            subjects.setdefault(finding.subject.key, finding.subject)
    plans, down = result.evidence.plans, members_down(result.evidence)
    bindings = {plan.binding.full_name: plan.binding for plan in plans.values()}
    rows = (
        _row(subject, WorkloadFacts(copies[key], findings[key], plans.get(key), down, bindings))
        for key, subject in subjects.items()
    )
    return sorted(rows, key=lambda row: (row.verdict.rank, row.subject.key.namespace, row.subject.key.name))


def _row(subject: Subject, facts: WorkloadFacts) -> Row:
    cells = {name: Cell() for name in facts.left} | {name: Cell(copy) for name, copy in facts.copies.items()}
    of_no_cell: list[str] = []
    for finding in facts.findings:
        if finding.cluster and finding.type in _LEFT_BEHIND:
            cells.setdefault(finding.cluster, Cell())
        types = cells[finding.cluster].findings if finding.cluster in cells else of_no_cell
        if finding.type not in types:
            types.append(finding.type.value)
    membership = facts.plan.bound.membership if facts.plan else None
    return Row(subject, cells, of_no_cell, *facts.verdict(), membership.name if membership else None)
