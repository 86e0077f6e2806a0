"""Finds the objects that belong to a Namespace or a CRD, as evidence for the removal gate."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from ..._api.definitions import defined_kind
from ..._api.kind_order import CONTAINER_KINDS
from ..._api.kinds.bindings import Binding
from ..._api.kinds.works import Withdrawal, Work
from ..._api.objects import GroupKind, Object, ObjectKey, dig, is_terminating
from ..._api.ownership import Mark
from ..._api.resources import NAMESPACE
from ..selection.policies import exclusion_reason
from .gate import Contents

# They go with their Service, though they name no owner.
_ENDPOINTS = GroupKind("", "Endpoints")


@dataclass(frozen=True, slots=True)
class ContainerScope:
    """The objects that a deletion would cascade to: a namespace's, or else a kind's."""

    namespace: str = ""
    kind: GroupKind | None = None

    @classmethod
    def of(cls, container: Object) -> Self:
        if GroupKind.of(container) == NAMESPACE.group_kind:
            return cls(container["metadata"]["name"])
        return cls(kind=defined_kind(container))

    def holds(self, key: ObjectKey) -> bool:
        return key.namespace == self.namespace if self.namespace else key.group_kind == self.kind

    def may_hold(self, kind: GroupKind, *, namespaced: bool) -> bool:
        return namespaced and kind != _ENDPOINTS if self.namespace else kind == self.kind


def recorded_contents(
    key: ObjectKey, works: Mapping[ObjectKey, Mapping[str, Work]], bindings: Mapping[ObjectKey, Binding]
) -> dict[str, Contents]:
    """By cluster, as far as the hub's records tell. What is being deleted itself does not count."""
    manifests = [manifest for work in works.get(key, {}).values() for manifest in work.manifests]
    if key.group_kind not in CONTAINER_KINDS or not manifests:
        return {}
    found: dict[str, tuple[list[ObjectKey], list[ObjectKey]]] = {cluster: ([], []) for cluster in works[key]}
    for inner in filter(ContainerScope.of(manifests[0]).holds, works):
        for cluster in works[inner].keys() & found.keys():
            managed, preserved = found[cluster]
            order = _coming_order(works[inner][cluster], bindings.get(inner))
            if order in (None, Withdrawal.KEEP):
                (preserved if order else managed).append(inner)
    return {cluster: Contents(*lists) for cluster, lists in found.items()}


def _coming_order(work: Work, binding: Binding | None) -> Withdrawal | None:
    if work.withdrawal or not (binding and binding.template_deleted):
        return work.withdrawal
    return Withdrawal.KEEP if binding.policy_spec.preserve else Withdrawal.DELETE


def live_contents(
    scope: ContainerScope, objects: Iterable[Object], hub_id: str, cluster_wide: Container[GroupKind]
) -> Contents:
    """From what the member lists in `scope`. `cluster_wide` are its kinds that have no namespace."""
    managed, unmanaged = [], []
    for obj in objects:
        # What has its owners in the namespace goes or stays with those.
        owners = [GroupKind.of(owner) for owner in dig(obj, "metadata", "ownerReferences", default=())]
        is_owned = bool(owners) and not any(kind in cluster_wide for kind in owners)
        is_incidental = scope.namespace and (is_owned or exclusion_reason(obj))
        mark = Mark.named_in(obj)
        if is_terminating(obj) or is_incidental:
            continue
        if mark and mark.hub == hub_id and mark.is_on(obj):
            managed.append(ObjectKey.of(obj))
        else:
            unmanaged.append(ObjectKey.of(obj))
    return Contents(managed, unmanaged)
