"""Places one workload: decides whether it needs rescheduling, and tries its affinity groups in order."""

from functools import partial

from ..._api.kinds.placement import AffinityGroup
from .assign import divide
from .candidates import Candidates
from .explanation import GroupFailure, Reasons, explain_placed, explain_steady, explain_unplaced, summarize
from .filter import tier_of
from .fleet import Fleet
from .request import Decision, NoRoom, PlacementRequest, Shortfall
from .room import RoomOf
from .spread import select


def place(request: PlacementRequest, fleet: Fleet, room_of: RoomOf) -> Decision:
    """Where a workload should run. `room_of` is asked only during this call."""
    groups = _groups_to_try(request, fleet)
    if _is_steady(request, fleet):
        shares = request.present if request.replicas else dict.fromkeys(request.present, 0)

        def explain(name: str) -> str:
            return explain_steady(Candidates(request, fleet, groups[0], room_of), shares, name)

        return Decision(shares, Reasons(fleet.clusters, explain), groups[0].name, "")

    failures = []
    full: set[str] = set()
    for group in groups:
        candidates = Candidates(request, fleet, group, room_of)
        if not candidates.names:
            failures.append(GroupFailure(candidates, ""))
            continue
        try:
            selected = select(candidates)
            shares = dict(sorted(divide(candidates, selected).items()))
        except Shortfall as shortfall:
            if isinstance(shortfall, NoRoom):
                full.update(candidates.without_room())
            if isinstance(shortfall, NoRoom) and any(request.present[name] for name in candidates.stranded):
                # A member that is down may well have the room. Only an eviction takes its share to another group.
                failures.append(GroupFailure(candidates, f"{shortfall} while {min(candidates.stranded)} is not ready"))
                break
            failures.append(GroupFailure(candidates, str(shortfall)))
        else:
            reasons = Reasons(fleet.clusters, partial(explain_placed, candidates, selected, shares, failures))
            return Decision(shares, reasons, group.name, "")

    reasons = Reasons(fleet.clusters, partial(explain_unplaced, failures))
    return Decision(None, reasons, request.affinity_name, summarize(failures, fleet.clusters), frozenset(full))


def _is_steady(request: PlacementRequest, fleet: Fleet) -> bool:
    """Divided replicas stay put whatever happens to labels, taints and capacity. So does a workload scaled to 0."""
    if not request.divided or not request.present or request.placement_changed or request.reschedule:
        return False
    if request.replicas and request.replicas != sum(request.present.values()):
        return False
    if not all(request.may_keep(name, share) for name, share in request.present.items()):
        return False
    clusters = fleet.clusters
    return all(
        name in clusters and not clusters[name].leaving and name not in request.avoid for name in request.present
    )


def _groups_to_try(request: PlacementRequest, fleet: Fleet) -> tuple[AffinityGroup, ...]:
    """The group that the workload is in, then all the others from the first."""
    groups = request.placement.groups
    if request.reschedule or len(groups) == 1:
        return groups
    current = next((group for group in groups if _is_in(group, request, fleet)), groups[0])
    return (current, *(group for group in groups if group is not current))


def _is_in(group: AffinityGroup, request: PlacementRequest, fleet: Fleet) -> bool:
    if request.affinity_name or request.placement_changed:
        return group.name == request.affinity_name
    # The binding does not name its group, so its clusters have to tell.
    present = (fleet.clusters[name] for name in request.present if name in fleet.clusters)
    return all(tier_of(cluster, group) is not None for cluster in present)
