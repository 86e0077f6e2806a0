"""Amounts in whole thousandths: as exact as a scheduler is, and several times faster than fractions."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import TypeAlias

from ...._api.kinds.clusters import Amounts

Millis: TypeAlias = Mapping[str, int]
Requests: TypeAlias = Iterable[tuple[str, int]]
"""Resources, each with a positive amount."""

ONE = 1000


def to_millis(amounts: Amounts) -> dict[str, int]:
    return {resource: math.floor(amount * ONE) for resource, amount in amounts.items()}


def to_amounts(millis: Millis) -> dict[str, Fraction]:
    return {resource: Fraction(amount, ONE) for resource, amount in millis.items()}


def times_in(free: Millis, requests: Requests) -> int:
    """How often the requests fit. There is none of a resource that `free` does not name."""
    return max(0, min(free.get(resource, 0) // amount for resource, amount in requests))


def less(free: Millis, requests: Requests, times: int) -> Millis:
    return {**free, **{resource: free[resource] - amount * times for resource, amount in requests if resource in free}}
