"""A workload's whole plan. The engine, check mode, `plan` and `audit` all come by it through these steps."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from ..._api import names
from ..._api.conditions import Condition, ConditionType
from ..._api.kinds.applications import owner_of
from ..._api.kinds.bindings import Binding
from ..._api.kinds.rollouts import Revision
from ..._api.kinds.works import Work
from ..._api.objects import Object, reference_to
from ..._api.patches import merge_diff
from ..._interpreters.interpreter import InterpreterError
from ..features.scheduling import Schedule
from ..features.withdrawals import Withdrawals
from ..removal.gate import RemovalDecision
from ..state.claim import Interpretation
from ..state.requeue import RequeueHints
from ..state.snapshot import Snapshot, Workload
from .bind import BindResult, set_aside
from .render import Rendering, render, unchanged
from .status import AggregatedStatus, summarize


@dataclass(frozen=True, slots=True)
class Writes:
    """The specs that a plan calls for, in the order in which they are written."""

    binding: bool
    new_revisions: Sequence[Revision]
    dropped_revisions: Sequence[Revision]
    works: Sequence[Work]
    withdrawals: Mapping[str, RemovalDecision]

    def __bool__(self) -> bool:
        return bool(self.binding or self.new_revisions or self.dropped_revisions or self.works or self.withdrawals)

    @property
    def records_a_decision(self) -> bool:
        """As against passing one on, which may have to wait for a member."""
        return self.binding or bool(self.withdrawals)

    def without_works(self, clusters: Container[str]) -> Self:
        return replace(self, works=[work for work in self.works if work.cluster not in clusters])


@dataclass(frozen=True, slots=True)
class Plan:
    """The desired binding, Works and status of one workload."""

    workload: Workload
    bound: BindResult
    rendering: Rendering
    summary: AggregatedStatus
    template_digest: str = ""
    template_patch: Object | None = None
    """Brings the template's replicas in line with the members' total."""

    @property
    def binding(self) -> Binding:
        return self.bound.binding

    def writes(self) -> Writes:
        """The one list of what the hub still lacks, for the engine, check mode and the audit alike."""
        stored, works = self.workload.binding, self.workload.works
        progress = None if self.can_delete_binding else self.binding.progress
        history = {entry.revision for entry in progress.history} if progress else set()
        if self.bound.membership:
            history = set(self.bound.rollout_state.kept)
        elif owner_of(self.workload.template):  # It cannot be planned just now.
            history = set(self.workload.revisions)
        is_deleted_in_error = stored is not None and stored.terminating and not stored.template_deleted
        return Writes(
            binding=self.changes_binding or is_deleted_in_error,
            new_revisions=[revision for revision in self.bound.rollout_state.kept.values() if revision.stored is None],
            dropped_revisions=[each for digest, each in self.workload.revisions.items() if digest not in history],
            works=self.rendering.outdated(self.workload),
            withdrawals={
                name: decision
                for name, decision in self.rendering.removals.items()
                if decision.allowed and decision.recorded_in(works[name]) != works[name]
            },
        )

    @property
    def changes_binding(self) -> bool:
        return self.binding != self.workload.binding and not self.bound.unbound

    @property
    def can_delete_binding(self) -> bool:
        """Whether the binding records nothing any more, and may go."""
        binding = self.binding
        if self.workload.works or binding.required_by or self.bound.set_aside:
            return False
        return binding.template_deleted or (binding.claim is None and not binding.clusters)

    def obstructed(self, obstacles: Mapping[str, str], snapshot: Snapshot) -> Self:
        """The same plan, where some of its Works cannot be written. May run Lua."""
        rendering = replace(self.rendering, obstacles={**self.rendering.obstacles, **obstacles})
        summary = summarize(self.workload, self.bound, rendering, self.template_digest, snapshot)
        return replace(self, rendering=rendering, summary=summary)


def complete(workload: Workload, bound: BindResult, interpretation: Interpretation | None, snapshot: Snapshot) -> Plan:
    """May run Lua. `interpretation` is None where there is no template."""
    template_digest = interpretation.digest if interpretation else ""
    waits = RequeueHints(snapshot, workload.works)
    if bound.set_aside:
        workload, rendering = replace(workload, revisions={}), unchanged(workload, bound.binding)
    else:
        occupied = bound.membership.occupied if bound.membership else ()
        gate = Withdrawals(workload, template_digest, snapshot, waits, occupied)
        rendering = render(workload, bound, interpretation, snapshot, gate)
    if rendering.removals or bound.binding.surplus:
        bound = replace(bound, schedule=_awaiting_successors(bound.schedule, waits))
    if rendering.warnings:
        bound = replace(bound, conditions=_with_warnings(bound.conditions, rendering.warnings))
    summary = summarize(workload, bound, rendering, template_digest, snapshot)
    patch = _replica_sync(workload, bound, interpretation, snapshot) if interpretation else None
    return Plan(workload, bound, rendering, summary, template_digest, patch)


def failed_plan(workload: Workload, cause: str) -> Plan:
    """In place of one that raised: all stays as it is, and nothing is said of its copies."""
    binding = workload.binding or Binding(names.unique_name(workload.key), reference_to(workload.template or {}))
    failure = Condition(ConditionType.PLANNED, False, "PlanningFailed", f"it cannot be planned: {cause}")
    as_stored = replace(workload, binding=binding, revisions={})
    return Plan(
        as_stored, set_aside(binding, failure), Rendering(workload.works), AggregatedStatus((), {}, (failure,), None)
    )


def _with_warnings(conditions: Sequence[Condition], warnings: Sequence[str]) -> tuple[Condition, ...]:
    by_type = {condition.type: condition for condition in conditions}
    ignored = by_type.pop(ConditionType.FIELDS_IGNORED, Condition(ConditionType.FIELDS_IGNORED, True, "NoEffect"))
    return (*by_type.values(), replace(ignored, message="; ".join(filter(None, (ignored.message, *warnings)))))


def _awaiting_successors(schedule: Schedule, waits: RequeueHints) -> Schedule:
    return replace(schedule, watches_fleet=True, awaited_probes=schedule.awaited_probes | waits.probes)


def _replica_sync(
    workload: Workload, bound: BindResult, interpretation: Interpretation, snapshot: Snapshot
) -> Object | None:
    if bound.template_replicas is None:
        return None
    try:
        return merge_diff(
            interpretation.manifest,
            workload.interpreter(snapshot).revise(interpretation.manifest, bound.template_replicas),
        )
    except InterpreterError:
        return None  # Rendering runs the same script, and reports its failure.
