"""Writes Kubernetes Events, at best effort: when there are too many, or the hub refuses, they are dropped.

They follow from changes that this run sees, never from a state that it finds, so an idle run writes none. The holder of
the hub's Lease writes them for everyone, and so an agent needs no right to.
"""

import asyncio
import contextlib
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable

from ...._api import names, resources
from ...._api.events import Event
from ...._api.objects import Object, ObjectKey, reference_to
from ...._api.times import format_time
from ...._kube.errors import KubeError
from ...._runtime.leader_election import NotLeader
from ...._runtime.waiting import wait_for_event
from ...core.context import Context
from ..base import HubState
from .conventions import ConventionalEvents
from .transitions import binding_events, cluster_events, health_event, work_events

EventListener = Callable[[ObjectKey, Event], None]

_BACKLOG = 200
# Those of `karmada_conventions` wait for all others, and the oldest are dropped first.
_ROUTINE_BACKLOG = 1000
_ROUTINE_AT_ONCE = 8
_WRITE_INTERVAL_SECONDS = 0.05
# The same words about the same object are said once in this time.
_DEDUPLICATION_SECONDS = 300.0
_REMEMBERED = 4096
_MAX_MESSAGE_LENGTH = 1024
_FLUSH_SECONDS = 1.0


class EventRecorder:
    def __init__(self, context: Context, hub: HubState, listener: EventListener | None) -> None:
        self._listener = listener
        self._context = context
        self._lease = hub.lease
        self._is_ignored = hub.binding_index.stored.is_ignored
        self._writer = context.hub.fenced(hub.lease.check)
        self._backlog: deque[Object] = deque()
        self._routine: deque[Object] = deque(maxlen=_ROUTINE_BACKLOG)
        self._said: OrderedDict[tuple[str, Event], float] = OrderedDict()
        self._unhealthy: set[str] = set()
        self._stirred = asyncio.Event()
        self._idle = asyncio.Event()
        self._idle.set()
        self._follow(cluster_events, resources.CLUSTER)
        self._follow(work_events, resources.WORK)
        self._follow(binding_events, resources.BINDING, resources.CLUSTER_BINDING)
        context.hub_cache.listen(self._health_changed, resources.BINDING, resources.CLUSTER_BINDING)
        ConventionalEvents(context, hub, self._emit_routine)

    async def run(self) -> None:
        while True:
            await self._stirred.wait()
            while waiting := self._backlog or self._routine:
                batch = min(len(waiting), _ROUTINE_AT_ONCE if waiting is self._routine else 1)
                await asyncio.gather(*(self._write(waiting.popleft()) for _ in range(batch)))
                await asyncio.sleep(_WRITE_INTERVAL_SECONDS if self._backlog else 0)
            self._stirred.clear()
            self._idle.set()

    async def _write(self, event: Object) -> None:
        with contextlib.suppress(KubeError, NotLeader):
            await self._writer.create(resources.EVENT, event)

    async def flush(self) -> None:
        await wait_for_event(self._idle, _FLUSH_SECONDS)

    def _follow(self, events: Callable[[Object, Object], Iterable[Event]], *kinds: resources.Resource) -> None:
        def changed(old: Object | None, new: Object | None) -> None:
            if old and new and not self._is_ignored(ObjectKey.of(new)):
                for event in events(old, new):
                    self._emit(new, event)

        self._context.hub_cache.listen(changed, *kinds)

    def _health_changed(self, old: Object | None, new: Object | None) -> None:
        uid = (new or old or {})["metadata"]["uid"]
        if new is None or self._is_ignored(ObjectKey.of(new)):
            self._unhealthy.discard(uid)
        elif old and (event := health_event(old, new, reported=uid in self._unhealthy)):
            (self._unhealthy.add if event.is_warning else self._unhealthy.discard)(uid)
            self._emit(new, event)

    def _emit(self, obj: Object, event: Event) -> None:
        is_agent = bool(self._context.options.agent_for)
        if not (self._lease.held or is_agent) or self._is_repeat(obj, event):
            return
        if self._listener:
            self._listener(ObjectKey.of(obj), event)
        if not is_agent and len(self._backlog) < _BACKLOG:
            self._queue(self._backlog, obj, event)

    def _emit_routine(self, obj: Object, event: Event) -> None:
        if not self._is_repeat(obj, event):
            self._queue(self._routine, obj, event)

    def _queue(self, backlog: deque[Object], obj: Object, event: Event) -> None:
        backlog.append(self._to_object(obj, event))
        self._idle.clear()
        self._stirred.set()

    def _is_repeat(self, obj: Object, event: Event) -> bool:
        key, now = (obj["metadata"]["uid"], event), time.monotonic()
        while self._said and now - next(iter(self._said.values())) >= _DEDUPLICATION_SECONDS:
            self._said.popitem(last=False)
        if key in self._said:
            return True
        self._said[key] = now
        if len(self._said) > _REMEMBERED:
            self._said.popitem(last=False)
        return False

    def _to_object(self, obj: Object, event: Event) -> Object:
        metadata, now = obj["metadata"], format_time(self._context.hub.now())
        return {
            "apiVersion": resources.EVENT.api_version,
            "kind": resources.EVENT.kind,
            # Kubernetes keeps the Events of cluster-scoped objects in `default`.
            "metadata": {"generateName": f"{names.FIELD_MANAGER}-", "namespace": metadata.get("namespace", "default")},
            "involvedObject": {**reference_to(obj), "uid": metadata["uid"]},
            "type": "Warning" if event.is_warning else "Normal",
            "reason": event.reason,
            "message": event.message[:_MAX_MESSAGE_LENGTH],
            "source": {"component": names.FIELD_MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
