"""Sorts any number of nodes into a few groups of about the same room."""

import heapq
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

from ...._api.kinds.clusters import format_amounts
from ...._api.objects import Object
from ...._api.patches import sparse
from .millis import ONE, Millis, to_amounts


class _Group(NamedTuple):
    """Nodes of one pool. The least uniform group sorts first."""

    uniformity: float
    """0 if its nodes are all alike, and otherwise negative."""
    pool: int
    nodes: list[list[int]]
    """What each has free of every resource."""
    widest: int
    """The resource in which they differ most."""

    @classmethod
    def of(cls, pool: int, nodes: list[list[int]], scales: Sequence[int]) -> Self:
        columns = zip(zip(*nodes, strict=True), scales, strict=True)
        widths = [(max(column) - min(column)) / scale for column, scale in columns] or [0.0]
        return cls(-max(widths) * len(nodes), pool, nodes, widths.index(max(widths)))

    def halves(self) -> tuple[list[list[int]], list[list[int]]]:
        """Cut by value and not by count, so that one empty node among many full ones is soon by itself."""
        amounts = [node[self.widest] for node in self.nodes]
        middle = (min(amounts) + max(amounts)) // 2
        below = [node for node in self.nodes if node[self.widest] <= middle]
        return below, [node for node in self.nodes if node[self.widest] > middle]


def grouped(pools: Sequence[Sequence[Millis]], most: int) -> list[list[Object]]:
    """For each pool, counts of nodes with their mean room. That is exact while `most` groups in all suffice."""
    largest = Counter[str]()
    for free in (free for pool in pools for free in pool):
        largest |= Counter(free)
    resources = sorted(largest)
    scales = [largest[resource] for resource in resources]
    rows = (sorted([free.get(resource, 0) for resource in resources] for free in pool) for pool in pools)
    heap = sorted(_Group.of(pool, nodes, scales) for pool, nodes in enumerate(rows))
    while heap and heap[0].uniformity and len(heap) < most:
        group = heapq.heappop(heap)
        for half in group.halves():
            heapq.heappush(heap, _Group.of(group.pool, half, scales))
    listed: list[list[Object]] = [[] for _pool in pools]
    for group in sorted(heap, key=lambda group: group.nodes):
        listed[group.pool].append(sparse({"count": len(group.nodes), "free": _mean(resources, group.nodes)}))
    return listed


def _mean(resources: Sequence[str], nodes: Sequence[Sequence[int]]) -> dict[str, str]:
    """Rounded up: CPU to the thousandth, all else to whole units."""
    mean = {}
    for resource, column in zip(resources, zip(*nodes, strict=True), strict=True):
        step = 1 if resource == "cpu" else ONE
        if amount := -(-sum(column) // (len(nodes) * step)) * step:
            mean[resource] = amount
    return format_amounts(to_amounts(mean))
