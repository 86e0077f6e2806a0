"""Tracks the workloads that a task affects, and reads their state from the engine.

Nothing here asks who holds the Leases: the engine writes where it does, and watches where another reconciler does.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..._api import resources
from ..._api.autoscaling.targets import target_of
from ..._api.kind_order import ApplyOrder
from ..._api.kinds.policies import OverridePolicy, PropagationPolicy
from ..._api.objects import GroupKind, Object, ObjectKey
from ..._engine import EngineStatus
from ..._interpreters.registry import reinterpreted_kinds
from ..._planning.application.plan import ApplicationPlan
from ..._planning.state.snapshot import Snapshot
from ..._planning.workload.plan import Plan
from .runner import RunResult

_PROPAGATION = (resources.PROPAGATION_POLICY.kind, resources.CLUSTER_PROPAGATION_POLICY.kind)
_OVERRIDES = (resources.OVERRIDE_POLICY.kind, resources.CLUSTER_OVERRIDE_POLICY.kind)


@dataclass(frozen=True, slots=True)
class WaitResult:
    """The outcome of a task's wait: the engine run, and the affected workloads' plans."""

    run: RunResult
    plans: Sequence[Plan]
    snapshot: Snapshot
    application: ApplicationPlan | None = None
    spent: frozenset[ObjectKey] = frozenset()
    """What the application has pruned, and needs no more."""


class AffectedWorkloads:
    """The workloads that a task affects. The set only grows, so one that a policy no longer selects stays."""

    def __init__(self, status: EngineStatus, templates: Iterable[ObjectKey], rules: Sequence[Object]) -> None:
        self._status = status
        self._own = set(templates)
        self._rules = rules
        self._governed: set[ObjectKey] | None = None

    def own(self) -> set[ObjectKey]:
        """The task's templates, and what they bring along."""
        self._own |= self._followers(self._own)
        return self._own

    def all(self) -> set[ObjectKey]:
        """Also those that the task's policies govern, once the engine has read the hub."""
        if not self._status.is_synced:
            return self.own()
        if self._governed is None:
            self._governed = {key for rule in self._rules for key in self._governed_by(rule)}
        self._governed |= self._followers(self._governed)
        return self.own() | self._governed

    def _followers(self, keys: Iterable[ObjectKey]) -> set[ObjectKey]:
        binding_index = self._status.binding_index
        bindings = filter(None, map(binding_index.bindings.get, keys))
        return {key for binding in bindings for key in binding_index.concerned_by(binding, self._status.template_keys)}

    def _governed_by(self, rule: Object) -> Iterable[ObjectKey]:
        bound = self._status.binding_index.bindings
        if rule["kind"] in _PROPAGATION:
            policy = PropagationPolicy.parse(rule)
            kinds = {selector.group_kind for selector in policy.selectors}
            return self._matching(policy, (key for kind in kinds for key in self._status.template_keys(kind)))
        if rule["kind"] in _OVERRIDES:
            return self._matching(OverridePolicy.parse(rule), self._status.template_keys())
        if rule["kind"] in (resources.CUSTOMIZATION.kind, resources.WEBHOOK_CONFIGURATION.kind):
            kinds = reinterpreted_kinds([rule], (key.group_kind for key in bound))
            return (key for key in bound if key.group_kind in kinds)
        if rule["kind"] == resources.REBALANCER.kind:
            return map(ObjectKey.from_reference, rule["spec"]["workloads"])
        if ApplyOrder.of(GroupKind.of(rule)) is ApplyOrder.AUTOSCALER:
            return bound.keys() & {target_of(rule)}
        if rule["kind"] == resources.QUOTA.kind:
            quota = ObjectKey.of(rule)
            return [quota, *(key for key in bound if key.namespace == quota.namespace)]
        return () if rule["kind"] == resources.REMEDY.kind else bound

    def _matching(self, policy: PropagationPolicy | OverridePolicy, keys: Iterable[ObjectKey]) -> Iterator[ObjectKey]:
        return (key for key in keys if (template := self._status.template(key)) and policy.match(template))

    def has_settled(self) -> bool:
        return self._status.has_settled(()) and self._status.has_settled(self.all())
