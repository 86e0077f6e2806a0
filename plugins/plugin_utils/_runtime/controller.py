"""The contract of a controller: what it watches, which rights it needs, and how it reconciles one object."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import ClassVar, NamedTuple

from .._api.objects import Object, ObjectKey
from .._api.resources import Resource
from .workqueue import Priority, WorkQueue


class Result(NamedTuple):
    """The result of a reconcile: whether, and when, to requeue the key."""

    requeue_after: float | None = None
    """Seconds until the key is reconciled again, unless an event comes first."""
    awaited: bool = False
    """Whether a task waits for that, or leaves it to a later run."""


class Permission(NamedTuple):
    """An RBAC rule on the hub. Without a namespace it is cluster-wide."""

    resources: Sequence[Resource]
    verbs: Sequence[str]
    subresource: str = ""
    namespace: str = ""
    name: str = ""


class Controller(ABC):
    """The base class of controllers.

    The manager derives informers, resync, idleness, pending entries, queue depth and RBAC rules from this.
    """

    watches: ClassVar[Sequence[Resource]]
    """Each gets an informer, and the right to read it."""
    permissions: ClassVar[Sequence[Permission]]
    """The rights that it needs besides."""
    workers: ClassVar[int] = 4
    """Concurrent reconciles for each kind."""

    def __init__(self) -> None:
        self.queue: WorkQueue[ObjectKey] = WorkQueue(
            self._process,
            width=self.workers,
            lane_of=lambda key: key.group_kind,
            # pylint: disable-next=unnecessary-lambda  # The queue does not exist yet.
            expects_edits=lambda kind: self.queue.has_backlog(kind),
        )

    @abstractmethod
    async def reconcile(self, key: ObjectKey) -> Result:
        """Acts on the present state. An exception is retried with back-off, and reported as pending meanwhile."""

    @abstractmethod
    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        """Enqueues the keys that a watch event affects."""

    @abstractmethod
    def enqueue_all(self, priority: Priority = Priority.HIGH) -> None:
        """Called when the informers have synced, and at each resync."""

    @property
    def depth(self) -> int:
        return self.queue.depth

    def is_idle(self, workloads: Collection[ObjectKey] | None = None) -> bool:
        """Whether it has nothing left to do that could affect these workloads, or any."""
        return not self.depth

    async def _process(self, key: ObjectKey) -> None:
        result = await self.reconcile(key)
        if result.requeue_after is not None:
            self.queue.add_after(key, result.requeue_after, awaited=result.awaited)
