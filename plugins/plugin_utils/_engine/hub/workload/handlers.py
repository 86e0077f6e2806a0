"""The event handlers of the workload controller: they update its indexes, and enqueue the affected workloads."""

import asyncio
from collections.abc import Hashable, Iterable
from typing import ClassVar

from ...._api import resources
from ...._api.definitions import defined_kind
from ...._api.kinds.accounts import has_open_request
from ...._api.kinds.applications import ApplicationName
from ...._api.kinds.bindings import Binding, BindingName
from ...._api.kinds.clusters import Cluster, Observations
from ...._api.kinds.works import Work
from ...._api.objects import GroupKind, Object, ObjectKey, dig
from ...._interpreters.registry import reinterpreted_kinds
from ...._planning.clusters.readiness import looks_down
from ...._planning.features.scheduling import wants_rebalance
from ...._planning.state.claim import Interpretation
from ...._planning.workload.plan import Plan
from ...._runtime.subscriptions import Subscriptions
from ...._runtime.workqueue import Priority, WorkQueue
from ...core.context import Context
from ..base import HubState
from .missing_template import MissingTemplateCheck
from .priority_gate import PriorityGate

# An override that is deleted together with its propagation policy must not be seen to go first: a workload that it
# held at 0 replicas would start, and then stay so.
_OVERRIDE_DELAY_SECONDS = 2.0
_FLEET = "fleet"
_PRIORITY_CLASSES = ObjectKey(*resources.PRIORITY_CLASS.group_kind, "", "")
_QUOTA = "quota"


class EventHandlers:
    def __init__(
        self,
        context: Context,
        hub: HubState,
        queue: WorkQueue[ObjectKey],
        missing_templates: MissingTemplateCheck,
        priority_gate: PriorityGate,
    ) -> None:
        self.lingering: dict[ObjectKey, asyncio.TimerHandle] = {}
        self._awaited_probes = hub.awaited_probes
        self._context = context
        self._binding_index = hub.binding_index
        self._templates = hub.templates
        self._queue = queue
        self._missing_templates = missing_templates
        self._priority_gate = priority_gate
        self._waiting = Subscriptions[Hashable, ObjectKey]()
        hub.templates.on_change, hub.templates.on_state = self._template_changed, self._kind_changed

    def wake_with_workloads(self, key: ObjectKey, prerequisites: Iterable[ObjectKey]) -> None:
        for prerequisite in prerequisites:
            self._waiting.add(prerequisite, key)

    def wake_with_fleet(self, key: ObjectKey) -> None:
        """When any member's capacity or reachability changes, which is no reason to plan other workloads again."""
        self._waiting.add(_FLEET, key)

    def wake_with_priority_classes(self, key: ObjectKey) -> None:
        self._waiting.add(_PRIORITY_CLASSES, key)

    def wake_with_quota(self, key: ObjectKey) -> None:
        """When a quota of its namespace changes, or what the other workloads there use."""
        self._waiting.add((_QUOTA, key.namespace), key)

    def wake_with_probes(self, key: ObjectKey, clusters: frozenset[str]) -> None:
        if clusters:
            self._awaited_probes[key] = clusters.union(self._awaited_probes.get(key, ()))
        for cluster in clusters:
            self._context.signals.request_probe(cluster)

    def forget(self, key: ObjectKey) -> None:
        self._waiting.forget(key)

    def note_obstacles(self, earlier: Plan | None, plan: Plan) -> None:
        """Whatever waits for this workload would otherwise go on taking it to be on its way."""
        if plan.rendering.obstacles.keys() - (earlier.rendering.obstacles if earlier else ()):
            self._wake(plan.workload.key, Priority.NORMAL)

    def note_facts(self, key: ObjectKey, interpretation: Interpretation) -> None:
        """A dependency in another namespace follows a binding only once the interpreter has named it."""
        named = self._binding_index.foreign_dependencies(key)
        self._binding_index.record_derived(key, interpretation)
        if named != self._binding_index.foreign_dependencies(key) and (
            binding := self._binding_index.bindings.get(key)
        ):
            self._enqueue_concerned(binding)

    def enqueue(self, keys: Iterable[ObjectKey], priority: Priority = Priority.HIGH) -> None:
        for key in keys:
            self._queue.add(key, priority)

    def _wake(self, event: Hashable, priority: Priority = Priority.HIGH) -> None:
        self.enqueue(sorted(self._waiting.pop(event)), priority)

    def _record(self, old: Object | None, new: Object | None) -> Object:
        obj = new or old or {}
        self._context.policy_store.record(obj, present=new is not None)
        return obj

    def _template_changed(self, old: Object | None, new: Object | None) -> None:
        key = ObjectKey.of(new or old or {})
        if (old is None or new is None) and key in self._binding_index.bindings:
            self._missing_templates.note_change()
        self._binding_index.review_reservations(key)
        self._priority_gate.review(key)
        if key.group_kind == _PRIORITY_CLASSES.group_kind:
            self._wake(_PRIORITY_CLASSES)
        self._queue.add(key, Priority.HIGH if old is None or new is None or _is_edited(old, new) else Priority.LOW)
        if new is None:
            self._wake(key)
            self._enqueue_requirers(self._binding_index.bindings.get(key))

    def _kind_changed(self, kind: GroupKind) -> None:
        self._missing_templates.note_change()
        bound = [key for key in (*self._binding_index.bindings, *self._binding_index.works) if key.group_kind == kind]
        for key in bound:
            self._binding_index.review_reservations(key)
        self._priority_gate.review_all()
        self.enqueue(sorted({*bound, *self._templates.keys(kind)}))
        self._wake(ObjectKey(*kind, "", ""))

    def _policy_changed(self, old: Object | None, new: Object | None) -> None:
        policy_store, key = self._context.policy_store, ObjectKey.of(new or old or {})
        before, was_rejected = policy_store.policy_objects.get(key), key in policy_store.rejections
        self._record(old, new)
        after = policy_store.policy_objects.get(key)
        if was_rejected or key in policy_store.rejections:
            self.enqueue([bound for bound in self._binding_index.bindings if key.namespace in ("", bound.namespace)])
        if old and after and (before is None or before.selectors != after.selectors):
            self._templates.rediscover()  # It may name another version now.
        for policy in filter(None, (before, after)):
            for selector in policy.selectors:
                self._templates.want(selector.group_kind, selector.api_version)
                namespace = policy.ref.namespace or selector.namespace
                if selector.name and namespace:
                    self._queue.add(ObjectKey(*selector.group_kind, namespace, selector.name))
                else:
                    self.enqueue(
                        key for key in self._templates.keys(selector.group_kind) if namespace in ("", key.namespace)
                    )

    def _override_changed(self, old: Object | None, new: Object | None) -> None:
        key = ObjectKey.of(new or old or {})
        if timer := self.lingering.pop(key, None):
            timer.cancel()
        if new is None:
            self.lingering[key] = asyncio.get_running_loop().call_later(
                _OVERRIDE_DELAY_SECONDS, self._take_override, old, new
            )
        else:
            self._take_override(old, new)

    def _take_override(self, old: Object | None, new: Object | None) -> None:
        key = ObjectKey.of(self._record(old, new))
        self.lingering.pop(key, None)
        self.enqueue([bound for bound in self._binding_index.bindings if key.namespace in ("", bound.namespace)])

    def _taint_policy_changed(self, old: Object | None, new: Object | None) -> None:
        self._record(old, new)
        self.enqueue(list(self._awaited_probes))

    def _grant_changed(self, old: Object | None, new: Object | None) -> None:
        self._record(old, new)
        self.enqueue(list(self._binding_index.bindings), Priority.NORMAL)

    def _quota_changed(self, old: Object | None, new: Object | None) -> None:
        self._wake((_QUOTA, ObjectKey.of(self._record(old, new)).namespace))

    def _customization_changed(self, old: Object | None, new: Object | None) -> None:
        self._record(old, new)
        bound = self._binding_index.bindings
        kinds = reinterpreted_kinds((old, new), (key.group_kind for key in bound))
        self.enqueue([key for key in bound if key.group_kind in kinds])

    def _definition_changed(self, old: Object | None, new: Object | None) -> None:
        kind = defined_kind(self._record(old, new))
        self._missing_templates.custom_kinds.add(kind)
        self._templates.rediscover()
        self.enqueue(self._templates.keys(kind))

    def _cluster_changed(self, old: Object | None, new: Object | None) -> None:
        policy_store, name = self._context.policy_store, (new or old or {})["metadata"]["name"]
        before = policy_store.clusters.get(name)
        self._record(old, new)
        after = policy_store.clusters.get(name)
        if before != after:
            self.enqueue(list(self._binding_index.bindings), Priority.NORMAL)
        elif before and after and _outlook(before) != _outlook(after):
            self._wake(_FLEET, Priority.NORMAL)
        # As edits, hundreds that wait for a member's statuses would hold up those very statuses, at each probe.
        self.enqueue([key for key, clusters in self._awaited_probes.items() if name in clusters], Priority.NORMAL)
        changed = Observations.parse(old).failing_works ^ Observations.parse(new).failing_works if old and new else ()
        for key, works in self._binding_index.works.items() if changed else ():
            if name in works and works[name].name in changed:
                self._queue.add(key, Priority.NORMAL)

    def _binding_changed(self, old: Object | None, new: Object | None) -> None:
        obj = new or old or {}
        holder = self._binding_index.holder_of(BindingName(ObjectKey.of(obj).namespace, obj["metadata"]["name"]))
        decided = self._binding_index.bindings.get(holder) if holder else None
        for key, *records in self._binding_index.record(obj, present=new is not None):
            before, after = (each if isinstance(each, Binding) else None for each in records)
            edited = _version(before) != _version(after)
            priority = _priority_of_binding(decided if holder == key else before, after, edited=edited)
            if priority is not Priority.LOW or not (
                after and self._context.hub_cache[after.api].own_writes.is_echo(old, new)
            ):
                self._queue.add(key, priority)
            if edited:
                self._wake(key)
                self._wake((_QUOTA, key.namespace), Priority.NORMAL)
                for binding in filter(None, (before, after)):
                    self._follow(binding)

    def _follow(self, binding: Binding) -> None:
        for typed in (binding.resource, *binding.dependencies):
            self._templates.want(GroupKind.of(typed), typed["apiVersion"])
        self._enqueue_concerned(binding)
        self._enqueue_requirers(binding)

    def _enqueue_requirers(self, binding: Binding | None) -> None:
        """A binding that is no longer needed is deleted only when no other lists it."""
        requirers = (
            self._binding_index.holder_of(requirer.binding) for requirer in (binding.required_by if binding else ())
        )
        self.enqueue(
            (key for key in requirers if key and not self._binding_index.bindings[key].targets), Priority.NORMAL
        )

    def _enqueue_concerned(self, binding: Binding) -> None:
        self.enqueue(self._binding_index.concerned_by(binding, self._templates.keys))
        if binding.affinity_groups:
            self._wake(_FLEET, Priority.NORMAL)  # Another of its group may have been waiting for its place.

    def _work_changed(self, old: Object | None, new: Object | None) -> None:
        for key, _before, after in self._binding_index.record(new or old or {}, present=new is not None):
            if isinstance(after, Work):
                self._templates.want(key.group_kind, dig(after.template, "apiVersion"))
                self._queue.add(key, _priority_of_work(old, after))
                self._wake(key)
            else:
                self._queue.add(key)
                if binding := self._binding_index.bindings.get(key):
                    self._enqueue_concerned(binding)

    def _application_changed(self, old: Object | None, new: Object | None) -> None:
        key, policy_store = ObjectKey.of(new or old or {}), self._context.policy_store
        before = policy_store.applications.get(ApplicationName(key.namespace, key.name))
        self._record(old, new)
        after = policy_store.applications.get(ApplicationName(key.namespace, key.name))
        if before != after:
            self.enqueue(sorted({key for each in (before, after) if each for key in each.templates}))

    def _revision_changed(self, old: Object | None, new: Object | None) -> None:
        self.enqueue(
            change.workload for change in self._binding_index.record(new or old or {}, present=new is not None)
        )

    BY_RESOURCE: ClassVar = {
        resources.CLUSTER: _cluster_changed,
        resources.PROPAGATION_POLICY: _policy_changed,
        resources.CLUSTER_PROPAGATION_POLICY: _policy_changed,
        resources.OVERRIDE_POLICY: _override_changed,
        resources.CLUSTER_OVERRIDE_POLICY: _override_changed,
        resources.CLUSTER_TAINT_POLICY: _taint_policy_changed,
        resources.CLUSTER_GRANT: _grant_changed,
        resources.BINDING: _binding_changed,
        resources.CLUSTER_BINDING: _binding_changed,
        resources.WORK: _work_changed,
        resources.CUSTOMIZATION: _customization_changed,
        resources.WEBHOOK_CONFIGURATION: _customization_changed,
        resources.QUOTA: _quota_changed,
        resources.REVISION: _revision_changed,
        resources.APPLICATION: _application_changed,
        resources.CRD: _definition_changed,
    }


def _version(binding: Binding | None) -> object:
    return binding and (binding.uid, binding.error, dig(binding.stored, "metadata", "generation"))


def _is_edited(old: Object, new: Object) -> bool:
    """As against a change of status alone."""
    before, after = old["metadata"], new["metadata"]
    return "generation" not in after or any(before.get(part) != after.get(part) for part in ("generation", "labels"))


def _priority_of_binding(known: Binding | None, stored: Binding | None, *, edited: bool) -> Priority:
    """The index has a decision before it is stored, so the event of our own write changes nothing."""
    if known != stored:
        return Priority.HIGH if edited else Priority.NORMAL
    is_asked = stored is not None and (
        stored.terminating or stored.deletion_confirmed or wants_rebalance(stored) or has_open_request(stored)
    )
    return Priority.NORMAL if is_asked else Priority.LOW


def _priority_of_work(old: Object | None, work: Work) -> Priority:
    if work.terminating:
        return Priority.HIGH
    return Priority.LOW if dig(old, "status") == work.stored.get("status") else Priority.NORMAL


def _outlook(cluster: Cluster) -> object:
    return looks_down(cluster), cluster.capacity
