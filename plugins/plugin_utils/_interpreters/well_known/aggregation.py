"""Refines the default merge of the members' statuses by a kind's description."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ..._api.editing import with_value
from ..._api.kinds.works import Health
from ..._api.objects import Object, dig
from ..interpreter import StatusItem
from .description import KindRules, StatusPhase
from .paths import Place, find, first, locate


def refined(merged: Object, kind: KindRules, items: Sequence[StatusItem]) -> Object:
    ranked = sorted((item for item in items if item.status), key=lambda item: _rank(item, kind.phase))
    statuses = [item.status or {} for item in ranked]
    if not statuses:
        return merged
    is_complete = len(statuses) == len(items)
    in_order = [item.status for item in sorted(ranked, key=lambda item: item.cluster)]
    for place, value in (
        *_sampled(kind, statuses, merged),
        *_phase(kind.phase, statuses[0], is_complete=is_complete),
        *_sums(kind, statuses),
        *_times(kind, statuses, members=len(items)),
        *(((name,), entries) for name in kind.joined if (entries := _distinct(find(in_order, f"*.{name}.*")))),
    ):
        merged = with_value(merged, place, value)
    return merged


def _rank(item: StatusItem, phase: StatusPhase | None) -> tuple[int, bool, str]:
    """The member that is worst off comes first."""
    progress = 0
    if phase:
        value = first(item.status, phase.at)
        progress = -2 if value in phase.failed else phase.healthy.index(value) if value in phase.healthy else -1
    return progress, item.health == Health.HEALTHY.value, item.cluster


def _sampled(kind: KindRules, statuses: list[Object], merged: Object) -> Iterator[tuple[Place, Any]]:
    for name in kind.sampled:
        if values := [status[name] for status in statuses if name in status]:
            # Merged conditions say more than one member's.
            yield (name,), merged.get(name, values[0]) if name == "conditions" else values[0]


def _phase(phase: StatusPhase | None, worst: Object, *, is_complete: bool) -> Iterator[tuple[Place, Any]]:
    if phase is None:
        return
    value = first(worst, phase.at)
    if value and (is_complete or value not in phase.healthy):
        yield from (*locate(worst, phase.at), *locate(worst, phase.message))
    elif phase.pending and not is_complete:
        yield tuple(phase.at.split(".")), phase.pending


def _sums(kind: KindRules, statuses: list[Object]) -> Iterator[tuple[Place, int]]:
    sums: Counter[Place] = Counter()
    for path in kind.sums:
        for status in statuses:
            sums.update({place: count for place, count in locate(status, path) if isinstance(count, int)})
    yield from sums.items()


def _times(kind: KindRules, statuses: list[Object], members: int) -> Iterator[tuple[Place, str]]:
    for names, pick, needed in ((kind.earliest, min, 1), (kind.latest, max, 1), (kind.ended, max, members)):
        for name in names:
            times = [time for status in statuses if isinstance(time := dig(status, name), str)]
            if len(times) >= needed:
                yield (name,), pick(times)


def _distinct(entries: list[Any]) -> list[Any]:
    return [entry for position, entry in enumerate(entries) if entry not in entries[:position]]
