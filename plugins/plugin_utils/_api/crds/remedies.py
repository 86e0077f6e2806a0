"""The schema of a Remedy."""

from .fragments import name
from .schema import choice, list_of, record, required, strings

_CONDITION = record(
    conditionType=required(name()),
    operator=required(choice(["Equal", "NotEqual"])),
    conditionStatus=required(choice(["True", "False", "Unknown"])),
)

REMEDY = record(
    "Puts actions into the status of the Clusters that have a condition, for another system to carry out.",
    spec=required(
        record(
            clusterAffinity=record("Without this, it is for every member.", clusterNames=strings()),
            decisionMatches=list_of(
                record(clusterConditionMatch=_CONDITION), "Any one is enough. With none, it always applies."
            ),
            actions=list_of(name(), "Such as TrafficControl."),
        )
    ),
)
