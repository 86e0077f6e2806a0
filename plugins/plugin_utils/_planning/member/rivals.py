"""Backs off from a repair that keeps being undone, and names who undoes it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..._api.field_errors import listing
from ..._api.managed_fields import FieldSet, field_entries
from ..._api.objects import Object, ObjectKey
from ..._api.ownership import applied_fields, is_our_apply
from .diff import Difference

DELETED = ""
"""Stands for the path of a copy that is gone altogether."""

_PROMPT_REPAIRS = 4
_INITIAL_DELAY_SECONDS = 10.0
_MAX_DELAY_SECONDS = 300.0
# A repair that has lasted this long was not undone: what follows is a new edit.
_LASTING_SECONDS = 600.0


@dataclass(slots=True)
class _Repairs:
    digest: str
    last: float
    by_path: Counter[str] = field(default_factory=Counter)


class RepairBackoff:
    """For one member. It lives in memory, since to forget it costs only a few repairs."""

    def __init__(self) -> None:
        self._repairs: dict[ObjectKey, _Repairs] = {}

    def delay(self, key: ObjectKey, digest: str, paths: Sequence[str], now: float) -> float:
        """How long this repair has to wait. A new manifest, or drift at a new path, waits for nothing."""
        repairs = self._recent(key, digest, now)
        excess = min((repairs.by_path[path] for path in paths), default=0) - _PROMPT_REPAIRS
        if excess < 0:
            return 0
        return max(repairs.last + min(_INITIAL_DELAY_SECONDS * 2.0 ** min(excess, 16), _MAX_DELAY_SECONDS) - now, 0)

    def knows(self, key: ObjectKey, digest: str) -> bool:
        return key in self._repairs and self._repairs[key].digest == digest

    def record(self, key: ObjectKey, digest: str, paths: Sequence[str], now: float) -> None:
        repairs = self._recent(key, digest, now)
        repairs.by_path.update(paths)
        repairs.last = now
        # The oldest come first.
        self._repairs.pop(key, None)
        self._repairs[key] = repairs
        while now - self._repairs[oldest := next(iter(self._repairs))].last > _LASTING_SECONDS:
            del self._repairs[oldest]

    def _recent(self, key: ObjectKey, digest: str, now: float) -> _Repairs:
        known = self._repairs.get(key)
        is_recent = known and known.digest == digest and now - known.last <= _LASTING_SECONDS
        return known if known and is_recent else _Repairs(digest, now)


def describe_rivalry(sent: Object, live: Object | None, differences: Sequence[Difference]) -> str:
    """`live` must have all of its `managedFields`."""
    if live is None:
        return "something on the member keeps deleting it, so it is made again ever less often. Find and stop that"
    paths = listing([difference.path for difference in differences])
    pointers = ", ".join(dict.fromkeys(difference.pointer for difference in differences))
    managers = _rival_managers(sent, live)
    rival = f"the field manager {listing(managers)}" if managers else "something on the member"
    return (
        f"{rival} keeps changing {paths}, so it is repaired ever less often. "
        f"Stop that, or leave it to the member with drift.ignorePaths: [{pointers}] under spec.flotilla in its policy"
    )


def _rival_managers(sent: Object, live: Object) -> list[str]:
    """Whoever changes a field becomes its owner. To remove one leaves no trace."""
    others = (entry for entry in field_entries(live) if not is_our_apply(entry))
    ours = applied_fields(live)
    return sorted({entry.get("manager", "") for entry in others if FieldSet.of(entry).restricted_to(sent) - ours})
