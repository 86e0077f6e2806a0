"""Room: how much of a workload a cluster can still take.

`summary` condenses a member's Nodes and ResourceQuotas for its Cluster's status. `estimator` reads that back, and
fits a workload's `footprint` into the cluster's totals, its `nodes` and its `quotas`.
"""

from .estimator import AMPLE, Room, RoomOf
from .footprint import Footprint

__all__ = ["AMPLE", "Footprint", "Room", "RoomOf"]
