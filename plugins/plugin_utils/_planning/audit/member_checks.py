"""Compares one Work with what its member really holds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..._api import names
from ..._api.kinds.causes import with_causes
from ..._api.kinds.drift import Pause
from ..._api.kinds.works import Health, Report, Work
from ..._api.objects import Object, ObjectKey, annotations_of, dig, is_terminating
from ..._api.ownership import Mark
from ..._interpreters.interpreter import InterpreterError
from ..member.apply import apply_configuration, without_bookkeeping
from ..member.diff import Difference, drift, status_differences
from ..member.work_status import has_finished, observe, remembered
from ..state.snapshot import Snapshot
from .finding import Finding, FindingType, StatusLink, Subject
from .karmada_checks import lag_behind_member
from .member_scan import MemberScan

MISSING = "Missing"
SUSPENDED = "Suspended"


@dataclass(frozen=True, slots=True)
class ObservedCopy:
    """One wanted copy, as it is on the member."""

    cluster: str
    subject: Subject
    state: str
    """A health, or why there is no copy."""
    replicas: int | None = None
    findings: tuple[Finding, ...] = ()
    report: Report | None = None
    """What the health was taken from."""
    age: float | None = None
    """In seconds, where it is an agent's report."""

    @property
    def reason(self) -> str:
        return with_causes(self.report.reason or self.report.message, self.report.causes) if self.report else ""


@dataclass(frozen=True, slots=True)
class WorkCheck:
    """Checks one Work's copies. `wanted` is the Work as planned, and `stored` as it is on the hub. May run Lua."""

    wanted: Work
    stored: Work | None
    member_scan: MemberScan
    hub_id: str
    snapshot: Snapshot
    on_karmada: bool = False

    def copies(self) -> Iterator[ObservedCopy]:
        reports = {report.key: report for report in (self.stored.reports if self.stored else ())}
        for manifest in self.wanted.manifests:
            if self.wanted.template is None:
                manifest = self.snapshot.interpreters.of(manifest["apiVersion"], manifest["kind"]).prune(manifest)
            yield self._observe(manifest, remembered(self.wanted, reports.get(ObjectKey.of(manifest))))

    @property
    def _mark(self) -> Mark:
        return Mark(self.hub_id, self.wanted.name)

    def _observe(self, manifest: Object, report: Report) -> ObservedCopy:
        cluster, subject = self.wanted.cluster, Subject.of(manifest)
        if not self.member_scan.shows(subject.key.group_kind):
            return ObservedCopy(cluster, subject, Health.UNKNOWN)
        live = self.member_scan.in_full.get((subject.api_version, subject.key))
        if live is None or not self._mark.is_on(live) or (report.finished and is_terminating(live)):
            return self._absence(subject, report)
        interpreter = self.snapshot.interpreters.of(subject.api_version, subject.key.kind)
        counts = (self.stored or self.wanted).retain_replicas
        seen = observe(report, live, interpreter, count_replicas=counts, now=self.snapshot.now)
        if not self.on_karmada:
            lag = _lag(seen, report)
        elif self.wanted.template or report.identifier:
            lag = lag_behind_member(subject, live, seen, report, self.snapshot)
        else:
            lag = ()  # Karmada collects no status for a standalone Work.
        findings = (*self._drift(manifest, live, report), *self._staleness(subject, lag))
        try:
            replicas = interpreter.replicas(live)
        except InterpreterError:
            replicas = None
        return ObservedCopy(cluster, subject, seen.health, replicas.count if replicas else None, findings, seen)

    def _absence(self, subject: Subject, report: Report) -> ObservedCopy:
        cluster = self.wanted.cluster
        if has_finished(self.wanted, report):
            # The member has cleaned up a run that ended.
            return ObservedCopy(cluster, subject, report.health, report=report)
        stale = tuple(self._staleness(subject, _lag(Report({}), Report({}, health=report.health))))
        if self.wanted.suspended:
            return ObservedCopy(cluster, subject, SUSPENDED, findings=stale)
        message = self._with_cause("the member does not hold it, or not under this hub's mark")
        missing = Finding(FindingType.MISSING, cluster, subject, message, self_healing=True)
        return ObservedCopy(cluster, subject, MISSING, findings=(missing, *stale))

    def _drift(self, manifest: Object, live: Object, report: Report) -> Iterator[Finding]:
        pause = Pause.on(live, self.snapshot.now)
        if self.wanted.suspended or (pause and pause.holds_at(self.snapshot.now)):
            return
        interpreters, retains, policy = self.snapshot.interpreters, self.wanted.retain_replicas, self.wanted.drift
        try:
            wanted = apply_configuration(
                manifest, live, self._mark, interpreters, retain_replicas=retains, ignored=policy.ignored
            )
        except InterpreterError as error:
            yield self._drifted(manifest, f"it cannot be compared with its manifest: {error}")
            return
        if is_terminating(live):
            yield self._drifted(manifest, "it is being deleted on the member")
        elif wanted.is_in_place(live, report.receipt):
            return
        elif annotations_of(live).get(names.DIGEST_ANNOTATION) != wanted.digest:
            message = self._with_cause("it was made from another version of its manifest")
            yield self._drifted(manifest, message, drift(without_bookkeeping(wanted.body), live))
        elif differences := drift(wanted.body, live):
            paths = ", ".join(difference.path for difference in differences)
            message = f"it was changed on the member: {paths}"
            if policy.repairs:
                yield self._drifted(manifest, self._with_cause(message), differences)
            else:
                finding = self._drifted(manifest, f"{message}; drift.policy is Report", differences)
                yield replace(finding, self_healing=False)

    def _drifted(self, manifest: Object, message: str, differences: tuple[Difference, ...] = ()) -> Finding:
        cluster, subject = self.wanted.cluster, Subject.of(manifest)
        return Finding(FindingType.DRIFTED, cluster, subject, message, differences=differences, self_healing=True)

    def _staleness(self, subject: Subject, differences: tuple[Difference, ...]) -> Iterator[Finding]:
        if self.stored and differences:
            message = "its Work's status is behind the member"
            cluster = self.wanted.cluster
            yield Finding(FindingType.STALE_STATUS, cluster, subject, message, StatusLink.WORK, differences, True)

    def _with_cause(self, message: str) -> str:
        failure = dig(self.stored.outcome, "message") if self.stored else None
        return f"{message}; the last apply failed: {failure}" if failure else message


def _lag(seen: Report, report: Report) -> tuple[Difference, ...]:
    return status_differences(_reported(seen), _reported(report), root="")


def _reported(report: Report) -> Object:
    return {
        "health": report.health.value,
        "status": report.status,
        "replicas": report.replicas,
        "templateGeneration": report.template_generation,
    }
