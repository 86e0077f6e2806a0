"""Typed views of the drift settings: a policy's `spec.flotilla.drift`, and the pause annotation on one object."""

import re
from dataclasses import dataclass
from typing import Self

from .. import names
from ..objects import Object, annotations_of
from ..patches import sparse
from ..times import format_time, parse_time

# Reasons for a Work's `Applied` to be false.
CONTESTED = "Contested"
DRIFTED = "Drifted"
PAUSED = "Paused"

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")


@dataclass(frozen=True, slots=True)
class DriftPolicy:
    """A policy's `spec.flotilla.drift`: whether edits on a member are repaired, and which fields are ignored."""

    repairs: bool = True
    ignored: tuple[str, ...] = ()
    """JSON pointers, in which `*` is any key or index."""

    @classmethod
    def parse(cls, obj: Object | None) -> Self:
        obj = obj or {}
        return cls(obj.get("policy") != "Report", tuple(obj.get("ignorePaths") or ()))

    def to_json(self) -> Object:
        return sparse({"policy": None if self.repairs else "Report", "ignorePaths": list(self.ignored)})


@dataclass(frozen=True, slots=True)
class Pause:
    """The annotation on a member's object that pauses drift repair until a given time."""

    until: float | None
    """None where the annotation is not a time. That pauses nothing, or a typo could pause for ever."""

    @classmethod
    def on(cls, live: Object, now: float) -> Self | None:
        """None also once it has ended."""
        text = annotations_of(live).get(names.PAUSE_ANNOTATION)
        if text is None:
            return None
        until = _whole_seconds(text)
        return cls(until) if until is None or until > now else None

    @classmethod
    def parse(cls, obj: Object) -> Self:
        return cls(parse_time(obj.get("until")))

    def to_json(self) -> Object:
        return {"invalid": True} if self.until is None else {"until": format_time(self.until)}

    def holds_at(self, now: float) -> bool:
        return self.until is not None and now < self.until

    def __str__(self) -> str:
        if self.until is None:
            return f"it is not paused: {names.PAUSE_ANNOTATION} must be a time, such as 2026-01-31T12:00:00Z"
        return f"it is paused on the member until {format_time(self.until)}"


def _whole_seconds(text: str) -> float | None:
    try:
        time = parse_time(text) if _RFC_3339.fullmatch(text) else None
        return None if time is None else parse_time(format_time(time))
    except (OverflowError, ValueError):
        return None
