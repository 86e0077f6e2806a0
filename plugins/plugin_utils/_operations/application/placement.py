"""Lets one generated policy place all of an application's objects that it can."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from ..._api.kinds.applications import ApplicationName, Entry
from ..._api.objects import Object
from ..._api.patches import same
from ..._api.validation.own_kinds import with_defaults
from ..._kube.client import Client
from ..._kube.errors import Forbidden
from ..._planning.selection.generated_policy import (
    InlinePlacement,
    can_share,
    is_generated,
    policy_resource,
    shared_policy,
    templates_named_in,
)
from ..admission.checks import ApplyItem
from ..admission.dry_run import PlannedWrite, dry_run_item
from ..workload.apply import GENERATED, ApplyPlan
from ..workload.deselection import Deselection, read_shared_policy
from .departures import Departures, read_entries


async def with_shared_policy(
    apply_plan: ApplyPlan, placement: InlinePlacement | None, departures: Departures
) -> ApplyPlan:
    """What has left the source and is still on the hub stays placed as it was."""
    hub, name = departures.claims.hub, departures.claims.name
    stored = await read_shared_policy(hub, name)
    spec = placement.policy_spec if placement else {}
    merged = [
        write
        for write in apply_plan.writes
        if write.item.source == GENERATED and can_share(write.item.body, name, spec)
    ]
    if merged:
        keys = {write.item.key for write in merged}
        apply_plan = replace(
            apply_plan,
            writes=[
                *(write for write in apply_plan.writes if write.item.key not in keys),
                await _as_one(hub, merged, name, stored),
            ],
            superseded=[
                *apply_plan.superseded,
                *(each.before for each in merged if each.before and is_generated(each.before)),
            ],
        )
    if stored is None:
        return apply_plan
    given = {write.item.key for write in apply_plan.writes}
    known = given | departures.existing
    # After the Application was deleted by hand, the policy names objects that the new one has never listed.
    others = [Entry(each) for key, each in templates_named_in(stored).items() if key not in known]
    dropped = {*departures.existing, *await read_entries(departures.claims, others)}
    # A policy that is written anew drops the others by itself.
    held = () if placement else given - apply_plan.placed
    leaving = () if merged else templates_named_in(stored).keys() - held
    return replace(apply_plan, deselections=[*apply_plan.deselections, Deselection.of(stored, leaving, dropped)])


async def _as_one(
    hub: Client, policies: Sequence[PlannedWrite], name: ApplicationName, stored: Object | None
) -> PlannedWrite:
    item = ApplyItem(GENERATED, policy_resource(name.key), shared_policy(name, [each.item.body for each in policies]))
    wanted = with_defaults(item.body)
    if stored and same(stored["spec"], wanted["spec"]):
        wanted = stored
    elif stored:  # A field that another tool has set stays, so only the hub can tell what changes.
        with contextlib.suppress(Forbidden):  # The check of rights names all that is missing.
            wanted = await dry_run_item(hub, item)
    return PlannedWrite(item, stored, wanted)
