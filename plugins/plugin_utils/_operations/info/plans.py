"""Turns a preview into the result of the module and the filter `plan`."""

import contextlib
from collections.abc import Iterator

from ..._api.conditions import ConditionType
from ..._api.editing import without
from ..._api.errors import InvalidInput
from ..._api.kinds.bindings import Binding
from ..._api.objects import Object
from ..._planning.member.apply import without_bookkeeping
from ..._planning.overrides import OverrideError, apply_overrides
from ..._planning.simulation.converge import SimulatedResult
from ..._planning.simulation.drill import Drills
from ..._planning.state.snapshot import Snapshot
from ..._planning.workload.plan import Plan
from ..preview import Preview
from .workloads import obstructions, policy_reference


def plan_entries(preview: Preview) -> list[Object]:
    """Secrets are not masked."""
    return [
        _entry(outcome, template, preview.snapshot)
        for outcome in preview.outcomes.values()
        if (template := outcome.last.workload.template) and not outcome.last.can_delete_binding
    ]


def drill_entries(drills: Drills) -> list[Object]:
    if not drills.results:  # Any assertion about no drills would pass.
        raise InvalidInput(f"There is nothing to drill: {drills.why_none}.")
    return [drill.to_json() for drill in drills.results]


def _entry(outcome: SimulatedResult, template: Object, snapshot: Snapshot) -> Object:
    plan, binding = outcome.last, outcome.last.binding
    present = outcome.first.workload.binding
    ignored = plan.summary.condition(ConditionType.FIELDS_IGNORED)
    manifests = {
        cluster: without_bookkeeping(outcome.works[cluster].manifests[0])
        for cluster in sorted(binding.targets & outcome.works.keys())
    }
    return {
        "template": without(binding.resource, "uid"),
        "policy": policy_reference(binding.claim),
        "replicas": binding.replicas,
        "clusters": shares(binding) if plan.summary.holds(ConditionType.SCHEDULED) else None,
        "present": shares(present) if present else {},
        "reasons": _reasons(outcome),
        "manifests": manifests,
        "overrides": dict(_overrides(plan, template, snapshot)),
        "problems": dict(sorted(plan.rendering.obstacles.items())),
        "message": "; ".join(obstructions(plan)),
        "warnings": [ignored.message] if ignored else [],
    }


def shares(binding: Binding) -> dict[str, int]:
    return {cluster: binding.clusters.get(cluster, 0) for cluster in sorted(binding.targets)}


def _reasons(outcome: SimulatedResult) -> dict[str, str]:
    binding = outcome.last.binding
    reasons = dict(outcome.deciding.bound.schedule.reasons)
    for requirer in reversed(binding.required_by):
        needed_only = (cluster for cluster in requirer.clusters if cluster not in binding.clusters)
        reasons |= dict.fromkeys(needed_only, f"Chosen as a dependency of {requirer.binding.name}.")
    for cluster in binding.clusters:
        reasons.setdefault(cluster, "Kept as it is: the workload is not being rescheduled.")
    return dict(sorted(reasons.items()))


def _overrides(plan: Plan, template: Object, snapshot: Snapshot) -> Iterator[tuple[str, list[Object | None]]]:
    policies = snapshot.overrides.matching(template)
    if not policies:
        return
    manifest = plan.workload.interpreter(snapshot).prune(template)
    for cluster in sorted(plan.binding.targets - plan.bound.frozen - plan.rendering.obstacles.keys()):
        # One that fails is among the plan's obstacles.
        with contextlib.suppress(OverrideError):
            if applied := apply_overrides(manifest, policies, snapshot.clusters[cluster]).applied:
                yield cluster, [policy_reference(policy) for policy in applied]
