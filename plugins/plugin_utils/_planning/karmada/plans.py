"""Builds plans from what Karmada decided. Our own decisions may differ, and that says nothing against Karmada's."""

from collections.abc import Mapping

from ..._api.conditions import Condition, ConditionType, find_condition
from ..._api.kinds.bindings import Binding
from ..._api.kinds.works import Withdrawal
from ..._api.objects import ObjectKey
from ..features.scheduling import Schedule
from ..removal.gate import RemovalDecision
from ..state.snapshot import Snapshot
from ..workload.bind import BindResult
from ..workload.plan import Plan
from ..workload.render import Rendering
from ..workload.status import summarize


def as_recorded(plans: Mapping[ObjectKey, Plan], snapshot: Snapshot) -> dict[ObjectKey, Plan]:
    """May run Lua. What only we would take for a dependency is left out."""
    return {
        key: _recorded(plan, stored, snapshot) if stored and plan.workload.template else plan
        for key, plan in plans.items()
        if (stored := plan.workload.binding) or plan.binding.claim
    }


def _recorded(plan: Plan, binding: Binding, snapshot: Snapshot) -> Plan:
    workload = plan.workload
    staying = binding.targets.union(task.cluster for task in binding.evictions if task.is_graceful)
    order = Withdrawal.KEEP if binding.policy_spec.preserve else Withdrawal.DELETE
    rendering = Rendering(
        works={cluster: work for cluster, work in workload.works.items() if cluster in staying},
        removals={
            cluster: RemovalDecision(order, "Karmada ends its eviction" if cluster in staying else "")
            for cluster in sorted(workload.works.keys() - binding.targets)
        },
    )
    unclaimed = Condition(
        ConditionType.CLAIMED, False, "Unclaimed", "no policy has claimed the template, so its copies stay"
    )
    conditions = (unclaimed,) if binding.claim is None and binding.clusters else ()
    bound = BindResult(binding, Schedule(_scheduled(binding)), conditions=conditions)
    summary = summarize(workload, bound, rendering, plan.template_digest, snapshot)
    return Plan(workload, bound, rendering, summary, plan.template_digest)


def _scheduled(binding: Binding) -> Condition | None:
    found = find_condition(binding.stored, ConditionType.SCHEDULED)
    if found is None or found["status"] != "False":
        return None
    return Condition(
        ConditionType.SCHEDULED, False, found["reason"], f"Karmada cannot schedule it: {found.get('message', '')}"
    )
