"""The rights that an application's release or removal needs, up to the deletion of what it prunes."""

from collections.abc import Iterator

from ..._api.kinds.applications import Application
from ..._api.resources import APPLICATION
from ..admission.rights import Right
from ..workload.rights import right_to, rights_to_store
from .departures import Departures, read_entries
from .release import ReleasePlan
from .removal import RemovalPlan


async def rights_to_release(release: ReleasePlan) -> list[Right]:
    verbs = ("patch",) if release.stored.stored else ("create", "patch")
    own = _on_record(release.stored, *verbs) if release.is_needed else ()
    return [*own, *rights_to_store(release.apply_plan), *await _rights_to_depart(release.departures)]


async def rights_to_remove(removal: RemovalPlan) -> list[Right]:
    on_policies = removal.deselection.rights() if removal.deselection else ()
    return [*_on_record(removal.stored, "patch", "delete"), *on_policies, *await _rights_to_depart(removal.departures)]


def _on_record(application: Application, *verbs: str) -> Iterator[Right]:
    return (Right(verb, APPLICATION, *application.name) for verb in verbs)


async def _rights_to_depart(departures: Departures) -> list[Right]:
    retired = await read_entries(departures.claims, departures.retired)
    return [
        *(right_to("patch", each.resource, each.body) for each, _heirs in departures.passed_on),
        *(right_to("delete", each.resource, each.body) for each in retired.values()),
    ]
