"""Judges a pull member's copies by what its agent has reported, and only while that is recent."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..._api.kinds.clusters import Cluster
from ..._api.kinds.works import Health, Report, Work
from ..._api.objects import ObjectKey, dig
from ..clusters.readiness import looks_down
from ..member.work_status import NOT_ON_MEMBER, has_finished
from ..state.member_status import manifest_status
from .finding import Finding, FindingType, StatusLink, Subject
from .member_checks import MISSING, SUSPENDED, ObservedCopy
from .member_scan import Agent, MemberScan


def agents_scan(cluster: Cluster, now: float, max_age: float) -> MemberScan:
    """In place of a scan. It holds no object, since the agent's reports are in the Works."""
    times = cluster.observations
    agent = Agent(times.age_of(times.synced, now), max_age)
    if agent.age is None:
        failure = "its agent has not reported"
    elif not cluster.ready or looks_down(cluster):
        failure = f"it is not ready, and its agent last reported on its copies {agent.age:.0f} s ago"
    elif not agent.is_recent(agent.age):
        failure = f"its agent last reported {agent.age:.0f} s ago, and agent_max_age is {max_age:g} s"
    else:
        failure = ""
    return MemberScan(failure=failure, was_tried=False, agent=agent)


@dataclass(frozen=True, slots=True)
class AgentCheck:
    """Checks one Work's copies on a pull member whose agent has reported lately."""

    wanted: Work
    stored: Work | None
    cluster: Cluster
    agent: Agent
    now: float

    def copies(self) -> Iterator[ObservedCopy]:
        times = self.cluster.observations
        age = times.age_of(times.synced_for(self.wanted.name), self.now)
        for subject in map(Subject.of, self.wanted.manifests):
            yield replace(self._observe(subject, age), age=age)

    def _observe(self, subject: Subject, age: float | None) -> ObservedCopy:
        work = self.stored
        if work is None:  # That is a finding about the hub.
            return ObservedCopy(self.cluster.name, subject, Health.UNKNOWN)
        if not self.agent.is_recent(age) or work.name in self.cluster.observations.failing_works:
            return self._unreported(subject, "its agent is behind with its Work, or keeps failing to reconcile it")
        report = manifest_status(work, subject.key, self.cluster, reachable=True).report
        if work.outcome is None or report is None:
            return self._unreported(subject, "its agent has not reported on the present version of its Work")
        failure = _failure_of(work, subject.key)
        if not (report.applied_digest or has_finished(work, report)):
            return self._absence(subject, report, failure)
        is_left_alone = work.suspended or (report.pause and report.pause.holds_at(self.now))
        drift = [self._finding(FindingType.DRIFTED, subject, failure)] if failure and not is_left_alone else []
        sent = None if failure else work.replicas
        replicas = sent if report.replicas is None else report.replicas
        return ObservedCopy(self.cluster.name, subject, report.health, replicas, tuple(drift), report)

    def _unreported(self, subject: Subject, message: str) -> ObservedCopy:
        finding = Finding(FindingType.STALE_STATUS, self.cluster.name, subject, message, StatusLink.WORK)
        return ObservedCopy(self.cluster.name, subject, Health.UNKNOWN, findings=(finding,))

    def _absence(self, subject: Subject, report: Report, failure: str) -> ObservedCopy:
        if report.message != NOT_ON_MEMBER:  # The agent could not look, or found a predecessor.
            unread = self._finding(FindingType.UNREACHABLE, subject, failure or report.message)
            return ObservedCopy(self.cluster.name, subject, Health.UNKNOWN, findings=(unread,))
        if self.wanted.suspended:
            return ObservedCopy(self.cluster.name, subject, SUSPENDED)
        missing = self._finding(FindingType.MISSING, subject, ": ".join(filter(None, (NOT_ON_MEMBER, failure))))
        return ObservedCopy(self.cluster.name, subject, MISSING, findings=(missing,))

    def _finding(self, finding_type: FindingType, subject: Subject, report: str) -> Finding:
        """A repair cannot reach the member, and so takes none of these on."""
        return Finding(finding_type, self.cluster.name, subject, f"its agent reports: {report}")


def _failure_of(work: Work, key: ObjectKey) -> str:
    """A standalone Work has one message for all its manifests, which names those that failed."""
    if work.applied:
        return ""
    message = str(dig(work.outcome, "message") or "it is not applied")
    named = [other for other in map(ObjectKey.of, work.manifests) if f"{other}: " in message]
    return message.removeprefix(f"{key}: ") if key in named or not named else ""
