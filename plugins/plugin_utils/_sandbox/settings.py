"""A sandbox cluster's stored settings, and a request to change them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from .._api.errors import InvalidInput
from .._api.quantities import parse_quantity

DEFAULT_VERSION = "1.34"
DEFAULT_CAPACITY = {"cpu": "16", "memory": "64Gi", "ephemeral-storage": "100Gi", "pods": "250"}
MAX_NODES = 1000

# Names and versions become folder names.
_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,46}[a-z0-9])?")
_VERSION = re.compile(r"1\.\d{2}(\.\d{1,2})?")


class Role(StrEnum):
    """What a cluster is for, which decides the programs that it runs. A bare one has only etcd and an API server."""

    HUB = "hub"
    MEMBER = "member"
    BARE = "bare"


class ClusterState(StrEnum):
    """The state that a task asks a cluster to be in."""

    STARTED = "started"
    STOPPED = "stopped"
    WIPED = "wiped"
    ABSENT = "absent"


@dataclass(frozen=True)
class ClusterSettings:
    """The settings in a cluster's folder. `binaries` is the user's own folder, and takes the place of the version."""

    port: int
    role: Role = Role.MEMBER
    kubernetes_version: str = DEFAULT_VERSION
    binaries: str | None = None
    audit_log: bool = False
    sealed: bool | None = True  # None in a folder from before there was a seal: it is sealed at the next run.
    nodes: int = 2
    node_capacity: Mapping[str, str] = field(default_factory=lambda: DEFAULT_CAPACITY)

    def needs_restart_for(self, other: ClusterSettings) -> bool:
        return replace(self, nodes=other.nodes, node_capacity=other.node_capacity) != other


@dataclass(frozen=True)
class ClusterRequest:
    """What a task asks of a cluster. A setting left at None stays as it is."""

    name: str
    state: ClusterState = ClusterState.STARTED
    role: Role | None = None
    kubernetes_version: str | None = None
    binaries: str | None = None
    audit_log: bool | None = None
    sealed: bool | None = None
    nodes: int | None = None
    node_capacity: Mapping[str, str] | None = None
    save_snapshot: str | None = None
    restore_snapshot: str | None = None

    def __post_init__(self) -> None:
        for name in (self.name, self.save_snapshot, self.restore_snapshot):
            if name is not None and not _NAME.fullmatch(name):
                raise self.refusal(f"{name!r} is not a usable name; use up to 48 lower-case letters, digits and dashes")
        if self.kubernetes_version is not None and not _VERSION.fullmatch(self.kubernetes_version):
            raise self.refusal(
                f"{self.kubernetes_version!r} is not a version; write it in quotes, as '1.30' or '1.34.3'"
            )
        if self.kubernetes_version and self.binaries:
            raise self.refusal("it has both kubernetes_version and binaries; choose one")
        if self.nodes is not None and not 0 <= self.nodes <= MAX_NODES:
            raise self.refusal(f"nodes must be between 0 and {MAX_NODES}")
        if self.restore_snapshot and self.state is ClusterState.WIPED:
            raise self.refusal("it cannot be both wiped and restored; choose one")
        if (self.save_snapshot or self.restore_snapshot) and self.state is ClusterState.ABSENT:
            raise self.refusal("its snapshots are removed with it; use the state stopped to keep them")
        for resource, amount in (self.node_capacity or {}).items():
            try:
                if parse_quantity(amount) < 0:
                    raise InvalidInput(f"{amount} is negative")
            except InvalidInput as error:
                raise self.refusal(f"node_capacity.{resource}: {error}") from error

    def applied_to(self, settings: ClusterSettings) -> ClusterSettings:
        role = self.role or settings.role
        if role is not Role.MEMBER and (self.nodes or self.node_capacity):
            raise self.refusal(f"only a member has nodes, and its role is {role}; leave out nodes and node_capacity")
        capacity = settings.node_capacity if self.node_capacity is None else {**DEFAULT_CAPACITY, **self.node_capacity}
        return ClusterSettings(
            port=settings.port,
            role=role,
            kubernetes_version=self.kubernetes_version or settings.kubernetes_version,
            binaries=self.binaries or (None if self.kubernetes_version else settings.binaries),
            audit_log=settings.audit_log if self.audit_log is None else self.audit_log,
            sealed=settings.sealed is not False if self.sealed is None else self.sealed,
            nodes=settings.nodes if self.nodes is None else self.nodes,
            node_capacity=capacity,
        )

    def refusal(self, reason: str) -> InvalidInput:
        return InvalidInput(f"Sandbox cluster {self.name}: {reason}.")
