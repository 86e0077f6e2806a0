"""The schema of a FederatedResourceQuota."""

from .fragments import CONDITIONS, QUANTITY, name
from .schema import Schema, list_of, map_of, record, required, string, unique_by


def _amounts(about: str = "") -> Schema:
    return map_of(QUANTITY, about)


QUOTA = record(
    "Limits what a namespace may use, over all members and on each.",
    spec=required(
        record(
            overall=required(_amounts("The most that its workloads may request together. None grows beyond that.")),
            staticAssignments=list_of(
                record(clusterName=required(name() | {"maxLength": 63}), hard=required(_amounts())),
                "Each becomes a ResourceQuota on that member.",
                maxItems=200,
                rules=[unique_by("clusterName")],
            ),
        )
    ),
    status=record(
        overall=_amounts("The limits in force."),
        overallUsed=_amounts("What the placed workloads request together."),
        aggregatedStatus=list_of(
            record(clusterName=required(string()), hard=_amounts(), used=_amounts()),
            "The status of the ResourceQuota on each member that is ready.",
        ),
        conditions=CONDITIONS,
    ),
)
