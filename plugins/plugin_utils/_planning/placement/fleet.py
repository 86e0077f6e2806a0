"""The clusters at one moment, with cached filter results."""

from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from operator import attrgetter
from types import MappingProxyType

from ..._api.kinds.clusters import Cluster
from .filter import filter_clusters


class Fleet:
    """An immutable set of clusters. It caches each filter result, since thousands of workloads share a few policies."""

    def __init__(self, clusters: Iterable[Cluster]) -> None:
        ordered = sorted(clusters, key=attrgetter("name"))
        self.clusters: Mapping[str, Cluster] = MappingProxyType({cluster.name: cluster for cluster in ordered})
        self.screen = lru_cache(maxsize=1024)(partial(filter_clusters, self.clusters.values()))
