"""Turns informers on the hub into a stream of events, which neither an outage nor a slow reader breaks."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import NoReturn

from ...._api.objects import Object, ObjectKey
from ...._api.resources import APPLICATION, BINDING, CLUSTER, CLUSTER_BINDING
from ...._api.write_times import PROBE, with_stamp_only
from ...._kube.client import Client
from ...._kube.errors import CredentialsError, Forbidden, KubeError, NotServed, Unauthorized
from ...._runtime.informer import Informer
from ...._runtime.waiting import wait_for_event
from .states import EventType, FleetEvent, Topics, news, topics_of

# A watch that is cut, or an API server that restarts, is no outage.
GRACE_SECONDS = 10.0
MAX_BACKLOG = 10_000


class EventStream:
    """Each object is compared with what was last said of it, so a new list after an outage repeats nothing."""

    def __init__(self, hub: Client, namespace: str = "") -> None:
        self._hub = hub
        resources = (CLUSTER, BINDING, APPLICATION, *(() if namespace else (CLUSTER_BINDING,)))
        self._stirred = asyncio.Event()
        self._informers = {
            resource.group_kind: Informer(
                hub,
                resource,
                namespace=namespace,
                on_change=self._changed,
                on_state=self._stirred.set,
                trim=lambda obj: with_stamp_only(obj, PROBE),
            )
            for resource in resources
        }
        self._said: dict[ObjectKey, Topics] = {}
        self._backlog: deque[Object] = deque()
        # What changed while the backlog was full. Only the state that it has reached by its turn is told.
        self._deferred: dict[ObjectKey, None] = {}
        self._has_synced = False
        self._failing_since: float | None = None
        self._is_outage = False

    async def run(self, deliver: Callable[[Object], Awaitable[object]]) -> NoReturn:
        """Raises if the hub refuses from the start, since only a change of the settings can help then."""
        watches = [asyncio.create_task(informer.run()) for informer in self._informers.values()]
        try:
            while True:
                self._stirred.clear()
                self._note_connection()
                while self._backlog or self._deferred:
                    await self._deliver_next(deliver)
                for crashed in filter(asyncio.Task.done, watches):
                    crashed.result()
                await wait_for_event(self._stirred, 1)
        finally:
            for watch in watches:
                watch.cancel()
            await asyncio.gather(*watches, return_exceptions=True)

    async def _deliver_next(self, deliver: Callable[[Object], Awaitable[object]]) -> None:
        if self._backlog:
            await deliver(self._backlog.popleft())
        else:
            self._compare(next(iter(self._deferred)))

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if not self._has_synced:
            return
        key = ObjectKey.of(new or old or {})
        if len(self._backlog) < MAX_BACKLOG:
            self._compare(key)
        else:
            self._deferred[key] = None
        self._stirred.set()

    def _compare(self, key: ObjectKey, *, initial: bool = False) -> None:
        self._deferred.pop(key, None)
        before = self._said.pop(key, {})
        after = topics_of(self._informers[key.group_kind].get(key.namespace, key.name), before, self._hub.now())
        if after:
            self._said[key] = after
        told = (each for each in news(before, after) if not (initial and each.type is EventType.ROLLOUT_COMPLETE))
        self._backlog.extend(event.to_json(initial=initial) for event in told)

    def _note_connection(self) -> None:
        unread = [informer for informer in self._informers.values() if not _is_read(informer)]
        if not unread:
            self._note_read()
        elif error := next((informer.error for informer in unread if informer.error), None):
            self._note_failure(error)

    def _note_read(self) -> None:
        if self._is_outage:
            self._backlog.append(FleetEvent(EventType.HUB_RECOVERED).to_json())
        self._failing_since, self._is_outage = None, False
        if not self._has_synced:
            self._has_synced = True
            for informer in self._informers.values():
                for key in sorted(map(ObjectKey.of, informer.values())):
                    self._compare(key, initial=True)
            self._backlog.append(FleetEvent(EventType.SYNCED).to_json(initial=True))

    def _note_failure(self, error: KubeError) -> None:
        self._failing_since = self._failing_since or time.monotonic()
        if time.monotonic() - self._failing_since < GRACE_SECONDS or self._is_outage:
            return
        if not self._has_synced and isinstance(error, CredentialsError | Unauthorized | Forbidden | NotServed):
            raise error
        self._is_outage = True
        self._backlog.append(FleetEvent(EventType.HUB_UNREADABLE, message=str(error)).to_json())


def _is_read(informer: Informer) -> bool:
    """A hub of release 0.1.0 serves no Applications, and neither does Karmada."""
    return informer.synced or (informer.resource == APPLICATION and isinstance(informer.error, NotServed))
