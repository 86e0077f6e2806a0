"""Takes each member through a release: its waves in order, and then what it lacks, in reverse."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..._api.kinds.applications import Application, ReleaseState, ReleaseStep
from ..features.rollout.standing import Standing
from ..state.incarnations import runs_to_completion
from ..state.requeue import RequeueHints
from .parts import Part, Parts


@dataclass(frozen=True, slots=True)
class MemberWaves:
    """Decides one member's next step. `parts` must be under `state`."""

    cluster: str
    parts: Parts
    state: ReleaseState
    waits: RequeueHints

    def advance(self) -> tuple[ReleaseStep | None, str]:
        """Its step, and what the next one waits for."""
        release, step = self.state.progress.revision_on(self.cluster), self.state.step_on(self.cluster)
        if release not in self.state.releases:
            return None, ""
        waves = sorted({part.membership.wave for part in self.parts.released_to(self.cluster)})
        if step is None:
            if awaited := self._awaited_application(release):
                return None, awaited
            step = ReleaseStep(release, waves[0] if waves[1:] else None)
        while step.wave is not None:
            if awaited := self._awaited(self._standings(step.wave)):
                return step, f"the waves after {step.wave} wait for {awaited}"
            later = [wave for wave in waves if wave > step.wave]
            step = replace(step, wave=later[0] if later[1:] else None)
        return self._prune(step)

    def _awaited_application(self, release: str) -> str:
        application, others = self.parts.application, self.parts.snapshot.applications
        if application.removing or release != self.state.progress.target:
            return ""  # Nothing holds up a rollback.
        for name in application.prerequisites:
            if name not in others:
                return f"it waits for {name.key}, which does not exist"
            if not (others[name].is_healthy_on(self.cluster) and self._serves_here(others[name])):
                return f"it waits for {name.key} to be healthy"
        if application.prerequisites and not self.waits.are_synced([self.cluster]):
            return f"it waits for a fresh status from {self.cluster}"
        return ""

    def _serves_here(self, other: Application) -> bool:
        """Its status may not know yet of a failure, or of a member that has just joined."""
        plans = filter(None, (self.parts.plan_of(key) for key in other.templates if not other.retires(key)))
        return all(copy.is_serving for plan in plans for copy in plan.summary.copies if copy.cluster == self.cluster)

    def _standings(self, up_to: int | None) -> Iterator[Standing]:
        """Up to a wave, or for pruning of all."""
        yield from self.parts.unjudged(self.cluster)
        for part in self.parts.released_to(self.cluster):
            if up_to is not None and part.membership.wave > up_to:
                continue
            if self.cluster in part.clusters:
                yield self.parts.standing(part, self.cluster)
            elif up_to is None or self._is_awaited_elsewhere(part):
                yield self.parts.standing_elsewhere(part, self.cluster)
        if up_to is None:
            yield from (
                self.parts.standing_elsewhere(part, self.cluster) for part in self.parts.successors_of(self.cluster)
            )

    def _is_awaited_elsewhere(self, part: Part) -> bool:
        """A canary waits for the fleet's one migration, but not for a replica that a later stage will get."""
        revision = part.membership.revision_for(self.cluster)
        is_reached = any(part.membership.revision_for(name) == revision for name in part.clusters)
        return is_reached or not part.clusters or runs_to_completion(part.key.group_kind)

    def _awaited(self, standings: Iterator[Standing]) -> str:
        found = list(standings)
        if problem := Standing.of_all(found).problem:
            return problem
        seen_on = sorted({standing.cluster for standing in found if standing.cluster})
        return "" if self.waits.are_synced(seen_on) else f"a fresh status from {', '.join(seen_on)}"

    def _prune(self, step: ReleaseStep) -> tuple[ReleaseStep, str]:
        lacking = [
            part
            for part in self.parts.held.values()
            if self.cluster in part.plan.workload.works and part.membership.may_be_pruned_from(self.cluster)
            if part.membership.revision_for(self.cluster) is None
        ]
        # What another workload needs stays, and holds up no earlier wave.
        going = [part for part in lacking if not _is_required(part, self.cluster)]
        if not going:
            return step, ""
        last = max(going, key=lambda part: part.membership.wave)
        if step.pruning is not None and step.pruning <= last.membership.wave:
            return step, f"{last.key} is being pruned"
        if awaited := self._awaited(self._standings(None)):
            return step, f"pruning waits for {awaited}"
        return replace(step, pruning=last.membership.wave), f"{last.key} is being pruned"


def _is_required(part: Part, cluster: str) -> bool:
    return any(cluster in requirer.clusters for requirer in part.plan.binding.required_by)
