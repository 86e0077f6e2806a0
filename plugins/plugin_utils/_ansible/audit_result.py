"""Turns an audit into a task's result."""

from collections import Counter
from collections.abc import Iterable, Sequence

from .._api.field_errors import counted, listing
from .._api.objects import Object
from .._api.times import format_time
from .._operations.audit.collect import Audit
from .._planning.audit.applications import application_entries
from .._planning.audit.causes import cause_entries
from .._planning.audit.drills import outage_entries
from .._planning.audit.finding import Finding, FindingType, Subject
from .._planning.audit.grid import grid_rows
from .._planning.audit.member_scan import MemberScan
from .._planning.audit.repair_plan import PlannedRemoval
from .._planning.audit.verdicts import AuditVerdict, members_down
from .._planning.simulation.drill import Drills
from .diffs import as_yaml
from .result_size import (
    APPLICATIONS_BYTES,
    CAUSES_BYTES,
    DRILLS_BYTES,
    FINDINGS_BYTES,
    GRID_BYTES,
    REPAIR_BYTES,
    as_many_as_fit,
)


def audit_result(audit: Audit) -> Object:
    found, evidence = audit.result, audit.result.evidence
    by_type = Counter(finding.type for finding in found.findings)
    rows = grid_rows(found)
    by_verdict, down = Counter(row.verdict for row in rows), members_down(evidence)
    applications, causes = application_entries(evidence, rows), cause_entries(found.copies)
    return {
        "hub_id": evidence.hub_id,
        "time": format_time(evidence.snapshot.now),
        "lease_holder": audit.holder or None,
        "findings": as_many_as_fit((finding.to_json() for finding in found.findings), FINDINGS_BYTES),
        "finding_count": len(found.findings),
        "summary": {member.value: by_type[member] for member in FindingType},
        "grid": {
            "clusters": [_member(name, held, is_down=name in down) for name, held in evidence.members.items()],
            "workloads": as_many_as_fit((row.to_json() for row in rows), GRID_BYTES),
            "workload_count": len(rows),
            "sound_count": by_verdict[AuditVerdict.SOUND],
            "verdicts": {verdict.value: by_verdict[verdict] for verdict in AuditVerdict},
        },
        "applications": as_many_as_fit(applications, APPLICATIONS_BYTES),
        "application_count": len(applications),
        "causes": as_many_as_fit(causes, CAUSES_BYTES),
        "cause_count": len(causes),
    }


def _member(name: str, member_scan: MemberScan, *, is_down: bool) -> Object:
    entry = {"name": name, "reachable": not member_scan.failure, "down": is_down}
    return entry | ({"source": "agent", "age": member_scan.agent.age} if member_scan.agent else {"source": "member"})


def drills_result(drills: Sequence[Drills]) -> Object:
    outages = outage_entries(drills)
    notes = []
    for each in drills:
        if each.skipped:
            outage_count = counted(len(each.skipped), f"{each.scope} outage")
            notes.append(f"drill_timeout left no time for {outage_count}: {listing(each.skipped, 5)}.")
        notes += each.warnings
    return {
        "outages": as_many_as_fit(outages, DRILLS_BYTES),
        "outage_count": len(outages),
        "stranding_count": sum(bool(outage["stranded_count"]) for outage in outages),
        "skipped_count": sum(len(each.skipped) for each in drills),
        "notes": list(dict.fromkeys(notes)),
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
