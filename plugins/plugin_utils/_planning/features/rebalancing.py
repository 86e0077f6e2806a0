"""Reads which workloads a WorkloadRebalancer has yet to reschedule, and builds the request for that."""

from ..._api.objects import Object, ObjectKey, dig, is_terminating
from ..._api.times import format_micro_time


def is_finished(rebalancer: Object) -> bool:
    observed = dig(rebalancer, "status", "observedGeneration")
    return observed is not None and observed == rebalancer["metadata"].get("generation")


def successes(rebalancer: Object) -> list[Object]:
    """The entries of its status that an edit does not repeat."""
    entries = dig(rebalancer, "status", "observedWorkloads", default=())
    return [entry for entry in entries if entry.get("result") == "Successful"]


def requests(rebalancer: Object) -> dict[ObjectKey, Object]:
    """The workloads that are yet to be rescheduled, each with its reference."""
    if is_terminating(rebalancer) or is_finished(rebalancer):
        return {}
    done = {ObjectKey.from_reference(entry["workload"]) for entry in successes(rebalancer)}
    listed = {ObjectKey.from_reference(workload): workload for workload in rebalancer["spec"]["workloads"]}
    return {key: workload for key, workload in listed.items() if key not in done}


def rebalance_request(now: float) -> Object:
    """The patch to a binding that has it rescheduled from scratch."""
    return {"spec": {"rescheduleTriggeredAt": format_micro_time(now)}}
