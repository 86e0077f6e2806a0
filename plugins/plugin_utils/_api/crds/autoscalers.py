"""The CRD schemas of FederatedHPA and CronFederatedHPA."""

from ..objects import Object
from ..resources import FEDERATED_HPA
from .fragments import CONDITIONS, LABEL_SELECTOR, QUANTITY, engine_state, name
from .schema import (
    Rule,
    Schema,
    boolean,
    choice,
    free_form,
    int32,
    int64,
    list_of,
    map_of,
    record,
    required,
    string,
    timestamp,
    unique_by,
)

_TARGET = record(
    "What is scaled, in the same namespace.", apiVersion=required(name()), kind=required(name()), name=required(name())
)
_AMOUNTS = {"Utilization": "averageUtilization", "AverageValue": "averageValue", "Value": "value"}


def _one_for_type(fields: dict[str, str]) -> Rule:
    """`fields` has the field that goes with each `type`."""
    return Rule(
        "must have the field that its type names, and no other type's",
        " && ".join(f"has(self.{field}) == (self.type == '{kind}')" for kind, field in fields.items()),
        lambda value: all((field in value) == (value["type"] == kind) for kind, field in fields.items()),
    )


def _metric_target(*types: str) -> Schema:
    return required(
        record(
            type=required(choice(types)),
            averageUtilization=int32("A percentage of the pods' requests.", minimum=1),
            averageValue=QUANTITY,
            value=QUANTITY,
            must=[_one_for_type(_AMOUNTS)],
        )
    )


_METRIC_NAME = required(record(name=required(name()), selector=LABEL_SELECTOR))
_METRIC = record(
    type=required(choice(["Resource", "ContainerResource", "Pods", "Object", "External"])),
    resource=record(name=required(name()), target=_metric_target("Utilization", "AverageValue")),
    containerResource=record(
        name=required(name()), container=required(name()), target=_metric_target("Utilization", "AverageValue")
    ),
    pods=record(metric=_METRIC_NAME, target=_metric_target("AverageValue")),
    object=record(
        describedObject=required(record(apiVersion=string(), kind=required(name()), name=required(name()))),
        metric=_METRIC_NAME,
        target=_metric_target("Value", "AverageValue"),
    ),
    external=record(metric=_METRIC_NAME, target=_metric_target("Value", "AverageValue")),
    must=[
        _one_for_type(
            {
                "Resource": "resource",
                "ContainerResource": "containerResource",
                "Pods": "pods",
                "Object": "object",
                "External": "external",
            }
        )
    ],
)
_SCALING_RULES = record(
    stabilizationWindowSeconds=int32("For how long earlier recommendations count.", minimum=0, maximum=3600),
    selectPolicy=choice(["Max", "Min", "Disabled"], "The policy that allows the largest change, or the smallest."),
    policies=list_of(
        record(
            type=required(choice(["Pods", "Percent"])),
            value=required(int32(minimum=1)),
            periodSeconds=required(int32(minimum=1, maximum=1800)),
        ),
        "How much may change in a period.",
        minItems=1,
    ),
    tolerance=QUANTITY,
)


def _ordered(lower: str, upper: str) -> Rule:
    return Rule(
        f"cannot be less than {lower}",
        f"!has(self.{lower}) || !has(self.{upper}) || self.{lower} <= self.{upper}",
        lambda value: lower not in value or upper not in value or value[lower] <= value[upper],
        field=upper,
    )


HPA = record(
    "Scales a template by the metrics of its pods on all members.",
    spec=required(
        record(
            scaleTargetRef=required(_TARGET),
            minReplicas=int32(minimum=1, default=1),
            maxReplicas=required(int32(minimum=1)),
            metrics=list_of(_METRIC, "The largest count that any asks for wins. By default, 80% of CPU.", maxItems=20),
            behavior=record(scaleUp=_SCALING_RULES, scaleDown=_SCALING_RULES),
            must=[_ordered("minReplicas", "maxReplicas")],
        )
    ),
    status=record(
        observedGeneration=int64(),
        lastScaleTime=timestamp(),
        currentReplicas=int32(),
        desiredReplicas=int32(),
        currentMetrics=list_of(free_form()),
        conditions=CONDITIONS,
        flotilla=engine_state(
            measuredAt=timestamp(),
            recommendations=list_of(record(replicas=required(int32()), until=timestamp())),
            scaleEvents=list_of(record(change=required(int32()), time=required(timestamp()))),
        ),
    ),
)

_RULE = record(
    name=required(string(minLength=1, maxLength=32)),
    schedule=required(string("As a CronJob's.", minLength=1, maxLength=512)),
    timeZone=string("Such as Europe/Amsterdam; UTC when unset.", maxLength=64),
    suspend=boolean() | {"default": False},
    targetReplicas=int32("For a template.", minimum=0),
    targetMinReplicas=int32("For a FederatedHPA.", minimum=1),
    targetMaxReplicas=int32("For a FederatedHPA.", minimum=1),
    successfulHistoryLimit=int32(minimum=1, maximum=32, default=3),
    failedHistoryLimit=int32(minimum=0, maximum=32, default=3),
    must=[_ordered("targetMinReplicas", "targetMaxReplicas")],
)


def _rules_suit_target(spec: Object) -> bool:
    is_hpa = spec["scaleTargetRef"]["kind"] == FEDERATED_HPA.kind
    return all(
        ("targetReplicas" in rule) != is_hpa and ("targetMinReplicas" in rule or "targetMaxReplicas" in rule) == is_hpa
        for rule in spec["rules"]
    )


_IS_HPA = f"(self.scaleTargetRef.kind == '{FEDERATED_HPA.kind}')"
_RULES_SUIT_TARGET = Rule(
    "each rule takes targetMinReplicas or targetMaxReplicas for a FederatedHPA, and else targetReplicas",
    f"self.rules.all(r, has(r.targetReplicas) != {_IS_HPA}"
    f" && (has(r.targetMinReplicas) || has(r.targetMaxReplicas)) == {_IS_HPA})",
    _rules_suit_target,
    field="rules",
)
_TIMES = {"scheduleTime": required(timestamp()), "executionTime": required(timestamp())}

CRON_HPA = record(
    "Sets a template's replicas, or a FederatedHPA's bounds, on a schedule.",
    spec=required(
        record(
            scaleTargetRef=required(_TARGET),
            rules=required(list_of(_RULE, maxItems=100, rules=[unique_by("name")])),
            must=[_RULES_SUIT_TARGET],
        )
    ),
    status=record(
        executionHistories=list_of(
            record(
                ruleName=required(string()),
                nextExecutionTime=timestamp("Unset while the rule is suspended."),
                successfulExecutions=list_of(
                    record(
                        must=(),
                        appliedReplicas=int32(),
                        appliedMinReplicas=int32(),
                        appliedMaxReplicas=int32(),
                        **_TIMES,
                    )
                ),
                failedExecutions=list_of(record(must=(), message=required(string()), **_TIMES)),
            )
        ),
        conditions=CONDITIONS,
        flotilla=engine_state(schedules=map_of(string())),
    ),
)
