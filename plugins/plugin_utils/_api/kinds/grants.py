"""A typed view of a ClusterGrant, and what several grants allow together."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from ..objects import Object, ObjectKey
from .clusters import Cluster
from .placement import ClusterAffinity


@dataclass(frozen=True, slots=True)
class Grant:
    """Gives members to namespaces."""

    key: ObjectKey
    namespaces: tuple[str, ...]
    """Names, in which `*` stands for any characters."""
    members: ClusterAffinity | None

    @classmethod
    def parse(cls, obj: Object) -> Self:
        affinity = obj["spec"].get("clusterAffinity")
        members = ClusterAffinity.parse(affinity) if affinity else None
        return cls(ObjectKey.of(obj), tuple(obj["spec"]["namespaces"]), members)

    def names(self, namespace: str) -> bool:
        return any(fnmatchcase(namespace, pattern) for pattern in self.namespaces)

    def gives(self, cluster: Cluster) -> bool:
        return self.members is not None and self.members.matches(cluster)


class Grants:
    """Grants add up. They limit only the namespaces that they name, and no cluster-scoped object."""

    def __init__(self, grants: Iterable[Grant] = (), clusters: Iterable[Cluster] = ()) -> None:
        self._grants = tuple(grants)
        self.keys = frozenset(grant.key for grant in self._grants)
        self._clusters = tuple(clusters)
        self._denied: dict[str, frozenset[str]] = {}

    def denied_to(self, namespace: str) -> frozenset[str]:
        """The members that a namespace may not use."""
        if namespace not in self._denied:
            own = [grant for grant in self._grants if namespace and grant.names(namespace)]
            self._denied[namespace] = frozenset(
                cluster.name for cluster in self._clusters if own and not any(grant.gives(cluster) for grant in own)
            )
        return self._denied[namespace]
