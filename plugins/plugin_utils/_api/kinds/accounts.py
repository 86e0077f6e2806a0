"""What a binding's status tells a reader who may see no Work, under `status.flotilla.account`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from ..errors import MISREAD
from ..names import STATUS_REQUEST_ANNOTATION
from ..objects import Object, dig
from ..times import parse_time
from .bindings import Binding
from .stored_fields import read_fields, stored_as, write_fields

ACCOUNT = "account"


def status_request(binding: Object | None) -> str:
    """The token with which a task has last asked for a fresh status."""
    return str(dig(binding, "metadata", "annotations", STATUS_REQUEST_ANNOTATION, default=""))


def has_open_request(binding: Binding) -> bool:
    answered: str = dig(binding.stored, "status", "flotilla", ACCOUNT, "request", default="")
    return status_request(binding.stored) != answered


@dataclass(frozen=True, slots=True)
class WorkOutline:
    """A Work without its manifest, which cluster-wide overrides may have given secrets."""

    revision: str = stored_as("revision", "")
    replicas: int | None = stored_as("replicas", None)
    is_outdated: bool = stored_as("outdated", False)
    """It was made from an earlier version of the template."""
    applied: bool | None = stored_as("applied", None)
    """None until the member has tried it."""
    reason: str = stored_as("reason", "")
    """Why it is not applied."""
    exists: bool = stored_as("exists", False)
    """Though it is not applied, the member holds some version."""
    finished: bool = stored_as("finished", False)
    health_since: str = stored_as("healthSince", "")
    withdrawal: str = stored_as("withdrawal", "")
    successors: tuple[str, ...] = stored_as("successors", ())
    evicted: bool = stored_as("evicted", False)


@dataclass(frozen=True, slots=True)
class Account:
    """The reconciler's account of one workload: what it planned from, what it sent, and how fresh the status is."""

    inputs: Mapping[str, str] = stored_as("inputs", {})
    """The versions of the template, its policy and its namespace's overrides."""
    revision: str = stored_as("revision", "")
    """Of the present template. Nobody can work it out who cannot read all its overrides."""
    held: tuple[str, ...] = stored_as("held", ())
    """The targets that its application holds back."""
    obstructed: tuple[str, ...] = stored_as("obstructed", ())
    """The targets that cannot be sent the present template for another reason."""
    request: str = stored_as("request", "")
    """The last request for a fresh status."""
    requested_at: str = stored_as("requestedAt", "")
    unseen: tuple[str, ...] = stored_as("unseen", ())
    """The ready members whose status is older than that, or which have yet to try their Work."""
    works: Mapping[str, WorkOutline] = field(default_factory=dict)

    @classmethod
    def of(cls, binding: Binding) -> Self:
        """One that cannot be read counts as none, and the reconciler then writes another."""
        stored = dig(binding.stored, "status", "flotilla", ACCOUNT, default={})
        try:
            works = stored.get("works", {}).items()
            parse_time(stored.get("requestedAt"))
            outlines = {name: WorkOutline(**read_fields(WorkOutline, each)) for name, each in works}
            return cls(works=outlines, **read_fields(cls, stored))
        except MISREAD:
            return cls()

    @property
    def unprobed(self) -> frozenset[str]:
        """Those of `unseen` that have tried their Work, so that a probe is all that is missing."""
        return frozenset(name for name in self.unseen if name in self.works and self.works[name].applied is not None)

    def to_json(self) -> Object:
        return write_fields(self, works={name: write_fields(work) for name, work in self.works.items()})
