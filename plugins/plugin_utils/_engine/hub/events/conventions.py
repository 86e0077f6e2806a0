"""Follows the hub's records under `karmada_conventions`, and finds the objects that Karmada's Events are about."""

from collections.abc import Callable, Iterable

from ...._api import resources
from ...._api.events import Event
from ...._api.kinds.bindings import Binding
from ...._api.kinds.works import Work
from ...._api.objects import Object, ObjectKey, dig
from ...._planning.features.dependencies import dependents_of
from ...._planning.selection.policies import NAMESPACE_POLICY
from ...._planning.state.admission import admit
from ...core.context import Context
from ..base import HubState
from . import steps
from .steps import About, Said
from .transitions import new_scheduling_failure

_OF_ITSELF = {resources.CLUSTER.kind: steps.of_cluster, resources.QUOTA.kind: steps.of_quota}


class ConventionalEvents:
    def __init__(self, context: Context, hub: HubState, emit: Callable[[Object, Event], None]) -> None:
        self._context = context
        self._hub = hub
        self._emit = emit
        kinds = (resources.CLUSTER, resources.QUOTA, resources.WORK, resources.BINDING, resources.CLUSTER_BINDING)
        context.hub_cache.listen(self._changed, *kinds)

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if not (self._context.policy_store.conventions and self._hub.lease.held and old and new):
            return
        if derive := _OF_ITSELF.get(new["kind"]):
            self._say(derive(old, new), new, None)
            return
        match admit(old).record, admit(new).record:
            case Binding() as before, Binding() as after:
                self._say(steps.of_binding(before, after, self._context.snapshot()), new, after.key)
                if failure := new_scheduling_failure(old, new):
                    self._say(steps.of_scheduling_failure(failure), new, after.key)
                if dig(old, "metadata", "generation") != dig(new, "metadata", "generation"):
                    self._report_conflicts(after)
            case Work() as before, Work() as after:
                self._say(steps.of_work(before, after, self._overrides_of(after)), new, after.key)

    def _say(self, events: Iterable[Said], record: Object, key: ObjectKey | None) -> None:
        binding = self._hub.binding_index.bindings.get(key) if key else None
        if binding and binding.claim == NAMESPACE_POLICY:
            return  # Karmada has none for these either.
        template = self._hub.templates.get(key) if key else None
        for about, event in events:
            if About.RECORD in about:
                self._emit(record, event)
            if About.TEMPLATE in about and template:
                self._emit(template, event)

    def _overrides_of(self, work: Work) -> list[str]:
        template, snapshot = work.key and self._hub.templates.get(work.key), self._context.snapshot()
        cluster = snapshot.clusters.get(work.cluster)
        # A Work that a rollout holds back was made with other policies.
        if not (template and cluster) or work.revision:
            return []
        matching = snapshot.overrides.matching(template)
        return [str(policy.ref) for policy in matching if any(rule.clusters.matches(cluster) for rule in policy.rules)]

    def _report_conflicts(self, changed: Binding) -> None:
        index, templates = self._hub.binding_index, self._hub.templates
        for key in {changed.key, *index.concerned_by(changed, templates.keys)}:
            binding, template = index.bindings.get(key), templates.get(key)
            if not (binding and binding.stored and template) or binding.claim:
                continue
            if event := steps.dependency_conflict(dependents_of(key, template, index)):
                self._emit(binding.stored, event)
