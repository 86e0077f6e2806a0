"""Chooses the object that leads an application, and records where that has taken it."""

import math

from ..._api.kinds.applications import Location, entry_name, only_on
from ..._interpreters.builtin import builtin_interpreter
from ..features.application.membership import runs_pods
from ..features.application.together import chooses_members
from ..state.incarnations import runs_to_completion
from .parts import Part, Parts


def locate(parts: Parts, before: Location) -> Location:
    if not parts.application.together:
        return Location()
    if parts.unknown and before.leader:
        return before
    workloads = [part for part in parts.held.values() if runs_pods(part.plan.binding)]
    failed = {name for part in workloads for name in part.plan.binding.failed_on if name not in part.clusters}
    occupied = {name for part in workloads for name in (*part.clusters, *_running_on(part))}
    occupied.update(before.occupied if parts.unknown else ())
    candidates = [part for part in parts.held.values() if not part.membership.is_retired]
    if not candidates or not chooses_members(candidates[0].plan.binding.policy_spec.placement):
        return Location(occupied=tuple(sorted(occupied)), failed=tuple(sorted(failed)))
    largest = min(candidates, key=lambda part: _rank(part, before))
    leader = _leader(candidates, largest, before)
    # A leader that is new, or smaller than the application, does not say by itself where all of that is.
    is_whole = leader is largest and entry_name(leader.key) == before.leader and leader.clusters
    clusters = leader.clusters if is_whole else ({*before.clusters} - failed) | leader.clusters
    return Location(entry_name(leader.key), *(tuple(sorted(names)) for names in (clusters, occupied, failed)))


def _running_on(part: Part) -> list[str]:
    return [name for name, work in part.plan.workload.works.items() if not work.withdrawal]


def _rank(part: Part, before: Location) -> tuple[object, ...]:
    """The one with the most pods, among those that have arrived. A custom kind could not lead its own CRD."""
    binding, kind = part.plan.binding, part.key.group_kind
    has_pods = runs_pods(binding) and builtin_interpreter(kind) is not None
    has_arrived = not before.clusters or (part.clusters and part.clusters <= {*before.clusters})
    is_placed = bool(has_arrived) or entry_name(part.key) == before.leader
    is_plain = "." not in kind.group or builtin_interpreter(kind) is not None
    members = only_on(part.membership.present.manifest)
    reach = math.inf if members is None else len(members)
    return (
        not is_placed,
        -reach,
        not has_pods,
        runs_to_completion(kind),
        not is_plain,
        -(binding.replicas or 0),
        part.key,
    )


def _leader(candidates: list[Part], largest: Part, before: Location) -> Part:
    """Only the leader fails over, so a workload that is unhealthy takes the lead until the others have followed."""
    present = next((part for part in candidates if entry_name(part.key) == before.leader), None)
    if present and (_is_failing(present) or not present.clusters <= {*before.clusters}):
        return present
    return next((part for part in (largest, *candidates) if _is_failing(part)), largest)


def _is_failing(part: Part) -> bool:
    binding = part.plan.binding
    fails_over = runs_pods(binding) and binding.policy_spec.failover.application is not None
    return fails_over and any(copy.failing for copy in part.plan.summary.copies)
