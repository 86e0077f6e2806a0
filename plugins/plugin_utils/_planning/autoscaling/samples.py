"""What a member says of one metric, taken from its pods and the replies of its metrics APIs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ..._api.autoscaling.federated_hpa import MetricSpec
from ..._api.conditions import condition_holds, find_condition
from ..._api.objects import Object, dig, is_terminating
from ..._api.quantities import parse_quantity
from ..._api.times import parse_time

# The defaults of kube-controller-manager.
_CPU_INITIALIZATION_SECONDS = 300
_INITIAL_READINESS_SECONDS = 30
_DURATION_UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


@dataclass(frozen=True, slots=True)
class PodSample:
    value: Fraction | None
    request: Fraction | None = None
    """None unless each container that counts has one."""
    starting: bool = False
    """It is pending, or its CPU is still that of its start."""


@dataclass(frozen=True, slots=True)
class MemberSample:
    pods: Sequence[PodSample] = ()
    ready_pods: int = 0
    value: Fraction = Fraction(0)
    """Of an Object or External metric."""
    problem: str = ""
    """Why the member's metric is missing."""


def sample_of(metric: MetricSpec, pods: Iterable[Object], items: Sequence[Object], now: float) -> MemberSample:
    """`items` are those of the metrics API's reply, and `now` is by the member's clock."""
    live = [pod for pod in pods if not is_terminating(pod) and _phase(pod) not in ("Failed", "Succeeded")]
    if not metric.is_per_pod:
        ready = sum(condition_holds(pod, "Ready") for pod in live)
        total = sum((parse_quantity(item["value"]) for item in items), Fraction(0))
        return MemberSample(ready_pods=ready, value=total, problem="" if items else "it reports no value")
    by_pod = {item["metadata" if metric.is_resource else "describedObject"]["name"]: item for item in items}
    samples = [_pod_sample(metric, pod, by_pod.get(pod["metadata"]["name"]), now) for pod in live]
    if not live:
        return MemberSample(problem="it has no pods yet")
    if all(sample.value is None for sample in samples) and any(_phase(pod) != "Pending" for pod in live):
        return MemberSample(problem="none of its pods is measured")
    return MemberSample(samples)


def _phase(pod: Object) -> str:
    return str(dig(pod, "status", "phase", default="Pending"))


def _pod_sample(metric: MetricSpec, pod: Object, item: Object | None, now: float) -> PodSample:
    pending = _phase(pod) == "Pending"
    if not metric.is_resource:
        return PodSample(parse_quantity(item["value"]) if item else None, starting=pending)
    usage = _total(dig(each, "usage", metric.name) for each in _chosen(metric, dig(item, "containers", default=())))
    warming_up = metric.name == "cpu" and item is not None and _is_warming_up(pod, item, now)
    return PodSample(usage, _request(metric, pod["spec"]), pending or warming_up)


def _request(metric: MetricSpec, spec: Object) -> Fraction | None:
    if not metric.container and (of_pod := dig(spec, "resources", "requests", metric.name)):
        return parse_quantity(of_pod)
    sidecars = (each for each in spec.get("initContainers", ()) if each.get("restartPolicy") == "Always")
    containers = _chosen(metric, (*spec["containers"], *sidecars))
    return _total(dig(each, "resources", "requests", metric.name) for each in containers)


def _chosen(metric: MetricSpec, containers: Iterable[Object]) -> list[Object]:
    return [container for container in containers if metric.container in ("", container["name"])]


def _total(quantities: Iterable[str | None]) -> Fraction | None:
    listed = list(quantities)
    known = [parse_quantity(quantity) for quantity in listed if quantity is not None]
    return sum(known, Fraction(0)) if known and len(known) == len(listed) else None


def _is_warming_up(pod: Object, item: Object, now: float) -> bool:
    ready, started = find_condition(pod, "Ready"), parse_time(dig(pod, "status", "startTime"))
    if ready is None or started is None:
        return True
    is_unready, since = ready["status"] == "False", parse_time(ready.get("lastTransitionTime")) or started
    if now >= started + _CPU_INITIALIZATION_SECONDS:
        return is_unready and since < started + _INITIAL_READINESS_SECONDS  # It has never been ready.
    return is_unready or (parse_time(item.get("timestamp")) or now) < since + _seconds(item.get("window") or "")


def _seconds(duration: str) -> float:
    return sum(float(number) * _DURATION_UNITS[unit] for number, unit in re.findall(r"([\d.]+)(ms|h|m|s)", duration))
