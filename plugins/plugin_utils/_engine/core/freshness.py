"""Tracks which of the status on the hub was observed after this run began.

No stored time can tell, since another machine's clock wrote it. So a probe counts when the order of events shows
that it began in this run, and its time is then the reference for that member's other times.
"""

import asyncio
import contextlib
import math
import secrets

from ..._api import names
from ..._api.kinds.clusters import PROBE_ANSWER, PROBE_REQUEST, Cluster, is_pulled
from ..._api.kinds.works import Work
from ..._api.objects import Object, dig
from ..._api.resources import CLUSTER, LEASE, WORK
from ..._api.times import parse_time
from ..._kube.client import Client
from ..._kube.errors import KubeError
from .hub_cache import HubCache

# With a field manager of its own, a request does not renew the hub's stamp on the probe times.
_REQUESTER = f"{names.FIELD_MANAGER}-probe-request"


class Freshness:
    def __init__(self, hub: Client, hub_cache: HubCache, identity: str) -> None:
        self.since: dict[str, float] = {}
        """By member, the time of its first probe in this run."""
        self.without_agent: set[str] = set()
        """Pull members whose agent is between two runs, and so answers no request."""
        self._hub = hub.urgent()
        self._hub_cache = hub_cache
        self._identity = identity
        self._has_listed = False
        # Members for which no probe from before this run can still be under way.
        self._quiet: set[str] = set()
        self._own_probes: dict[str, str] = {}
        self._recent_requests: dict[str, set[str]] = {}
        self._asked: set[str] = set()
        self._to_ask: asyncio.Queue[str] = asyncio.Queue()
        self._reported_works: set[str] = set()
        hub_cache.listen(self._cluster_changed, CLUSTER)
        hub_cache.listen(self._lease_changed, LEASE)
        hub_cache.listen(self._work_changed, WORK)
        hub_cache.when_synced(self._note_listed)

    def covers(self, work: Work, cluster: Cluster) -> bool:
        """Whether this Work's status was written in this run, or found true in it."""
        if work.name in cluster.observations.failing_works:
            return False
        synced = cluster.observations.synced_for(work.name) or 0
        is_synced = synced >= self.since.get(cluster.name, math.inf)
        return is_synced or dig(work.stored, "metadata", "uid") in self._reported_works

    def expect_own_probe(self, member: str, probe_time: str) -> None:
        self._own_probes[member] = probe_time

    def request_probe(self, member: str) -> None:
        """Asks another reconciler that serves the member, once in a run. If it does not answer, it still probes."""
        holder = self._hub_cache.lease_observer.holder(names.member_lease(member))
        if holder not in ("", self._identity) and member not in self.since and member not in self._asked:
            self._asked.add(member)
            self._to_ask.put_nowait(member)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                tasks.create_task(self._ask(await self._to_ask.get()))

    async def _ask(self, member: str) -> None:
        path = f"{self._hub.path(CLUSTER, '')}/{member}/status"
        patch = {"status": {"flotilla": {PROBE_REQUEST: secrets.token_hex(8)}}}
        with contextlib.suppress(KubeError):
            await self._hub.request("PATCH", path, params={"fieldManager": _REQUESTER}, body=patch)

    def _note_listed(self) -> None:
        if not self._has_listed:
            members = (cluster["metadata"]["name"] for cluster in self._hub_cache[CLUSTER].values())
            self._quiet.update(name for name in members if not self._is_claimed(name))
        self._has_listed = True

    def _is_claimed(self, member: str) -> bool:
        return self._hub_cache.lease_observer.is_claimed(names.member_lease(member))

    def _cluster_changed(self, old: Object | None, new: Object | None) -> None:
        name = (new or old or {})["metadata"]["name"]
        self._review_agent(name)
        if old is None or new is None:
            self.since.pop(name, None)
            self._asked.discard(name)
            return
        before, after = (dig(each, "status", "flotilla", default={}) for each in (old, new))
        if name not in self.since and after.get(PROBE_REQUEST) != before.get(PROBE_REQUEST):
            # Any task's request will do, as long as it was made in this run.
            self._recent_requests.setdefault(name, set()).add(str(after.get(PROBE_REQUEST)))
        if (probed := after.get("lastProbeTime")) and probed != before.get("lastProbeTime"):
            is_answer = str(after.get(PROBE_ANSWER)) in self._recent_requests.get(name, ())
            if is_answer or name in self._quiet or probed == self._own_probes.get(name):
                # A later probe has an earlier time when the member has passed to a reconciler with a slower clock.
                self.since[name] = min(parse_time(probed) or math.inf, self.since.get(name, math.inf))
            self._quiet.add(name)

    def _lease_changed(self, old: Object | None, new: Object | None) -> None:
        self._review_agent((new or old or {})["metadata"]["name"].removeprefix(names.member_lease("")))

    def _review_agent(self, member: str) -> None:
        is_absent = is_pulled(self._hub_cache[CLUSTER].get("", member)) and not self._is_claimed(member)
        (self.without_agent.add if is_absent else self.without_agent.discard)(member)

    def _work_changed(self, old: Object | None, new: Object | None) -> None:
        uid = (new or old or {})["metadata"]["uid"]
        if new is None:
            self._reported_works.discard(uid)
        elif old and uid not in self._reported_works and old.get("status") != new.get("status"):
            self._reported_works.add(uid)
