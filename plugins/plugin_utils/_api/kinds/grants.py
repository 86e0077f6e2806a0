"""A typed view of a ClusterGrant, and what several grants allow together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache, partial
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
        given = tuple(grants)
        self.keys = frozenset(grant.key for grant in given)
        self.denied_to = lru_cache(maxsize=256)(partial(_denied_to, given, tuple(clusters)))
        """The members that a namespace may not use."""


def _denied_to(grants: Sequence[Grant], clusters: Sequence[Cluster], namespace: str) -> frozenset[str]:
    own = [grant for grant in grants if namespace and grant.names(namespace)]
    return frozenset(cluster.name for cluster in clusters if own and not any(grant.gives(cluster) for grant in own))
