"""Stands in for metrics-server: pods that are annotated with a load get a PodMetrics object.

A CRD serves `metrics.k8s.io`, from the API server's own storage. An APIService would make the server dial an address,
and a sealed one dials none. The CRD is made when the first such pod appears.
"""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from http import HTTPStatus

from .._api.conditions import find_condition
from .._api.errors import InvalidInput
from .._api.objects import Object, annotations_of, dig, is_terminating, labels_of
from .._api.quantities import format_quantity, parse_quantity
from .._api.resources import CRD
from .admin import Admin, RequestFailed

USAGE = "sandbox.flotilla.kube/usage"
LOAD = "sandbox.flotilla.kube/load"

_API_VERSION = "metrics.k8s.io/v1beta1"
_DEFINITION_SECONDS = 30
_RESOURCES = ("cpu", "memory")
_ANY_FIELDS = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
DEFINITION = CRD.new("pods.metrics.k8s.io", annotations={"api-approved.kubernetes.io": "unapproved, simulated"}) | {
    "spec": {
        "group": "metrics.k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "PodMetrics", "plural": "pods", "singular": "podmetrics"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": _ANY_FIELDS}],
    }
}

_log = logging.getLogger(__name__)


class MetricsSimulator:
    """For one member."""

    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        self._measured: set[str] = set()
        """Namespaces."""

    def pod_changed(self, pod: Object) -> None:
        namespace = pod["metadata"]["namespace"]
        if _has_load(pod) or namespace in self._measured:
            try:
                (self._measured.add if self._sync(namespace) else self._measured.discard)(namespace)
            except RequestFailed as error:
                # As where an APIService has taken the group. Starting over would hold up every pod.
                _log.warning("%s", error)

    def _sync(self, namespace: str) -> bool:
        """Says whether any of its pods is measured."""
        pods = self._admin.request("GET", f"/api/v1/namespaces/{namespace}/pods")["items"]
        wanted = {each["metadata"]["name"]: each for each in pod_metrics(pods)}
        path = f"/apis/{_API_VERSION}/namespaces/{namespace}/pods"
        listed = self._attempt("GET", path)
        if listed is None and wanted:
            self._define(path)
        stored = {each["metadata"]["name"]: each for each in dig(listed, "items", default=())}
        for name in stored.keys() - wanted.keys():
            self._attempt("DELETE", f"{path}/{name}")
        for name, metrics in wanted.items():
            if name not in stored:
                self._attempt("POST", path, metrics)
            elif _content(metrics) != _content(stored[name]):
                metadata = stored[name]["metadata"] | metrics["metadata"]
                self._attempt("PUT", f"{path}/{name}", metrics | {"metadata": metadata})
        return bool(wanted)

    def _define(self, path: str) -> None:
        self._attempt("POST", f"/apis/{CRD.api_version}/{CRD.plural}", DEFINITION)
        deadline = time.monotonic() + _DEFINITION_SECONDS
        while not self._admin.has(path) and time.monotonic() < deadline:
            time.sleep(0.1)

    def _attempt(self, method: str, path: str, body: Object | None = None) -> Object | None:
        try:
            return self._admin.request(method, path, body)
        except RequestFailed as error:
            if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise
            return None


def pod_metrics(pods: Iterable[Object]) -> Iterator[Object]:
    """For those of one namespace that run and have a load."""
    running = [
        pod for pod in pods if _has_load(pod) and dig(pod, "status", "phase") == "Running" and not is_terminating(pod)
    ]
    sharing = Counter(_owner(pod) for pod in running if LOAD in annotations_of(pod))
    for pod in running:
        try:
            containers = _usage(pod, sharing[_owner(pod)])
        except InvalidInput as error:
            _log.warning("The pod %s has no metrics: %s", pod["metadata"]["name"], error)
            continue
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid}
        yield {
            "apiVersion": _API_VERSION,
            "kind": "PodMetrics",
            "metadata": {"name": name, "labels": dict(labels_of(pod)), "ownerReferences": [owner]},
            # An autoscaler ignores CPU that was measured before the pod was ready.
            "timestamp": dig(find_condition(pod, "Ready"), "lastTransitionTime"),
            "window": "0s",
            "containers": containers,
        }


def _usage(pod: Object, sharing: int) -> list[Object]:
    sidecars = (each for each in pod["spec"].get("initContainers", ()) if each.get("restartPolicy") == "Always")
    names = [container["name"] for container in (*pod["spec"]["containers"], *sidecars)]
    usage = {name: dict.fromkeys(_RESOURCES, Fraction(0)) for name in names}
    for annotation, divisor in ((USAGE, 1), (LOAD, sharing)):
        for entry in annotations_of(pod).get(annotation, "").replace(",", " ").split():
            subject, _equals, amount = entry.partition("=")
            container, _slash, resource = subject.rpartition("/")
            if resource not in usage.get(container or names[0], ()):
                raise InvalidInput(f"{entry!r} in {annotation} is not like cpu=200m or container/memory=1Gi")
            usage[container or names[0]][resource] += parse_quantity(amount) / divisor
    return [
        {"name": name, "usage": {resource: format_quantity(amount) for resource, amount in amounts.items()}}
        for name, amounts in usage.items()
    ]


def _has_load(pod: Object) -> bool:
    return not annotations_of(pod).keys().isdisjoint((USAGE, LOAD))


def _owner(pod: Object) -> str:
    return str(next(iter(dig(pod, "metadata", "ownerReferences", default=())), pod["metadata"])["uid"])


def _content(metrics: Object) -> tuple[object, ...]:
    return metrics["containers"], metrics.get("timestamp"), labels_of(metrics)
