"""Says why a pod does not run, or was not created, from its status and from Events.

A container runtime, a hook, a probe or a volume driver may quote an environment variable or a log line, and so a
Secret. Their messages are never passed on. Those of the scheduler, of admission and of an image pull are.
"""

import re
from collections.abc import Iterator

from ..._api.kinds.causes import Cause
from ..._api.objects import Object, dig
from ..._api.times import parse_time
from ..conventions import condition_with
from ..verdict import one_line

STARTING = ("ContainerCreating", "PodInitializing")
OUT_OF_MEMORY = "OOMKilled"
_PULLING = ("ErrImagePull", "ImagePullBackOff")
_CRASH_LOOP = "CrashLoopBackOff"
QUOTABLE = (*_PULLING, _CRASH_LOOP, "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")
"""The reasons to wait whose message holds no Secret's value."""
_SETUP_FAILURES = {
    "FailedMount": "a volume cannot be mounted",
    "FailedAttachVolume": "a volume cannot be attached",
    "FailedCreatePodSandBox": "the pod's sandbox or network cannot be set up",
}
# A readiness probe with Kubernetes' defaults has failed three times by then.
_STARTUP_SECONDS = 30

_BACK_OFF = re.compile(r'^Back-off pulling image(?: "[^"]*")?(?:: )?')
_URL_QUERY = re.compile(r"(https?://[^\s?\"]*)\?[^\s\"]*")
_REFUSED_POD = re.compile(r'^.*?pods "[^"]*" is forbidden: ')
_MISSING_SOURCE = re.compile(r'(?:secret|configmap) "[-.\w]+" not found|references non-existent \w+ key: [-.\w]+')


def pod_causes(pod: Object, now: float) -> Iterator[Cause]:
    """Nothing for a pod that is well, or only starting. `now` is by the member's clock."""
    status = pod.get("status") or {}
    if unscheduled := condition_with(pod, "PodScheduled", "False"):
        verdict = unscheduled.get("message", "").partition(" preemption: ")[0].removesuffix(".")
        yield Cause(unscheduled.get("reason") or "Unschedulable", "the pod is not scheduled", one_line(verdict))
    elif status.get("phase") == "Failed" and status.get("reason"):
        yield Cause(status["reason"], "the pod was stopped", one_line(status.get("message", "")))
    else:
        specs = {each["name"]: each for each in _both(pod["spec"], "initContainers", "containers")}
        containers = _both(status, "initContainerStatuses", "containerStatuses")
        yield from filter(None, (_container_cause(each, specs.get(each["name"], {}), now) for each in containers))


def is_being_set_up(pod: Object) -> bool:
    """Whether it has a node and no container yet. If that lasts, only its Events say why."""
    containers = _both(pod.get("status") or {}, "initContainerStatuses", "containerStatuses")
    return bool(containers) and all(dig(each, "state", "waiting", "reason") in STARTING for each in containers)


def setup_cause(event: Object) -> Cause | None:
    if event.get("reason") not in _SETUP_FAILURES:
        return None
    missing = _MISSING_SOURCE.search(event.get("message", ""))
    return Cause(event["reason"], _SETUP_FAILURES[event["reason"]], missing[0] if missing else "")


def creation_cause(message: str) -> Cause:
    """From a controller's `FailedCreate`, which is how a quota or an admission policy shows."""
    return Cause("FailedCreate", "pods cannot be created", one_line(without_pod_name(message)))


def without_pod_name(refusal: str) -> str:
    """The name of a pod that was never created differs with each try, and on each member."""
    return _REFUSED_POD.sub("", refusal)


def without_url_queries(message: str) -> str:
    """A registry redirects to signed URLs."""
    return _URL_QUERY.sub(r"\1", message)


def _both(part: Object, first: str, second: str) -> list[Object]:
    return [*(part.get(first) or ()), *(part.get(second) or ())]


def _container_cause(container: Object, spec: Object, now: float) -> Cause | None:
    """A kubelet takes a failing container through several states in turn, which all give the same headline."""
    name, waiting = f"container {container['name']}", dig(container, "state", "waiting", default={})
    reason, said = waiting.get("reason"), waiting.get("message", "")
    if container.get("ready") or reason in STARTING:
        return None
    if reason in _PULLING:
        error = f"{reason}: {said}".removesuffix(": ") if reason == "ErrImagePull" else _BACK_OFF.sub("", said)
        image = spec.get("image") or container.get("image")
        return Cause("ImagePullBackOff", f"{name} cannot pull {image}", one_line(without_url_queries(error)))
    if reason and reason != _CRASH_LOOP:
        return Cause(reason, f"{name} cannot start", one_line(said) if reason in QUOTABLE else "")
    if exited := _exit_cause(name, container, spec):
        return exited
    started = parse_time(dig(container, "state", "running", "startedAt"))
    patience = _STARTUP_SECONDS + dig(spec, "readinessProbe", "initialDelaySeconds", default=0)
    return Cause("NotReady", f"{name} runs, but is not ready") if started and now - started > patience else None


def _exit_cause(name: str, container: Object, spec: Object) -> Cause | None:
    ended = dig(container, "state", "terminated") or dig(container, "lastState", "terminated", default={})
    is_backing_off = dig(container, "state", "waiting", "reason") == _CRASH_LOOP
    if ended.get("reason") == OUT_OF_MEMORY:
        limit = dig(spec, "resources", "limits", "memory")
        message = f"{name} ran out of memory" + (f" at its limit of {limit}" if limit else "")
        return Cause(OUT_OF_MEMORY, message, f"it is in {_CRASH_LOOP}" if is_backing_off else "")
    if not (is_backing_off or ended.get("exitCode")):
        return None
    # A kubelet backs off from the second restart.
    is_looping = is_backing_off or container.get("restartCount", 0) > 1
    message = f"{name} exited with code {ended['exitCode']}" if "exitCode" in ended else f"{name} keeps exiting"
    return Cause(_CRASH_LOOP if is_looping else ended.get("reason") or "Error", message)
