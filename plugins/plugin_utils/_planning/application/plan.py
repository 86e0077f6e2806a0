"""An application's whole plan. The engine, check mode, a wait and the `_info` modules all come by it here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ..._api.conditions import Condition, ConditionType, stored_conditions
from ..._api.field_errors import by_cluster
from ..._api.kinds.applications import Application, Location
from ..._api.kinds.rollouts import Phase
from ..._api.kinds.works import HealthState
from ..._api.objects import Object, ObjectKey, dig
from ..._api.patches import sparse
from ..features.rollout.standing import Standing
from ..state.member_status import overall_state
from ..state.requeue import RequeueHints
from ..state.snapshot import Snapshot
from ..workload.plan import Plan
from .location import locate
from .parts import Parts
from .releases import advance, why_no_release, with_release
from .waves import MemberWaves

WAITING = "Waiting"
INCOMPLETE = "Incomplete"


@dataclass(frozen=True, slots=True)
class ApplicationPlan:
    """The Application that is wanted, and how it stands."""

    stored: Application
    parts: Parts
    rolled_out: Condition
    standings: Mapping[str, Standing] = field(default_factory=dict)
    """On each member, of the release that it is to run."""
    awaited: Mapping[str, str] = field(default_factory=dict)
    """What each member's next step waits for."""
    timers: Mapping[float, str] = field(default_factory=dict)
    awaited_probes: frozenset[str] = frozenset()

    @property
    def application(self) -> Application:
        return self.parts.application

    @property
    def changes_state(self) -> bool:
        return self.application.state != self.stored.state

    @property
    def milestone(self) -> tuple[str, str]:
        state = self.application.state
        return self.rolled_out.reason, state.progress.started if state else ""

    @property
    def health(self) -> HealthState:
        state = self.application.state
        if state and state.progress.has_failed:
            return HealthState.FAILED
        rollout = HealthState.HEALTHY if self.rolled_out.holds else HealthState.PROGRESSING
        return overall_state([rollout, *(standing.state for standing in self.standings.values())])

    @property
    def healthy(self) -> Condition:
        problems = {name: standing.problem for name, standing in self.standings.items() if standing.problem}
        message = by_cluster(problems) or self.rolled_out.message
        holds = None if self.health is HealthState.UNKNOWN else self.health is HealthState.HEALTHY
        return Condition(ConditionType.HEALTHY, holds, self.health.value, message)

    def revision_on(self, cluster: str) -> int | None:
        state = self.application.state
        release = state.progress.revision_on(cluster) if state else ""
        history = state.progress.history if state else ()
        return next((entry.number for entry in history if entry.revision == release), None)

    def status(self, now: float) -> Object:
        stored, state = self.stored.stored, self.application.state
        generation = dig(stored, "metadata", "generation")
        conditions = (replace(each, observed_generation=generation) for each in (self.healthy, self.rolled_out))
        clusters = {
            name: sparse({"revision": self.revision_on(name), "health": standing.state.value})
            for name, standing in self.standings.items()
        }
        status = {
            "revision": state.progress.number if state else None,
            "health": self.health.value,
            "clusters": clusters,
            "conditions": stored_conditions(conditions, stored, now),
        }
        return sparse(status)


def plan_application(
    application: Application,
    plan_of: Callable[[ObjectKey], Plan | None],
    snapshot: Snapshot,
    *,
    foreseeing: bool = False,
) -> ApplicationPlan:
    """It runs no script. With `foreseeing`, every Job is taken to complete."""
    parts = Parts.of(application, plan_of, snapshot, foreseeing)
    state = with_release(parts)
    if state is None:
        return ApplicationPlan(application, parts, _incomplete(parts))
    waits = RequeueHints(snapshot, *(part.plan.workload.works for part in parts.held.values()))
    state = replace(state, location=locate(parts, application.state.location if application.state else Location()))
    state, rolled_out = advance(parts.under(state), state, waits)
    parts = parts.under(state)
    outcomes = {name: MemberWaves(name, parts, state, waits).advance() for name in parts.clusters}
    parts = parts.under(replace(state, steps={name: step for name, (step, _why) in outcomes.items() if step}))
    placed = parts.placed
    # What is owed to a member that is down, and that it has left, is no part of the release.
    awaited = {
        name: why for name, (_step, why) in outcomes.items() if why and (name in placed or snapshot.is_ready(name))
    }
    standings = {name: parts.standing_on(name) for name in parts.clusters if name in placed}
    return ApplicationPlan(
        application,
        parts,
        _explained(rolled_out, parts, awaited),
        standings,
        awaited,
        waits.timers,
        frozenset(waits.probes),
    )


def _incomplete(parts: Parts) -> Condition:
    return Condition(ConditionType.ROLLED_OUT, False, INCOMPLETE, why_no_release(parts) or "its release is being made")


def _explained(rolled_out: Condition, parts: Parts, awaited: Mapping[str, str]) -> Condition:
    """The stages know nothing of waves, of pruning, or of a release that has yet to be made."""
    if why_no_release(parts) or not parts.application.is_released:
        return _incomplete(parts)
    unplaced = (part for part in parts.held.values() if not (part.clusters or part.membership.is_retired))
    problems = () if parts.clusters else (parts.standing_elsewhere(part, "").problem for part in unplaced)
    if rolled_out.holds and (message := by_cluster(awaited) or next(filter(None, problems), "")):
        return Condition(ConditionType.ROLLED_OUT, False, WAITING, message)
    unsaid = {name: why for name, why in awaited.items() if why not in rolled_out.message}
    if unsaid and rolled_out.reason == Phase.PROGRESSING:
        return replace(rolled_out, message=f"{rolled_out.message} ({by_cluster(unsaid)})")
    return rolled_out
