"""Keeps a member controller running for each cluster of this run, and decides which of their Leases to ask for.

Where an agent or another reconciler holds the Lease, the controller only follows the hub, so that a task can wait.
"""

import asyncio
import time

from ..._api import names
from ..._api.kinds.clusters import PROBE_REQUEST, is_pulled
from ..._api.objects import Object, dig
from ..._api.resources import CLUSTER, CUSTOMIZATION, SECRET, WEBHOOK_CONFIGURATION, WORK
from ..._fleet.member_credentials import secret_name
from ..._interpreters.registry import reinterpreted_kinds
from ..._planning.state.record_index import RecordIndex
from ..._runtime.waiting import wait_for_event
from ..core.context import Context
from .controller import MemberController
from .peers import MAX_HUB_OUTAGE_SECONDS, Peers
from .sharding import assign_members

_CHECK_INTERVAL_SECONDS = 1.0
# The shares are worked out once for all the Leases that ask within this time.
_ASSIGNMENT_TTL_SECONDS = 0.25


class MemberSupervisor:
    def __init__(self, context: Context, peers: Peers, records: RecordIndex) -> None:
        self.controllers: dict[str, MemberController] = {}
        self._context = context
        self._peers = peers
        self._records = records
        self._owners: dict[str, str] = {}
        self._owners_expire = 0.0
        self._served: set[MemberController] = set()
        self._changed = asyncio.Event()
        hub_cache = context.hub_cache
        hub_cache.listen(self._cluster_changed, CLUSTER)
        hub_cache.listen(self._secret_changed, SECRET)
        hub_cache.listen(self._work_changed, WORK)
        hub_cache.listen(self._customization_changed, CUSTOMIZATION, WEBHOOK_CONFIGURATION)
        hub_cache.when_synced(self._resume)

    def _request_probe(self, cluster: str) -> None:
        if controller := self.controllers.get(cluster):
            controller.monitor.request()

    async def run(self) -> None:
        running: dict[MemberController, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                await wait_for_event(self._changed, _CHECK_INTERVAL_SECONDS)
                self._changed.clear()
                self._replace_after_lost_lease()
                for controller in running.keys() - self.controllers.values():
                    running.pop(controller).cancel()
                for controller in self.controllers.values() - running.keys():
                    running[controller] = tasks.create_task(controller.run())

    def _replace_after_lost_lease(self) -> None:
        """A controller that has lost its Lease would go on watching it, and remember what is no longer true."""
        for name, controller in list(self.controllers.items()):
            if controller.lease.held:
                self._served.add(controller)
            elif controller in self._served and (controller.lease.holder or not self._may_serve(name)):
                self._add_controller(name)
        self._served.intersection_update(self.controllers.values())

    def _add_controller(self, name: str) -> None:
        hub_cache = self._context.hub_cache
        controller = self.controllers[name] = MemberController(name, self._context)
        self._context.signals.probers[name] = controller.monitor
        controller.lease.follow(hub_cache.lease_observer, lambda: self._should_serve(name))
        for work in hub_cache[WORK].values():
            if work["metadata"]["namespace"] == controller.namespace:
                controller.work_changed(None, work, self._records.admitted(work))

    def _may_serve(self, name: str) -> bool:
        cluster = self._context.hub_cache[CLUSTER].get("", name)
        return cluster is not None and is_pulled(cluster) == bool(self._context.options.agent_for)

    def _should_serve(self, name: str) -> bool:
        context = self._context
        if not self._may_serve(name) or context.hub_cache.failing_for > MAX_HUB_OUTAGE_SECONDS:
            return False
        if context.options.agent_for or not context.options.long_running:
            return True
        if time.monotonic() >= self._owners_expire:
            self._owners = assign_members(self._holders(), self._peers.present())
            self._owners_expire = time.monotonic() + _ASSIGNMENT_TTL_SECONDS
        return self._owners.get(name) == context.holder

    def _holders(self) -> dict[str, str]:
        hub_cache = self._context.hub_cache
        pushed = (cluster["metadata"]["name"] for cluster in hub_cache[CLUSTER].values() if not is_pulled(cluster))
        return {name: hub_cache.lease_observer.holder(names.member_lease(name)) for name in pushed}

    def _cluster_changed(self, old: Object | None, new: Object | None) -> None:
        name = (new or old or {})["metadata"]["name"]
        chosen = self._context.options.clusters
        if new is None or (chosen is not None and name not in chosen):
            self.controllers.pop(name, None)
            self._context.signals.probers.pop(name, None)
        elif name not in self.controllers:
            self._add_controller(name)
        elif _connection_spec(old) != _connection_spec(new) or _probe_request(old) != _probe_request(new):
            self._request_probe(name)
        self._changed.set()

    def _secret_changed(self, old: Object | None, new: Object | None) -> None:
        name = (new or old or {})["metadata"]["name"]
        for cluster in self._context.hub_cache[CLUSTER].values():
            if secret_name(cluster) == name:
                self._request_probe(cluster["metadata"]["name"])

    def _work_changed(self, old: Object | None, new: Object | None) -> None:
        namespace = (new or old or {})["metadata"]["namespace"]
        controller = self.controllers.get(names.cluster_of(namespace))
        if controller and controller.namespace == namespace:
            controller.work_changed(old, new, self._records.admitted(new) if new else None)

    def _customization_changed(self, old: Object | None, new: Object | None) -> None:
        for controller in self.controllers.values() if self._context.hub_cache.synced else ():
            held = (work.key.group_kind for work in controller.works if work.key)
            controller.enqueue_kinds(reinterpreted_kinds((old, new), held))

    def _resume(self) -> None:
        for controller in self.controllers.values():
            controller.resume()


def _probe_request(cluster: Object | None) -> object:
    return dig(cluster, "status", "flotilla", PROBE_REQUEST)


def _connection_spec(cluster: Object | None) -> Object:
    return {key: value for key, value in dig(cluster, "spec", default={}).items() if key != "taints"}
