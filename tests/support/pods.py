"""Pods in trouble, as a kubelet reports them."""

from __future__ import annotations

from support.waiting import until

NOT_FOUND = 'rpc error: code = NotFound desc = failed to resolve reference "web:2": not found'


def waiting(reason, message="", last=None, restarts=0):
    """A container's status."""
    state = {"state": {"waiting": {"reason": reason, "message": message}}, "restartCount": restarts}
    return state | ({"lastState": {"terminated": last}} if last else {})


def container_status(**status):
    return {"name": "app", "image": "web:2", "imageID": "", "ready": False, "restartCount": 0, **status}


def afflict(member, namespace, app, status, count=1):
    """For pods that are never ready, whose status the sandbox then leaves alone. Returns their names."""

    def started():
        pods = member.list("v1", "Pod", namespace, selector={"app": app})
        unready = [pod for pod in pods if not pod["status"].get("containerStatuses", [{"ready": True}])[0]["ready"]]
        return len(unready) == count and unready

    pods = until(started, f"the pods of {app} are started")
    for pod in pods:
        member.merge(pod, {"status": {"containerStatuses": [container_status(**status)]}}, "status")
    return sorted(pod["metadata"]["name"] for pod in pods)
