"""The status of a copy on one member as the hub knows it, and the one decision on whether it is healthy."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from ..._api.kinds.causes import Cause, with_causes
from ..._api.kinds.clusters import Cluster
from ..._api.kinds.incarnation import Incarnation
from ..._api.kinds.works import Health, HealthState, Report, Work
from ..._api.objects import ObjectKey, dig, digest
from .health_hints import hints_in
from .incarnations import incarnation_of
from .snapshot import Snapshot, Workload

_STALE = "its status on the hub is not up to date, because the member's reconciler keeps failing to reconcile its Work"
_INTRODUCTIONS = {
    HealthState.HEALTHY: "it is healthy",
    HealthState.PROGRESSING: "it is progressing",
    HealthState.FAILED: "it has failed",
    HealthState.UNKNOWN: "its health is unknown",
}


@dataclass(frozen=True, slots=True)
class MemberStatus:
    cluster: str
    reachable: bool
    applied: bool
    """The member holds what the hub wants there now."""
    message: str
    """Why not."""
    last_report: Report | None
    """However old it is."""
    current: bool
    """Reachable, applied, and made from the present template."""
    is_template_missing: bool = False
    """It is gone or cannot be read, so the copy's version cannot be judged."""
    refused_for_good: bool = False
    """The member refuses what the hub wants there now, and no retry can change that."""

    @property
    def report(self) -> Report | None:
        return self.last_report if self.reachable else None

    @property
    def health(self) -> Health:
        return self.report.health if self.report else Health.UNKNOWN

    @property
    def healthy(self) -> bool:
        return self.current and self.health is Health.HEALTHY

    @property
    def finished(self) -> bool:
        return self.last_report is not None and self.last_report.finished

    @property
    def is_serving(self) -> bool:
        """Healthy on what it was given, which under a rollout may be an earlier revision."""
        return self.applied and self.health is Health.HEALTHY

    @property
    def failing(self) -> bool:
        return self.current and self.health is Health.UNHEALTHY

    @property
    def has_failed(self) -> bool:
        """Whether waiting is of no use. Waits, rollouts and reports all ask this."""
        if self.report and self.current:
            return self.report.state is HealthState.FAILED
        return self.reachable and self.refused_for_good

    @property
    def state(self) -> HealthState:
        """Of what the hub wants there now, so a healthy copy of an earlier version is progressing."""
        if self.has_failed:
            return HealthState.FAILED
        if self.current:
            return self.report.state if self.report else HealthState.UNKNOWN
        return HealthState.PROGRESSING if self.reachable and not self.is_template_missing else HealthState.UNKNOWN

    @property
    def reason(self) -> str:
        """For `state`. A healthy copy has one only in a lasting state that might be taken for a fault."""
        if self.report and self.current and (self.report.reason or self.healthy):
            return with_causes(self.report.reason, self.causes)
        return why_not_healthy(self)

    @property
    def causes(self) -> tuple[Cause, ...]:
        """What its pods say. Under a rollout, that may be about an earlier revision which it is meant to run."""
        return self.report.causes if self.report and self.applied else ()

    @property
    def without_causes(self) -> Self:
        return replace(self, last_report=replace(self.last_report, causes=())) if self.last_report else self


def overall_state(states: Iterable[HealthState]) -> HealthState:
    """The one that most needs attention."""
    found = set(states)
    worst_first = (HealthState.FAILED, HealthState.PROGRESSING, HealthState.UNKNOWN)
    return next((state for state in worst_first if state in found), HealthState.HEALTHY)


def member_status(
    cluster: str, workload: Workload, snapshot: Snapshot, template_digest: str | None, obstacle: str = ""
) -> MemberStatus:
    """`obstacle` says why the cluster's Work is not the one that is wanted. No copy is current for a digest of None."""
    work = workload.works.get(cluster)
    reachable = snapshot.is_ready(cluster)
    message = obstacle or _why_not_applied(work, reachable)
    return MemberStatus(
        cluster=cluster,
        reachable=reachable,
        applied=not message,
        message=message,
        last_report=_report_on(work, workload, snapshot) if work else None,
        current=reachable and not message and work is not None and work.template_digest == template_digest,
        is_template_missing=workload.template is None,
        refused_for_good=not obstacle and work is not None and work.is_refused_for_good,
    )


def status_as_given(cluster: str, workload: Workload, snapshot: Snapshot, template_digest: str) -> MemberStatus:
    """Under a rollout, a copy is current when it runs the revision that it was given."""
    work = workload.works.get(cluster)
    return member_status(
        cluster, workload, snapshot, work.template_digest if work and work.revision else template_digest
    )


def manifest_status(work: Work, key: ObjectKey, cluster: Cluster | None, *, reachable: bool) -> MemberStatus:
    """One object of a Work that is looked at by itself, as a standalone one always is."""
    report = next((report for report in work.reports if report.key == key), None)
    message = _why_not_applied(work, reachable)
    counted = _report_that_counts(report, work, cluster, work.incarnation) if report else None
    return MemberStatus(
        cluster=work.cluster,
        reachable=reachable,
        applied=not message,
        message=message,
        last_report=counted,
        current=reachable and not message,
        refused_for_good=work.is_refused and report is not None and report.refused_for_good,
    )


def _report_on(work: Work, workload: Workload, snapshot: Snapshot) -> Report | None:
    report, binding = work.report, workload.binding
    if report is None:
        return None
    incarnation = incarnation_of(workload)
    ended = binding.finished.get(work.cluster) if binding and binding.incarnation == incarnation else None
    if ended and report.incarnation == incarnation:
        return replace(report, status=report.status or ended.get("status"))
    return _report_that_counts(report, work, snapshot.clusters.get(work.cluster), incarnation)


def _report_that_counts(report: Report, work: Work, cluster: Cluster | None, incarnation: Incarnation) -> Report:
    """One about another object or version counts as none, and so does good news that cannot be renewed."""
    if work.template and report.incarnation != incarnation:
        return Report(report.identifier, message="the member holds an earlier object of this name", pause=report.pause)
    if work.template and _is_of_another_version(report, work):
        # A status that names the generation it describes cannot be mistaken, and still counts the running replicas.
        is_dated = dig(report.status, "observedGeneration") is not None
        return replace(report, health=Health.UNKNOWN, reason="", causes=(), status=report.status if is_dated else None)
    is_stale = cluster is not None and work.name in cluster.observations.failing_works
    if not is_stale or report.finished:
        return report
    if report.health is Health.HEALTHY:
        report = replace(report, health=Health.UNKNOWN, reason="", status=None, message=_STALE)
    return replace(report, causes=())


def _is_of_another_version(report: Report, work: Work) -> bool:
    if work.outcome is None or work.applied or not (report.applied_digest and work.manifests):
        return False
    return report.applied_digest != digest(work.manifests[0])


def _why_not_applied(work: Work | None, reachable: bool) -> str:
    if work is None or work.terminating or work.withdrawal:
        return "its Work is not written yet"
    if work.applied:
        return ""
    if not reachable:
        return "the member is not ready"
    return str(dig(work.outcome, "message") or "its Work waits for the reconciler of this member")


def why_not_healthy(copy: MemberStatus) -> str:
    if not copy.reachable:
        return "the member is not ready"
    if not copy.applied:
        return copy.message
    if not copy.current:
        if copy.is_template_missing:
            return "there is no template to compare it with"
        return "it keeps an older version of the template"
    return with_causes(_explained(copy.report or Report({})), copy.causes)


def _explained(report: Report) -> str:
    if report.message:
        return report.message
    if report.reason:
        return f"{_INTRODUCTIONS[report.state]}: {report.reason}"
    problem = "it is unhealthy" if report.health is Health.UNHEALTHY else f"its health is {report.health.lower()}"
    hints = hints_in(report.status)
    return f"{problem} ({hints})" if hints else problem
