"""Writes notices as Kubernetes Events. They are a courtesy: when there are too many, or the hub refuses, they are lost.

They follow from changes that this run sees, never from a state that it finds, so an idle run writes none. The holder of
the hub's Lease writes them for everyone, and so an agent needs no right to.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterable

from ...._api import names, resources
from ...._api.events import Notice
from ...._api.objects import Object, ObjectKey, reference_to
from ...._api.times import format_time
from ...._kube.errors import KubeError
from ...._runtime.leader_election import Lease, NotHolder
from ...._runtime.waiting import pause_for
from ...core.context import Context
from .transitions import binding_notices, cluster_notices, health_notice, work_notices

_BACKLOG = 200
_GAP = 0.05
# The same words about the same object are said once in this time.
_REPEAT = 300.0
_REMEMBERED = 4096
_LONGEST_MESSAGE = 1024
_FLUSH = 1.0


class Events:
    def __init__(self, context: Context, hub_lease: Lease, is_ignored: Callable[[ObjectKey], bool]) -> None:
        self.listener: Callable[[ObjectKey, Notice], None] = lambda key, notice: None
        self._context = context
        self._lease = hub_lease
        self._is_ignored = is_ignored
        self._writer = context.hub.fenced(hub_lease.check)
        self._backlog: deque[Object] = deque()
        self._said: dict[tuple[str, Notice], float] = {}
        self._ailing: set[str] = set()
        self._stirred = asyncio.Event()
        self._idle = asyncio.Event()
        self._idle.set()
        self._follow(cluster_notices, resources.CLUSTER)
        self._follow(work_notices, resources.WORK)
        self._follow(binding_notices, resources.BINDING, resources.CLUSTER_BINDING)
        context.mirror.listen(self._health_changed, resources.BINDING, resources.CLUSTER_BINDING)

    async def run(self) -> None:
        while True:
            await self._stirred.wait()
            while self._backlog:
                with contextlib.suppress(KubeError, NotHolder):
                    await self._writer.create(resources.EVENT, self._backlog.popleft())
                await asyncio.sleep(_GAP if self._backlog else 0)
            self._stirred.clear()
            self._idle.set()

    async def flush(self) -> None:
        await pause_for(self._idle, _FLUSH)

    def _follow(self, notices: Callable[[Object, Object], Iterable[Notice]], *kinds: resources.Resource) -> None:
        def changed(old: Object | None, new: Object | None) -> None:
            if old and new and not self._is_ignored(ObjectKey.of(new)):
                for notice in notices(old, new):
                    self._announce(new, notice)

        self._context.mirror.listen(changed, *kinds)

    def _health_changed(self, old: Object | None, new: Object | None) -> None:
        uid = (new or old or {})["metadata"]["uid"]
        if new is None or self._is_ignored(ObjectKey.of(new)):
            self._ailing.discard(uid)
        elif old and (notice := health_notice(old, new, ailing=uid in self._ailing)):
            (self._ailing.add if notice.is_warning else self._ailing.discard)(uid)
            self._announce(new, notice)

    def _announce(self, obj: Object, notice: Notice) -> None:
        is_agent = bool(self._context.settings.agent_for)
        if not (self._lease.held or is_agent) or self._is_repeat(obj, notice):
            return
        self.listener(ObjectKey.of(obj), notice)
        if not is_agent and len(self._backlog) < _BACKLOG:
            self._backlog.append(self._event(obj, notice))
            self._idle.clear()
            self._stirred.set()

    def _is_repeat(self, obj: Object, notice: Notice) -> bool:
        key, now = (obj["metadata"]["uid"], notice), time.monotonic()
        if key in self._said and now - self._said[key] < _REPEAT:
            return True
        self._said.pop(key, None)
        self._said[key] = now
        if len(self._said) > _REMEMBERED:
            del self._said[next(iter(self._said))]
        return False

    def _event(self, obj: Object, notice: Notice) -> Object:
        metadata, now = obj["metadata"], format_time(self._context.hub.now())
        return {
            "apiVersion": resources.EVENT.api_version,
            "kind": resources.EVENT.kind,
            # Kubernetes keeps the Events of cluster-scoped objects in `default`.
            "metadata": {"generateName": f"{names.FIELD_MANAGER}-", "namespace": metadata.get("namespace", "default")},
            "involvedObject": {**reference_to(obj), "uid": metadata["uid"]},
            "type": "Warning" if notice.is_warning else "Normal",
            "reason": notice.reason,
            "message": notice.message[:_LONGEST_MESSAGE],
            "source": {"component": names.FIELD_MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
