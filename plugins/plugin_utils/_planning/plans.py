"""A workload's whole plan. The engine, check mode, `plan` and `audit` all come by it through these steps."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from .._api import names
from .._api.bindings import Binding
from .._api.conditions import Condition
from .._api.objects import Object, reference_to
from .._api.patches import merge_diff
from .._api.placement import Placement
from .._api.rollouts import Revision
from .._api.works import Withdrawal
from .._interpreters.interpreter import InterpreterError
from .binding import Bound, set_aside
from .claims import Claim, Facts
from .rendering import Rendering, render
from .snapshot import Workload, World
from .status import Summary, summarize


@dataclass(frozen=True, slots=True)
class Plan:
    workload: Workload
    bound: Bound
    rendering: Rendering
    summary: Summary
    template_digest: str = ""
    template_patch: Object | None = None
    """Brings the template's replicas in line with the members' total."""

    @property
    def binding(self) -> Binding:
        return self.bound.binding

    @property
    def new_withdrawals(self) -> dict[str, Withdrawal]:
        stored = self.workload.works
        return {name: order for name, order in self.rendering.withdrawals.items() if stored[name].withdrawal != order}

    @property
    def new_revisions(self) -> list[Revision]:
        return [revision for revision in self.bound.staging.kept.values() if revision.stored is None]

    @property
    def dropped_revisions(self) -> list[Revision]:
        progress = None if self.is_spent else self.binding.progress
        kept = {entry.revision for entry in progress.history} if progress else set()
        return [revision for digest, revision in self.workload.revisions.items() if digest not in kept]

    @property
    def changes_binding(self) -> bool:
        return self.binding != self.workload.binding

    @property
    def is_spent(self) -> bool:
        """Whether the binding records nothing any more, and may go."""
        binding = self.binding
        if self.workload.works or binding.required_by or self.bound.set_aside:
            return False
        return binding.template_deleted or (binding.claim is None and not binding.clusters)

    def obstructed(self, obstacles: Mapping[str, str], world: World) -> Plan:
        """The same plan, where some of its Works cannot be written. May run Lua."""
        rendering = replace(self.rendering, obstacles={**self.rendering.obstacles, **obstacles})
        summary = summarize(self.workload, self.bound, rendering, self.template_digest, world)
        return replace(self, rendering=rendering, summary=summary)


def complete(workload: Workload, bound: Bound, examined: tuple[Claim, Facts] | None, world: World) -> Plan:
    """May run Lua. `examined` is None where there is no template."""
    placement, facts = (examined[0].placement, examined[1]) if examined else (Placement.parse(None), None)
    template_digest = facts.digest if facts else ""
    if bound.set_aside:
        workload, rendering = replace(workload, revisions={}), Rendering(workload.works)
    else:
        rendering = render(workload, bound, facts, placement, world)
    summary = summarize(workload, bound, rendering, template_digest, world)
    patch = _replica_sync(workload, bound, facts, world) if facts else None
    return Plan(workload, bound, rendering, summary, template_digest, patch)


def failed_plan(workload: Workload, cause: str) -> Plan:
    """In place of one that raised: all stays as it is, and nothing is said of its copies."""
    binding = workload.binding or Binding(names.unique_name(workload.key), reference_to(workload.template or {}))
    failure = Condition("Planned", False, "PlanningFailed", f"it cannot be planned: {cause}")
    unchanged = replace(workload, binding=binding, revisions={})
    return Plan(unchanged, set_aside(binding, failure), Rendering(workload.works), Summary((), {}, (failure,), None))


def _replica_sync(workload: Workload, bound: Bound, facts: Facts, world: World) -> Object | None:
    if bound.template_replicas is None:
        return None
    try:
        return merge_diff(facts.manifest, workload.interpreter(world).revise(facts.manifest, bound.template_replicas))
    except InterpreterError:
        return None  # Rendering runs the same script, and reports its failure.
