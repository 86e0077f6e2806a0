"""Turns an audit into a task's result."""

from collections import Counter
from collections.abc import Iterable, Sequence

from .._api.objects import Object
from .._api.times import format_time
from .._operations.audit.collect import Audit
from .._planning.audit.finding import Finding, FindingType, Subject
from .._planning.audit.grid import grid_rows
from .._planning.audit.repair_plan import PlannedRemoval
from .diffs import as_yaml
from .result_size import FINDINGS_BYTES, GRID_BYTES, REPAIR_BYTES, as_many_as_fit


def audit_result(audit: Audit) -> Object:
    found, evidence = audit.result, audit.result.evidence
    by_type = Counter(finding.type for finding in found.findings)
    rows = grid_rows(found.copies, found.findings)
    return {
        "hub_id": evidence.hub_id,
        "time": format_time(evidence.snapshot.now),
        "lease_holder": audit.holder or None,
        "findings": as_many_as_fit((finding.to_json() for finding in found.findings), FINDINGS_BYTES),
        "finding_count": len(found.findings),
        "summary": {member.value: by_type[member] for member in FindingType},
        "grid": {
            "clusters": [{"name": name, "reachable": not held.failure} for name, held in evidence.members.items()],
            "workloads": as_many_as_fit((row.to_json() for row in rows), GRID_BYTES),
            "workload_count": len(rows),
            "sound_count": sum(row.is_healthy for row in rows),
        },
    }


def repair_result(repaired: Sequence[Finding], deletions: Sequence[PlannedRemoval]) -> Object:
    deleted = ({"cluster": each.cluster, "object": Subject.of(each.live).to_json()} for each in deletions if each.live)
    return {
        "repaired": as_many_as_fit((finding.to_json() for finding in repaired), REPAIR_BYTES),
        "repaired_count": len(repaired),
        "deletions": as_many_as_fit(deleted, REPAIR_BYTES),
        "deletion_count": len(deletions),
    }


def repair_diff(repaired: Iterable[Finding]) -> list[Object]:
    return as_many_as_fit(map(_diff, repaired), REPAIR_BYTES)


def _diff(finding: Finding) -> Object:
    header = " on ".join(filter(None, (str(finding.subject.key), finding.cluster)))
    before = {difference.path: difference.actual for difference in finding.differences}
    after = {difference.path: difference.expected for difference in finding.differences}
    return {
        "before_header": header,
        "after_header": header,
        "before": as_yaml(before or {finding.type.value: finding.message}),
        "after": as_yaml(after),
    }
