"""The count that a FederatedHPA's metrics ask for: Kubernetes' algorithm, over the pods of all members."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Self

from ..._api.autoscaling.federated_hpa import HpaSpec, MetricSource, MetricSpec, TargetType
from ..._api.conditions import ConditionType, find_condition
from ..._api.kinds.bindings import MAX_REPLICAS, Binding
from ..._api.objects import Object
from ..._api.quantities import format_quantity
from .samples import MemberSample, PodSample


@dataclass(frozen=True, slots=True)
class Shares:
    """The replicas on each member that runs pods of the target. A member that it is leaving has 0."""

    by_member: Mapping[str, int]
    divided: bool = True
    refusal: str = ""
    """Why its binding cannot be scheduled."""

    @classmethod
    def of(cls, binding: Binding | None) -> Self:
        if binding is None:
            return cls({})
        divided, targets = binding.policy_spec.placement.divided, binding.targets
        shares = {name: count if divided else binding.replicas or 0 for name, count in binding.clusters.items()}
        leaving = {eviction.cluster: 0 for eviction in binding.evictions}
        running = {name: count for name, count in shares.items() if count and name in targets}
        scheduled = find_condition(binding.stored, ConditionType.SCHEDULED) or {}
        return cls(
            leaving | running, divided, scheduled.get("message", "") if scheduled.get("status") == "False" else ""
        )

    def shortfall(self, count: int) -> str:
        """Why the members have less than the template's `count`, as when a quota or their room holds it back."""
        placed = sum(self.by_member.values()) if self.divided else max(self.by_member.values(), default=0)
        return (
            f"only {placed} of its {count} replicas are placed: {self.refusal}"
            if self.refusal and placed < count
            else ""
        )

    def count_for(self, pods: Fraction, measured: Sequence[str]) -> int:
        """The template's count that gives the `measured` members this many pods. The others keep what they have."""
        if not self.divided:
            return math.ceil(pods / sum(bool(self.by_member[name]) for name in measured))
        return math.ceil(pods) + sum(count for name, count in self.by_member.items() if name not in measured)


@dataclass(frozen=True, slots=True)
class Proposal:
    replicas: int | None = None
    """None if no metric can be used."""
    cause: str = ""
    """The metric that asks for the most."""
    current_metrics: Sequence[Object] = ()
    missing: Sequence[str] = ()
    """What is not measured, and why."""
    shortfall: str = ""
    """Why the members do not have the present count."""


class _Reading(NamedTuple):
    ratio: Fraction
    """Of the metric to its target."""
    pods: int
    """Those that the ratio is about."""
    current: Object


class _Unusable(Exception):
    """The samples do not give the metric's value."""


def propose(spec: HpaSpec, current: int, shares: Shares, samples: Mapping[str, Sequence[MemberSample]]) -> Proposal:
    """Each member's `samples` are in the order of the metrics."""
    shortfall = shares.shortfall(current)
    if not any(shares.by_member.values()):
        return Proposal(missing=["its target is on no member"], shortfall=shortfall)
    counts, statuses, missing = {}, [], []
    for index, metric in enumerate(spec.metrics):
        found = {name: samples[name][index] for name in sorted(shares.by_member)}
        missing += [f"{metric} on {name}: {sample.problem}" for name, sample in found.items() if sample.problem]
        measured = {name: sample for name, sample in found.items() if not sample.problem}
        if not any(shares.by_member[name] for name in measured):
            continue
        try:
            reading = _per_pod(metric, measured) if metric.is_per_pod else _overall(metric, measured, shares)
        except _Unusable as problem:
            missing.append(f"{metric}: {problem}")
            continue
        count = min(shares.count_for(reading.ratio * reading.pods, list(measured)), MAX_REPLICAS)
        # While pods come and go there may be more or fewer than the count, which must not turn the direction.
        count = max(count, current) if reading.ratio > 1 else min(count, current)
        counts[index] = current if spec.tolerates(reading.ratio) else count
        source = metric.source
        statuses.append({"type": source.value, source.field: {**metric.identity, "current": reading.current}})
    if not counts:
        return Proposal(missing=missing, shortfall=shortfall)
    highest = max(counts, key=counts.__getitem__)
    return Proposal(counts[highest], str(spec.metrics[highest]), statuses, missing, shortfall)


def _per_pod(metric: MetricSpec, measured: Mapping[str, MemberSample]) -> _Reading:
    pods = [pod for sample in measured.values() for pod in sample.pods]
    by_request = metric.target_type is TargetType.UTILIZATION
    if by_request and any(pod.request is None for pod in pods):
        raise _Unusable(f"a container has no request for {metric.name}")

    def allowance(some: Sequence[PodSample]) -> Fraction:
        """What they would use at the target."""
        return metric.target * (Fraction(sum(pod.request or 0 for pod in some), 100) if by_request else len(some))

    counted = [pod for pod in pods if pod.value is not None and not pod.starting]
    if not allowance(counted):
        raise _Unusable("no pod is ready and measured" if not counted else f"the pods request no {metric.name}")
    usage = Fraction(sum(pod.value or 0 for pod in counted))
    ratio = usage / allowance(counted)
    current: Object = {TargetType.AVERAGE_VALUE.value: _shown(metric, usage / len(counted))}
    if by_request:
        current[TargetType.UTILIZATION.value] = math.floor(ratio * metric.target)

    # The other pods are taken to use whatever speaks against the change.
    if ratio > 1:
        return _Reading(max(usage / allowance(pods), Fraction(1)), len(pods), current)
    unmeasured = [pod for pod in pods if pod.value is None and not pod.starting]
    usage += allowance(unmeasured) * (max(100 / metric.target, Fraction(1)) if by_request else 1)
    counted += unmeasured
    return _Reading(min(usage / allowance(counted), Fraction(1)), len(counted), current)


def _overall(metric: MetricSpec, measured: Mapping[str, MemberSample], shares: Shares) -> _Reading:
    """Each member has its own copy of an object, but all see the same thing outside."""
    values = [sample.value for sample in measured.values()]
    is_external = metric.source is MetricSource.EXTERNAL
    value = max(values) if is_external else sum(values, Fraction(0))
    if metric.target_type is TargetType.VALUE:
        if not (ready := sum(sample.ready_pods for sample in measured.values())):
            raise _Unusable("no pod is ready")
        return _Reading(value / metric.target, ready, {TargetType.VALUE.value: _shown(metric, value)})
    pods = sum(shares.by_member[name] for name in measured)
    average = value / (sum(shares.by_member.values()) if is_external else pods)
    return _Reading(average / metric.target, pods, {TargetType.AVERAGE_VALUE.value: _shown(metric, average)})


def _shown(metric: MetricSpec, amount: Fraction) -> str:
    if metric.is_resource and metric.name == "memory":
        return format_quantity(Fraction(round(amount / 1024) * 1024), binary=True)
    return format_quantity(Fraction(round(amount * 1000), 1000))
