"""The CRD schema of WorkloadRebalancer."""

from .fragments import reference
from .schema import int32, int64, list_of, record, required, string, timestamp

REBALANCER = record(
    "Asks for workloads to be scheduled again.",
    spec=required(
        record(
            workloads=required(list_of(reference(), "Their templates.", minItems=1)),
            ttlSecondsAfterFinished=int32("How long the finished request is kept; for ever when unset.", minimum=0),
        )
    ),
    status=record(
        observedWorkloads=list_of(
            record(workload=required(reference()), result=string(), reason=string()), "The outcome for each workload."
        ),
        observedGeneration=int64(),
        finishTime=timestamp(),
    ),
)
