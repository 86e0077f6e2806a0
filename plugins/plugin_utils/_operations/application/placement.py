"""Takes out of an application's shared policy what its task no longer places with it."""

from dataclasses import replace

from ..._api.kinds.applications import Entry
from ..._planning.selection.generated_policy import InlinePlacement, policy_key, templates_named_in
from ..workload.apply import ApplyPlan
from ..workload.deselection import Deselection, read_shared_policy
from .departures import Departures, read_entries


async def with_own_deselection(
    apply_plan: ApplyPlan, placement: InlinePlacement | None, departures: Departures
) -> ApplyPlan:
    """What has left the source and is still on the hub stays placed as it was."""
    hub, name = departures.claims.hub, departures.claims.name
    given = {write.item.key: write for write in apply_plan.writes}
    rewrite = given.get(policy_key(name.key))
    stored = rewrite.before if rewrite else await read_shared_policy(hub, name)
    if stored is None:
        return apply_plan
    known = given.keys() | departures.existing
    # After the Application was deleted by hand, the policy names objects that the new one has never listed.
    others = [Entry(each) for key, each in templates_named_in(stored).items() if key not in known]
    dropped = {*departures.existing, *await read_entries(departures.claims, others)}
    held = () if placement else given.keys() - apply_plan.placed
    # A policy that is written anew drops the others by itself.
    leaving = () if rewrite else templates_named_in(stored).keys() - held
    return replace(apply_plan, deselections=[*apply_plan.deselections, Deselection.of(stored, leaving, dropped)])
