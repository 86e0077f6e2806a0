"""The input of planning: a snapshot of what all workloads share, and the present state of one workload."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from ..._api.kinds.applications import Application, ApplicationName
from ..._api.kinds.bindings import Binding
from ..._api.kinds.clusters import Cluster
from ..._api.kinds.grants import Grants
from ..._api.kinds.rollouts import Revision
from ..._api.kinds.works import Work
from ..._api.objects import Object, ObjectKey
from ..._interpreters.interpreter import Interpreter
from ..._interpreters.registry import Interpreters
from ..overrides import Overrides
from ..placement import Fleet
from ..removal.gate import Contents
from ..selection.policies import Policies
from .admission import Rejection
from .quotas import FederatedQuota


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The policies, interpreters and clusters at one moment."""

    policies: Policies
    overrides: Overrides
    interpreters: Interpreters
    fleet: Fleet
    clusters: Mapping[str, Cluster]
    """The fleet's clusters with their latest capacity and probe times, which do not renew `fleet`."""
    now: float
    fresh_since: float = 0.0
    """An observation from before this time, when the run began, justifies no eviction."""
    taint_policies: tuple[Object, ...] = ()
    unreadable_policies: tuple[Rejection, ...] = ()
    fresh_on: Mapping[str, float] | None = None
    """In an engine, this takes the place of `fresh_since`: the time of each member's first probe in this run."""
    without_agent: Container[str] = frozenset()
    """Pull members that nobody probes just now."""
    applications: Mapping[ApplicationName, Application] = field(default_factory=dict)
    grants: Grants = field(default_factory=Grants)
    revision_aliases: Mapping[str, str] = field(default_factory=dict)
    """Where some overrides cannot be read: from the digest that the others give to the revision's true one."""
    priority_classes: Mapping[str, int] | None = None
    """Their values by name; None where they cannot be read."""
    quotas: Mapping[str, tuple[FederatedQuota, ...]] = field(default_factory=dict)
    """By namespace."""
    conventions: bool = False
    """The hub's `karmada_conventions`."""

    def quota(self, key: ObjectKey) -> FederatedQuota | None:
        return next((each for each in self.quotas.get(key.namespace, ()) if each.key == key), None)

    def fresh_from(self, cluster: str) -> float:
        return self.fresh_since if self.fresh_on is None else self.fresh_on.get(cluster, math.inf)

    def is_ready(self, cluster: str) -> bool:
        return cluster in self.clusters and self.clusters[cluster].ready

    def is_leaving(self, cluster: str) -> bool:
        return cluster in self.clusters and self.clusters[cluster].leaving


@dataclass(frozen=True, slots=True)
class Workload:
    """One template, with its binding, Works and revisions."""

    key: ObjectKey
    template: Object | None
    """None when it is deleted, or when nobody can tell."""
    binding: Binding | None = None
    works: Mapping[str, Work] = field(default_factory=dict)
    revisions: Mapping[str, Revision] = field(default_factory=dict)
    contents: Mapping[str, Contents] = field(default_factory=dict)
    """For a Namespace or a CRD whose template is gone, what it holds on each member."""

    @property
    def restored(self) -> bool:
        """Whether the binding was made anew, as by a restore, and has not met its template since."""
        binding = self.binding
        if binding is None:
            return False
        renamed = binding.known_as not in ("", binding.uid)
        others = {cluster for cluster, work in self.works.items() if work.binding_uid != binding.uid}
        # The Work of a copy that it has left may keep the old UID for as long as that member is down.
        return renamed or (bool(others) and (others == self.works.keys() or not others.isdisjoint(binding.targets)))

    def interpreter(self, snapshot: Snapshot) -> Interpreter:
        typed = self.template or (self.binding.resource if self.binding else {})
        return snapshot.interpreters.of(typed.get("apiVersion", ""), self.key.kind)
