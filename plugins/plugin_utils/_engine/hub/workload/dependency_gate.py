"""Holds back a Work until its member has been sent the dependencies, and the Namespace if that is propagated."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from ...._api.conditions import ConditionType, find_condition
from ...._api.kinds.applications import entry_name
from ...._api.kinds.works import Work
from ...._api.objects import GroupKind, ObjectKey
from ...._api.resources import NAMESPACE
from ...._interpreters.builtin import builtin_interpreter
from ...._planning.selection.policies import is_selectable_kind, may_follow
from ...._planning.state.binding_index import BindingIndex, selects
from ...._planning.state.snapshot import Snapshot
from ...._planning.workload.plan import Plan
from ...templates.source import TemplateSource


class Wait(NamedTuple):
    """The object that a Work is waiting for, and the message that says so."""

    prerequisite: ObjectKey
    message: str
    is_brief: bool
    """Whether the prerequisite is on its way, as against held up itself."""


class DependencyGate:
    """Decides which Works must wait for their dependencies."""

    def __init__(self, templates: TemplateSource, binding_index: BindingIndex, plans: Mapping[ObjectKey, Plan]) -> None:
        self._plans = plans
        self._templates = templates
        self._binding_index = binding_index

    def waits(self, plan: Plan, works: Sequence[Work], snapshot: Snapshot) -> dict[str, Wait]:
        """Those of `works` that are not to be written yet, by cluster."""
        # A deleted Work must lose its finalizer at once: that may keep its namespace from being created again.
        deleted = {cluster for cluster, stored in plan.workload.works.items() if stored.terminating}
        renewed = plan.binding.targets - plan.bound.frozen - deleted
        rendered = [work.cluster for work in works if work.cluster in renewed]
        if not rendered or plan.workload.template is None:
            return {}
        dependencies = list(self._dependencies(plan))
        waits = {}
        for cluster in rendered:
            first = [*self._namespace(plan.workload.key, cluster, snapshot), *dependencies]
            untried = chain((key for key in first if not self._was_tried(key, cluster)), self._outdated(plan, cluster))
            if awaited := next(untried, None):
                what = awaited if awaited.name else f"the hub's {awaited.kind} objects"
                waits[cluster] = Wait(awaited, f"it waits for {what}", not self._is_held_up(awaited, cluster))
        return waits

    def _is_held_up(self, key: ObjectKey, cluster: str) -> bool:
        if not key.name:
            return bool(self._templates.problem(key.group_kind))
        return key in self._plans and cluster in self._plans[key].rendering.obstacles

    def _dependencies(self, plan: Plan) -> Iterator[ObjectKey]:
        """Those that exist. A key with no name stands for a kind that cannot be read yet."""
        for dependency in plan.binding.dependencies:
            kind = GroupKind.of(dependency)
            if not self._templates.knows(kind):
                if is_selectable_kind(kind) and not self._templates.is_unserved(kind):
                    yield ObjectKey(*kind, "", "")
                continue
            named = [ObjectKey.from_reference(dependency)] if dependency.get("name") else self._templates.keys(kind)
            for key in named:
                template, binding = self._templates.get(key), self._binding_index.bindings.get(key)
                # One with dependencies of its own may be waiting for this very workload.
                if key == plan.workload.key or template is None or (binding and binding.dependencies):
                    continue
                if selects(dependency, template) and may_follow(template, plan.workload.key):
                    yield key

    def _outdated(self, plan: Plan, cluster: str) -> Iterator[ObjectKey]:
        """Of its own application. A pod that starts before its configuration has arrived would keep the old one."""
        membership, builtin = plan.bound.membership, builtin_interpreter(plan.workload.key.group_kind)
        if not (membership and membership.state and builtin) or cluster in plan.bound.held:
            return
        release = membership.state.releases.get(membership.state.progress.revision_on(cluster), {})
        for dependency in builtin.dependencies(membership.present.manifest):
            key = ObjectKey.from_reference(dependency.to_json())
            other = self._plans.get(key)
            theirs = other.bound.membership if other else None
            if not (other and theirs and theirs.wave <= membership.wave and release.get(entry_name(key))):
                continue
            work = self._binding_index.works.get(key, {}).get(cluster)
            is_there = work is not None and work.revision == release[entry_name(key)] and work.outcome is not None
            # To scale a copy is no reason to wait.
            is_new = cluster not in plan.workload.works or plan.workload.works[
                cluster
            ].revision != membership.revision_for(cluster)
            if is_new and cluster in other.binding.targets and not is_there:
                yield key

    def _namespace(self, key: ObjectKey, cluster: str, snapshot: Snapshot) -> Iterator[ObjectKey]:
        kind = NAMESPACE.group_kind
        if not key.namespace or kind not in snapshot.policies.kinds():
            return
        if not self._templates.knows(kind):
            yield ObjectKey(*kind, "", "")
            return
        namespace = ObjectKey(*kind, "", key.namespace)
        template, binding = self._templates.get(namespace), self._binding_index.bindings.get(namespace)
        if template and (cluster in binding.targets if binding else snapshot.policies.select(template, None)):
            yield namespace

    def _was_tried(self, key: ObjectKey, cluster: str) -> bool:
        """One that the member refused holds nothing up: an object of that name may well be there already."""
        work = self._binding_index.works.get(key, {}).get(cluster)
        return (
            work is not None and not work.withdrawal and find_condition(work.stored, ConditionType.APPLIED) is not None
        )
