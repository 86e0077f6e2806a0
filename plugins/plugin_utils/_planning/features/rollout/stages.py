"""Takes a revision through the stages of a rollout. Stale or unknown status never lets it further."""

from collections.abc import Iterator
from dataclasses import replace

from ...._api.conditions import Condition, ConditionType, find_condition
from ...._api.field_errors import by_cluster
from ...._api.kinds.clusters import Cluster
from ...._api.kinds.rollouts import Phase, Progress, RolloutStrategy, Stage
from ...._api.times import format_micro_time, format_time, parse_time
from ...state.requeue import RequeueHints
from ...state.snapshot import Snapshot
from .progress import RolloutSubject, stopped
from .standing import Standing

_PAUSED = "Paused"
_SOAKING = "Soaking"
AWAITING_APPROVAL = "AwaitingApproval"


class Stages:
    """Advances one rollout by one reconcile."""

    def __init__(
        self, strategy: RolloutStrategy, subject: RolloutSubject, snapshot: Snapshot, waits: RequeueHints
    ) -> None:
        self._strategy = strategy
        self._subject = subject
        self._snapshot = snapshot
        self._waits = waits

    def advance(self, progress: Progress) -> tuple[Progress, Condition]:
        if progress.phase is not Phase.PROGRESSING:
            return progress, _ended(progress)
        earlier: list[str] = []
        self._waits.begin_step()
        for stage, members in members_by_stage(self._strategy, self._subject.targets, self._snapshot).items():
            if stage.name not in progress.passed and (members or progress.started == stage.name):
                progress, blocked = self._work_on(stage, members, earlier, progress)
                if blocked:
                    return progress, self._explained(blocked)
                passed = (*progress.passed, stage.name)
                progress = replace(progress, passed=passed, progressed_at="", soaking=False)
            # A cluster that joins a stage after it has passed gets the revision at once.
            progress = replace(progress, running={**progress.running, **dict.fromkeys(members, progress.target)})
            earlier += members
        done = progress.completed()
        return done, _ended(done)

    def _explained(self, blocked: Condition) -> Condition:
        awaited = self._waits.explanation(find_condition(self._subject.stored, ConditionType.ROLLED_OUT))
        return replace(blocked, message=f"{blocked.message}; {awaited}") if awaited else blocked

    def _work_on(
        self, stage: Stage, members: list[str], earlier: list[str], progress: Progress
    ) -> tuple[Progress, Condition | None]:
        """No condition means that the stage has passed."""
        reached = [name for name in members if progress.revision_on(name) == progress.target]
        copies = {name: self._subject.standing(name, progress) for name in (*earlier, *reached)}
        failed = {name: copy for name, copy in copies.items() if copy.has_failed}
        held = self._manual_hold(stage, members, progress)
        if failed and not (held and held.reason == _PAUSED):
            return self._on_failure(failed, progress)
        if held:
            return replace(progress, progressed_at=""), held
        now = format_micro_time(self._snapshot.now)
        progress = replace(progress, progressed_at=progress.progressed_at or now)
        well = [name for name in reached if copies[name].healthy]
        regressed = [name for name in earlier if copies[name].failing]
        unhealthy = {name: copies[name] for name in (*regressed, *reached) if not copies[name].healthy}

        waiting = sorted(set(members) - set(reached), key=lambda name: (not self._snapshot.is_ready(name), name))
        room = 0 if regressed else max((stage.max_concurrent or len(members)) - len(unhealthy), 0)
        if waiting[:room] and self._waits.are_synced(well):
            running = {**progress.running, **dict.fromkeys(waiting[:room], progress.target)}
            progress = replace(progress, running=running, started=stage.name, progressed_at=now, soaking=False)
            return progress, _progressing(f"{stage} waits for {', '.join(sorted([*unhealthy, *waiting[:room]]))}")
        if unhealthy or not members:
            return self._against_deadline(stage, unhealthy, progress)
        if waiting:
            return progress, _progressing(f"{stage} waits for a fresh status from {', '.join(well)}")
        soaked = max(copies[name].health_since for name in members) + stage.soak
        if self._waits.has_passed(soaked, f"the soak of {stage} ends") and self._waits.are_synced(members, soaked):
            return progress, None
        return replace(progress, soaking=True), _progressing(f"{stage} soaks until {format_time(soaked)}", _SOAKING)

    def _manual_hold(self, stage: Stage, members: list[str], progress: Progress) -> Condition | None:
        controls = self._subject.controls
        if controls.paused:
            return _progressing(f"it is paused at {stage}", _PAUSED)
        if suspended := [name for name in members if self._subject.suspends(name)]:
            return _progressing(f"{stage} waits while dispatching to {', '.join(suspended)} is suspended", _PAUSED)
        approved = stage.name in controls.approvals_for(progress)
        if stage.manual and not approved and progress.started != stage.name:
            return _progressing(f"{stage} waits for approval", AWAITING_APPROVAL)
        return None

    def _against_deadline(
        self, stage: Stage, unhealthy: dict[str, Standing], progress: Progress
    ) -> tuple[Progress, Condition]:
        began = parse_time(progress.progressed_at) or self._snapshot.now
        if progress.soaking:
            began += stage.soak
        else:
            # A member's time runs from when it got the revision, which a stopped engine may have put off.
            began = max(began, min((copy.trying_since for copy in unhealthy.values()), default=0))
        due = began + self._strategy.deadline
        if not (self._waits.has_passed(due, f"the deadline of {stage} passes") and self._is_confirmed(unhealthy, due)):
            awaited = ", ".join(sorted(unhealthy)) or "a cluster, since it no longer matches any"
            troubled = _causes({name: copy for name, copy in unhealthy.items() if copy.causes})
            return progress, _progressing(f"{stage} waits for {awaited}" + (f" ({troubled})" if troubled else ""))
        causes = _causes(unhealthy) or "it lost its clusters"
        return self._stop(progress, f"{stage} was not healthy within {self._strategy.deadline} s ({causes})")

    def _on_failure(self, failed: dict[str, Standing], progress: Progress) -> tuple[Progress, Condition]:
        """There is no deadline to wait for, but a failure from before this run may have been mended since."""
        confirmed = {name: copy for name, copy in failed.items() if self._waits.are_synced([name])}
        if not confirmed:
            return progress, _progressing(f"it waits for a fresh status from {', '.join(sorted(failed))}")
        stage = _stage_of(self._snapshot.clusters[min(confirmed)], self._strategy)
        return self._stop(progress, f"{stage} failed ({_causes(confirmed)})")

    def _stop(self, progress: Progress, failure: str) -> tuple[Progress, Condition]:
        progress = stopped(progress, failure, self._subject, self._strategy)
        return progress, _ended(progress)

    def _is_confirmed(self, unhealthy: dict[str, Standing], due: float) -> bool:
        clusters = self._snapshot.clusters
        down = [name for name, copy in unhealthy.items() if not copy.reachable]
        stale = [name for name in down if not self._waits.is_fresh(name, clusters[name].observations.probed, due)]
        return self._waits.are_synced([name for name in unhealthy if name not in down], due) and not stale


def members_by_stage(strategy: RolloutStrategy, targets: frozenset[str], snapshot: Snapshot) -> dict[Stage, list[str]]:
    members: dict[Stage, list[str]] = {stage: [] for stage in strategy.stages}
    for name in sorted(targets & snapshot.clusters.keys()):
        members[_stage_of(snapshot.clusters[name], strategy)].append(name)
    return members


def idle_stages(strategy: RolloutStrategy, snapshot: Snapshot) -> Iterator[str]:
    """Warnings. A typo in a stage's clusters would otherwise silently skip that stage, and its approval."""
    used = {_stage_of(cluster, strategy).name for cluster in snapshot.clusters.values()}
    for stage in strategy.stages[:-1]:
        if stage.name not in used:
            yield f"the rollout's {stage} is skipped: it matches no member, or only those of earlier stages"


def _stage_of(cluster: Cluster, strategy: RolloutStrategy) -> Stage:
    return next(stage for stage in strategy.stages if stage.clusters.matches(cluster))


def needs_manual_action(condition: Condition | None) -> bool:
    return condition is not None and condition.reason in (_PAUSED, AWAITING_APPROVAL)


def is_advancing(condition: Condition | None) -> bool:
    """Whether this is the condition of a rollout that is under way, and so will stop by itself if a copy fails."""
    return condition is not None and condition.reason in (Phase.PROGRESSING, _SOAKING, AWAITING_APPROVAL)


def _causes(copies: dict[str, Standing]) -> str:
    return by_cluster({name: copy.problem for name, copy in copies.items()})


def _progressing(message: str, reason: str = Phase.PROGRESSING.value) -> Condition:
    return Condition(ConditionType.ROLLED_OUT, False, reason, message)


def _ended(progress: Progress) -> Condition:
    return Condition(ConditionType.ROLLED_OUT, progress.phase is Phase.COMPLETE, progress.phase.value, progress.failure)
