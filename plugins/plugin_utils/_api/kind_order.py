"""The order in which kinds are applied and deleted."""

from __future__ import annotations

from enum import IntEnum

from . import resources
from .objects import GroupKind


class ApplyOrder(IntEnum):
    """The order in which a task stores kinds. A running reconciler must never see a template before its policies."""

    NAMESPACE = 0
    DEFINITION = 1
    CUSTOMIZATION = 2
    OVERRIDE = 3
    POLICY = 4
    PREREQUISITE = 5
    TEMPLATE = 6
    AUTOSCALER = 7
    REBALANCER = 8

    @staticmethod
    def of(kind: GroupKind) -> ApplyOrder:
        return _ORDER.get(kind, ApplyOrder.TEMPLATE)


_ORDER = {
    resources.NAMESPACE.group_kind: ApplyOrder.NAMESPACE,
    resources.CRD.group_kind: ApplyOrder.DEFINITION,
    resources.CUSTOMIZATION.group_kind: ApplyOrder.CUSTOMIZATION,
    resources.CLUSTER_GRANT.group_kind: ApplyOrder.CUSTOMIZATION,
    resources.QUOTA.group_kind: ApplyOrder.CUSTOMIZATION,
    resources.WEBHOOK_CONFIGURATION.group_kind: ApplyOrder.CUSTOMIZATION,
    resources.OVERRIDE_POLICY.group_kind: ApplyOrder.OVERRIDE,
    resources.CLUSTER_OVERRIDE_POLICY.group_kind: ApplyOrder.OVERRIDE,
    resources.PROPAGATION_POLICY.group_kind: ApplyOrder.POLICY,
    resources.CLUSTER_PROPAGATION_POLICY.group_kind: ApplyOrder.POLICY,
    resources.CLUSTER_TAINT_POLICY.group_kind: ApplyOrder.POLICY,
    resources.REMEDY.group_kind: ApplyOrder.POLICY,
    resources.CONFIG_MAP.group_kind: ApplyOrder.PREREQUISITE,
    resources.SECRET.group_kind: ApplyOrder.PREREQUISITE,
    resources.SERVICE_ACCOUNT.group_kind: ApplyOrder.PREREQUISITE,
    GroupKind("", "PersistentVolumeClaim"): ApplyOrder.PREREQUISITE,
    GroupKind("node.k8s.io", "RuntimeClass"): ApplyOrder.PREREQUISITE,
    GroupKind("rbac.authorization.k8s.io", "ClusterRole"): ApplyOrder.PREREQUISITE,
    GroupKind("rbac.authorization.k8s.io", "Role"): ApplyOrder.PREREQUISITE,
    GroupKind("scheduling.k8s.io", "PriorityClass"): ApplyOrder.PREREQUISITE,
    resources.FEDERATED_HPA.group_kind: ApplyOrder.AUTOSCALER,
    resources.CRON_FEDERATED_HPA.group_kind: ApplyOrder.AUTOSCALER,
    resources.REBALANCER.group_kind: ApplyOrder.REBALANCER,
}

CONTAINER_KINDS = frozenset(kind for kind, order in _ORDER.items() if order <= ApplyOrder.DEFINITION)
"""Deleting one of these deletes what it holds. So they are applied first, and deleted after their contents."""


def deletion_wave(kind: GroupKind) -> int:
    """Templates go first, while the policies that govern their removal still exist."""
    if kind not in resources.OWN_KINDS:
        return 1 if kind in CONTAINER_KINDS else 0
    return 2 if ApplyOrder.of(kind) is ApplyOrder.POLICY else 3
