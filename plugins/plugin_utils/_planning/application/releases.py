"""Makes a release of an application's objects when they have changed, and takes it through its stages."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..._api.conditions import Condition
from ..._api.kinds.applications import AS_IT_IS, Entry, ReleaseState, entry_name
from ..._api.kinds.rollouts import UNSTAGED, Controls, Phase, Progress, RolloutStrategy
from ..._api.objects import Object, digest
from ..._api.resources import OVERRIDE_KINDS
from ..._api.times import parse_time
from ..features.rollout.progress import apply_controls, with_history, with_target
from ..features.rollout.stages import Stages
from ..features.rollout.standing import Standing
from ..state.incarnations import runs_to_completion
from ..state.requeue import RequeueHints
from .parts import Part, Parts

_NO_HISTORY = replace(UNSTAGED, history_limit=0)


def strategy_of(parts: Parts) -> RolloutStrategy | None:
    """Its own, or else that of a policy on the hub which governs one of its objects."""
    application = parts.application
    if application.removing or application.rollout or application.together:
        return None if application.removing else application.rollout
    wanted = (part for part in parts.held.values() if not part.membership.is_retired and part.plan.binding.claim)
    return next(filter(None, (part.plan.binding.policy_spec.rollout for part in wanted)), None)


def why_no_release(parts: Parts) -> str:
    """Empty when the objects, as planned, are all that their task has stored."""
    application = parts.application
    if application.storing:
        return "a task is storing its objects. If that task has ended, run it again"
    unknown = (f"{key}: {why}" for key, why in parts.unknown.items() if not application.by_key[key].retired)
    lagging = () if application.is_released else _lagging(parts)
    return next(unknown, "") or next(iter(lagging), "")


def _lagging(parts: Parts) -> Iterator[str]:
    for entry in parts.application.entries:
        if not _has_caught_up(entry, parts):
            yield f"{entry.key} is not as its task stored it. If that lasts, run the task again"


def _has_caught_up(entry: Entry, parts: Parts) -> bool:
    if entry.key.group_kind in OVERRIDE_KINDS and not entry.shared:
        policy = parts.snapshot.overrides.get(entry.key.namespace, entry.key.name)
        return (digest(policy.spec) if policy else "") == ("" if entry.retired else entry.digest)
    part = parts.held.get(entry.key)
    if part is None or not entry.digest:
        return True
    present = part.membership.present
    return present.template_digest == entry.digest or (present.generation or 0) > entry.generation


def with_release(parts: Parts) -> ReleaseState | None:
    """The stored state, with a new release as its target if one is due."""
    application, state = parts.application, parts.application.state
    wanted = [part for part in parts.held.values() if not part.membership.is_retired]
    revisions = {entry_name(part.key): part.membership.present.digest for part in wanted}
    name = digest(revisions)
    if why_no_release(parts) or (state and application.is_released and name == state.progress.target):
        return state
    if not all(_has_present_overrides(part, parts) for part in wanted):
        return state
    if state is None:
        state = ReleaseState(_first_progress(name, wanted))
    # What ran before the application held it was never new to any release, so no rollback may prune it.
    adopted = {
        entry_name(part.key): AS_IT_IS
        for part in wanted
        if part.plan.workload.works and not (state.is_in_use(part.key) or state.is_in_latest(part.key))
    }
    releases = {earlier: {**adopted, **release} for earlier, release in state.releases.items()}
    progress = with_target(name, state.progress)
    return replace(state, progress=progress, sequence=application.sequence, releases={**releases, name: revisions})


def _has_present_overrides(part: Part, parts: Parts) -> bool:
    matching = parts.snapshot.overrides.matching(part.plan.workload.template or {})
    return part.membership.present.overrides == tuple(policy.to_json() for policy in matching)


def _first_progress(name: str, wanted: list[Part]) -> Progress:
    """There is nothing to protect unless something else runs already."""
    for part in wanted:
        if any(work.template_digest != part.plan.template_digest for work in part.plan.workload.works.values()):
            return Progress(name)
    return Progress(name).completed()


def advance(parts: Parts, state: ReleaseState, waits: RequeueHints) -> tuple[ReleaseState, Condition]:
    strategy, now, clusters = strategy_of(parts), parts.snapshot.now, parts.clusters
    rollout = _Rollout(parts, state)
    progress = apply_controls(state.progress, rollout, strategy or UNSTAGED)
    progress = replace(progress, running={name: at for name, at in progress.running.items() if name in clusters})
    # A release that has failed stays held, also if the stages are taken away.
    if strategy is None and (not progress.has_failed or parts.application.removing):
        progress = progress.completed()
    progress, condition = Stages(strategy or UNSTAGED, rollout, parts.snapshot, waits).advance(progress)
    progress = with_history(progress, strategy or _NO_HISTORY, state.releases, now)
    releases = {entry.revision: state.releases.get(entry.revision, {}) for entry in progress.history}
    is_staged = strategy is not None or progress.phase is not Phase.COMPLETE
    return replace(state, progress=progress, releases=releases, staged=is_staged), condition


class _Rollout:
    """An application, as `Stages` sees it."""

    def __init__(self, parts: Parts, state: ReleaseState) -> None:
        self._parts = parts
        self._state = state
        self._as_of: dict[str, Parts] = {}

    @property
    def targets(self) -> frozenset[str]:
        return self._parts.placed

    @property
    def controls(self) -> Controls:
        return self._parts.application.controls

    @property
    def stored(self) -> Object | None:
        return self._parts.application.stored

    def suspends(self, cluster: str) -> bool:
        return any(part.plan.binding.policy_spec.suspends(cluster) for part in self._parts.held.values())

    def can_return_to(self, revision: str) -> bool:
        release: Mapping[str, str] | None = self._state.releases.get(revision)
        return release is not None and all(
            release.get(entry_name(key), AS_IT_IS)
            in (AS_IT_IS, part.membership.present.digest, *part.plan.workload.revisions)
            for key, part in self._parts.held.items()
            if not runs_to_completion(key.group_kind)
        )

    def standing(self, cluster: str, progress: Progress) -> Standing:
        """Of the target, which is all that a stage asks about."""
        if progress.target not in self._as_of:
            self._as_of[progress.target] = self._parts.under(replace(self._state, progress=progress.completed()))
        parts = self._as_of[progress.target]
        standing = parts.standing_on(cluster)
        # A release that only prunes changes no copy, and is soaked all the same.
        standing = replace(standing, health_since=max(standing.health_since, parse_time(progress.progressed_at) or 0))
        # The deadline is for this application's own health.
        waits_for_another = standing.is_waiting and self._state.step_on(cluster) is None
        return replace(standing, trying_since=parts.snapshot.now) if waits_for_another else standing
