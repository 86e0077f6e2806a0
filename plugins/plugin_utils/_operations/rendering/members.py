"""What a chart may know of the members."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ..._api.kinds.clusters import Cluster
from ..._api.manifests import Manifest
from ..._api.objects import Object, dig


@dataclass(frozen=True, slots=True)
class Capabilities:
    """Helm's `.Capabilities`. What is empty is left to helm's defaults."""

    kubernetes_version: str = ""
    apis: frozenset[tuple[str, str]] = frozenset()
    """The served (apiVersion, kind) pairs."""


@dataclass(frozen=True, slots=True)
class MemberProfile:
    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    capabilities: Capabilities | None = None
    """None for a member that was never reached."""


@dataclass(frozen=True, slots=True)
class Variant:
    """A chart's objects, as some of the members are to have them."""

    members: tuple[str, ...]
    manifests: Sequence[Manifest] = field(repr=False)


def member_profiles(clusters: Iterable[Object]) -> list[MemberProfile]:
    """From Cluster objects."""
    profiles = []
    for obj in clusters:
        cluster, version = Cluster.parse(obj), dig(obj, "status", "kubernetesVersion", default="")
        capabilities = Capabilities(version, cluster.apis or frozenset()) if version or cluster.apis else None
        profiles.append(MemberProfile(cluster.name, cluster.labels, capabilities))
    return profiles


def usual_capabilities(members: Sequence[MemberProfile]) -> Capabilities:
    """The best guess for a member whose own are unknown."""
    known = Counter(member.capabilities for member in members if member.capabilities)
    return known.most_common(1)[0][0] if known else Capabilities()
