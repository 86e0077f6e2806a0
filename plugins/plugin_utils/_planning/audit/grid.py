"""The audit's table of workloads by clusters."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..._api.kinds.causes import with_causes
from ..._api.kinds.works import Health, Report
from ..._api.objects import Object, ObjectKey
from .finding import Finding, FindingType, Subject
from .member_checks import ObservedCopy

UNWANTED = "Unwanted"
_LEFT_BEHIND = (FindingType.RESIDUAL, FindingType.STUCK_DELETION, FindingType.UNCLAIMED)


@dataclass(slots=True)
class Cell:
    """One workload's state on one cluster."""

    state: str
    replicas: int | None = None
    report: Report | None = None
    findings: list[str] = field(default_factory=list)

    def to_json(self) -> Object:
        cell = {"state": str(self.state), "replicas": self.replicas, "findings": self.findings}
        if self.report and (self.report.reason or self.report.causes or self.state != Health.HEALTHY):
            cell |= {
                "health_state": self.report.state.value,
                "health_reason": with_causes(self.report.reason or self.report.message, self.report.causes),
            }
        return cell


@dataclass(slots=True)
class Row:
    """One workload, with a cell for each of its clusters."""

    subject: Subject
    cells: dict[str, Cell] = field(default_factory=dict)
    findings: list[str] = field(default_factory=list)
    """Those that are about no one member."""

    @property
    def is_healthy(self) -> bool:
        cells = self.cells.values()
        return not self.findings and all(cell.state == Health.HEALTHY and not cell.findings for cell in cells)

    def to_json(self) -> Object:
        cells = {cluster: cell.to_json() for cluster, cell in sorted(self.cells.items())}
        return {"object": self.subject.to_json(), "findings": self.findings, "clusters": cells}


def grid_rows(copies: Iterable[ObservedCopy], findings: Iterable[Finding]) -> list[Row]:
    """Those that need attention come first."""
    rows: dict[ObjectKey, Row] = {}
    for copy in copies:
        row = rows.setdefault(copy.subject.key, Row(copy.subject))
        row.cells[copy.cluster] = Cell(copy.state, copy.replicas, copy.report)
    for finding in findings:
        key = finding.subject.key
        if key not in rows and finding.type not in (*_LEFT_BEHIND, FindingType.STUCK_BINDING):
            continue
        row = rows.setdefault(key, Row(finding.subject))
        if finding.cluster and finding.type in _LEFT_BEHIND:
            row.cells.setdefault(finding.cluster, Cell(UNWANTED))
        types = row.cells[finding.cluster].findings if finding.cluster in row.cells else row.findings
        if finding.type not in types:
            types.append(finding.type.value)
    return sorted(rows.values(), key=lambda row: (row.is_healthy, row.subject.key.namespace, row.subject.key.name))
