"""Capacity that placements have taken since a member was last measured, like the scheduler's assumed pods."""

import math
from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple

from ..._api.kinds.clusters import Amounts, parse_amounts
from ..._api.objects import Object, ObjectKey, dig


class Reservation(NamedTuple):
    """The replicas that one placement added to a cluster, assumed until its capacity is measured after `until`."""

    until: float
    replicas: int
    requirements: Object | None

    def amounts(self) -> Amounts:
        each = {**parse_amounts(dig(self.requirements, "resourceRequest")), "pods": Fraction(1)}
        return {name: self.replicas * amount for name, amount in each.items() if amount > 0}


class Reservations:
    """The capacity on one cluster that decisions have taken since it was last measured.

    It is worked out only once somebody asks for it, since most placements never look at capacity.
    """

    def __init__(self) -> None:
        self.outdated: set[ObjectKey] = set()
        self._entries: dict[ObjectKey, Reservation] = {}
        self._total: dict[str, Fraction] = defaultdict(Fraction)
        self._measured = math.inf

    def put(self, key: ObjectKey, reservation: Reservation | None) -> None:
        self.outdated.discard(key)
        if old := self._entries.pop(key, None):
            self._count(old, -1)
        if reservation:
            self._entries[key] = reservation
            self._count(reservation, 1)

    def since(self, measured: float) -> Amounts:
        if measured != self._measured:
            self._measured = measured
            self._total.clear()
            for reservation in self._entries.values():
                self._count(reservation, 1)
        return self._total

    def _count(self, reservation: Reservation, sign: int) -> None:
        if reservation.until > self._measured:
            for name, amount in reservation.amounts().items():
                self._total[name] += sign * amount
