"""Groups the causes of all troubled copies, so that one fault across the fleet reads as one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..._api.kinds.causes import Cause
from ..._api.objects import Object
from .member_checks import ObservedCopy

_NAMED = 3


def cause_entries(copies: Iterable[ObservedCopy]) -> list[Object]:
    """The most widespread first."""
    groups: dict[tuple[object, ...], list[tuple[ObservedCopy, Cause]]] = defaultdict(list)
    for copy in copies:
        for cause in copy.report.causes if copy.report else ():
            groups[cause.identity].append((copy, cause))
    return [_entry(group) for group in sorted(groups.values(), key=len, reverse=True)]


def _entry(group: Sequence[tuple[ObservedCopy, Cause]]) -> Object:
    subjects = {copy.subject.key: copy.subject for copy, _cause in group}
    _copy, first = group[0]
    return {
        "reason": first.reason,
        "message": str(first).removeprefix(first.reason).lstrip(": "),
        "pods": sum(cause.pods for _copy, cause in group),
        "clusters": sorted({copy.cluster for copy, _cause in group}),
        "objects": [subjects[key].to_json() for key in sorted(subjects)[:_NAMED]],
        "object_count": len(subjects),
    }
