"""Reads the PriorityClasses, and makes a workload wait with taking room while one of a higher priority is due.

Reconciles run side by side, so the order of the queue alone would not decide who gets the room.
"""

import time
from collections import defaultdict
from dataclasses import replace

from ...._api.kinds.bindings import Binding
from ...._api.objects import ObjectKey
from ...._api.resources import PRIORITY_CLASS
from ...._planning.features.priority import rank_of, values_of
from ...._planning.state.snapshot import Snapshot, Workload
from ..base import HubState

# One that is always busy must not starve the others.
_MAX_WAIT_SECONDS = 30.0
_KIND = PRIORITY_CLASS.group_kind


class PriorityGate:
    """It costs nothing, not even a watch, until a policy names a PriorityClass."""

    def __init__(self, hub: HubState) -> None:
        self._hub = hub
        self._templates = hub.templates
        self._ranked: dict[int, set[ObjectKey]] = defaultdict(set)
        self._ranked_under: object = None
        self._outdated: set[ObjectKey] = set()
        self._began: dict[ObjectKey, float] = {}

    def with_classes(self, snapshot: Snapshot) -> Snapshot:
        if not snapshot.policies.priority_class_names:
            self.review_all()
            return snapshot
        self._templates.want(_KIND, PRIORITY_CLASS.api_version)
        if not self._templates.knows(_KIND):
            return snapshot
        classes = filter(None, map(self._templates.get, self._templates.keys(_KIND)))
        return replace(snapshot, priority_classes=values_of(classes))

    def awaits_classes(self, snapshot: Snapshot) -> bool:
        return snapshot.priority_classes is None and not self._templates.problem(_KIND)

    def review(self, key: ObjectKey) -> None:
        """For when its template has changed."""
        self._began.pop(key, None)
        if self._templates.get(key) is None:
            for keys in (self._outdated, *self._ranked.values()):
                keys.discard(key)
        elif self._ranked_under:
            self._outdated.add(key)

    def review_all(self) -> None:
        self._ranked_under = None

    def waits(self, workload: Workload, decided: Binding, snapshot: Snapshot) -> bool:
        if snapshot.policies.priority_class_names and _takes_room(workload, decided):
            is_unknown = self.awaits_classes(snapshot) or not self._templates.settled
            if is_unknown or self._is_outranked(workload, snapshot):
                return time.monotonic() - self._began.setdefault(workload.key, time.monotonic()) < _MAX_WAIT_SECONDS
        self._began.pop(workload.key, None)
        return False

    def _is_outranked(self, workload: Workload, snapshot: Snapshot) -> bool:
        self._rank(snapshot)
        own = rank_of(workload.template, workload.binding, snapshot)
        return any(self._is_due(key, snapshot.now) for rank, keys in self._ranked.items() if rank > own for key in keys)

    def _is_due(self, key: ObjectKey, now: float) -> bool:
        plan = self._hub.plans.get(key)
        if plan is None:
            return self._hub.is_queued(key)
        if not plan.binding.policy_spec.placement.needs_capacity:
            return False
        is_woken = self._hub.is_queued(key) or any(time <= now for time in plan.bound.schedule.timers)
        return is_woken or key in self._hub.awaited_probes

    def _rank(self, snapshot: Snapshot) -> None:
        if self._ranked_under != (under := (snapshot.policies, snapshot.priority_classes)):
            self._ranked_under, self._outdated = under, set(self._templates.keys())
            self._ranked.clear()
        for keys in self._ranked.values():
            keys.difference_update(self._outdated)
        for key in self._outdated:
            if template := self._templates.get(key):
                self._ranked[rank_of(template, self._hub.binding_index.bindings.get(key), snapshot)].add(key)
        self._outdated.clear()


def _takes_room(workload: Workload, decided: Binding) -> bool:
    before = workload.binding
    grows = any(decided.units_on(name) > (before.units_on(name) if before else 0) for name in decided.clusters)
    return grows and decided.policy_spec.placement.needs_capacity
