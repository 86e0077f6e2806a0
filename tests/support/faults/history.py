"""What the observer knows: each state of each object that it saw, and what the test says that it did.

All times are this machine's. A state is seen some time after it began, so `seen` and `until` are upper bounds.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

HUB = "hub"


class Key(NamedTuple):
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj):
        return cls(obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"])

    def __str__(self):
        return f"{self.kind} {self.name}"


def version_of(obj):
    """The test gives every edit an image or a value of its own, so a copy shows which edit it stems from."""
    if obj["kind"] in ("Deployment", "Job"):
        return obj["spec"]["template"]["spec"]["containers"][0]["image"]
    return (obj.get("data") or obj.get("spec") or {}).get("a", "")


def seconds_of(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


@dataclass(eq=False)
class State:
    server: str
    obj: dict
    seen: float
    gone: bool = False
    """Deleted, or being deleted."""
    listed: bool = False
    """Found by a list and not by a watch, so it may have begun long before it was seen."""
    until: float = math.inf
    previous: State | None = field(default=None, repr=False)

    def __post_init__(self):
        metadata = self.obj["metadata"]
        self.key, self.version = Key.of(self.obj), version_of(self.obj)
        self.uid, self.generation = metadata["uid"], metadata.get("generation")
        # Rounded down to a second by the server, so it is a lower bound.
        self.created = seconds_of(metadata["creationTimestamp"])
        self.spec, self.status = self.obj.get("spec", {}), self.obj.get("status") or {}

    @property
    def is_new(self):
        return self.previous is None or self.previous.uid != self.uid

    @property
    def is_removal(self):
        return self.gone and (self.is_new or not self.previous.gone)

    def condition(self, name):
        """The condition, if it is true."""
        conditions = self.status.get("conditions", ())
        return next((each for each in conditions if (each["type"], each["status"]) == (name, "True")), None)


@dataclass
class Span:
    began: float
    ended: float = math.inf


@dataclass(frozen=True)
class Wait:
    """A task with `wait: true` that succeeded."""

    key: Key
    version: str
    members: tuple[str, ...]
    began: float


class History:
    def __init__(self, members):
        self.members = tuple(members)
        self.steady = {}
        """For each workload of the test, the members on which it has been wanted ever since all was last in order."""
        self.dependencies = set()
        self.successors = {}
        """The Deployments that take each other's place in an application, with the release that brought each."""
        self.superseded = {}
        """Those of them that have left its source."""
        self.preserved = set()
        self.foreign = set()
        """Each as (member, key)."""
        self.outages = defaultdict(list)
        """By member, the spans throughout which no engine could reach it."""
        self.runs = []
        """A span that covers the life of each process with an engine in it."""
        self.delete_requests = defaultdict(list)
        """By member and name, when each arrived."""
        self._states = defaultdict(list)

    def add(self, state):
        states = self._states[state.server, state.key]
        if states:
            state.previous, states[-1].until = states[-1], state.seen
        states.append(state)
        return state

    def states(self, server, key):
        return self._states.get((server, key), [])

    def copies(self, member, key):
        """The states in which the member held a copy."""
        return [] if (member, key) in self.foreign else [each for each in self.states(member, key) if not each.gone]

    def all_states(self):
        return [state for states in self._states.values() for state in states]
