"""Estimates how many replicas fit in a cluster's free capacity."""

from collections.abc import Callable
from typing import TypeAlias

from ..._api.kinds.clusters import Amounts, parse_amounts
from ..._api.objects import Object, dig

FreeCapacity: TypeAlias = Callable[[str], Amounts | None]
"""A cluster's free capacity by its name; None where it was never measured."""

AMPLE = 2**31
"""More than any workload's replicas: the room in a cluster that was never measured."""


class ReplicaSize:
    """One pod, and the resources that it requests."""

    def __init__(self, requirements: Object | None) -> None:
        requests = parse_amounts(dig(requirements, "resourceRequest"))
        # Integer ratios are as exact as fractions, and several times faster to divide.
        self._needs = [("pods", 1, 1)]
        self._needs += [(resource, *amount.as_integer_ratio()) for resource, amount in requests.items() if amount > 0]

    def count_in(self, free: Amounts | None) -> int:
        if free is None:
            return AMPLE
        count = AMPLE
        for resource, need, need_divisor in self._needs:
            if resource not in free:
                return 0
            amount, divisor = free[resource].as_integer_ratio()
            fitting = amount * need_divisor // (divisor * need)
            if fitting < count:
                count = fitting
        return max(0, count)
