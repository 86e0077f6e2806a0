"""Decides what each member is to hold of one object of an application, from the Application's record alone.

A template counts only as a part of a release. So neither a task that is still storing its objects, nor a cache that is
behind, can send a half of one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Self

from ...._api.editing import updated
from ...._api.kinds.applications import (
    AS_IT_IS,
    Application,
    ApplicationName,
    ReleaseState,
    claimants_of,
    entry_name,
    holder_of,
    is_marked_to_be_kept,
    only_on,
    wave_of,
)
from ...._api.kinds.bindings import Binding
from ...._api.kinds.rollouts import Phase, Revision
from ...._api.objects import Object, digest
from ...state.claim import Interpretation
from ...state.incarnations import runs_to_completion
from ...state.snapshot import Snapshot, Workload
from ..rollout.revisions import RolloutState, present_revision

PRUNED = "Pruned"


class Handling(Enum):
    """What is done about an object on one member."""

    SEND = auto()
    HOLD = auto()
    """The member keeps what it has, if anything, and is still repaired and scaled."""
    OMIT = auto()
    """It is not to be there, and is pruned if it is."""


class Directive(NamedTuple):
    """What a release asks of one member, for one object."""

    action: Handling
    why: str = ""
    """For `HOLD`."""
    earlier: Revision | None = None
    """For `SEND`, unless it is the template as it is now."""


@dataclass(frozen=True, slots=True)
class ApplicationMembership:
    """One workload, and the application that its template names."""

    name: ApplicationName
    application: Application | None
    """None unless that lists the template too. Both must agree, since either can be written by another team."""
    workload: Workload
    present: Revision

    @classmethod
    def of(
        cls, workload: Workload, template: Object, interpretation: Interpretation, snapshot: Snapshot
    ) -> Self | None:
        name = holder_of(template, snapshot.applications)
        if name is None:
            return None
        application, present = snapshot.applications.get(name), present_revision(template, interpretation, snapshot)
        return cls(name, application if application and workload.key in application.by_key else None, workload, present)

    @property
    def state(self) -> ReleaseState | None:
        return self.application.state if self.application else None

    @property
    def why_unlisted(self) -> str:
        return (
            f"its template names {self.name.key}, which is missing, cannot be read or does not list it. "
            "Run its task again, or store the template in a task without a name"
        )

    @property
    def is_retired(self) -> bool:
        return self.application is not None and self.application.retires(self.workload.key)

    @property
    def is_obsolete(self) -> bool:
        """It is retired, and no member is to run a release that has it."""
        return self.is_retired and self.state is not None and not self.state.is_in_use(self.workload.key)

    @property
    def wave(self) -> int:
        """A task refuses one that is no number. After an edit on the hub, it goes last."""
        try:
            return wave_of(self.present.manifest)
        except ValueError:
            return 2**31

    @property
    def occupied(self) -> frozenset[str]:
        """The members on which its application's pods may run."""
        return frozenset(self.state.location.occupied if self.state else ())

    def released_revision(self, cluster: str) -> str | None:
        """In the release that the member is to run, which may limit it to other members."""
        state = self.state
        release = state.releases.get(state.progress.revision_on(cluster), {}) if state else {}
        return release.get(entry_name(self.workload.key))

    def revision_for(self, cluster: str) -> str | None:
        """None where the release that the member is to run does not have it there."""
        revision = self.released_revision(cluster)
        known = self._known(revision)
        return None if known and not _allows(known.manifest, cluster) else revision

    def is_meant_for(self, cluster: str) -> bool:
        """By `only-on`: that of the member's release, or that of the template if its release is still to come."""
        known = self._known(self.released_revision(cluster))
        if known and (_allows(known.manifest, cluster) or self._is_rolled_back):
            return _allows(known.manifest, cluster)
        return _allows(self.present.manifest, cluster)

    def may_be_pruned_from(self, cluster: str) -> bool:
        """What the source has goes only if it is limited to other members, or if a rollback undoes its arrival."""
        if self.is_retired:
            return True
        if self.state is None or not self.state.is_in_latest(self.workload.key):
            return False
        is_shared = len(claimants_of(self.workload.template)) > 1
        return not self.is_meant_for(cluster) or (self._is_rolled_back and not is_shared)

    def hands_over_share(self, cluster: str, binding: Binding) -> bool:
        """Divided replicas that must leave a member are moved, since the others have yet to grow."""
        is_divided = binding.policy_spec.placement.divided and runs_pods(binding)
        if not is_divided or self.is_retired or is_marked_to_be_kept(self.present.manifest):
            return False
        return not self.is_meant_for(cluster) and self.directive(cluster).action is Handling.OMIT

    def is_outdated_run(self, cluster: str) -> bool:
        """A Job of an earlier release does not run, neither in a rollback nor on a new member."""
        state = self.state
        is_behind = state is not None and state.progress.revision_on(cluster) != state.progress.target
        is_other = self.revision_for(cluster) != self.present.digest
        return is_behind and is_other and runs_to_completion(self.workload.key.group_kind)

    def directive(self, cluster: str) -> Directive:
        state, work = self.state, self.workload.works.get(cluster)
        if self.application is None:
            return Directive(Handling.HOLD, self.why_unlisted)
        if state is None:
            return self._waiting("has a release")
        revision = self.revision_for(cluster)
        if revision is None:
            return self._unreleased(cluster, state)
        known, step = self._known(revision), state.step_on(cluster)
        if revision == AS_IT_IS or self.is_outdated_run(cluster) or known is None:
            return self._waiting("brings a later release here")
        if not (work and work.revision == revision and not work.withdrawal):
            if step is None:
                return self._waiting("begins its release here")
            if step.wave is not None and self.wave > step.wave:
                return self._waiting(f"is healthy here up to wave {step.wave}")
        return Directive(Handling.SEND, earlier=None if known is self.present else known)

    def _unreleased(self, cluster: str, state: ReleaseState) -> Directive:
        work, step = self.workload.works.get(cluster), state.step_on(cluster)
        is_unwanted = self.is_retired or not self.is_meant_for(cluster)
        if work is None:
            return Directive(Handling.OMIT) if is_unwanted else self._waiting("brings a release here that has it")
        if not self.may_be_pruned_from(cluster):
            return self._waiting("brings a release here that has it")
        if work.withdrawal or (step and step.pruning is not None and self.wave >= step.pruning):
            return Directive(Handling.OMIT)
        return Directive(Handling.HOLD, f"it is pruned when the release of {self.name.key} is healthy here")

    @property
    def _is_rolled_back(self) -> bool:
        return self.state is not None and self.state.progress.phase is Phase.ROLLED_BACK

    def _known(self, revision: str | None) -> Revision | None:
        return self.present if revision == self.present.digest else self.workload.revisions.get(revision or "")

    def _waiting(self, what: str) -> Directive:
        return Directive(Handling.HOLD, f"it waits until {self.name.key} {what}")


def release(binding: Binding, membership: ApplicationMembership) -> tuple[Binding, RolloutState, Mapping[str, str]]:
    """The binding as far as the release allows, the revisions to render, and why some targets are held."""
    works, state, present = membership.workload.works, membership.state, membership.present
    required = {name for requirer in binding.required_by for name in requirer.clusters}
    directives = {name: membership.directive(name) for name in sorted({*binding.clusters, *required, *works})}
    omitted = tuple(
        name
        for name, each in directives.items()
        if each.action is Handling.OMIT and not membership.hands_over_share(name, binding)
    )
    behind = {name: each.earlier for name, each in directives.items() if each.earlier}
    needed = [dependency for revision in behind.values() for dependency in revision.dependencies]
    left = omitted if membership.is_obsolete else ()
    binding = updated(
        binding,
        clusters={name: share for name, share in binding.clusters.items() if name not in left},
        surplus={name: count for name, count in binding.surplus.items() if name not in left},
        # What is left of its shares must not be taken for a placement, should it return.
        placed_for=PRUNED if left else binding.placed_for,
        evictions=tuple(task for task in binding.evictions if task.cluster not in omitted),
        omitted=tuple(name for name in omitted if name not in left or name in works),
        dependencies=tuple({digest(each): each for each in (*binding.dependencies, *needed)}.values()),
        progress=None,
    )
    known = {present.digest: present, **membership.workload.revisions}
    if state is None:
        kept = membership.workload.revisions
    else:
        wanted = {present.digest, *state.revisions_of(binding.key)} if state.staged else set()
        kept = {name: known[name] for name in sorted(wanted & known.keys())}
    # What a dependent still needs stays as it is, though the release lacks it.
    held = {name: each.why for name, each in directives.items() if each.action is not Handling.SEND}
    return (
        binding,
        RolloutState(kept, present.digest, {name: behind[name] for name in behind.keys() & binding.targets}),
        {name: why or "another workload still needs it" for name, why in held.items() if name in binding.targets},
    )


def runs_pods(binding: Binding) -> bool:
    return binding.replicas is not None and not runs_to_completion(binding.key.group_kind)


def _allows(manifest: Object, cluster: str) -> bool:
    members = only_on(manifest)
    return members is None or cluster in members
