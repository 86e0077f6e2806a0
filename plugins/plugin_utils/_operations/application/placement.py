"""Lets one generated policy place all of an application's objects that it can."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..._api.kinds.applications import ApplicationName
from ..._api.objects import Object, ObjectKey
from ..._api.patches import same
from ..._api.validation.own_kinds import with_defaults
from ..._planning.selection.generated_policy import (
    InlinePlacement,
    can_share,
    is_generated,
    policy_resource,
    shared_policy,
    templates_named_in,
)
from ..admission.checks import ApplyItem
from ..admission.dry_run import PlannedWrite
from ..workload.apply import GENERATED, ApplyPlan
from ..workload.deselection import Deselection, read_shared_policy


async def with_shared_policy(
    apply_plan: ApplyPlan, name: ApplicationName, placement: InlinePlacement | None, dropped: Collection[ObjectKey]
) -> ApplyPlan:
    """`dropped` have left the source and are still on the hub. They stay placed as they were."""
    stored = await read_shared_policy(apply_plan.storage.hub, name)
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
                _as_one(merged, name, stored),
            ],
            superseded=[
                *apply_plan.superseded,
                *(each.before for each in merged if each.before and is_generated(each.before)),
            ],
        )
    if stored is None:
        return apply_plan
    # A policy that is written anew drops the others by itself.
    held = () if placement else {write.item.key for write in apply_plan.writes} - apply_plan.placed
    leaving = () if merged else templates_named_in(stored).keys() - held
    return replace(apply_plan, deselections=[*apply_plan.deselections, Deselection.of(stored, leaving, dropped)])


def _as_one(policies: Sequence[PlannedWrite], name: ApplicationName, stored: Object | None) -> PlannedWrite:
    item = ApplyItem(GENERATED, policy_resource(name.key), shared_policy(name, [each.item.body for each in policies]))
    wanted = with_defaults(item.body)
    return PlannedWrite(item, stored, stored if stored and same(stored["spec"], wanted["spec"]) else wanted)
