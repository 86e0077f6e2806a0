"""An audit finding: one thing that is stale, stuck or left behind."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from ..._api.objects import Object, ObjectKey
from ..member.diff import Difference


class FindingType(StrEnum):
    """The types of finding, in report order: first what hides other findings, and last what harms nothing yet."""

    UNREACHABLE = "Unreachable"
    REJECTED = "Rejected"
    MISSING = "Missing"
    DRIFTED = "Drifted"
    RESIDUAL = "Residual"
    STUCK_DELETION = "StuckDeletion"
    STUCK_BINDING = "StuckBinding"
    ORPHAN_WORK = "OrphanWork"
    STALE_STATUS = "StaleStatus"
    UNCLAIMED = "Unclaimed"


class StatusLink(StrEnum):
    """One of the places where a status is stored on its way from a member to a template."""

    CLUSTER = "cluster"
    WORK = "work"
    BINDING = "binding"
    TEMPLATE = "template"


@dataclass(frozen=True, slots=True)
class Subject:
    """A reference to the object that a finding is about."""

    api_version: str
    key: ObjectKey

    @classmethod
    def of(cls, obj: Object) -> Self:
        return cls(obj["apiVersion"], ObjectKey.of(obj))

    @classmethod
    def from_reference(cls, reference: Object) -> Self:
        return cls(reference["apiVersion"], ObjectKey.from_reference(reference))

    def to_json(self) -> Object:
        key = self.key
        return {"apiVersion": self.api_version, "kind": key.kind, "namespace": key.namespace or None, "name": key.name}


@dataclass(frozen=True, slots=True)
class Finding:
    """One entry of an audit's report."""

    type: FindingType
    cluster: str | None
    subject: Subject
    message: str
    link: StatusLink | None = None
    differences: tuple[Difference, ...] = ()
    self_healing: bool = False
    """Whether a reconcile should fix it."""

    @property
    def place(self) -> tuple[str | None, ObjectKey]:
        return self.cluster, self.subject.key

    @property
    def identity(self) -> tuple[int, ObjectKey, str, str]:
        """What it is about, whatever the details. Findings sort by it."""
        return _RANKS[self.type], self.subject.key, self.cluster or "", self.link or ""

    def to_json(self) -> Object:
        return {
            "type": self.type.value,
            "cluster": self.cluster,
            "object": self.subject.to_json(),
            "message": self.message,
            "link": self.link.value if self.link else None,
            "differences": [difference.to_json() for difference in self.differences],
        }

    def __str__(self) -> str:
        place = f" on {self.cluster}" if self.cluster and self.subject.key.name != self.cluster else ""
        return f"{self.type}: {self.subject.key}{place}: {self.message.removeprefix(f'{self.cluster}: ')}"


def still_standing(earlier: Sequence[Finding], now: Sequence[Finding]) -> list[Finding]:
    """Those of `now` that a reconciler cannot be busy with.

    What a run would put right must not have moved at all. The rest may differ in its details. An unread member
    excuses nothing: it counts itself, and so does what it shows once it can be read.
    """
    unmoved = {(found.identity, found.message): found for found in earlier}
    beyond_a_run = {found.identity for found in earlier if not found.self_healing}
    newly_read = _unread(earlier) - _unread(now)

    def stands(found: Finding) -> bool:
        if found.type is FindingType.UNREACHABLE or found.cluster in newly_read:
            return True
        if found.self_healing:
            return unmoved.get((found.identity, found.message)) == found
        return found.identity in beyond_a_run

    return list(filter(stands, now))


def _unread(findings: Sequence[Finding]) -> set[str | None]:
    return {found.cluster for found in findings if found.type is FindingType.UNREACHABLE}


_RANKS = {member: rank for rank, member in enumerate(FindingType)}
