"""The scheduler: decides which clusters a workload runs on, and with how many replicas each.

For each affinity group in turn, `filter` and `candidates` find the clusters that may take the workload, `spread`
selects among them, and `assign` divides the replicas. `explanation` puts the result in words.
"""

from .apportionment import split
from .fleet import Fleet
from .place import place
from .request import Decision, PlacementRequest

__all__ = ["Decision", "Fleet", "PlacementRequest", "place", "split"]
