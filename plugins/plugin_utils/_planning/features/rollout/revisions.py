"""Decides which revision each cluster is to run, and which revisions are kept."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ...._api.conditions import Condition, ConditionType
from ...._api.kinds.bindings import Binding
from ...._api.kinds.rollouts import UNSTAGED, Controls, Phase, Progress, Revision
from ...._api.objects import Object, dig, digest, reference_to
from ...state.claim import Interpretation
from ...state.member_status import member_status
from ...state.requeue import RequeueHints
from ...state.snapshot import Snapshot, Workload
from .progress import apply_controls, with_history, with_target
from .stages import Stages
from .standing import Standing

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


@dataclass(frozen=True, slots=True)
class _WorkloadRollout:
    """One workload, as `Stages` sees it."""

    binding: Binding
    workload: Workload
    snapshot: Snapshot

    @property
    def targets(self) -> frozenset[str]:
        return self.binding.targets

    @property
    def controls(self) -> Controls:
        return self.binding.controls

    @property
    def stored(self) -> Object | None:
        return self.binding.stored

    def suspends(self, cluster: str) -> bool:
        return self.binding.policy_spec.suspends(cluster)

    def can_return_to(self, revision: str) -> bool:
        return revision in self.workload.revisions

    def standing(self, cluster: str, progress: Progress) -> Standing:
        work = self.workload.works.get(cluster)
        if work and work.revision == progress.target:
            copy = member_status(cluster, self.workload, self.snapshot, work.template_digest)
        else:
            # If the revision cannot be rendered for this cluster, the last reconcile has said why.
            entries = dig(self.stored, "status", "aggregatedStatus", default=())
            told = next((entry.get("appliedMessage") for entry in entries if entry["clusterName"] == cluster), None)
            obstacle = told or "it has not been given the new revision"
            copy = member_status(cluster, self.workload, self.snapshot, None, obstacle)
        return Standing.of(copy, work, self.snapshot.now)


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
    present = present_revision(template, interpretation, snapshot)
    known = {present.digest: present, **workload.revisions}

    progress = binding.progress or _first_progress(workload, interpretation, present)
    subject = _WorkloadRollout(binding, workload, snapshot)
    progress = apply_controls(with_target(present.digest, progress), subject, strategy)
    if strategy is UNSTAGED and not progress.has_failed:
        return replace(binding, progress=None), RolloutState()
    progress = replace(progress, running={name: at for name, at in progress.running.items() if name in binding.targets})
    progress, condition = Stages(strategy, subject, snapshot, waits).advance(progress)
    if strategy is UNSTAGED:
        condition = replace(condition, message=f"{condition.message}. {_STILL_HELD}")
    progress = with_history(progress, strategy, known, snapshot.now)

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


def present_revision(template: Object, interpretation: Interpretation, snapshot: Snapshot) -> Revision:
    """Scaling makes no new revision, and so is never held back."""
    overrides = tuple(policy.to_json() for policy in snapshot.overrides.matching(template))
    name = digest([interpretation.revision, overrides])
    return Revision(
        digest=snapshot.revision_aliases.get(name, name),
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


def has_failed(condition: Condition | None) -> bool:
    """Whether this is the condition of a rollout that will go no further by itself."""
    stopped = (Phase.HALTED, Phase.ROLLED_BACK)
    return condition is not None and condition.type == ConditionType.ROLLED_OUT and condition.reason in stopped
