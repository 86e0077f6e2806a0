"""Judges a bare Pod, and names the container or condition that keeps it from being ready."""

from ..._api.objects import Object, dig
from ..conventions import condition_with
from ..verdict import Verdict, cause_in, described, failed, healthy, progressing
from .pod_trouble import OUT_OF_MEMORY, QUOTABLE, STARTING, without_url_queries

# No retry gets past these. A pull that fails, or a missing ConfigMap, may work the next time.
_HOPELESS = ("InvalidImageName", "ErrImageNeverPull")
# A container often crashes until what it needs is up. This is where a Job gives up by default, after some minutes.
_MAX_RESTARTS = 6


def pod_health(pod: Object) -> Verdict:
    status = pod.get("status") or {}
    phase = status.get("phase") or "Pending"
    containers = [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]
    if phase == "Succeeded" or (phase == "Running" and condition_with(pod, "Ready", "True")):
        return healthy()
    if phase == "Failed":
        return failed(cause_in(status) or next(filter(None, map(_exit, containers)), "its phase is Failed"))
    stuck = [each for each in containers if dig(each, "state", "waiting", "reason") not in (None, *STARTING)]
    if hopeless := next(filter(_is_hopeless, stuck), None):
        return failed(_waiting(hopeless))
    if stuck:
        return progressing(_waiting(stuck[0]))
    unmet = condition_with(pod, "PodScheduled", "False") or condition_with(pod, "Ready", "False")
    return progressing(described(unmet) if unmet else f"it is {phase}, and not ready")


def _is_hopeless(container: Object) -> bool:
    reason = container["state"]["waiting"]["reason"]
    return reason in _HOPELESS or (reason == "CrashLoopBackOff" and container.get("restartCount", 0) >= _MAX_RESTARTS)


def _waiting(container: Object) -> str:
    waiting = container["state"]["waiting"]
    said = cause_in(waiting) if waiting["reason"] in QUOTABLE else waiting["reason"]
    was_killed = dig(container, "lastState", "terminated", "reason") == OUT_OF_MEMORY
    return f"container {container['name']}: {without_url_queries(said)}" + (f" ({OUT_OF_MEMORY})" if was_killed else "")


def _exit(container: Object) -> str:
    """Without the termination message, which may be the end of the container's log."""
    ended = dig(container, "state", "terminated", default={})
    if not ended.get("exitCode"):
        return ""
    return f"container {container['name']} exited with code {ended['exitCode']} ({ended.get('reason') or 'Error'})"
