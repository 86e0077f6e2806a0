"""The input and the result of a placement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..._api.field_errors import counted
from ..._api.kinds.placement import Placement
from ..._api.objects import Object, ObjectKey

NO_ROOM = "there is no room for"


@dataclass(frozen=True, slots=True)
class PlacementRequest:
    """The scheduler's input for one workload."""

    key: ObjectKey
    api_version: str
    placement: Placement
    replicas: int | None
    """None for a kind that has no replicas."""
    requirements: Object | None
    """What one replica needs, as a binding's `replicaRequirements`."""
    present: Mapping[str, int]
    """The binding's clusters."""
    affinity_name: str = ""
    """The affinity group that `present` came from."""
    placement_changed: bool = False
    reschedule: bool = False
    """A rebalance: start from the first affinity group, and divide all the replicas again."""
    avoid: Mapping[str, str] = field(default_factory=dict)
    """Clusters that must not be used even if present, each with the reason."""
    near: frozenset[str] | None = None
    """The only clusters that workload affinity allows; None allows any."""
    apart: frozenset[str] = frozenset()
    """The clusters that workload anti-affinity rules out."""
    denied: frozenset[str] = frozenset()
    """The clusters that its namespace is not granted."""
    tolerated: Mapping[str, int] = field(default_factory=dict)
    """Those among them on which it may stay, with the most replicas that it may have there."""
    indivisible: bool = False
    """Where its policy would divide it, it goes to one cluster whole."""
    components: Sequence[Object] = ()
    ceilings: Mapping[str, int] = field(default_factory=dict)
    """Clusters that have no room beyond this many of its replicas, whatever their status says."""

    @property
    def units(self) -> int:
        """How many times its footprint it takes: its replicas, or one copy of its components."""
        return int(bool(self.components)) if self.replicas is None else self.replicas

    @property
    def divided(self) -> bool:
        """A kind without replicas is copied whole, whatever its policy says."""
        return self.replicas is not None and self.placement.divided

    def may_keep(self, cluster: str, replicas: int = 0) -> bool:
        """Whether grants let it stay on a cluster, with that many replicas."""
        return cluster not in self.denied or (cluster in self.tolerated and replicas <= self.tolerated[cluster])


@dataclass(frozen=True, slots=True)
class Decision:
    """The scheduler's result for one workload: its clusters and replicas, or why it is unschedulable."""

    clusters: Mapping[str, int] | None
    """Replicas by cluster; None when the workload cannot be placed."""
    reasons: Mapping[str, str]
    """For every cluster of the fleet, why it was or was not chosen."""
    affinity_name: str
    message: str
    """Why the workload cannot be placed; empty when it can."""
    full: frozenset[str] = frozenset()
    """If it cannot for lack of room, the clusters that would have taken it."""


class Shortfall(Exception):
    """The clusters that fit cannot take the workload. The text completes "they fit, but ..."."""


class NoRoom(Shortfall):
    """The replicas do not fit. The message omits the free capacity, since each change of it would cost a write."""

    def __init__(self, replicas: int | None, where: str = "") -> None:
        what = "its components" if replicas is None else counted(replicas, "replica")
        super().__init__(f"{NO_ROOM} {what} {where}".strip())
