"""The status that a kubelet would give a pod, had it run the containers. Pure."""

import zlib
from ipaddress import IPv4Network

from .._api.objects import Object, annotations_of, dig, is_terminating

READY = "sandbox.flotilla.kube/ready"
PHASE = "sandbox.flotilla.kube/phase"

_RUNNING, _SUCCEEDED, _FAILED = "Running", "Succeeded", "Failed"
_POD_NETWORK = IPv4Network("10.128.0.0/9")


def next_status(pod: Object, now: str) -> Object | None:
    """A patch for the pod's status, or None where it is as it should be."""
    status = pod.get("status", {})
    if status.get("phase") in (_SUCCEEDED, _FAILED):
        return None
    conditions = {condition["type"]: condition["status"] == "True" for condition in status.get("conditions", [])}
    phase = _phase(pod)
    containers_ready = phase == _RUNNING and annotations_of(pod).get(READY) != "false"
    gates_open = all(conditions.get(gate["conditionType"]) for gate in pod["spec"].get("readinessGates", []))
    wanted = {"Initialized": True, "ContainersReady": containers_ready, "Ready": containers_ready and gates_open}
    changed = [
        {"type": kind, "status": str(holds), "lastTransitionTime": now}
        for kind, holds in wanted.items()
        if conditions.get(kind) != holds
    ]
    if status.get("phase") == phase and not changed:
        return None

    started = status.get("startTime", now)
    state = _container_state(phase, started, now)
    initialized = _container_state(_SUCCEEDED, started, started)
    return {
        "phase": phase,
        "startTime": started,
        "podIP": str(_POD_NETWORK[zlib.crc32(pod["metadata"]["uid"].encode()) % _POD_NETWORK.num_addresses]),
        "conditions": changed,
        "containerStatuses": [_container(spec, state, ready=containers_ready) for spec in pod["spec"]["containers"]],
        "initContainerStatuses": [
            _container(spec, state, ready=containers_ready)
            if _is_sidecar(spec)
            else _container(spec, initialized, ready=True)
            for spec in pod["spec"].get("initContainers", [])
        ],
    }


def _phase(pod: Object) -> str:
    belongs_to_job = any(owner["kind"] == "Job" for owner in dig(pod, "metadata", "ownerReferences", default=[]))
    if is_terminating(pod):
        return _FAILED if belongs_to_job else _SUCCEEDED
    if pod["spec"].get("restartPolicy", "Always") == "Always":
        return _RUNNING
    asked = annotations_of(pod).get(PHASE)
    if asked in (_RUNNING, _SUCCEEDED, _FAILED):
        return asked
    return _SUCCEEDED if belongs_to_job and annotations_of(pod).get(READY) != "false" else _RUNNING


def _is_sidecar(container: Object) -> bool:
    return container.get("restartPolicy") == "Always"


def _container_state(phase: str, started: str, now: str) -> Object:
    if phase == _RUNNING:
        return {"running": {"startedAt": started}}
    code, reason = (0, "Completed") if phase == _SUCCEEDED else (1, "Error")
    return {"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": now}}


def _container(spec: Object, state: Object, *, ready: bool) -> Object:
    return {
        "name": spec["name"],
        "image": spec["image"],
        "imageID": "",
        "ready": ready,
        "started": "running" in state,
        "restartCount": 0,
        "state": state,
    }
