"""An audit as a task's result. AWX drops one of over 700 kB, so each list has a share of that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from .._api.objects import Object, canonical
from .._api.times import format_time
from .._operations.audit.collect import Audit
from .._planning.audit.finding import Finding, FindingType, Subject
from .._planning.audit.grid import grid_rows
from .._planning.audit.repair_plan import PlannedRemoval

_FINDINGS_BYTES = 200_000
_GRID_BYTES = 200_000
_OTHER_BYTES = 50_000


def audit_result(audit: Audit) -> Object:
    found, evidence = audit.result, audit.result.evidence
    by_type = Counter(finding.type for finding in found.findings)
    rows = grid_rows(found.lease_observer, found.findings)
    return {
        "hub_id": evidence.hub_id,
        "time": format_time(evidence.snapshot.now),
        "lease_holder": audit.holder or None,
        "findings": _within(_FINDINGS_BYTES, (finding.to_json() for finding in found.findings)),
        "finding_count": len(found.findings),
        "summary": {member.value: by_type[member] for member in FindingType},
        "grid": {
            "clusters": [{"name": name, "reachable": not held.failure} for name, held in evidence.members.items()],
            "workloads": _within(_GRID_BYTES, (row.to_json() for row in rows)),
            "workload_count": len(rows),
            "sound_count": sum(row.is_sound for row in rows),
        },
    }


def repair_result(repaired: Sequence[Finding], deletions: Sequence[PlannedRemoval]) -> Object:
    deleted = ({"cluster": each.cluster, "object": Subject.of(each.live).to_json()} for each in deletions if each.live)
    return {
        "repaired": _within(_OTHER_BYTES, (finding.to_json() for finding in repaired)),
        "repaired_count": len(repaired),
        "deletions": _within(_OTHER_BYTES, deleted),
        "deletion_count": len(deletions),
    }


def repair_diff(repaired: Iterable[Finding]) -> list[Object]:
    return _within(_OTHER_BYTES, map(_diff, repaired))


def _diff(finding: Finding) -> Object:
    header = " on ".join(filter(None, (str(finding.subject.key), finding.cluster)))
    before = {difference.path: difference.actual for difference in finding.differences}
    after = {difference.path: difference.expected for difference in finding.differences}
    return {
        "before_header": header,
        "after_header": header,
        "before": before or {finding.type.value: finding.message},
        "after": after,
    }


def _within(budget: int, entries: Iterable[Object]) -> list[Object]:
    kept = []
    for entry in entries:
        budget -= len(canonical(entry))
        if budget < 0:
            break
        kept.append(entry)
    return kept
