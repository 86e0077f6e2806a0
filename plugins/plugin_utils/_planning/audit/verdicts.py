"""Sums up how a workload stands, so that in an outage one that has failed over is told from one in trouble."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from ..._api.field_errors import listing
from ..._api.kinds.bindings import Binding, BindingName, Requirer
from ..._api.kinds.works import Health
from ..workload.plan import Plan
from .evaluate import Evidence
from .finding import Finding, FindingType
from .member_checks import ObservedCopy


class AuditVerdict(StrEnum):
    """Worst first."""

    IN_TROUBLE = "InTrouble"
    """A copy was seen unhealthy or absent, or it has a finding that no outage explains."""
    STRANDED = "Stranded"
    """Its only copies, or some of its divided replicas, are on members that are down."""
    UNKNOWN = "Unknown"
    DEGRADED = "Degraded"
    """A full copy is on a member that is down, and its others are healthy."""
    FAILED_OVER = "FailedOver"
    """It has left a member that is down, and is healthy wherever it is wanted."""
    SOUND = "Sound"

    @property
    def rank(self) -> int:
        return list(AuditVerdict).index(self)


def members_down(evidence: Evidence) -> frozenset[str]:
    """One that only the audit cannot read may be running well, so the hub has to agree."""
    unread = (name for name, member_scan in evidence.members.items() if member_scan.failure)
    return frozenset(name for name in unread if not evidence.snapshot.is_ready(name))


@dataclass(frozen=True, slots=True)
class WorkloadFacts:
    """All that an audit has on one workload. A standalone Work's object and a residual have no plan."""

    copies: Mapping[str, ObservedCopy]
    findings: Sequence[Finding]
    plan: Plan | None
    down: frozenset[str]
    bindings: Mapping[BindingName, Binding]
    """Of all workloads, since a dependency goes with those that need it."""

    @property
    def left(self) -> list[str]:
        """The members that are down, and may still run a copy that is now wanted elsewhere."""
        if self.plan is None or self.plan.binding.template_deleted:
            return []
        binding = self.plan.binding
        wanted = binding.targets.intersection(binding.clusters).union(*map(self._needed_on, binding.required_by))
        return sorted(self.down.intersection(self.plan.workload.works) - wanted) if wanted else []

    def _needed_on(self, requirer: Requirer) -> set[str]:
        """A dependency also stays beside an old copy, which is no loss."""
        dependent = self.bindings.get(requirer.binding)
        return {name for name in requirer.clusters if dependent is None or name in dependent.targets}

    def verdict(self) -> tuple[AuditVerdict, str]:
        """With its reason."""
        if trouble := self._trouble():
            return AuditVerdict.IN_TROUBLE, trouble
        lost, left = self._lost, self.left
        healthy = sorted(name for name, copy in self.copies.items() if copy.state == Health.HEALTHY)
        # With some members left out of the audit, nothing is known of what has taken over.
        wanted = self.plan.binding.targets if self.plan and (lost or left) else self.copies.keys()
        unknown = sorted(set(wanted).difference(healthy, lost, left))
        if lost and (self._loses_replicas or not (healthy or unknown)):
            what = "some of its replicas are" if healthy or unknown else "it is only"
            return AuditVerdict.STRANDED, f"{what} on {_that_are_down(lost)}"
        if unknown:
            return AuditVerdict.UNKNOWN, f"its health on {listing(unknown)} is not known"
        if lost:
            return (
                AuditVerdict.DEGRADED,
                f"it is healthy on {listing(healthy)}, and also wanted on {_that_are_down(lost)}",
            )
        if left:
            return AuditVerdict.FAILED_OVER, f"it is healthy on {listing(healthy)}, and has left {_that_are_down(left)}"
        return AuditVerdict.SOUND, ""

    def _trouble(self) -> str:
        unwell = {
            name: copy for name, copy in self.copies.items() if copy.state not in (Health.HEALTHY, Health.UNKNOWN)
        }
        if unwell:
            first = unwell[min(unwell)]
            alike = sorted(
                name for name, copy in unwell.items() if (copy.state, copy.reason) == (first.state, first.reason)
            )
            return ": ".join(filter(None, (f"it is {first.state.lower()} on {listing(alike)}", first.reason)))
        finding = next((each for each in self.findings if not self._comes_from_outage(each)), None)
        if finding is None:
            return ""
        return f"on {finding.cluster}, {finding.message}" if finding.cluster else finding.message

    def _comes_from_outage(self, finding: Finding) -> bool:
        if finding.cluster is not None:
            return finding.cluster in (*self._lost, *self.left)
        blocked = self.plan.bound.schedule.blocked if self.plan and self._lost else None
        return finding.type is FindingType.STUCK_BINDING and blocked is not None and finding.message == blocked.message

    @property
    def _lost(self) -> list[str]:
        """The members that are down, and on which it is wanted. A run that has finished loses nothing there."""
        finished = self.plan.binding.finished if self.plan else ()
        return sorted(self.down.intersection(self.copies).difference(self.left, finished))

    @property
    def _loses_replicas(self) -> bool:
        binding = self.plan.binding if self.plan else None
        if binding is None or not binding.policy_spec.placement.divided:
            return False
        return any(binding.clusters.get(name) for name in self._lost)


def _that_are_down(members: list[str]) -> str:
    return f"{listing(members)}, which {'is' if len(members) == 1 else 'are'} down"
