"""Keeps a task's engine on one namespace for as long as that changes no decision, and then widens it to the hub."""

import logging
from collections.abc import Callable
from dataclasses import replace

from ..._api.kinds.clusters import Cluster, Observations
from ..._planning.state.view import WHOLE_HUB, View

_LOGGER = logging.getLogger(__name__)


class Focus:
    """The view that an engine has just now. It only ever widens, and a confined one never does."""

    def __init__(self, view: View = WHOLE_HUB) -> None:
        self.view = view
        self.syncs: dict[str, Observations] = {}
        """By member. They hold only for the Works in view, so they are never stored."""
        self._listeners: list[Callable[[], None]] = []

    @property
    def is_narrow(self) -> bool:
        return not (self.view.is_whole or self.view.is_confined)

    def when_widened(self, listener: Callable[[], None]) -> None:
        """`listener` must at once mark as unsynced whatever it has read through the narrow view."""
        self._listeners.append(listener)

    def widen(self, why: str) -> None:
        if self.is_narrow:
            _LOGGER.debug("the whole hub is read, because %s", why)
            self.view, self.syncs = WHOLE_HUB, {}
            for listener in self._listeners:
                listener()

    def as_synced(self, cluster: Cluster) -> Cluster:
        if (own := self.syncs.get(cluster.name)) is None:
            return cluster
        times = replace(
            cluster.observations, synced=own.synced, stale_works=own.stale_works, failing_works=own.failing_works
        )
        return replace(cluster, observations=times)
