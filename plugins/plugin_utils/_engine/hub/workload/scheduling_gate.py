"""Delays scheduling for a moment, while the capacity or API discovery that it would use is about to change.

Divided replicas stay where they first land. So they must not be placed by the capacity that an earlier run measured,
or on whichever member happens to serve a new CRD first.
"""

import time

from ...._api.kinds.applications import owner_of
from ...._api.objects import GroupKind, Object, ObjectKey
from ...._api.resources import CRD
from ...._planning.state.binding_index import BindingIndex
from ...._planning.state.claim import Claim
from ...._planning.state.snapshot import Snapshot, Workload
from ...._planning.workload.bind import BindResult
from ...templates.source import TemplateSource

_MAX_WAIT_SECONDS = 15.0


def _is_unevenly_served(typed: Object, snapshot: Snapshot) -> bool:
    """A member may have been given the CRD since an earlier run last probed it."""
    ready = (cluster for cluster in snapshot.clusters.values() if cluster.ready)
    return not all(cluster.serves(typed["apiVersion"], typed["kind"]) for cluster in ready)


class SchedulingGate:
    def __init__(self, templates: TemplateSource, binding_index: BindingIndex) -> None:
        self._templates = templates
        self._binding_index = binding_index
        self._began: dict[GroupKind, float] = {}

    def waits(
        self, workload: Workload, claim: Claim, bound: BindResult, snapshot: Snapshot, *, measuring: bool
    ) -> bool:
        """`measuring` says whether a member's first count of capacity was still to come when `snapshot` was taken."""
        present = workload.binding.clusters if workload.binding else {}
        if bound.schedule.condition is None or (bound.binding.clusters == present and not bound.schedule.failed):
            return False
        kind = workload.key.group_kind
        outdated = measuring and (
            claim.placement.needs_capacity or _is_unevenly_served(bound.binding.resource, snapshot)
        )
        if outdated or self._is_arriving(bound.binding.resource, snapshot):
            return time.monotonic() - self._began.setdefault(kind, time.monotonic()) < _MAX_WAIT_SECONDS
        if not measuring:
            self._began.pop(kind, None)
        return False

    def _is_arriving(self, typed: Object, snapshot: Snapshot) -> bool:
        """Whether the kind's CRD is on its way to a member that does not serve it yet."""
        if CRD.group_kind not in snapshot.policies.kinds():
            return False
        defined_as = self._templates.definition_name(GroupKind.of(typed))
        if not defined_as:
            return False
        if not self._templates.knows(CRD.group_kind):
            return not self._templates.problem(CRD.group_kind)
        key = ObjectKey(*CRD.group_kind, "", defined_as)
        definition = self._binding_index.workload(key, self._templates.get(key))
        if definition.binding is None:
            return definition.template is not None and snapshot.policies.select(definition.template, None) is not None
        if owner_of(definition.template) and not definition.works:
            return False  # It is not sent before its application's release, which needs a plan for the instances.
        for name in filter(snapshot.is_ready, definition.binding.targets):
            work = definition.works.get(name)
            refused = work is not None and work.outcome is not None and not work.applied
            if not refused and not snapshot.clusters[name].serves(typed["apiVersion"], typed["kind"]):
                return True
        return False
