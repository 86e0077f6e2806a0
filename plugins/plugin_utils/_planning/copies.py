"""What the hub knows of a workload's copy on one member, and how far that can be trusted."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._api.objects import dig
from .._api.works import Health, Report, Work
from .snapshot import Workload, World

STALE = "its status on the hub is not up to date, because the member's reconciler keeps failing at its Work"


@dataclass(frozen=True, slots=True)
class Copy:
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


def copy_on(cluster: str, workload: Workload, world: World, template_digest: str | None, obstacle: str = "") -> Copy:
    """`obstacle` says why the cluster's Work is not the one that is wanted. No copy is current for a digest of None."""
    work = workload.works.get(cluster)
    reachable = world.is_ready(cluster)
    message = obstacle or _why_not_applied(work, reachable)
    return Copy(
        cluster=cluster,
        reachable=reachable,
        applied=not message,
        message=message,
        last_report=_report_of(work, world) if work else None,
        current=reachable and not message and work is not None and work.template_digest == template_digest,
    )


def _report_of(work: Work, world: World) -> Report | None:
    """Good news that cannot be renewed counts as none. A run that has ended stays so."""
    report = work.report
    if report and report.health is Health.HEALTHY and not report.finished and world.is_stale(work):
        return replace(report, health=Health.UNKNOWN, status=None, message=STALE)
    return report


def _why_not_applied(work: Work | None, reachable: bool) -> str:
    if work is None or work.terminating or work.withdrawal:
        return "its Work is not written yet"
    if work.applied:
        return ""
    if not reachable:
        return "the member is not ready"
    return str(dig(work.outcome, "message") or "its Work waits for the reconciler of this member")


def why_not_healthy(copy: Copy) -> str:
    if not copy.reachable:
        return "the member is not ready"
    if not copy.applied:
        return copy.message
    if not copy.current:
        return "it keeps an older version of the template"
    return (copy.report.message if copy.report else "") or f"its health is {copy.health.lower()}"
