"""Evaluates an audit: every finding, and the actual state of every wanted copy."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..._api import names
from ..._api.errors import InvalidInput, describe
from ..._api.kinds.works import Withdrawal, Work
from ..._api.objects import GroupKind, ObjectKey, dig, is_terminating
from ..._api.resources import CLUSTER, WORK
from ..member.inventory import listed_keys
from ..state.admission import Rejection
from ..state.snapshot import Snapshot
from ..workload.plan import Plan
from .agent_checks import AgentCheck
from .finding import Finding, FindingType, StatusLink, Subject
from .hub_checks import owed_removal, plan_findings
from .karmada_checks import karmada_findings
from .member_checks import ObservedCopy, WorkCheck
from .member_scan import MemberScan
from .residuals import NOT_WANTED, UntrackedObject, carried_by


@dataclass(frozen=True, slots=True)
class Evidence:
    """All that an audit has read from the hub and the members."""

    hub_id: str
    snapshot: Snapshot
    plans: Mapping[ObjectKey, Plan]
    works: Sequence[Work]
    """All that are stored, the standalone ones too."""
    members: Mapping[str, MemberScan]
    """Those that are audited."""
    untracked_objects: Sequence[UntrackedObject]
    templates: frozenset[ObjectKey]
    """Those that exist, among the keys of plans, Works and untracked objects."""
    unreadable: Mapping[GroupKind, str]
    """The kinds of template that the hub would not list."""
    kinds_with_status: frozenset[GroupKind]
    on_karmada: bool = False
    rejections: Sequence[Rejection] = ()

    @property
    def covers_fleet(self) -> bool:
        return self.members.keys() >= self.snapshot.clusters.keys()


@dataclass(slots=True)
class AuditResult:
    """What an audit found, and on what evidence."""

    evidence: Evidence
    findings: list[Finding] = field(default_factory=list)
    copies: list[ObservedCopy] = field(default_factory=list)
    residuals: list[UntrackedObject] = field(default_factory=list)
    orphans: list[Work] = field(default_factory=list)
    """Those that are on a member, and have neither a binding nor a template."""


def evaluate(evidence: Evidence) -> AuditResult:
    """May run Lua."""
    found = AuditResult(evidence)
    found.findings += _about_servers(evidence)
    found.findings += _about_rejections(evidence)
    for plan in evidence.plans.values():
        with _contained(found, None, Subject.from_reference(plan.binding.resource)):
            _add_plan(found, plan)
    for work in evidence.works:
        with _contained(found, work.cluster, Subject.of(work.stored)):
            _add_work(found, work)
    for untracked in evidence.untracked_objects:
        _add_untracked(found, untracked)
    found.findings += (finding for copy in found.copies for finding in copy.findings)
    found.findings.sort(key=lambda finding: finding.identity)
    return found


@contextlib.contextmanager
def _contained(found: AuditResult, cluster: str | None, subject: Subject) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # One object that cannot be checked must not hide the findings on all others.
        message = f"it cannot be audited: {describe(error)}"
        found.findings.append(Finding(FindingType.REJECTED, cluster, subject, message))


def _about_rejections(evidence: Evidence) -> Iterator[Finding]:
    for rejection in evidence.rejections:
        key = rejection.key
        is_members = key.group_kind == WORK.group_kind and key.namespace.startswith(names.EXECUTION_PREFIX)
        cluster = names.cluster_of(key.namespace) if is_members else None
        if cluster is None or cluster in evidence.members or evidence.covers_fleet:
            message = rejection.message.removeprefix(f"{key}: ")
            yield Finding(FindingType.REJECTED, cluster, Subject.from_reference(rejection.subject), message)


def wanted_versions(plans: Iterable[Plan], works: Iterable[Work]) -> dict[str, set[tuple[str, str]]]:
    """The `apiVersion` and `kind` of all that is compared field by field, by cluster."""
    versions: dict[str, set[tuple[str, str]]] = {}
    for work in (*works, *(work for plan in plans for work in plan.rendering.works.values())):
        named = ((str(manifest.get("apiVersion")), str(manifest.get("kind"))) for manifest in work.manifests)
        versions.setdefault(work.cluster, set()).update(named)
    return versions


def dropped_by(work: Work) -> set[ObjectKey]:
    """What the member controller is to take off its member for a Work that no plan speaks of."""
    if work.template:
        return carried_by(work) if work.withdrawal else set()
    if work.terminating:
        return carried_by(work)
    try:
        return set() if work.suspended else carried_by(work) - set(listed_keys(work))
    except InvalidInput:
        return set()


def order_of(work: Work) -> Withdrawal:
    return work.withdrawal or (Withdrawal.KEEP if work.preserve else Withdrawal.DELETE)


def _about_servers(evidence: Evidence) -> Iterator[Finding]:
    for name, member_scan in evidence.members.items():
        subject = Subject(CLUSTER.api_version, ObjectKey(*CLUSTER.group_kind, "", name))
        if member_scan.scan_errors:
            yield Finding(FindingType.UNREACHABLE, name, subject, member_scan.scan_errors)
        if member_scan.was_tried and evidence.snapshot.is_ready(name) == bool(member_scan.failure):
            said, truth = ("ready", "cannot be read") if member_scan.failure else ("not ready", "answers")
            message = f"its Cluster says that it is {said}, but it {truth}"
            yield Finding(FindingType.STALE_STATUS, name, subject, message, StatusLink.CLUSTER, self_healing=True)
    for kind, problem in evidence.unreadable.items():
        subject = Subject(f"{kind.group}/*".lstrip("/"), ObjectKey(*kind, "", "*"))
        yield Finding(FindingType.UNREACHABLE, None, subject, f"the hub's templates cannot be listed: {problem}")


def _add_plan(found: AuditResult, plan: Plan) -> None:
    evidence = found.evidence
    clusters = plan.binding.targets.union(plan.workload.works)
    if clusters and clusters.isdisjoint(evidence.members) and not evidence.covers_fleet:
        return
    has_status = plan.workload.key.group_kind in evidence.kinds_with_status
    check = karmada_findings if evidence.on_karmada else plan_findings
    if plan.bound.set_aside:
        check = _set_aside_findings
    found.findings += (
        finding
        for finding in check(plan, evidence.snapshot, template_has_status=has_status)
        if finding.cluster is None or finding.cluster in evidence.members or evidence.covers_fleet
    )
    if evidence.on_karmada and plan.workload.binding is None:
        return  # Where it would go is only our guess.
    for cluster, wanted in plan.rendering.works.items():
        _add_copies(found, wanted, plan.workload.works.get(cluster))


def _set_aside_findings(plan: Plan, snapshot: Snapshot, *, template_has_status: bool) -> Iterator[Finding]:
    if not plan.binding.error:  # Then the binding has a finding of its own.
        message = "; ".join(condition.message for condition in plan.bound.conditions)
        yield Finding(FindingType.STUCK_BINDING, None, Subject.from_reference(plan.binding.resource), message)


def _add_copies(found: AuditResult, wanted: Work, stored: Work | None) -> None:
    evidence = found.evidence
    member_scan, snapshot = evidence.members.get(wanted.cluster), evidence.snapshot
    if member_scan and member_scan.agent and not member_scan.failure:
        cluster = snapshot.clusters[wanted.cluster]
        found.copies += AgentCheck(wanted, stored, cluster, member_scan.agent, snapshot.now).copies()
    elif member_scan:
        check = WorkCheck(wanted, stored, member_scan, evidence.hub_id, snapshot, evidence.on_karmada)
        found.copies += check.copies()


def _add_work(found: AuditResult, work: Work) -> None:
    evidence, cluster = found.evidence, work.cluster
    if cluster not in evidence.snapshot.clusters and evidence.covers_fleet:
        message = f"no Cluster is named {cluster}: join it again, or remove it with `state: absent`"
        found.findings.append(Finding(FindingType.ORPHAN_WORK, cluster, Subject.of(work.stored), message))
    if cluster not in evidence.members or work.key in evidence.plans:
        return
    if work.withdrawal or (work.terminating and work.template is None):
        why = "its Work is withdrawn" if work.withdrawal else "its Work is deleted"
        subject = Subject.from_reference(work.template) if work.template else Subject.of(work.stored)
        found.findings.append(owed_removal(work, subject, order_of(work), why))
    elif work.template:
        _add_unbound(found, work, Subject.from_reference(work.template))
    else:
        _add_standalone(found, work)


def _add_unbound(found: AuditResult, work: Work, subject: Subject) -> None:
    evidence = found.evidence
    _add_copies(found, work, work)
    if subject.key in evidence.templates:
        message = "no policy selects the template and it has no binding, so this copy keeps its last rendering"
        found.findings.append(Finding(FindingType.UNCLAIMED, work.cluster, subject, message))
    elif subject.key.group_kind not in evidence.unreadable:
        message = f"its Work {work.name} has neither a binding nor a template, so this copy stays as it is"
        found.findings.append(Finding(FindingType.ORPHAN_WORK, work.cluster, subject, message))
        found.orphans.append(work)


def _add_standalone(found: AuditResult, work: Work) -> None:
    try:
        listed_keys(work)
    except InvalidInput as error:
        found.findings.append(Finding(FindingType.MISSING, work.cluster, Subject.of(work.stored), str(error)))
        return
    _add_copies(found, work, work)
    held = found.evidence.members[work.cluster].objects
    for key in dropped_by(work) & held.keys():
        why = f"the Work {work.name} no longer holds it"
        found.findings.append(owed_removal(work, Subject.of(held[key]), order_of(work), why))


def _add_untracked(found: AuditResult, untracked: UntrackedObject) -> None:
    evidence, subject = found.evidence, Subject.of(untracked.live)
    if untracked.key.group_kind in evidence.unreadable:
        return
    plan, has_template = evidence.plans.get(untracked.key), untracked.key in evidence.templates
    if not untracked.is_residual(plan.binding if plan else None, has_template=has_template):
        if plan is None:
            message = "no policy selects its template and no Work holds it, so it stays as it is"
            found.findings.append(Finding(FindingType.UNCLAIMED, untracked.cluster, subject, message))
    elif is_terminating(untracked.live):
        finalizers = ", ".join(dig(untracked.live, "metadata", "finalizers", default=()))
        message = "it is being deleted" + (f", and waits for {finalizers}" if finalizers else "")
        found.findings.append(Finding(FindingType.STUCK_DELETION, untracked.cluster, subject, message))
    else:
        found.findings.append(Finding(FindingType.RESIDUAL, untracked.cluster, subject, NOT_WANTED))
        found.residuals.append(untracked)
