"""Keeps an application's objects on the same members, also through a failover."""

from dataclasses import replace

from ...._api.conditions import Condition, ConditionType
from ...._api.editing import updated
from ...._api.kinds.applications import entry_name
from ...._api.kinds.bindings import Binding, Eviction
from ...._api.kinds.placement import AffinityGroup, Placement
from ...._api.kinds.policy_spec import PurgeMode
from ...._api.times import format_time
from ..scheduling import Scheduler
from .membership import PRUNED, ApplicationMembership, runs_pods


def chooses_members(placement: Placement) -> bool:
    """Whether two objects under it could end up apart, by each making its own choice."""
    return bool(placement.spread) or len(placement.groups) > 1 or any(group.overflow for group in placement.groups)


def within_application(
    scheduler: Scheduler, binding: Binding, membership: ApplicationMembership
) -> Scheduler | Condition:
    """Its scheduler, or why it is not to be scheduled."""
    application, state, fleet = membership.application, membership.state, scheduler.snapshot.clusters.keys()
    if application is None:
        return Condition(ConditionType.SCHEDULED, False, "NotInApplication", membership.why_unlisted)
    if membership.is_obsolete:
        return Condition(ConditionType.SCHEDULED, True, PRUNED, f"it has left {application.key}")
    unplaced = Condition(ConditionType.SCHEDULED, None, "Waiting", f"it waits until {application.key} is placed")
    # A task that was killed may have changed the policies of only some objects.
    if not application.is_released and binding.placed_for not in ("", binding.policy_spec.placement_digest):
        return unplaced
    # A copy that is there already stays placed until it is pruned.
    free = (
        name for name in fleet if name not in scheduler.workload.works or membership.hands_over_share(name, binding)
    )
    elsewhere = (name for name in free if not membership.is_meant_for(name))
    barred = dict.fromkeys(elsewhere, "the object is limited to other members")
    rolling_out = frozenset(state.progress.running) if state else frozenset()
    scheduler = updated(scheduler, barred=barred, rolling_out=rolling_out)
    if not application.together:
        return scheduler
    if state is None:
        return unplaced if chooses_members(scheduler.placement) else scheduler
    location = state.location
    needed = set() if binding.replicas is not None else set(location.occupied)
    barred = barred | dict.fromkeys(set(location.failed) - needed, "its application failed there")
    if not chooses_members(scheduler.placement) or location.leader == entry_name(binding.key):
        return updated(scheduler, barred=barred)
    if not location.clusters:
        return unplaced
    barred |= dict.fromkeys(fleet - {*location.clusters} - needed, "its application is not there")
    anywhere = replace(scheduler.placement, groups=(AffinityGroup(),), spread=())
    return replace(scheduler, placement=anywhere, barred=barred, follows=True)


def leaving_gracefully(before: Binding, after: Binding, scheduler: Scheduler) -> Binding:
    """Pods that only follow their application still stay until their successors are healthy."""
    evicted = {task.cluster for task in after.evictions}
    left = (before.clusters.keys() & scheduler.barred.keys() & scheduler.workload.works.keys()) - after.clusters.keys()
    if not runs_pods(after) or after.policy_spec.failover.forbids_overlap:
        return after
    tasks = [
        Eviction(
            cluster=name,
            purge_mode=PurgeMode.GRACEFULLY,
            reason="ApplicationMoved",
            message=scheduler.barred[name],
            started=format_time(scheduler.snapshot.now),
            replicas=before.clusters[name],
        )
        for name in sorted(left - evicted)
    ]
    return updated(after, evictions=(*after.evictions, *tasks))
