"""The `pending` entries for copies that are not healthy."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..._api.editing import without
from ..._api.objects import Object
from ..._engine import Pending
from ..._planning.features.jobs import awaited_problem
from ..._planning.state.member_status import MemberStatus
from ..._planning.workload.plan import Plan


def unhealthy_copies(plan: Plan) -> Iterator[Pending]:
    """For the copies that are applied; the others are pending already."""
    subject = without(plan.binding.resource, "uid")
    for copy in plan.summary.copies:
        if copy.applied and copy.cluster not in plan.bound.rollout_state.behind:
            yield from health_pending(next(iter(plan.workload.works[copy.cluster].manifests), subject), copy, subject)


def health_pending(manifest: Object, copy: MemberStatus, subject: Object) -> Iterator[Pending]:
    if problem := awaited_problem(manifest, copy.without_causes):
        yield Pending("NotHealthy", problem, copy.cluster, subject, causes=copy.causes)


def ending_the_wait(unmet: Iterable[Pending]) -> list[Pending]:
    """For a wait that one failure has decided, whatever else is still under way."""
    return [replace(entry, terminal=True) for entry in unmet]
