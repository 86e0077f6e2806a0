"""The interpreter for bare Pods, which are propagated with no controller above them."""

from collections.abc import Sequence

from ..._api.editing import only, with_list, with_value, without
from ..._api.objects import Object, dig
from ..interpreter import Dependency, Interpreter, Replicas, StatusItem, statuses_of
from ..merging import Statuses, merge_conditions, reported, worst_phase
from ..verdict import NOT_OBSERVED, Verdict
from .pod_health import pod_health
from .pods import pod_dependencies, pod_requirements

_PHASES = ("Failed", "Pending", "Running", "Succeeded")
_TOKEN_VOLUME_PREFIX = "kube-api-access-"
# Admission works these out from each cluster's own classes, and refuses a pod that brings other values.
_ADMITTED = ("priority", "preemptionPolicy", "overhead")
_DEFAULT_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for state in ("not-ready", "unreachable")
]
_TIMES_BY_STATE = {"running": ("startedAt",), "terminated": ("startedAt", "finishedAt")}


class Pod(Interpreter):
    def replicas(self, obj: Object) -> Replicas:
        return Replicas(1, pod_requirements(obj))

    def dependencies(self, obj: Object) -> list[Dependency]:
        return pod_dependencies(self.prune(obj), obj["metadata"].get("namespace") or "")

    def prune(self, obj: Object) -> Object:
        pod = super().prune(obj)
        spec = _without_token(without(pod.get("spec") or {}, *_ADMITTED, "ephemeralContainers"), "volumes")
        for group in ("initContainers", "containers"):
            spec = with_list(spec, group, [_without_token(entry, "volumeMounts") for entry in spec.get(group, ())])
        chosen = [toleration for toleration in spec.get("tolerations", ()) if toleration not in _DEFAULT_TOLERATIONS]
        return {**pod, "spec": with_list(spec, "tolerations", chosen)}

    def retain(self, desired: Object, observed: Object) -> Object:
        """Apply replaces these two whole, and a pod may not lose what the member's admission added to them."""
        if tolerations := dig(desired, "spec", "tolerations"):
            added = [found for found in dig(observed, "spec", "tolerations", default=()) if found not in tolerations]
            if added:
                desired = with_value(desired, ("spec", "tolerations"), [*tolerations, *added])
        if selector := dig(desired, "spec", "nodeSelector"):
            merged = {**dig(observed, "spec", "nodeSelector", default={}), **selector}
            if merged != selector:
                desired = with_value(desired, ("spec", "nodeSelector"), merged)
        return desired

    def health(self, observed: Object) -> Verdict:
        return NOT_OBSERVED if self.is_behind(observed) else pod_health(observed)

    def is_behind(self, observed: Object) -> bool:
        """No kubelet looks again at a pod that has ended."""
        return super().is_behind(observed) and not self.finished(observed.get("status"))

    def finished(self, status: Object | None) -> bool:
        return dig(status, "phase") in ("Succeeded", "Failed")

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object:
        statuses, previous = statuses_of(items), template.get("status") or {}
        # The hub's API server sets the class itself, and lets nobody change it.
        status = {**only(previous, "qosClass", "observedGeneration"), "phase": worst_phase(statuses, _PHASES)}
        conditions = [
            {"lastProbeTime": None, "lastTransitionTime": None, **without(condition, "observedGeneration")}
            for condition in merge_conditions(statuses)
        ]
        status = with_list(status, "conditions", conditions)
        for group in ("initContainerStatuses", "containerStatuses"):
            status = with_list(status, group, _containers(statuses, group, previous.get(group) or []))
        return status


def _without_token(holder: Object, key: str) -> Object:
    kept = [entry for entry in holder.get(key, ()) if not entry.get("name", "").startswith(_TOKEN_VOLUME_PREFIX)]
    return with_list(holder, key, kept)


def _containers(statuses: Statuses, group: str, previous: list[Object]) -> list[Object]:
    copies: dict[str, list[Object]] = {}
    for containers in reported(statuses, group):
        for container in containers:
            copies.setdefault(container["name"], []).append(container)
    merged = [_container(found, len(statuses)) for found in copies.values()]
    # An API server may refuse to see an ended container run again, but lets it vanish and return with the next write.
    ended = {container["name"] for container in previous if _has_ended(container)}
    return [container for container in merged if _has_ended(container) or container["name"] not in ended]


def _container(copies: list[Object], members: int) -> Object:
    worst = min(copies, key=_progress)
    state = {
        name: {**dict.fromkeys(_TIMES_BY_STATE.get(name, ())), **details}
        for name, details in (worst.get("state") or {}).items()
    }
    return {
        "name": worst["name"],
        "image": worst.get("image", ""),
        "imageID": worst.get("imageID", ""),
        "state": state,
        "lastState": {},
        "ready": len(copies) == members and all(copy.get("ready") for copy in copies),
        "restartCount": sum(copy.get("restartCount", 0) for copy in copies),
    }


def _progress(container: Object) -> int:
    """In the order of the phases: failed, waiting, running, succeeded."""
    if _has_ended(container):
        return 0 if dig(container, "state", "terminated", "exitCode") else 3
    return 1 if dig(container, "state", "running") is None else 2


def _has_ended(container: Object) -> bool:
    return dig(container, "state", "terminated") is not None
