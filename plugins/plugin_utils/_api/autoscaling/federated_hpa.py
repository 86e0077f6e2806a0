"""The spec of a FederatedHPA, with Kubernetes' defaults."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from typing import NamedTuple, Self

from ..editing import without
from ..field_errors import FieldError
from ..objects import Object, dig
from ..quantities import parse_quantity
from ..selectors import LabelSelector

_DEFAULT_METRIC = {
    "type": "Resource",
    "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}},
}


class MetricSource(StrEnum):
    RESOURCE = "Resource"
    CONTAINER_RESOURCE = "ContainerResource"
    PODS = "Pods"
    OBJECT = "Object"
    EXTERNAL = "External"

    @property
    def field(self) -> str:
        return self[0].lower() + self[1:]


class TargetType(StrEnum):
    """The values are the fields that hold the amount, in a target and in a status."""

    UTILIZATION = "averageUtilization"
    AVERAGE_VALUE = "averageValue"
    VALUE = "value"


@dataclass(frozen=True, slots=True)
class MetricSpec:
    source: MetricSource
    identity: Object
    """The source's fields without its target, as a status repeats them."""
    target_type: TargetType
    target: Fraction

    @classmethod
    def parse(cls, metric: Object) -> Self:
        source = MetricSource(metric["type"])
        target = metric[source.field]["target"]
        target_type = next(each for each in TargetType if each in target)
        return cls(source, without(metric[source.field], "target"), target_type, parse_quantity(target[target_type]))

    @property
    def name(self) -> str:
        return str(self.identity.get("name") or self.identity["metric"]["name"])

    @property
    def container(self) -> str:
        return str(self.identity.get("container", ""))

    @property
    def selector(self) -> str:
        return str(LabelSelector.parse(dig(self.identity, "metric", "selector", default={})))

    @property
    def is_resource(self) -> bool:
        return self.source in (MetricSource.RESOURCE, MetricSource.CONTAINER_RESOURCE)

    @property
    def is_per_pod(self) -> bool:
        return self.is_resource or self.source is MetricSource.PODS

    def __str__(self) -> str:
        return f"{self.name} of the container {self.container}" if self.container else self.name


class ScalingPolicy(NamedTuple):
    is_percent: bool
    value: int
    period: int


@dataclass(frozen=True, slots=True)
class ScalingRules:
    """For one direction."""

    window: int
    policies: tuple[ScalingPolicy, ...]
    select: str = "Max"
    tolerance: Fraction = Fraction(1, 10)

    def overridden_by(self, rules: Object) -> "ScalingRules":
        policies = tuple(
            ScalingPolicy(policy["type"] == "Percent", policy["value"], policy["periodSeconds"])
            for policy in rules.get("policies", ())
        )
        return ScalingRules(
            rules.get("stabilizationWindowSeconds", self.window),
            policies or self.policies,
            rules.get("selectPolicy", self.select),
            parse_quantity(rules["tolerance"]) if "tolerance" in rules else self.tolerance,
        )


_SCALE_UP = ScalingRules(0, (ScalingPolicy(True, 100, 15), ScalingPolicy(False, 4, 15)))
_SCALE_DOWN = ScalingRules(300, (ScalingPolicy(True, 100, 15),))


@dataclass(frozen=True, slots=True)
class HpaSpec:
    min_replicas: int
    max_replicas: int
    metrics: tuple[MetricSpec, ...]
    up: ScalingRules
    down: ScalingRules

    @classmethod
    def of(cls, hpa: Object) -> Self:
        spec = hpa["spec"]
        return cls(
            spec.get("minReplicas", 1),
            spec["maxReplicas"],
            tuple(map(MetricSpec.parse, spec.get("metrics") or [_DEFAULT_METRIC])),
            _SCALE_UP.overridden_by(dig(spec, "behavior", "scaleUp", default={})),
            _SCALE_DOWN.overridden_by(dig(spec, "behavior", "scaleDown", default={})),
        )

    def tolerates(self, ratio: Fraction) -> bool:
        return 1 - self.down.tolerance <= ratio <= 1 + self.up.tolerance


def quantity_errors(hpa: Object) -> Iterator[FieldError]:
    """What a server cannot check."""
    spec = HpaSpec.of(hpa)
    for index, metric in enumerate(spec.metrics):
        if metric.target <= 0:
            path = ("spec", "metrics", index, metric.source.field, "target", metric.target_type.value)
            yield FieldError(path, "must be more than 0")
    for direction, rules in (("scaleUp", spec.up), ("scaleDown", spec.down)):
        if rules.tolerance < 0:
            yield FieldError(("spec", "behavior", direction, "tolerance"), "cannot be less than 0")
