"""Decides which revision each cluster is to run, and which revisions are kept."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ...._api.conditions import Condition, ConditionType
from ...._api.kinds.bindings import Binding
from ...._api.kinds.rollouts import UNSTAGED, Controls, HistoryEntry, Phase, Progress, Revision, RolloutStrategy
from ...._api.objects import Object, digest, reference_to
from ...._api.times import format_time
from ...state.claim import Interpretation
from ...state.requeue import RequeueHints
from ...state.snapshot import Snapshot, Workload
from .stages import Stages

_STILL_HELD = "Its policy has no rollout now, so a change of the template, or a retry, goes to every cluster at once"


@dataclass(frozen=True, slots=True)
class RolloutState:
    """A rollout's revisions after one reconcile, and the clusters that stay on an earlier one."""

    kept: Mapping[str, Revision] = field(default_factory=dict)
    """The revisions of the binding's history, by digest."""
    present: str = ""
    behind: Mapping[str, Revision | None] = field(default_factory=dict)
    """The clusters that stay on an earlier revision; None where that is known only as their last rendering."""
    condition: Condition | None = None


def stage(
    binding: Binding,
    workload: Workload,
    template: Object,
    interpretation: Interpretation,
    snapshot: Snapshot,
    waits: RequeueHints,
) -> tuple[Binding, RolloutState]:
    """A revision that failed stays held back even if the policy loses its rollout."""
    strategy = binding.policy_spec.rollout or UNSTAGED
    if strategy is UNSTAGED and binding.progress is None:
        return binding, RolloutState()
    present = _present_revision(template, interpretation, snapshot)
    known = {present.digest: present, **workload.revisions}

    progress = binding.progress or _first_progress(workload, interpretation, present)
    progress = _apply_controls(_with_target(present.digest, progress), binding.controls, known)
    if strategy is UNSTAGED and not progress.has_failed:
        return replace(binding, progress=None), RolloutState()
    progress = replace(progress, running={name: at for name, at in progress.running.items() if name in binding.targets})
    progress, condition = Stages(strategy, binding, workload, snapshot, waits).advance(progress)
    if strategy is UNSTAGED:
        condition = replace(condition, message=f"{condition.message}. {_STILL_HELD}")
    progress = _with_history(progress, strategy, known, snapshot.now)

    behind = {
        name: known.get(progress.revision_on(name))
        for name in binding.targets
        # A new cluster has no last rendering to keep.
        if progress.revision_on(name) != present.digest
        and (progress.revision_on(name) in known or name in workload.works)
    }
    needed = [dependency for revision in behind.values() if revision for dependency in revision.dependencies]
    dependencies = tuple({digest(each): each for each in (*binding.dependencies, *needed)}.values())
    kept = {entry.revision: known[entry.revision] for entry in progress.history}
    return replace(binding, progress=progress, dependencies=dependencies), RolloutState(
        kept, present.digest, behind, condition
    )


def _present_revision(template: Object, interpretation: Interpretation, snapshot: Snapshot) -> Revision:
    """Scaling makes no new revision, and so is never held back."""
    overrides = tuple(policy.to_json() for policy in snapshot.overrides.matching(template))
    return Revision(
        digest=digest([interpretation.revision, overrides]),
        template=reference_to(template),
        manifest=interpretation.manifest,
        template_digest=interpretation.digest,
        generation=template["metadata"].get("generation"),
        overrides=overrides,
        dependencies=interpretation.dependencies,
    )


def _first_progress(workload: Workload, interpretation: Interpretation, present: Revision) -> Progress:
    """There is nothing to protect when nothing else runs, so a first deployment goes everywhere at once."""
    works = workload.works.values()
    # Only its revision shows that a Work which has outlived its binding has other overrides.
    if all(work.template_digest == interpretation.digest and work.revision in ("", present.digest) for work in works):
        return Progress(present.digest, stable=present.digest, phase=Phase.COMPLETE)
    return Progress(present.digest)


def _with_target(revision: str, progress: Progress) -> Progress:
    """A new change starts at the first stage, and clusters keep what they have until it reaches them."""
    if revision == progress.target:
        return progress
    history = tuple(
        replace(entry, outcome=Phase.SUPERSEDED) if entry.outcome is Phase.PROGRESSING else entry
        for entry in progress.history
    )
    anew = Progress(revision, progress.stable, running=progress.running, history=history, handled=progress.handled)
    return replace(anew, phase=Phase.COMPLETE, running={}) if revision == progress.stable else anew


def _apply_controls(progress: Progress, controls: Controls, known: Mapping[str, Revision]) -> Progress:
    if controls.request in ("", progress.handled):
        return progress
    progress = replace(progress, handled=controls.request)
    if controls.request_target != progress.target:
        return progress
    anew = Progress(progress.target, progress.stable, history=progress.history, handled=progress.handled)
    if not controls.back_to:
        return replace(anew, running=progress.running) if progress.has_failed else progress
    if controls.back_to not in known or controls.back_to == progress.target:
        return progress
    return replace(anew, stable=controls.back_to, phase=Phase.ROLLED_BACK, failure="it was rolled back on request")


def _with_history(progress: Progress, strategy: RolloutStrategy, known: Mapping[str, Revision], now: float) -> Progress:
    """The target is the last entry. A revision that runs somewhere is kept beyond the limit."""
    last = progress.history[-1] if progress.history else None
    if last and last.revision == progress.target:
        latest = replace(last, outcome=progress.phase)
    else:
        latest = HistoryEntry(progress.number, progress.target, format_time(now), progress.phase)
    earlier = [entry for entry in progress.history if entry.revision != progress.target and entry.revision in known]
    in_use = {progress.stable, *progress.running.values()}
    first_kept = len(earlier) - strategy.history_limit
    kept = [entry for index, entry in enumerate(earlier) if index >= first_kept or entry.revision in in_use]
    return replace(progress, history=(*kept, latest))


def has_failed(condition: Condition | None) -> bool:
    """Whether this is the condition of a rollout that will go no further by itself."""
    stopped = (Phase.HALTED, Phase.ROLLED_BACK)
    return condition is not None and condition.type == ConditionType.ROLLED_OUT and condition.reason in stopped
