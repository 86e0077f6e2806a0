"""The present state of a rollout, the same for a workload and for an application."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from ..._api.conditions import Condition
from ..._api.editing import without
from ..._api.errors import InvalidInput
from ..._api.kinds.applications import ApplicationName
from ..._api.kinds.rollouts import UNSTAGED, Controls, Phase, Progress, RolloutStrategy
from ..._api.objects import Object, ObjectKey, reference_to
from ..._api.resources import APPLICATION, Resource
from ..._planning.application.plan import ApplicationPlan
from ..._planning.application.releases import strategy_of
from ..._planning.features.rollout.stages import members_by_stage, needs_manual_action
from ..._planning.state.snapshot import Snapshot
from ..._planning.workload.plan import Plan
from ..info.workloads import status_age


class MemberReport(NamedTuple):
    """What one member runs."""

    revision: str
    """What it has applied, which may be less than what it is to run."""
    healthy: bool
    has_failed: bool
    age: float | None


@dataclass(frozen=True, slots=True)
class Rollout:
    """Commands are stored in `record`, under `controls_path`, where any later run finds them."""

    subject: Object
    """A reference."""
    plans: Sequence[Plan]
    progress: Progress
    strategy: RolloutStrategy
    controls: Controls
    condition: Condition | None
    members: Mapping[str, MemberReport]
    stages: Mapping[str, Object]
    is_busy: bool
    """Some member has waves to go, or objects to prune."""
    record: Object | None
    resource: Resource
    controls_path: tuple[str, ...]

    @classmethod
    def of_workload(cls, key: ObjectKey, plan: Plan | None, snapshot: Snapshot, before: Progress | None) -> Self:
        """`before` is its progress when the task began. A retry ends a rollout whose policy has lost its stages."""
        if plan is None or plan.workload.template is None:
            raise InvalidInput(f"No policy has placed {key}. Check name, namespace, kind and api_version.")
        if membership := plan.bound.membership:
            raise InvalidInput(
                f"{key} is rolled out with {membership.name.key}. Give application: {membership.name.name}."
            )
        binding, works = plan.binding, plan.workload.works
        progress = binding.progress or (before and before.completed())
        if progress is None:
            raise InvalidInput(f"{key} has no staged rollout: its policy has no spec.flotilla.rollout.")
        members = {}
        for copy in plan.summary.copies:
            work = works.get(copy.cluster)
            age = status_age(work, snapshot.clusters.get(copy.cluster), snapshot.now)
            members[copy.cluster] = MemberReport(
                work.revision if work and work.applied else "", copy.is_serving, copy.has_failed, age
            )
        strategy = binding.policy_spec.rollout or UNSTAGED
        return cls(
            subject=without(binding.resource, "uid"),
            plans=[plan],
            progress=progress,
            strategy=strategy,
            controls=binding.controls,
            condition=plan.bound.rollout_state.condition,
            members=members,
            stages=_stages(strategy, progress, binding.targets, snapshot),
            is_busy=False,
            record=binding.stored,
            resource=binding.api,
            controls_path=("spec", "flotilla", "rolloutControls"),
        )

    @classmethod
    def of_application(cls, name: ApplicationName, plan: ApplicationPlan | None) -> Self:
        if plan is None:
            raise InvalidInput(f"{name.key} does not exist. Check application and namespace.")
        application, snapshot = plan.application, plan.parts.snapshot
        if application.state is None:
            raise InvalidInput(f"{name.key} has no release yet: {plan.rolled_out.message}.")
        plans, progress = [part.plan for part in plan.parts.held.values()], application.state.progress
        members = {}
        for cluster, standing in plan.standings.items():
            works = filter(None, (each.workload.works.get(cluster) for each in plans))
            ages = [status_age(work, snapshot.clusters.get(cluster), snapshot.now) for work in works]
            age = None if None in ages else max(filter(None, ages), default=0.0) if ages else None
            applied = progress.revision_on(cluster) if plan.parts.has_applied(cluster) else ""
            members[cluster] = MemberReport(applied, standing.healthy, standing.has_failed, age)
        strategy = strategy_of(plan.parts) or UNSTAGED
        return cls(
            subject=reference_to(application.stored),
            plans=plans,
            progress=progress,
            strategy=strategy,
            controls=application.controls,
            condition=plan.rolled_out,
            members=members,
            stages=_stages(strategy, progress, frozenset(members), snapshot),
            is_busy=bool(plan.awaited) or not application.is_released,
            record=plan.stored.stored,
            resource=APPLICATION,
            controls_path=("spec", "controls"),
        )

    @property
    def key(self) -> ObjectKey:
        return ObjectKey.from_reference(self.subject)

    @property
    def keys(self) -> set[ObjectKey]:
        return {self.key, *(plan.workload.key for plan in self.plans)}

    @property
    def failed_runs(self) -> list[ObjectKey]:
        """The Jobs and Pods that have ended badly."""
        ended = (plan for plan in self.plans if any(copy.finished and copy.has_failed for copy in plan.summary.copies))
        return [plan.workload.key for plan in ended]

    @property
    def is_at_rest(self) -> bool:
        """Whether it goes no further by itself, and the members run what they were last given."""
        if self.progress.phase is Phase.PROGRESSING:
            return needs_manual_action(self.condition)
        is_served = not self.is_busy and all(member.healthy for member in self.members.values())
        return self.progress.phase is Phase.HALTED or is_served

    def to_json(self) -> Object:
        progress, condition = self.progress, self.condition
        number: Callable[[str], int | None] = {entry.revision: entry.number for entry in progress.history}.get
        return {
            "template": self.subject,
            "phase": condition.reason if condition else progress.phase.value,
            "message": condition.message if condition else "",
            "paused": self.controls.paused,
            "revision": number(progress.target),
            "stable_revision": number(progress.stable),
            "stages": [{"name": name, **stage} for name, stage in self.stages.items()],
            "clusters": {
                name: {"revision": number(member.revision), "healthy": member.healthy, "age": member.age}
                for name, member in self.members.items()
            },
            "history": [
                {"revision": entry.number, "began": entry.began, "outcome": entry.outcome.value}
                for entry in progress.history
            ],
        }


def _stages(strategy: RolloutStrategy, progress: Progress, targets: frozenset[str], snapshot: Snapshot) -> Object:
    stages = members_by_stage(strategy, targets, snapshot)
    return {
        stage.name: {"clusters": members, "passed": progress.has_passed(stage)} for stage, members in stages.items()
    }
