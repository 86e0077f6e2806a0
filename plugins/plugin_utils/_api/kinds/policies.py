"""Typed views of propagation and override policies. A policy may come from a file, so defaults are filled in here."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

from ..objects import GroupKind, Object, ObjectKey, dig, digest, is_terminating, labels_of
from ..resources import CLUSTER_OVERRIDE_POLICY, CLUSTER_PROPAGATION_POLICY
from ..selectors import LabelSelector
from ..times import parse_time
from .hubs import is_reserved_namespace
from .placement import ClusterAffinity
from .policy_spec import PolicySpec

_CLUSTER_WIDE = (CLUSTER_PROPAGATION_POLICY.kind, CLUSTER_OVERRIDE_POLICY.kind)


class PolicyRef(NamedTuple):
    """Names a policy."""

    kind: str
    namespace: str
    """Empty for a cluster-wide policy."""
    name: str

    @classmethod
    def of(cls, obj: Object) -> Self:
        metadata = obj["metadata"]
        namespace = "" if obj["kind"] in _CLUSTER_WIDE else metadata.get("namespace") or "default"
        return cls(obj["kind"], namespace, metadata["name"])

    @property
    def key(self) -> ObjectKey:
        return ObjectKey(CLUSTER_PROPAGATION_POLICY.group_kind.group, *self)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


class Match(IntEnum):
    """How closely a selector describes an object."""

    NONE = 0
    KIND = 1
    LABELS = 2
    NAME = 3


@dataclass(frozen=True, slots=True)
class ResourceSelector:
    """One entry of a policy's `resourceSelectors`."""

    api_version: str
    group_kind: GroupKind
    namespace: str = ""
    """Empty for any namespace."""
    name: str = ""
    label_selector: LabelSelector | None = None

    @classmethod
    def parse(cls, selector: Object, default_namespace: str = "") -> Self:
        labels = selector.get("labelSelector")
        return cls(
            api_version=selector["apiVersion"],
            group_kind=GroupKind.of(selector),
            namespace=selector.get("namespace") or default_namespace,
            name=selector.get("name") or "",
            label_selector=None if labels is None else LabelSelector.parse(labels),
        )

    def match(self, obj: Object) -> Match:
        """An object is the same in every version of its group, and a name makes the labels irrelevant."""
        metadata = obj["metadata"]
        if GroupKind.of(obj) != self.group_kind or self.namespace not in ("", metadata.get("namespace")):
            return Match.NONE
        if self.name:
            return Match.NAME if self.name == metadata["name"] else Match.NONE
        if self.label_selector is None:
            return Match.KIND
        return Match.LABELS if self.label_selector.matches(labels_of(obj)) else Match.NONE


@dataclass(frozen=True)
class PropagationPolicy:
    """A PropagationPolicy or a ClusterPropagationPolicy."""

    ref: PolicyRef
    spec: PolicySpec = field(hash=False, repr=False)
    created: float | None
    terminating: bool
    selectors: tuple[ResourceSelector, ...]
    priority: int
    preempts: bool
    priority_class: str
    """`schedulePriority`, which orders its workloads. `priority` orders policies."""
    lazy: bool
    dependent_overrides: tuple[str, ...]
    warnings: tuple[str, ...]
    """One for each field that is set and has no effect."""

    @classmethod
    def parse(cls, obj: Object) -> Self:
        ref, spec = PolicyRef.of(obj), obj.get("spec") or {}
        selectors = _selectors(spec, ref)
        policy_spec = PolicySpec.parse(spec, spec.get("flotilla"))
        return cls(
            ref=ref,
            spec=policy_spec,
            created=parse_time(obj["metadata"].get("creationTimestamp")),
            terminating=is_terminating(obj),
            selectors=selectors,
            priority=spec.get("priority") or 0,
            preempts=spec.get("preemption") == "Always",
            priority_class=dig(spec, "schedulePriority", "priorityClassName", default=""),
            lazy=spec.get("activationPreference") == "Lazy",
            dependent_overrides=tuple(spec.get("dependentOverrides") or ()),
            warnings=(*_ignored_fields(selectors, ref), *policy_spec.warnings),
        )

    def match(self, template: Object) -> Match:
        possible = (each for name in (template["metadata"]["name"], "") for each in self._by_name.get(name, ()))
        return _closest(possible, template) if _reaches(self.ref, template) else Match.NONE

    @cached_property
    def version(self) -> str:
        """A digest of what it asks for its workloads."""
        return digest([list(self.ref), self.spec.to_json(), self.spec.raw_extensions])

    @cached_property
    def _by_name(self) -> dict[str, list[ResourceSelector]]:
        """An application's policy names each of its objects."""
        filed: dict[str, list[ResourceSelector]] = {}
        for selector in self.selectors:
            filed.setdefault(selector.name, []).append(selector)
        return filed


@dataclass(frozen=True, slots=True)
class OverrideRule:
    """The overriders of one rule of an override policy, and the clusters that they apply to."""

    path: str
    """Where the rule stands in its policy, for messages."""
    clusters: ClusterAffinity
    overriders: Object = field(hash=False, repr=False)

    @classmethod
    def parse(cls, rule: Object, path: str) -> Self:
        return cls(path, ClusterAffinity.parse(rule.get("targetCluster")), rule.get("overriders") or {})

    @property
    def jinja(self) -> list[Object]:
        """The steps of our own overrider."""
        steps: list[Object] = dig(self.overriders, "flotilla", "jinja", default=[])
        return steps


@dataclass(frozen=True, slots=True)
class OverridePolicy:
    """An OverridePolicy or a ClusterOverridePolicy."""

    ref: PolicyRef
    selectors: tuple[ResourceSelector, ...]
    """With none, the policy matches everything within its reach."""
    rules: tuple[OverrideRule, ...]
    spec: Object = field(hash=False, repr=False)
    version: str = field(default="", compare=False)
    """Of the stored object. Unlike a digest, it tells nothing of the rules."""

    @classmethod
    def parse(cls, obj: Object) -> Self:
        ref, spec = PolicyRef.of(obj), obj.get("spec") or {}
        rules = tuple(
            OverrideRule.parse(rule, f"spec.overrideRules[{index}]")
            for index, rule in enumerate(dig(spec, "overrideRules", default=()))
        )
        version = f"{dig(obj, 'metadata', 'uid')}/{dig(obj, 'metadata', 'generation')}"
        # In the older form, the spec is itself the only rule.
        return cls(ref, _selectors(spec, ref), rules or (OverrideRule.parse(spec, "spec"),), spec, version)

    @property
    def warnings(self) -> tuple[str, ...]:
        """One for each field that is set and has no effect."""
        return tuple(_ignored_fields(self.selectors, self.ref))

    @property
    def uses_jinja(self) -> bool:
        return any(rule.jinja for rule in self.rules)

    def to_json(self) -> Object:
        """As much as `parse` needs."""
        metadata = {"namespace": self.ref.namespace, "name": self.ref.name}
        return {"kind": self.ref.kind, "metadata": metadata, "spec": self.spec}

    def match(self, template: Object) -> Match:
        if not _reaches(self.ref, template):
            return Match.NONE
        return _closest(self.selectors, template) if self.selectors else Match.KIND


def _selectors(spec: Object, ref: PolicyRef) -> tuple[ResourceSelector, ...]:
    return tuple(ResourceSelector.parse(selector, ref.namespace) for selector in spec.get("resourceSelectors") or ())


def _reaches(ref: PolicyRef, template: Object) -> bool:
    """Rights in a system namespace of the hub give none in that of the members."""
    is_its_own = ref.namespace == template["metadata"].get("namespace") and not is_reserved_namespace(ref.namespace)
    return is_its_own or not ref.namespace


def _closest(selectors: Iterable[ResourceSelector], template: Object) -> Match:
    return max((selector.match(template) for selector in selectors), default=Match.NONE)


def _ignored_fields(selectors: Iterable[ResourceSelector], ref: PolicyRef) -> Iterable[str]:
    for index, selector in enumerate(selectors):
        if selector.name and selector.label_selector is not None:
            yield f"spec.resourceSelectors[{index}].labelSelector is ignored, because the selector has a name"
        if ref.namespace not in ("", selector.namespace):
            yield f"spec.resourceSelectors[{index}].namespace is not the policy's own, so the selector matches nothing"
