"""Divides a result's size among its sources, so that a large one crowds out no other. Pure."""

import heapq
from collections.abc import Iterable, Sequence
from typing import TypeVar

from ...._api.objects import canonical

_Entry = TypeVar("_Entry")


def size_of(entry: object) -> int:
    return len(canonical(entry))


def fairly_cut(sources: Iterable[Sequence[_Entry]], budget: int) -> list[Sequence[_Entry]]:
    """The first entries of each, within `budget` bytes of JSON in all. The one that has had the least goes next."""
    sources = list(sources)
    counts = [0] * len(sources)
    turns = [(0, index) for index, source in enumerate(sources) if source]
    while turns:
        taken, index = heapq.heappop(turns)
        size = size_of(sources[index][counts[index]])
        if size <= budget:
            budget -= size
            counts[index] += 1
            if counts[index] < len(sources[index]):
                heapq.heappush(turns, (taken + size, index))
    return [source[:count] for source, count in zip(sources, counts, strict=True)]
