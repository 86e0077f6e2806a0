"""The terms in which the catalog describes a kind. Every string that locates something is a path of `paths`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from ..._api.objects import Object
from ..verdict import Verdict

Check: TypeAlias = Callable[[Object], Verdict | None]
"""Judges a member's object, or leaves that to the next check."""


@dataclass(frozen=True, slots=True)
class Pods:
    """Each group of like pods at a path: a component of a workload."""

    name: str
    """For a group with no `named_by` field. `{}` stands for its position."""
    at: str
    named_by: str = ""
    count: Callable[[Object, Object], int] | None = None
    """From the group and the object's spec. The default is the group's `replicas`, or else 1."""
    template: Callable[[Object, Object], Object] | None = None
    """Likewise. The default is the group's `template`."""
    always: bool = False
    """The operator runs these pods even where the object leaves the group out."""


@dataclass(frozen=True, slots=True)
class Ref:
    """Each reference at a path: a name, or a map with `name` and perhaps `kind` and `namespace`."""

    kind: str
    at: str
    api_version: str = "v1"
    implied: bool = True
    """Whether a reference that names no kind means this one."""


@dataclass(frozen=True, slots=True)
class Retained:
    """Fields that a member's controller writes into the entries of a list, and that an apply would undo."""

    at: str
    """The list, by fields alone."""
    key: str
    fields: tuple[str, ...]
    where: Callable[[Object, Object], bool]
    """Whether they are the member's, from the wanted entry and spec."""


@dataclass(frozen=True, slots=True)
class StatusPhase:
    """A status field that sums the object up. Any value that is not listed is progressing."""

    at: str
    healthy: tuple[str, ...]
    """The least advanced first, which is the one that the hub shows where members differ."""
    failed: tuple[str, ...] = ()
    message: str = "message"
    pending: str = ""
    """What the hub shows while a member is silent and none has failed."""
    otherwise: tuple[Check, ...] = ()
    """For a status without the field, as older versions of its controller write it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class KindRules:
    """What a kind has beyond the defaults. It holds for all of the kind's versions."""

    replicas: str | int | None = None
    """The field that is divided, or a fixed number."""
    templates: tuple[str, ...] = ()
    """Pod templates, whose dependencies count. The first that is found says what a replica needs."""
    components: tuple[Pods, ...] = ()
    refs: tuple[Ref, ...] = ()
    namespace: str = "metadata.namespace"
    """Where its dependencies are."""
    retained: tuple[Retained, ...] = ()

    # Health is the first answer of: `unwatched`, the generation, `checks`, `phase`, and the conventions.
    unwatched: tuple[Check, ...] = ()
    """States in which no controller looks at the object, so that its status may never catch up."""
    dated: bool = False
    """Its controller always sets `status.observedGeneration`, so a status without one is not yet of this object."""
    checks: tuple[Check, ...] = ()

    # These paths start at the status.
    phase: StatusPhase | None = None
    sums: tuple[str, ...] = ()
    earliest: tuple[str, ...] = ()
    latest: tuple[str, ...] = ()
    ended: tuple[str, ...] = ()
    """The latest time, once every member has one."""
    joined: tuple[str, ...] = ()
    """Lists, of which the hub shows all the members' entries."""
    sampled: tuple[str, ...] = ()
    """Taken whole from the member that is worst off: the schema refuses a status without them, or a part of them."""
