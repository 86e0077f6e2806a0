"""The parts of schemas that several kinds share."""

from .schema import (
    INT_OR_STRING,
    Form,
    Rule,
    Schema,
    choice,
    filled,
    free_form,
    int64,
    list_of,
    map_of,
    record,
    required,
    string,
    strings,
    timestamp,
    unique_by,
)

DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"

SUBDOMAIN = Form(f"{DNS_LABEL}([.]{DNS_LABEL})*", "lower-case letters, digits, '-' and '.', such as web-1")
LABEL_KEY = Form(f"({SUBDOMAIN.expression}/)?{_WORD}", "a label key, such as tier or example.com/tier")
LABEL_VALUE = Form(f"({_WORD})?", "a label value: up to 63 letters, digits, '-', '_' and '.'")
_QUANTITY = Form(
    "[+-]?([0-9]{1,40}([.][0-9]{0,40})?|[.][0-9]{1,40})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?",
    "a quantity, such as 500m or 1Gi",
)

QUANTITY: Schema = {INT_OR_STRING: True, "pattern": _QUANTITY}
HEALTH = choice(["Healthy", "Unhealthy", "Unknown"])
ENGINE_STATE = free_form("Kept by the engine. Do not edit.")


def engine_state(**fields: Schema) -> Schema:
    """A server checks the types of `fields`, and keeps any others."""
    return ENGINE_STATE | record(must=(), **fields)


def label_key(about: str = "") -> Schema:
    return string(about, pattern=LABEL_KEY, maxLength=317)


def label_value(about: str = "") -> Schema:
    return string(about, pattern=LABEL_VALUE)


def name() -> Schema:
    return string(minLength=1)


def reference(about: str = "", **more: Schema) -> Schema:
    return record(
        about,
        apiVersion=required(name()),
        kind=required(name()),
        namespace=string(),
        name=required(name()),
        must=(),
        **more,
    )


def taints(about: str, *, at_least: int = 0, **more: Schema) -> Schema:
    taint = record(
        key=required(label_key()),
        value=label_value(),
        effect=required(choice(["NoSchedule", "NoExecute"], "NoSchedule keeps new workloads off; NoExecute evicts.")),
        must=(),
        **more,
    )
    return list_of(taint, about, minItems=at_least, maxItems=100, rules=[unique_by("key", "effect")])


CONDITIONS = list_of(
    record(
        type=required(string()),
        status=required(choice(["True", "False", "Unknown"])),
        reason=string(),
        message=string(),
        lastTransitionTime=timestamp(),
        observedGeneration=int64(),
    ),
    "The latest observations.",
)

_VALUES_SUIT_OPERATOR = Rule(
    "In and NotIn need values; Exists and DoesNotExist take none",
    f"(self.operator == 'In' || self.operator == 'NotIn') == {filled('self.values')}",
    lambda expression: (expression["operator"] in ("In", "NotIn")) == bool(expression.get("values")),
    field="values",
)

LABEL_SELECTOR = record(
    "Matches when all of its parts do.",
    matchLabels=map_of(string()),
    matchExpressions=list_of(
        record(
            key=required(string()),
            operator=required(choice(["In", "NotIn", "Exists", "DoesNotExist"])),
            values=strings(),
            must=[_VALUES_SUIT_OPERATOR],
        )
    ),
) | {"x-kubernetes-map-type": "atomic"}

AFFINITY_FIELDS = {
    "clusterNames": strings("Only these clusters."),
    "exclude": strings("Never these clusters."),
    "labelSelector": LABEL_SELECTOR,
    "fieldSelector": record(
        "Selects by where a cluster is.",
        matchExpressions=list_of(
            record(
                key=required(choice(["provider", "region", "zone"])),
                operator=required(choice(["In", "NotIn"])),
                values=strings(),
            )
        ),
    ),
}


def cluster_affinity(about: str) -> Schema:
    return record(about, must=(), **AFFINITY_FIELDS)


RESOURCE_SELECTOR = record(
    apiVersion=required(name()),
    kind=required(name()),
    namespace=string("In a namespaced policy, its own namespace or nothing."),
    name=string("With a name, labelSelector is not used."),
    labelSelector=LABEL_SELECTOR,
)
