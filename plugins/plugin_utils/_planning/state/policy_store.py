"""The objects that govern all workloads, parsed once each, and the `Snapshot` that they make."""

import copy
from collections.abc import Mapping
from typing import Self, TypeVar

from ..._api import resources
from ..._api.definitions import defined_kind, scale_paths
from ..._api.kinds.applications import Application, ApplicationName
from ..._api.kinds.clusters import Cluster
from ..._api.kinds.grants import Grant, Grants
from ..._api.kinds.policies import OverridePolicy, PropagationPolicy
from ..._api.objects import GroupKind, Object, ObjectKey
from ..._interpreters.lua import LuaPool
from ..._interpreters.registry import Interpreters
from ..._interpreters.webhooks.configuration import Webhook, webhooks_in
from ..overrides import Overrides
from ..placement import Fleet
from ..selection.policies import Policies
from .admission import Rejection, admit
from .quotas import FederatedQuota
from .snapshot import Snapshot

_Value = TypeVar("_Value")
_Key = TypeVar("_Key")


class PolicyStore:
    """Holds the parsed objects, and builds snapshots of them.

    Each index is built when it is next needed, so a burst of changes builds it once. `None` removes an object.
    """

    def __init__(self, lua: LuaPool, fresh_since: float = 0.0) -> None:
        self.clusters: dict[str, Cluster] = {}
        self.policy_objects: dict[ObjectKey, PropagationPolicy] = {}
        self.applications: dict[ApplicationName, Application] = {}
        self.quotas: dict[str, tuple[FederatedQuota, ...]] = {}
        self.rejections: dict[ObjectKey, Rejection] = {}
        self.revision_aliases: Mapping[str, str] = {}
        self.priority_classes: Mapping[str, int] | None = None
        self.conventions = False
        self._lua = lua
        self._fresh_since = fresh_since
        self._override_objects: dict[ObjectKey, OverridePolicy] = {}
        self._customizations: dict[ObjectKey, Object] = {}
        self._webhooks: dict[str, tuple[Webhook, ...]] = {}
        self._taint_policies: dict[str, Object] = {}
        self._grant_objects: dict[str, Grant] = {}
        self._scales: dict[GroupKind, tuple[str, str]] = {}
        self._wrapped_scales: dict[GroupKind, tuple[str, str] | None] = {}
        self._policies: Policies | None = None
        self._overrides: Overrides | None = None
        self._interpreters: Interpreters | None = None
        self._fleet: Fleet | None = None
        self._grants: Grants | None = None

    def copy(self) -> Self:
        """One that changes apart from this one, and starts with the indexes that this one has built."""
        other = copy.copy(self)
        vars(other).update({name: dict(held) for name, held in vars(self).items() if type(held) is dict})
        return other

    def record(self, obj: Object, *, present: bool = True) -> bool:
        """Takes in or removes `obj`, and says whether it is of a kind that belongs here."""
        key, kept = ObjectKey.of(obj), obj if present else None
        kind = key.group_kind
        if kind == resources.CLUSTER.group_kind:
            self._record_cluster(key.name, self._admit(key, kept, Cluster))
        elif kind in (resources.PROPAGATION_POLICY.group_kind, resources.CLUSTER_PROPAGATION_POLICY.group_kind):
            _put(self.policy_objects, key, self._admit(key, kept, PropagationPolicy))
            self._policies = None
        elif kind in (resources.OVERRIDE_POLICY.group_kind, resources.CLUSTER_OVERRIDE_POLICY.group_kind):
            _put(self._override_objects, key, self._admit(key, kept, OverridePolicy))
            self._overrides = None
        elif kind == resources.APPLICATION.group_kind:
            self.applications = dict(self.applications)  # A Snapshot that was handed out keeps the old one.
            _put(self.applications, ApplicationName(key.namespace, key.name), self._admit(key, kept, Application))
        elif kind == resources.CUSTOMIZATION.group_kind:
            _put(self._customizations, key, kept)
            self._interpreters = None
        elif kind == resources.WEBHOOK_CONFIGURATION.group_kind:
            _put(self._webhooks, key.name, tuple(webhooks_in(kept)) or None)
            self._interpreters = None
        elif kind == resources.QUOTA.group_kind:
            self._record_quota(key, self._admit(key, kept, FederatedQuota))
        elif kind == resources.CLUSTER_TAINT_POLICY.group_kind:
            _put(self._taint_policies, key.name, kept)
        elif kind == resources.CLUSTER_GRANT.group_kind:
            _put(self._grant_objects, key.name, self._admit(key, kept, Grant))
            self._grants = None
        elif kind == resources.CRD.group_kind:
            _put(self._scales, defined_kind(obj), scale_paths(kept) if kept else None)
            self._interpreters = None
        else:
            return False
        return True

    def _admit(self, key: ObjectKey, obj: Object | None, view: type[_Value]) -> _Value | None:
        admission = admit(obj) if obj else None
        _put(self.rejections, key, admission.rejection if admission else None)
        return admission.record if admission and isinstance(admission.record, view) else None

    def record_wrapped_definition(self, crd: Object, *, present: bool) -> None:
        """A CRD in a wrapper outranks one that the hub itself has for the same kind."""
        self._wrapped_scales.pop(defined_kind(crd), None)
        if present:
            self._wrapped_scales[defined_kind(crd)] = scale_paths(crd)
        self._interpreters = None

    def _record_quota(self, key: ObjectKey, quota: FederatedQuota | None) -> None:
        others = (each for each in self.quotas.get(key.namespace, ()) if each.key != key)
        quotas = sorted(filter(None, (*others, quota)), key=lambda each: each.key)
        self.quotas = dict(self.quotas)  # A Snapshot that was handed out keeps the old one.
        _put(self.quotas, key.namespace, tuple(quotas) or None)

    def _record_cluster(self, name: str, cluster: Cluster | None) -> None:
        if cluster != self.clusters.get(name):
            self._fleet = self._grants = None
        self.clusters = dict(self.clusters)  # A Snapshot that was handed out keeps the old one.
        _put(self.clusters, name, cluster)

    @property
    def policies(self) -> Policies:
        if self._policies is None:
            self._policies = Policies(self.policy_objects.values())
        return self._policies

    @property
    def interpreters(self) -> Interpreters:
        if self._interpreters is None:
            scales = {kind: paths for kind, paths in {**self._scales, **self._wrapped_scales}.items() if paths}
            webhooks = [webhook for listed in self._webhooks.values() for webhook in listed]
            self._interpreters = Interpreters(self._customizations.values(), self._lua, scales, webhooks)
        return self._interpreters

    def snapshot(self, now: float) -> Snapshot:
        if self._overrides is None:
            self._overrides = Overrides(self._override_objects.values())
        if self._fleet is None:
            self._fleet = Fleet(self.clusters.values())
        if self._grants is None:
            self._grants = Grants(self._grant_objects.values(), self.clusters.values())
        return Snapshot(
            policies=self.policies,
            overrides=self._overrides,
            interpreters=self.interpreters,
            fleet=self._fleet,
            clusters=self.clusters,
            now=now,
            fresh_since=self._fresh_since,
            taint_policies=tuple(self._taint_policies.values()),
            unreadable_policies=tuple(
                self.rejections[key]
                for key in sorted(self.rejections)
                if key.group_kind not in (resources.CLUSTER.group_kind, resources.APPLICATION.group_kind)
            ),
            applications=self.applications,
            grants=self._grants,
            revision_aliases=self.revision_aliases,
            priority_classes=self.priority_classes,
            quotas=self.quotas,
            conventions=self.conventions,
        )


def _put(mapping: dict[_Key, _Value], key: _Key, value: _Value | None) -> None:
    if value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = value
