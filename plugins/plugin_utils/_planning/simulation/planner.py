"""Plans for a whole hub from a list of its objects, with no server: what the next reconcile would decide."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from ..._api import resources
from ..._api.definitions import defined_kind
from ..._api.errors import describe
from ..._api.kinds.applications import Application
from ..._api.kinds.bindings import Binding
from ..._api.kinds.works import Work
from ..._api.objects import GroupKind, Object, ObjectKey, dig, is_terminating
from ..._interpreters.lua import LuaPool
from ..features.priority import rank_of, values_of
from ..removal.mass_deletion import MassDeletionCheck
from ..state.admission import Rejection
from ..state.binding_index import BindingIndex
from ..state.claim import Interpretation, resolve
from ..state.policy_store import PolicyStore
from ..state.record_index import RECORD_KINDS
from ..state.snapshot import Workload
from ..state.view import WHOLE_HUB, View
from ..workload.bind import BindResult, bind, is_managed
from ..workload.missing_template import AbsenceEvidence, decide
from ..workload.plan import Plan, complete, failed_plan

# Each round carries a change one step along a chain of dependencies.
_MAX_ROUNDS = 8


@dataclass(frozen=True, slots=True)
class Coverage:
    """Which templates were looked for, and so what an absence means. A binding that it does not cover gets no plan."""

    listed: frozenset[GroupKind] = frozenset()
    """The kinds of which every template is there. Here and below, ResourceTemplate stands for all wrapped ones."""
    unserved: frozenset[GroupKind] = frozenset()
    unreadable: Mapping[GroupKind, str] = field(default_factory=dict)
    confirmed: frozenset[ObjectKey] = frozenset()
    """Templates that somebody means to be gone, if they are absent."""
    ignored: Mapping[ObjectKey, str] = field(default_factory=dict)
    """Bound templates whose ResourceTemplate is there but does not count, and why."""
    definitions: tuple[Object, ...] = ()
    """The hub's own CRDs, even where a wrapped one has the same name."""
    wrapped: bool = False
    view: View = WHOLE_HUB
    """What lies outside it gets no plan."""
    revision_aliases: Mapping[str, str] = field(default_factory=dict)
    conventions: bool = False


class OfflinePlanner:
    """Plans every workload in a list of objects."""

    def __init__(self, objects: Iterable[Object], lua: LuaPool, now: float, coverage: Coverage | None = None) -> None:
        self.templates: dict[ObjectKey, Object] = {}
        self.failures: dict[ObjectKey, Exception] = {}
        """Why some workloads have no plan but to stay as they are."""
        self._coverage = coverage or Coverage()
        self._policy_store = PolicyStore(lua)
        self._policy_store.revision_aliases = self._coverage.revision_aliases
        self._policy_store.conventions = self._coverage.conventions
        self.binding_index = BindingIndex(self.templates.get, lambda: self._policy_store.interpreters, lambda: now)
        for crd in self._coverage.definitions:
            self._policy_store.record(crd)
        for obj in objects:
            if GroupKind.of(obj) in RECORD_KINDS:
                self.binding_index.record(obj)
            else:
                self._policy_store.record(obj)
                self.templates[ObjectKey.of(obj)] = obj
        if not (self._coverage.view.is_confined or resources.PRIORITY_CLASS.group_kind in self._coverage.unreadable):
            self._policy_store.priority_classes = values_of(self.templates.values())
        self.snapshot = self._policy_store.snapshot(now)
        self._stored = dict(self.binding_index.bindings)
        self._placed = frozenset(self.binding_index.works)
        self._kinds: dict[GroupKind, list[ObjectKey]] = {}
        for key in self.templates:
            self._kinds.setdefault(key.group_kind, []).append(key)

    @property
    def standalone_works(self) -> list[Work]:
        return list(self.binding_index.stored.standalone.values())

    @property
    def rejections(self) -> list[Rejection]:
        found = self._policy_store.rejections | self.binding_index.stored.rejections
        return [found[key] for key in sorted(found)]

    def with_clusters(self, clusters: Iterable[Object]) -> Self:
        """A planner that goes on from here with these Clusters changed, and leaves this one as it is."""
        other: Self = copy.copy(self)
        other.templates, other.failures, other._stored = dict(self.templates), {}, dict(self._stored)
        other.binding_index, other._policy_store = self.binding_index.copy(), self._policy_store.copy()
        for cluster in clusters:
            other.templates[ObjectKey.of(cluster)] = cluster
            other._policy_store.record(cluster)
        other.snapshot = other._policy_store.snapshot(self.snapshot.now)
        return other

    def plans(self, keys: Iterable[ObjectKey] | None = None) -> dict[ObjectKey, Plan]:
        """One for each workload, or for `keys` and those that they affect, in the order of their keys.

        They are decided by priority, and each decision counts in those after it.
        """
        plans: dict[ObjectKey, Plan | None] = {}
        queued = self.templates.keys() | self._stored.keys() if keys is None else set(keys)
        for _round in range(_MAX_ROUNDS):
            affected: set[ObjectKey] = set()
            for key in sorted(queued, key=self._turn):
                before = self.binding_index.bindings.get(key)
                named = self.binding_index.foreign_dependencies(key)
                plans[key] = self.plan(key)
                after = self.binding_index.bindings.get(key)
                if after != before or named != self.binding_index.foreign_dependencies(key):
                    affected.update(*(self.concerned_by(binding) for binding in (before, after) if binding))
            queued = affected
        return {key: plan for key in sorted(plans) if (plan := plans[key])}

    def _turn(self, key: ObjectKey) -> tuple[int, ObjectKey]:
        return -rank_of(self.templates.get(key), self._stored.get(key), self.snapshot), key

    def keys_of(self, kind: GroupKind) -> list[ObjectKey]:
        return self._kinds.get(kind, [])

    def concerned_by(self, binding: Binding) -> Iterator[ObjectKey]:
        return self.binding_index.concerned_by(binding, self.keys_of)

    def store(self, plan: Plan, works: Mapping[str, Work]) -> None:
        """Later plans start from this one's binding and revisions, and from these Works."""
        binding = plan.binding
        for revision in plan.writes().new_revisions:
            self.binding_index.record_revision(revision)
        self._stored[binding.key] = binding
        self.binding_index.record_works(binding.key, dict(works))
        self.binding_index.record_binding(binding.key, binding)

    def store_application(self, application: Application) -> None:
        self._policy_store.record(application.to_object())
        self.snapshot = self._policy_store.snapshot(self.snapshot.now)

    def serve(self, cluster: str, crd: Object) -> list[ObjectKey]:
        """Later plans take it that a member has this CRD. Returns the templates to which that is news."""
        kind, known = defined_kind(crd), self.snapshot.clusters.get(cluster)
        served = (version for version in dig(crd, "spec", "versions", default=()) if version.get("served"))
        api_versions = [f"{kind.group}/{version['name']}" for version in served]
        if known is None or all(known.serves(api_version, kind.kind) for api_version in api_versions):
            return []
        key = ObjectKey(*resources.CLUSTER.group_kind, "", cluster)
        entry = {"name": dig(crd, "spec", "names", "plural", default=""), "kind": kind.kind}
        added = [{"groupVersion": api_version, "resources": [entry]} for api_version in api_versions]
        status = self.templates[key]["status"]
        enabled = [*(status["apiEnablements"] or ()), *added]
        self.templates[key] = {**self.templates[key], "status": {**status, "apiEnablements": enabled}}
        self._policy_store.record(self.templates[key])
        self.snapshot = self._policy_store.snapshot(self.snapshot.now)
        return self._kinds.get(kind, [])

    def plan(self, key: ObjectKey) -> Plan | None:
        """One reconcile. None for what is no workload, or where its template was not looked for."""
        self.failures.pop(key, None)
        try:
            return self._plan(key)
        except Exception as error:  # As in the engine, one workload that cannot be planned stops no other.
            self.failures[key] = error
            self.binding_index.record_binding(key, self._stored.get(key))
            return failed_plan(self.binding_index.workload(key, self.templates.get(key)), describe(error))

    def try_binding(self, key: ObjectKey) -> BindResult | None:
        """What `plan` would decide, without the cost of rendering; None if it fails. It counts in no later plan."""
        try:
            step = self._bind(key)
        except Exception:  # `plan` reports it.
            return None
        return step[1] if step else None

    def _plan(self, key: ObjectKey) -> Plan | None:
        step = self._bind(key)
        if step is None:
            return None
        workload, bound, interpretation = step
        self.binding_index.record_binding(key, bound.binding)
        return complete(workload, bound, interpretation, self.snapshot)

    def _bind(self, key: ObjectKey) -> tuple[Workload, BindResult, Interpretation | None] | None:
        template = self.templates.get(key)
        self.binding_index.record_binding(key, self._stored.get(key))
        workload = self.binding_index.workload(key, template)
        if not (self._coverage.view.holds(key) and is_managed(workload, self.snapshot, self.binding_index)):
            return None
        interpretation = None
        if template is not None:
            claim, interpretation = resolve(workload, template, self.snapshot)
            self.binding_index.record_derived(key, interpretation)
            confirmed, index = key in self._coverage.confirmed, self.binding_index
            bound = bind(
                workload, template, claim, interpretation, self.snapshot, index, may_evict=True, confirmed=confirmed
            )
        elif decision := self._decide_absence(workload, self._stored[key]):
            bound = decision
        else:
            return None
        return workload, bound, interpretation

    def _decide_absence(self, workload: Workload, binding: Binding) -> BindResult | None:
        coverage, kind = self._coverage, self._stored_as(workload.key)
        evidence = AbsenceEvidence(
            confirmed=workload.key in coverage.confirmed,
            unserved=kind in coverage.unserved,
            unreadable=coverage.unreadable.get(kind) or coverage.ignored.get(workload.key, ""),
        )
        if kind in coverage.listed:
            terminating = kind in self._terminating_kinds
            evidence = replace(evidence, mass_deletion=self._mass_deletion, kind_terminating=terminating, verified=True)
        decision = decide(workload, binding, evidence)
        return decision if isinstance(decision, BindResult) else None

    def _stored_as(self, key: ObjectKey) -> GroupKind:
        is_wrapped = self._coverage.wrapped or self._stored[key].wrapped
        return resources.WRAPPER.group_kind if is_wrapped else key.group_kind

    @cached_property
    def _terminating_kinds(self) -> set[GroupKind]:
        native = (self.templates[key] for key in self._kinds.get(resources.CRD.group_kind, ()))
        definitions = self._coverage.definitions or native
        return {defined_kind(crd) for crd in definitions if is_terminating(crd)}

    @cached_property
    def _mass_deletion(self) -> MassDeletionCheck:
        coverage = self._coverage
        undecided = (binding for key, binding in self._stored.items() if key not in coverage.confirmed)
        found = self.templates.keys() | coverage.ignored.keys()
        return MassDeletionCheck.of(
            undecided, self._placed, lambda key: self._stored_as(key) in coverage.listed and key not in found
        )
