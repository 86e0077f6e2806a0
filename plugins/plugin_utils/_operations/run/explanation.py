"""Words what is pending for a person: each thing once, with all the objects and members that it is true of."""

from collections.abc import Iterable

from ..._api.field_errors import counted, explain, listing
from ..._api.kinds.causes import Cause, with_causes
from ..._engine import Pending

_MAX_OBJECTS = 5
_MAX_CLUSTERS = 10


def explain_pending(entries: Iterable[Pending]) -> str:
    """A list for a message, followed by what the pods say."""
    entries = list(entries)
    states = explain([_state(group) for group in _alike(entries)])
    causes = _causes(entries)
    return f"{states}\nCauses:\n{explain(causes)}" if causes else states


def grouped_lines(entries: Iterable[Pending]) -> list[str]:
    """For warnings: a line for each state and its causes."""
    by_causes: dict[frozenset[object], list[Pending]] = {}
    for entry in entries:
        by_causes.setdefault(frozenset(_identities(entry)), []).append(entry)
    return [with_causes(_state(group), group[0].causes) for same in by_causes.values() for group in _alike(same)]


def first_line(entries: Iterable[Pending]) -> str:
    """What most needs attention, for a progress line; "" if nothing is pending."""
    groups = _alike(sorted(entries, key=lambda entry: not entry.causes))
    if not groups:
        return ""
    first, more = groups[0][0], f", and {len(groups) - 1} more" if groups[1:] else ""
    same = [entry for entry in groups[0] if _identities(entry) == _identities(first)]
    return with_causes(_state(same), first.causes) + more


def _identities(entry: Pending) -> set[object]:
    return {cause.identity for cause in entry.causes}


def _alike(entries: Iterable[Pending]) -> list[list[Pending]]:
    """Objects are named together only if they have the same message on the very same members."""
    by_object: dict[tuple[str, str, bool], list[Pending]] = {}
    for entry in entries:
        by_object.setdefault((entry.bare_message, entry.name, entry.cluster is None), []).append(entry)
    groups: dict[object, list[Pending]] = {}
    for (message, name, _everywhere), alike in by_object.items():
        groups.setdefault((message, bool(name), frozenset(entry.cluster for entry in alike)), []).extend(alike)
    return list(groups.values())


def _state(group: list[Pending]) -> str:
    return ": ".join(filter(None, (_place(group), group[0].bare_message)))


def _place(group: list[Pending]) -> str:
    objects = listing(list(dict.fromkeys(entry.name for entry in group if entry.name)), _MAX_OBJECTS)
    clusters = listing(sorted({entry.cluster for entry in group if entry.cluster}), _MAX_CLUSTERS)
    return " on ".join(filter(None, (objects, clusters)))


def _causes(entries: Iterable[Pending]) -> list[str]:
    groups: dict[object, dict[tuple[str, str | None], tuple[Pending, Cause]]] = {}
    for entry in entries:
        for cause in entry.causes:
            groups.setdefault(cause.identity, {})[entry.name, entry.cluster] = entry, cause
    return [_cause(list(group.values())) for group in groups.values()]


def _cause(group: list[tuple[Pending, Cause]]) -> str:
    example, cause = group[0]
    place, pods = _place([entry for entry, _cause in group]), sum(each.pods for _entry, each in group)
    if pods > 1:
        place = f"{counted(pods, 'pod')} of {place}, such as {cause.pod} on {example.cluster}"
    elif pods:
        place = f"pod {cause.pod} of {place}"
    return f"{cause} ({place}; since {min(each.since for _entry, each in group)})"
