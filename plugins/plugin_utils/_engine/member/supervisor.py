"""Keeps a member half running for each cluster that this run attends to, and says which of them it should serve.

The half of a member that an agent or another reconciler serves only follows the hub, so that a task can wait for it.
"""

from __future__ import annotations

import asyncio
import time

from ..._api import names
from ..._api.kinds.clusters import PROBE_REQUEST, is_pulled
from ..._api.objects import GroupKind, Object, dig
from ..._api.resources import CLUSTER, CUSTOMIZATION, SECRET, WORK
from ..._fleet.member_credentials import secret_name
from ..._runtime.waiting import pause_for
from ..core.context import Context
from .controller import MemberHalf
from .peers import LONGEST_BLINDNESS, Peers
from .sharding import share

_REVIEW = 1.0
# The shares are worked out once for all the Leases that ask within this time.
_SHARES_LIFETIME = 0.25


class Members:
    def __init__(self, context: Context, peers: Peers) -> None:
        self.halves: dict[str, MemberHalf] = {}
        self._context = context
        self._peers = peers
        self._owners: dict[str, str] = {}
        self._owners_expire = 0.0
        self._served: set[MemberHalf] = set()
        self._changed = asyncio.Event()
        mirror = context.mirror
        mirror.listen(self._cluster_changed, CLUSTER)
        mirror.listen(self._secret_changed, SECRET)
        mirror.listen(self._work_changed, WORK)
        mirror.listen(self._customization_changed, CUSTOMIZATION)
        mirror.when_synced(self._resume)

    def request_probe(self, cluster: str) -> None:
        if half := self.halves.get(cluster):
            half.monitor.request()

    def is_measuring(self) -> bool:
        return any(half.monitor.awaits_first_count for half in self.halves.values())

    async def run(self) -> None:
        running: dict[MemberHalf, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                await pause_for(self._changed, _REVIEW)
                self._changed.clear()
                self._renew_lost_halves()
                for half in running.keys() - self.halves.values():
                    running.pop(half).cancel()
                for half in self.halves.values() - running.keys():
                    running[half] = tasks.create_task(half.run())

    def _renew_lost_halves(self) -> None:
        """A half that has lost its member would go on watching it, and remember what is no longer true."""
        for name, half in list(self.halves.items()):
            if half.lease.held:
                self._served.add(half)
            elif half in self._served and (half.lease.holder or not self._may_serve(name)):
                self._add_half(name)
        self._served.intersection_update(self.halves.values())

    def _add_half(self, name: str) -> None:
        mirror = self._context.mirror
        half = self.halves[name] = MemberHalf(name, self._context)
        half.lease.follow(mirror.sightings, lambda: self._should_serve(name))
        for work in mirror[WORK].values():
            if work["metadata"]["namespace"] == half.namespace:
                half.work_changed(None, work)

    def _may_serve(self, name: str) -> bool:
        cluster = self._context.mirror[CLUSTER].get("", name)
        return cluster is not None and is_pulled(cluster) == bool(self._context.settings.agent_for)

    def _should_serve(self, name: str) -> bool:
        context = self._context
        if not self._may_serve(name) or context.mirror.failing_for > LONGEST_BLINDNESS:
            return False
        if context.settings.agent_for or not context.settings.long_running:
            return True
        if time.monotonic() >= self._owners_expire:
            self._owners = share(self._holders(), self._peers.present())
            self._owners_expire = time.monotonic() + _SHARES_LIFETIME
        return self._owners.get(name) == context.holder

    def _holders(self) -> dict[str, str]:
        mirror = self._context.mirror
        pushed = (cluster["metadata"]["name"] for cluster in mirror[CLUSTER].values() if not is_pulled(cluster))
        return {name: mirror.sightings.holder(names.member_lease(name)) for name in pushed}

    def _cluster_changed(self, old: Object | None, new: Object | None) -> None:
        name = (new or old or {})["metadata"]["name"]
        chosen = self._context.settings.clusters
        if new is None or (chosen is not None and name not in chosen):
            self.halves.pop(name, None)
        elif name not in self.halves:
            self._add_half(name)
        elif _way_in(old) != _way_in(new) or _probe_request(old) != _probe_request(new):
            self.request_probe(name)
        self._changed.set()

    def _secret_changed(self, old: Object | None, new: Object | None) -> None:
        name = (new or old or {})["metadata"]["name"]
        for cluster in self._context.mirror[CLUSTER].values():
            if secret_name(cluster) == name:
                self.request_probe(cluster["metadata"]["name"])

    def _work_changed(self, old: Object | None, new: Object | None) -> None:
        namespace = (new or old or {})["metadata"]["namespace"]
        half = self.halves.get(names.cluster_of(namespace))
        if half and half.namespace == namespace:
            half.work_changed(old, new)

    def _customization_changed(self, old: Object | None, new: Object | None) -> None:
        kinds = {GroupKind.of(obj["spec"]["target"]) for obj in (old, new) if obj}
        for half in self.halves.values() if self._context.mirror.synced else ():
            half.mark_kinds(kinds)

    def _resume(self) -> None:
        for half in self.halves.values():
            half.resume()


def _probe_request(cluster: Object | None) -> object:
    return dig(cluster, "status", "flotilla", PROBE_REQUEST)


def _way_in(cluster: Object | None) -> Object:
    return {key: value for key, value in dig(cluster, "spec", default={}).items() if key != "taints"}
