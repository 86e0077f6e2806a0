"""Reads which workloads a WorkloadRebalancer has yet to reschedule, and builds the request for that."""

from collections.abc import Iterable

from ..._api.kinds.bindings import Binding
from ..._api.objects import Object, ObjectKey, dig, is_terminating
from ..._api.times import format_micro_time, parse_time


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


def in_order(entries: Iterable[Object]) -> list[Object]:
    parts = ("apiVersion", "kind", "namespace", "name")
    return sorted(entries, key=lambda entry: [entry["workload"].get(part, "") for part in parts])


def request_of(rebalancer: Object, binding: Binding, now: float) -> Object:
    """Dated as the rebalancer is, like Karmada's, unless the binding has been asked since."""
    created = rebalancer["metadata"]["creationTimestamp"]
    is_news = (parse_time(created) or 0) > (parse_time(binding.rebalance_request) or 0)
    return {"spec": {"rescheduleTriggeredAt": created}} if is_news else rebalance_request(now)


def rebalance_request(now: float) -> Object:
    """The patch to a binding that has it rescheduled from scratch."""
    return {"spec": {"rescheduleTriggeredAt": format_micro_time(now)}}
