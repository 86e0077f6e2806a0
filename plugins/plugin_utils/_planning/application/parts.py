"""An application's objects as the workload controller last planned them, and how each stands on a member."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from ..._api.conditions import ConditionType
from ..._api.kind_order import CONTAINER_KINDS
from ..._api.kinds.applications import AS_IT_IS, Application, ReleaseState, entry_name, holder_of
from ..._api.kinds.works import Health
from ..._api.objects import GroupKind, Object, ObjectKey, dig
from ..._api.resources import POD
from ..features.application.membership import ApplicationMembership, runs_pods
from ..features.jobs import awaited_problem
from ..features.rollout.standing import Standing
from ..state.member_status import MemberStatus, member_status
from ..state.snapshot import Snapshot
from ..workload.plan import Plan


@dataclass(frozen=True)
class Part:
    """One template that the application holds."""

    plan: Plan
    membership: ApplicationMembership

    @property
    def key(self) -> ObjectKey:
        return self.plan.workload.key

    @cached_property
    def clusters(self) -> frozenset[str]:
        """Where it is placed, whatever a release has allowed so far."""
        binding = self.plan.binding
        return frozenset(binding.clusters).union(*(requirer.clusters for requirer in binding.required_by))


@dataclass(frozen=True, slots=True)
class Parts:
    """Each question is about the release that `state` gives a member."""

    application: Application
    held: Mapping[ObjectKey, Part]
    unknown: Mapping[ObjectKey, str]
    """What it lists and cannot be judged, and why. Unknown is not healthy."""
    plan_of: Callable[[ObjectKey], Plan | None]
    snapshot: Snapshot
    foreseeing: bool
    """In a preview, every Job is taken to complete."""

    @classmethod
    def of(
        cls, application: Application, plan_of: Callable[[ObjectKey], Plan | None], snapshot: Snapshot, foreseeing: bool
    ) -> Self:
        held, unknown = {}, {}
        for key in application.templates:
            plan, entry = plan_of(key), application.by_key[key]
            membership, template = (plan.bound.membership, plan.workload.template) if plan else (None, None)
            if plan and membership and membership.name == application.name:
                held[key] = Part(plan, replace(membership, application=application))
            elif template and holder_of(template, snapshot.applications) != application.name:
                if not (entry.shared or entry.retired):
                    unknown[key] = "its template is no longer this application's; run the task again"
            elif plan and template:
                causes = filter(None, (*plan.bound.conditions, plan.bound.schedule.condition))
                unknown[key] = "; ".join(each.message for each in causes)
            elif not (entry.shared or key.group_kind in CONTAINER_KINDS):  # Those may be for the hub alone.
                unknown[key] = "its template is not on the hub, or no policy selects it"
        return cls(application, held, unknown, plan_of, snapshot, foreseeing)

    def under(self, state: ReleaseState) -> Self:
        application = replace(self.application, state=state)
        held = {
            key: Part(part.plan, replace(part.membership, application=application)) for key, part in self.held.items()
        }
        return replace(self, application=application, held=held)

    @property
    def clusters(self) -> list[str]:
        """The members on which any of them is placed, or has a copy."""
        named = {name for part in self.held.values() for name in (*part.clusters, *part.plan.workload.works)}
        return sorted(named & self.snapshot.clusters.keys())

    @property
    def placed(self) -> frozenset[str]:
        """Its members. A Job that has finished stays behind when the rest moves, and makes no member one."""
        wanted = [part for part in self.held.values() if not part.membership.is_obsolete]
        active = [part.clusters.difference(part.plan.binding.finished) for part in wanted]
        return frozenset[str]().union(*(active if any(active) else (part.clusters for part in wanted)))

    def released_to(self, cluster: str) -> Iterator[Part]:
        """Those that the member's release has, wherever they are placed."""
        for part in self.held.values():
            revision = part.membership.revision_for(cluster)
            is_meant = part.membership.is_meant_for(cluster) or cluster in part.clusters
            if revision not in (None, AS_IT_IS) and is_meant and not part.membership.is_outdated_run(cluster):
                yield part

    def successors_of(self, cluster: str) -> Iterator[Part]:
        """Those that the member's release limits to other members, and that may take the place of what it prunes."""
        for part in self.held.values():
            membership = part.membership
            is_limited = membership.released_revision(cluster) and membership.revision_for(cluster) is None
            if is_limited and (cluster in part.plan.workload.works or (runs_pods(part.plan.binding) and part.clusters)):
                yield part

    def unjudged(self, cluster: str) -> Iterator[Standing]:
        state = self.application.state
        release = state.releases.get(state.progress.revision_on(cluster), {}) if state else {}
        return (Standing(f"{key}: {why}") for key, why in self.unknown.items() if entry_name(key) in release)

    def has_applied(self, cluster: str) -> bool:
        here = (part for part in self.released_to(cluster) if cluster in part.clusters)
        works = ((part.plan.workload.works.get(cluster), part.membership.revision_for(cluster)) for part in here)
        return all(work and work.applied and work.revision == revision for work, revision in works)

    def standing_on(self, cluster: str) -> Standing:
        """Of the whole release. A part that is placed nowhere counts against every member."""
        here = (
            self.standing(part, cluster) if cluster in part.clusters else self.standing_elsewhere(part, cluster)
            for part in self.released_to(cluster)
            if cluster in part.clusters or not part.clusters
        )
        standings = [*self.unjudged(cluster), *here, *self._left_as_they_are(cluster)]
        return Standing.of_all(standings, reachable=self.snapshot.is_ready(cluster))

    def _left_as_they_are(self, cluster: str) -> Iterator[Standing]:
        """Of the copies that ran before the application held them, until a release brings them a revision."""
        state = self.application.state
        has_release = state is not None and state.progress.revision_on(cluster) in state.releases
        for part in self.held.values():
            work = part.plan.workload.works.get(cluster)
            if (
                work
                and cluster in part.clusters
                and (not has_release or part.membership.revision_for(cluster) == AS_IT_IS)
            ):
                copy = member_status(cluster, part.plan.workload, self.snapshot, work.template_digest)
                yield _about(part, Standing.of(copy, work, self.snapshot.now))

    def standing(self, part: Part, cluster: str) -> Standing:
        workload, work = part.plan.workload, part.plan.workload.works.get(cluster)
        obstacle = part.plan.rendering.obstacles.get(cluster, "")
        if work and work.revision == part.membership.revision_for(cluster) and not work.withdrawal:
            copy = member_status(cluster, workload, self.snapshot, work.template_digest)
            standing = Standing.of(copy, work, self.snapshot.now)
            if work.manifests and not (standing.problem or self.foreseeing):
                standing = replace(standing, problem=_unfinished(work.manifests[0], copy))
        else:
            problem = obstacle or "it has not been given its revision"
            standing = Standing(problem, self.snapshot.is_ready(cluster), is_waiting=cluster in part.plan.bound.held)
        return _about(part, standing)

    def standing_elsewhere(self, part: Part, cluster: str) -> Standing:
        """It is well enough if one of its members has it healthy, in the revision that this member is to run."""
        revision, binding = part.membership.released_revision(cluster), part.plan.binding
        has_succeeded = {run["health"] for run in binding.finished.values()} == {Health.HEALTHY}
        if has_succeeded and revision == part.membership.present.digest:
            return Standing()  # Also if that member is down by now.
        alike = [name for name in sorted(part.clusters) if part.membership.revision_for(name) == revision]
        if standings := [self.standing(part, name) for name in alike]:
            return min(standings, key=lambda standing: bool(standing.problem))
        if others := sorted(part.clusters - {cluster}):
            return Standing(f"{part.key}: the release has not reached {', '.join(others)}, where it is")
        scheduled = part.plan.summary.condition(ConditionType.SCHEDULED)
        return Standing(f"{part.key}: {(scheduled and scheduled.message) or 'it is not placed'}")


def _about(part: Part, standing: Standing) -> Standing:
    return replace(standing, problem=f"{part.key}: {standing.problem}") if standing.problem else standing


def _unfinished(manifest: Object, copy: MemberStatus) -> str:
    """A Pod that is not restarted is a step like a Job, as a chart's hook is."""
    is_step = GroupKind.of(manifest) == POD.group_kind and dig(manifest, "spec", "restartPolicy") in (
        "Never",
        "OnFailure",
    )
    return "it has not completed yet" if is_step and not copy.finished else awaited_problem(manifest, copy)
