"""Typed views of a propagation policy's spec. The CRD schemas take their defaults from these classes."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Self

from ..editing import without
from ..objects import Object, dig, digest
from .drift import DriftPolicy
from .placement import Placement
from .rollouts import RolloutStrategy

DEFAULT_SCHEDULER = "default-scheduler"


class PurgeMode(StrEnum):
    """When the old copy goes: after the new one is healthy, before it starts, or when a person says so."""

    GRACEFULLY = "Gracefully"
    DIRECTLY = "Directly"
    NEVER = "Never"

    @classmethod
    def parse(cls, text: str | None) -> PurgeMode:
        """Karmada's older spellings are Graciously and Immediately."""
        if text in (cls.DIRECTLY, "Immediately"):
            return cls.DIRECTLY
        return cls.NEVER if text == cls.NEVER else cls.GRACEFULLY


@dataclass(frozen=True)
class FailoverRule:
    """`spec.failover.cluster` or `spec.failover.application`."""

    purge_mode: PurgeMode = PurgeMode.GRACEFULLY
    grace_seconds: int = 600
    toleration_seconds: int = 300
    preserved_state: tuple[tuple[str, str], ...] = ()
    """Each a label's key, and the JSONPath of its value in the old copy's status."""

    @classmethod
    def parse(cls, rule: Object) -> Self:
        preserved = dig(rule, "statePreservation", "rules", default=())
        return cls(
            purge_mode=PurgeMode.parse(rule.get("purgeMode")),
            grace_seconds=dig(rule, "gracePeriodSeconds", default=cls.grace_seconds),
            toleration_seconds=dig(rule, "decisionConditions", "tolerationSeconds", default=cls.toleration_seconds),
            preserved_state=tuple((each["aliasLabelName"], each["jsonPath"]) for each in preserved),
        )


@dataclass(frozen=True)
class FailoverPolicy:
    """A policy's `spec.failover`."""

    cluster: FailoverRule | None = None
    application: FailoverRule | None = None

    @property
    def forbids_overlap(self) -> bool:
        """Whether an old copy must be gone before a new one starts."""
        return any(rule and rule.purge_mode is PurgeMode.DIRECTLY for rule in (self.cluster, self.application))


@dataclass(frozen=True)
class FailbackPolicy:
    """A policy's `spec.flotilla.failback`: when a workload returns to the clusters that it prefers."""

    after_seconds: int = 300


@dataclass(frozen=True)
class DeschedulingPolicy:
    """A policy's `spec.flotilla.descheduling`: when replicas leave a member that cannot schedule them."""

    after_seconds: int = 300


@dataclass(frozen=True)
class UnclaimedPolicy:
    """Whether, and after what grace period, a template's copies are removed once no policy selects it."""

    removes: bool = False
    grace_seconds: int = 300


@dataclass(frozen=True)
class PolicySpec:
    """A propagation policy's spec. The binding keeps a copy, which outlives the policy.

    The raw fields are only for storing it again. Their typed values are parsed on first use, not on each watch event.
    """

    raw_placement: Object = field(default_factory=dict)
    raw_failover: Object = field(default_factory=dict)
    raw_extensions: Object = field(default_factory=dict)
    """The policy's `spec.flotilla`."""
    suspension: Object = field(default_factory=dict)
    propagate_deps: bool = False
    overwrite: bool = False
    preserve: bool = False
    scheduler: str = DEFAULT_SCHEDULER

    @classmethod
    def parse(cls, spec: Object, extensions: Object | None) -> Self:
        """From the spec of a policy or of a binding, which keep the extensions in different places."""
        return cls(
            raw_placement=spec.get("placement") or {},
            raw_failover=spec.get("failover") or {},
            raw_extensions=extensions or {},
            suspension=without(spec.get("suspension") or {}, "scheduling"),
            propagate_deps=bool(spec.get("propagateDeps") or spec.get("association")),
            overwrite=spec.get("conflictResolution") == "Overwrite",
            preserve=bool(spec.get("preserveResourcesOnDeletion")),
            scheduler=spec.get("schedulerName") or DEFAULT_SCHEDULER,
        )

    def to_json(self) -> Object:
        return {
            "placement": self.raw_placement,
            "failover": self.raw_failover,
            "suspension": self.suspension,
            "propagateDeps": self.propagate_deps or None,
            "conflictResolution": "Overwrite" if self.overwrite else "Abort",
            "preserveResourcesOnDeletion": self.preserve,
            "schedulerName": self.scheduler,
        }

    @cached_property
    def placement(self) -> Placement:
        return Placement.parse(self.raw_placement, self.raw_extensions)

    @cached_property
    def placement_digest(self) -> str:
        """Changes with whatever in the policy calls for a new placement."""
        bounds = self.raw_extensions.get("replicaBounds")
        return digest([self.raw_placement, bounds] if bounds else self.raw_placement)

    @cached_property
    def failover(self) -> FailoverPolicy:
        rules = (self.raw_failover.get(name) for name in ("cluster", "application"))
        return FailoverPolicy(*(None if rule is None else FailoverRule.parse(rule) for rule in rules))

    @cached_property
    def leaves_tainted_clusters(self) -> bool:
        timed = any(toleration.seconds is not None for toleration in self.placement.tolerations)
        return timed or self.failover.cluster is not None

    @cached_property
    def failback(self) -> FailbackPolicy | None:
        raw = self.raw_extensions.get("failback")
        return None if raw is None else FailbackPolicy(dig(raw, "afterSeconds", default=FailbackPolicy.after_seconds))

    @cached_property
    def descheduling(self) -> DeschedulingPolicy | None:
        raw = self.raw_extensions.get("descheduling")
        if dig(raw, "disabled") or not self.placement.divides_by_capacity:
            return None
        return DeschedulingPolicy(dig(raw, "afterSeconds", default=DeschedulingPolicy.after_seconds))

    @cached_property
    def rollout(self) -> RolloutStrategy | None:
        raw = self.raw_extensions.get("rollout")
        return None if raw is None else RolloutStrategy.parse(raw)

    @cached_property
    def drift(self) -> DriftPolicy:
        return DriftPolicy.parse(self.raw_extensions.get("drift"))

    @cached_property
    def unclaimed(self) -> UnclaimedPolicy:
        grace = dig(self.raw_extensions, "unclaimedGraceSeconds", default=UnclaimedPolicy.grace_seconds)
        return UnclaimedPolicy(self.raw_extensions.get("unclaimed") == "Remove", grace)

    @property
    def warnings(self) -> tuple[str, ...]:
        """One for each field that is set and has no effect."""
        is_idle = "descheduling" in self.raw_extensions and not self.placement.divides_by_capacity
        idle = f"descheduling is ignored under {self.placement.strategy.value}; use dynamicWeight or Aggregated"
        return (*self.placement.warnings, *([idle] if is_idle else []))

    def suspends(self, cluster: str) -> bool:
        listed = dig(self.suspension, "dispatchingOnClusters", "clusterNames", default=())
        return bool(self.suspension.get("dispatching")) or cluster in listed
