"""Cuts outage drills down to what a report can show: counts, and a few workloads for each reason."""

from collections import defaultdict
from collections.abc import Iterable

from ..._api.field_errors import first_of
from ..._api.objects import Object, ObjectKey
from ..simulation.drill import Drill, Drills, Fate, Impact

_NAMED = 3


def outage_entries(drills: Iterable[Drills]) -> list[Object]:
    """Worst first."""
    entries = [_entry(each.scope, drill) for each in drills for drill in each.results]
    return sorted(entries, key=lambda entry: (-entry["stranded_count"], -entry["full_count"], -entry["degraded_count"]))


def _entry(scope: str, drill: Drill) -> Object:
    return {
        "scope": scope,
        "name": drill.name,
        "down": list(drill.down),
        **{f"{fate}_count": len(drill.that_are(fate)) for fate in Fate},
        "reasons": [entry for fate in (Fate.STRANDED, Fate.DEGRADED) for entry in _by_reason(drill.that_are(fate))],
        "full": [member.to_json() for member in drill.full[:_NAMED]],
        "full_count": len(drill.full),
    }


def _by_reason(impacts: Iterable[Impact]) -> list[Object]:
    groups: dict[str, list[Impact]] = defaultdict(list)
    messages: dict[str, str] = {}
    for impact in impacts:
        if impact.hindrance:
            groups[impact.hindrance.reason].append(impact)
            messages.setdefault(impact.hindrance.reason, impact.hindrance.message)
    return [
        {
            "fate": group[0].fate.value,
            "reason": reason,
            "message": messages[reason],
            "workloads": first_of([ObjectKey.from_reference(impact.template) for impact in group], _NAMED),
        }
        for reason, group in groups.items()
    ]
