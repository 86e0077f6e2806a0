"""Adds up a pod's resource requests as Kubernetes' scheduler does, for a pod template and a running Pod alike."""

import math
from fractions import Fraction

from ..._api.kinds.clusters import Amounts
from ..._api.objects import Object, dig
from ..._api.quantities import format_quantity, parse_quantity

_BYTES = ("memory", "ephemeral-storage")
_HUGE_PAGES = "hugepages-"


def resource_request(pod: Object) -> dict[str, str]:
    """What the containers need at their peak, unless the pod states its own needs, plus the runtime's overhead."""
    spec = pod.get("spec") or {}
    containers = _containers_peak(pod)
    needed = _sum({**containers, **_pod_level(spec, containers)}, _amounts(spec.get("overhead")))
    return {
        name: format_quantity(amount, binary=name in _BYTES or name.startswith(_HUGE_PAGES))
        for name, amount in sorted(needed.items())
        if amount > 0
    }


def _containers_peak(pod: Object) -> Amounts:
    """A sidecar runs beside every container that starts after it. Other init containers run one at a time."""
    running: Amounts = {}
    peak: Amounts = {}
    for container in dig(pod, "spec", "initContainers", default=()):
        together = _sum(running, _requests(container, pod, "initContainerStatuses"))
        peak = _larger(peak, together)
        if container.get("restartPolicy") == "Always":
            running = together
    for container in dig(pod, "spec", "containers", default=()):
        running = _sum(running, _requests(container, pod, "containerStatuses"))
    return _larger(peak, running)


def _requests(container: Object, pod: Object, statuses: str) -> Amounts:
    """A limit stands in for a missing request. While a container is resized in place, it takes the larger size."""
    wanted = _amounts(dig(container, "resources", "limits")) | _amounts(dig(container, "resources", "requests"))
    reports = dig(pod, "status", statuses, default=())
    status = next((each for each in reports if each.get("name") == container.get("name")), None)
    return _larger(wanted, _amounts(dig(status, "resources", "requests")))


def _pod_level(spec: Object, containers: Amounts) -> Amounts:
    """A pod's limit stands in for a request that neither it nor a container makes, and always for huge pages."""
    limits, requests = (_amounts(dig(spec, "resources", part)) for part in ("limits", "requests"))
    implied = {name: each for name, each in limits.items() if name not in containers or name.startswith(_HUGE_PAGES)}
    return {
        name: amount
        for name, amount in (implied | requests).items()
        if name in ("cpu", "memory") or name.startswith(_HUGE_PAGES)
    }


def _sum(first: Amounts, second: Amounts) -> Amounts:
    return {**first, **{name: first.get(name, 0) + amount for name, amount in second.items()}}


def _larger(first: Amounts, second: Amounts) -> Amounts:
    return {**first, **{name: max(first.get(name, amount), amount) for name, amount in second.items()}}


def _amounts(quantities: Object | None) -> dict[str, Fraction]:
    """Rounded up as a scheduler counts them: CPU in thousandths, all else in whole units."""
    amounts = {}
    for name, quantity in (quantities or {}).items():
        if quantity is not None and _is_schedulable(name):
            steps = 1000 if name == "cpu" else 1
            amounts[name] = Fraction(math.ceil(parse_quantity(quantity) * steps), steps)
    return amounts


def _is_schedulable(resource: str) -> bool:
    if "/" in resource:
        return not resource.startswith("requests.")
    return resource in ("cpu", "pods", *_BYTES) or resource.startswith((_HUGE_PAGES, "attachable-volumes-"))
