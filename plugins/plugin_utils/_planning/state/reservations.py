"""Capacity that placements have taken since a member was last measured, like the scheduler's assumed pods."""

import math
from collections import Counter
from typing import NamedTuple

from ..._api.kinds.clusters import Cluster
from ..._api.objects import ObjectKey
from ..placement.room import Footprint, Room


class Reservation(NamedTuple):
    """What one placement added to a cluster, assumed until its capacity is measured after `until`."""

    until: float
    units: int
    footprint: Footprint


class Reservations:
    """The room on one cluster, less what decisions have taken since it was last measured.

    It is worked out only once somebody asks for it, since most placements never look at capacity.
    """

    def __init__(self) -> None:
        self.outdated: set[ObjectKey] = set()
        self._entries: dict[ObjectKey, Reservation] = {}
        self._cluster: Cluster | None = None
        self._measured = math.inf
        self._room = Room()
        # What has been taken, or given back, since `_room` was worked out.
        self._changes = Counter[Footprint]()

    def put(self, key: ObjectKey, reservation: Reservation | None) -> None:
        self.outdated.discard(key)
        if old := self._entries.pop(key, None):
            self._count(old, -1)
        if reservation:
            self._entries[key] = reservation
            self._count(reservation, 1)

    def room_in(self, cluster: Cluster) -> Room:
        # Pods can be added to nodes one by one, but not taken off them.
        if not self._is_measured_as(cluster) or min(self._changes.values(), default=0) < 0:
            self._room, self._measured = Room.of(cluster), cluster.observations.measured or 0
            self._changes.clear()
            for key in sorted(self._entries):
                self._count(self._entries[key], 1)
        for footprint, units in self._changes.items():
            self._room = self._room.less(footprint, units) if units else self._room
        self._changes.clear()
        self._cluster = cluster
        return self._room

    def _is_measured_as(self, cluster: Cluster) -> bool:
        return cluster is self._cluster or (self._cluster is not None and cluster.capacity == self._cluster.capacity)

    def _count(self, reservation: Reservation, sign: int) -> None:
        if reservation.until > self._measured:
            self._changes[reservation.footprint] += sign * reservation.units
