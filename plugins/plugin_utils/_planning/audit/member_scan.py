"""The result of scanning a member: the objects with the hub's label, and the kinds that could not be listed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..._api.field_errors import listing
from ..._api.objects import GroupKind, Object, ObjectKey


@dataclass(frozen=True, slots=True)
class Agent:
    """A pull member's agent, as a source of evidence."""

    age: float | None
    """Of its last report on all its Works, in seconds."""
    max_age: float

    def is_recent(self, age: float | None) -> bool:
        return age is not None and age <= self.max_age


@dataclass(frozen=True, slots=True)
class MemberScan:
    objects: Mapping[ObjectKey, Object] = field(default_factory=dict)
    """Of every kind; most have only their metadata."""
    in_full: Mapping[tuple[str, ObjectKey], Object] = field(default_factory=dict)
    """Those of the kinds that were asked for in full, by `apiVersion` and key."""
    unread_kinds: Mapping[GroupKind, str] = field(default_factory=dict)
    unread_groups: frozenset[str] = frozenset()
    failure: str = ""
    """Why nothing at all was read."""
    was_tried: bool = True
    """A pull member is not, so its failure says nothing of whether it is up."""
    agent: Agent | None = None
    """Whose reports stand in for the scan of a pull member."""

    @property
    def was_listed(self) -> bool:
        return not (self.failure or self.agent)

    def shows(self, kind: GroupKind) -> bool:
        """Whether an object of this kind that is not here is not on the member either."""
        return self.was_listed and kind not in self.unread_kinds and kind.group not in self.unread_groups

    @property
    def scan_errors(self) -> str:
        """What could not be read, and why; "" if everything was."""
        parts = [self.failure] if self.failure else []
        if self.unread_groups:
            parts.append(f"the member cannot say what it serves in {', '.join(sorted(self.unread_groups))}")
        if kinds := sorted(self.unread_kinds):
            parts.append(f"{listing(kinds, 5)} could not be listed: {self.unread_kinds[kinds[0]]}")
        return "; ".join(parts)
