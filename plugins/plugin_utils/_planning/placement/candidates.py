"""The clusters of one affinity group that may take one workload, and how they compare."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby, islice
from operator import itemgetter

from ..._api.kinds.placement import UNBOUNDED, AffinityGroup, Bounds
from .apportionment import lottery
from .filter import Exclusion, Obstacle, is_down, why_not_granted
from .fleet import Fleet
from .request import PlacementRequest
from .room import Footprint, Room, RoomOf


class Candidates:
    def __init__(self, request: PlacementRequest, fleet: Fleet, group: AffinityGroup, room_of: RoomOf) -> None:
        self.request = request
        self.fleet = fleet
        self.group = group
        self._room_of = room_of
        self._rooms: dict[str, Room] = {}
        if group.overflow and not (request.divided and request.placement.divides_by_capacity):
            group = replace(group, overflow=())
        self.screening = fleet.screen(request.placement, group, request.api_version, request.key.kind)
        if request.divided and request.tolerated:
            self.screening = replace(self.screening, bounds=self._bounds_without_growth())
        self.lot: Callable[[str], bytes] = lottery(request.key)
        self.measured: dict[str, int] = {}
        """The answers that `room` has given."""

    def _bounds_without_growth(self) -> dict[str, Bounds]:
        bounds = dict(self.screening.bounds)
        for name, most in self.request.tolerated.items():
            asked = bounds.get(name, UNBOUNDED)
            bounds[name] = Bounds(min(asked.least, most), asked.cap(most))
        return bounds

    @cached_property
    def names(self) -> list[str]:
        request, allowed = self.request, self.screening.tiers
        # Only these can have an obstacle; asking about every cluster would slow a large fleet down.
        doubtful = {*request.avoid, *request.apart, *request.denied, *self.screening.closed}
        if request.near is not None:
            doubtful.update(allowed.keys() - request.near)
        return [name for name in allowed if name not in doubtful or not self.obstacle(name)]

    def obstacle(self, name: str) -> Obstacle | None:
        """What rules a cluster out."""
        if name in self.screening.excluded:
            return self.screening.excluded[name]
        if name in self.request.avoid:
            return Obstacle(Exclusion.AVOIDED, self.request.avoid[name])
        stays = name in self.request.present and self.request.may_keep(name)
        return None if stays else self.obstacle_to_newcomers(name)

    def obstacle_to_newcomers(self, name: str) -> Obstacle | None:
        if name in self.request.denied:
            return Obstacle(Exclusion.NOT_GRANTED, why_not_granted(self.request.key.namespace, "it"))
        if name in self.screening.closed:
            return self.screening.closed[name]
        if self.request.near is not None and name not in self.request.near:
            return Obstacle(Exclusion.WORKLOAD_AFFINITY, "the workload's affinity group does not run there")
        if name in self.request.apart:
            return Obstacle(Exclusion.WORKLOAD_ANTI_AFFINITY, "the workload's anti-affinity group already runs there")
        return None

    @cached_property
    def stranded(self) -> frozenset[str]:
        """Present clusters that are down. Their capacity is unknown, so it neither adds to their share nor costs it."""
        kept = self.request.present.keys() & self.names
        return frozenset(name for name in kept if is_down(self.fleet.clusters[name], self.request.placement))

    def room(self, name: str) -> int:
        """How many more replicas, or copies of its components, a cluster can take."""
        room = self.measured.get(name)
        if room is None:
            takes_none = not self.request.units or name in self.stranded
            room = 0 if takes_none else self._room_in(name).count(self._footprint)
            if name in self.request.ceilings:
                room = min(room, max(self.request.ceilings[name] - self.request.present.get(name, 0), 0))
            self.measured[name] = room
        return room

    def restriction(self, name: str) -> str:
        """What limits a cluster's `room`, if that was asked for, other than its being full."""
        if name in self.request.ceilings:
            return "more of its replicas were unschedulable there"
        return self._rooms[name].restriction(self._footprint) if name in self._rooms else ""

    def _room_in(self, name: str) -> Room:
        self._rooms[name] = self._room_of(name)
        return self._rooms[name]

    def reach(self, name: str) -> int:
        """How many replicas a cluster could hold, with those that it has and within its bounds."""
        reach = self.room(name) + self.request.present.get(name, 0)
        bounds = self.screening.bounds.get(name)
        return bounds.cap(reach) if bounds else reach

    def without_room(self) -> list[str]:
        """Those whose free capacity, and no bound or outage, keeps them from holding all the replicas."""
        replicas, present = self.request.units, self.request.present
        up = (name for name in self.names if name not in self.stranded)
        return [name for name in up if self.reach(name) == self.room(name) + present.get(name, 0) < replicas]

    def ranked(self, names: Iterable[str], limit: int | None = None) -> list[str]:
        """Best first: the earlier overflow tier, then where the workload already is, then the greater reach."""
        tiers, present = self.screening.tiers, self.request.present
        best_first = self.in_order(names, key=lambda name: (tiers[name], name not in present, -self.reach(name)))
        return list(islice(best_first, limit))

    def in_order(self, names: Iterable[str], key: Callable[[str], tuple[int, ...]]) -> Iterator[str]:
        """Sorted by `key`, with ties broken.

        Clusters that are alike in free capacity would tie for every workload, so they draw lots. Others tie only by
        chance, until one of them takes a replica, and go by name as they do in Karmada.
        """
        for _key, run in groupby(sorted((key(name), name) for name in names), itemgetter(0)):
            tied = [name for _key, name in run]
            if len(tied) > 1 and self._alike(tied):
                tied.sort(key=self.lot)
            yield from tied

    def _alike(self, names: list[str]) -> bool:
        if not self.request.units:
            return True
        first = self._room_of(names[0]).totals
        return all(self._room_of(name).totals == first for name in names[1:])

    @cached_property
    def _footprint(self) -> Footprint:
        request = self.request
        return Footprint.of(request.key.namespace, request.replicas, request.requirements, request.components)
