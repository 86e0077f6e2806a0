"""Decides whether the controllers have finished: with everything, with some workloads, or with one member.

Asking has one effect: where another reconciler serves a member, it is asked for a probe, once in a run.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from .._api import names
from .._api.kinds.clusters import is_pulled
from .._api.kinds.works import Work
from .._api.objects import ObjectKey
from .._api.resources import CLUSTER, QUOTA
from .._planning.clusters.readiness import is_unknown
from .core.context import Context
from .hub import quotas
from .hub.base import HubController, HubState
from .hub.cluster_lifecycle import ClusterLifecycleController
from .member.controller import MemberController


class Convergence:
    def __init__(
        self,
        context: Context,
        hub: HubState,
        controllers: Sequence[HubController],
        members: Mapping[str, MemberController],
    ) -> None:
        self._context = context
        self._cache = context.hub_cache
        self._hub = hub
        self._controllers = controllers
        self._members = members
        self._lifecycle = next((each for each in controllers if isinstance(each, ClusterLifecycleController)), None)

    @property
    def is_converged(self) -> bool:
        """Caches are in sync, nothing is queued, and every member's state is known."""
        return (
            self._is_hub_idle(None)
            and not self._awaits_probe(self._hub.awaited_probes)
            and not [each for each in self._members.values() if not (self._is_settled(each) and each.recovery.settled)]
            and self._is_hub_holder_alive
        )

    def has_settled(self, keys: Collection[ObjectKey]) -> bool:
        """Whether these workloads have converged, whatever goes on elsewhere in the fleet."""
        if not self._is_hub_idle(keys) or self._awaits_probe(keys):
            return False
        clusters: dict[str, list[str]] = {}
        for key in keys:
            plan = self._hub.plans.get(key)
            # One that fits nowhere may yet fit on a member that has not been heard from.
            for cluster in self._members if plan and plan.bound.schedule.failed else ():
                clusters.setdefault(cluster, [])
            for work in self.works_of(key):
                clusters.setdefault(work.cluster, []).append(work.name)
        # Each is asked, so that their probes are requested together.
        return not [cluster for cluster, works in clusters.items() if not self.has_dispatched(cluster, works)]

    def works_of(self, key: ObjectKey) -> Collection[Work]:
        """Of a workload or of a quota."""
        if key.group_kind == QUOTA.group_kind:
            return quotas.works_of(key, self._context)
        return self._hub.binding_index.works.get(key, {}).values()

    def has_dispatched(self, cluster: str, works: Collection[str] = ()) -> bool:
        """Whether the member's state is known, and these Works have been reconciled as far as that allows."""
        controller = self._members.get(cluster)
        return self._cache.synced and (controller is None or self._is_settled(controller, works))

    def has_seen(self, work: Work) -> bool:
        """Whether the Work's status was observed after this run began."""
        controller, cluster = self._members.get(work.cluster), self._context.policy_store.clusters.get(work.cluster)
        if controller and controller.lease.held:
            return controller.has_swept(work.name)
        if cluster and self._context.freshness.covers(work, cluster):
            return True
        self._context.freshness.request_probe(work.cluster)
        return False

    def _is_hub_idle(self, keys: Collection[ObjectKey] | None) -> bool:
        return self._cache.synced and all(controller.is_idle(keys) for controller in self._controllers)

    @property
    def _is_hub_holder_alive(self) -> bool:
        """Another holder must have renewed the hub's Lease in this run, or have probed a member."""
        holder, lease_observer = self._hub.lease.holder, self._cache.lease_observer
        probers = (lease_observer.holder(names.member_lease(name)) for name in self._context.freshness.since)
        return not holder or lease_observer.was_renewed(names.HUB_LEASE) or holder in probers

    def _awaits_probe(self, keys: Iterable[ObjectKey]) -> bool:
        awaited = (name for key in keys for name in self._hub.awaited_probes.get(key, ()) if name in self._members)
        return any(self._lifecycle and not self._lifecycle.is_within_grace_period(name) for name in awaited)

    def _is_settled(self, controller: MemberController, works: Collection[str] | None = None) -> bool:
        if controller.lease.held:
            busy = controller.queue.depth if works is None else any(map(controller.queue.is_queued, works))
            return controller.monitor.settled and not (controller.connected and busy)
        name, stored = controller.name, self._cache[CLUSTER].get("", controller.name)
        if not controller.lease.holder:
            return is_pulled(stored) and self._lifecycle is not None and self._lifecycle.has_verdict(name)
        # Another reconciler serves this member, so its Works' status is all that there is to go by.
        cluster, freshness = self._context.policy_store.clusters[name], self._context.freshness
        concerned = [work for work in controller.works if works is None or work.name in works] if cluster.ready else []
        failing = cluster.observations.failing_works
        # A status that was written in this run shows by itself that the holder is alive.
        needs_probe = works is None or not concerned or any(work.name in failing for work in concerned)
        if needs_probe and name not in freshness.since:
            freshness.request_probe(name)
            return False
        if cluster.observations.is_changing or is_unknown(stored):
            return False
        return all(work.name in failing or (work.outcome and self.has_seen(work)) for work in concerned)
