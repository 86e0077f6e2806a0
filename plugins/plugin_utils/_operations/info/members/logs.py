"""Reads the ends of the logs of a workload's pods, from many members."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ...._api.conditions import condition_holds
from ...._api.field_errors import counted
from ...._api.objects import Object, dig
from ...._api.resources import POD, SECRET
from ...._fleet.pods import pods_of
from ...._interpreters.builtin.pods import pod_dependencies
from ...._kube.client import Client
from ...._kube.errors import Forbidden, Invalid, KubeError, NotFound
from ...._kube.messages import Request
from ...._kube.redaction import log_mask
from ...requests.batch import gather_or_cancel
from .budget import fairly_cut, size_of
from .fan_out import Absent, Answers, FanOut, ReadyMember
from .kinds import served_resource


@dataclass(frozen=True, slots=True)
class LogQuery:
    """Whose logs to read, and how much of them to return."""

    namespace: str
    tail_lines: int
    max_pods: int
    max_bytes: int
    api_version: str | None = None
    kind: str = ""
    name: str = ""
    label_selector: str = ""
    container: str = ""
    since_seconds: int | None = None
    previous: bool = False
    timestamps: bool = False
    mask_secrets: bool = True

    @property
    def params(self) -> Object:
        flags = {"previous": self.previous, "timestamps": self.timestamps}
        given = {name: "true" for name, is_set in flags.items() if is_set}
        return {"tailLines": self.tail_lines, "sinceSeconds": self.since_seconds, **given}


@dataclass(slots=True)
class ContainerLog:
    """The end of one container's log. Without `lines`, `message` says why there is none."""

    cluster: str
    pod: str
    container: str
    lines: Sequence[str] | None = None
    truncated: bool = False
    message: str = ""
    is_unreadable: bool = False
    """There may be a log, but it could not be had."""

    def to_json(self) -> Object:
        log = None if self.lines is None else "".join(self.lines)
        source = {"cluster": self.cluster, "pod": self.pod, "container": self.container}
        return {**source, "log": log, "truncated": self.truncated, "message": self.message}


@dataclass(slots=True)
class MemberLogs:
    """The logs of one member's pods."""

    logs: list[ContainerLog] = field(default_factory=list)
    has_more_pods: bool = False

    @property
    def truncated(self) -> bool:
        return self.has_more_pods or any(log.truncated for log in self.logs)

    @property
    def failure(self) -> str:
        failed = [log for log in self.logs if log.is_unreadable]
        total = counted(len(self.logs), "log")
        return f"{len(failed)} of {total} could not be read: {failed[0].message}" if failed else ""


async def read_logs(members: FanOut, query: LogQuery) -> Answers[MemberLogs]:
    answers = await members.ask(lambda member: _read_member(member, query, members.timeout))
    logs = [log for each in answers.answered.values() for log in each.logs]
    room = query.max_bytes - sum(size_of({**log.to_json(), "log": None}) for log in logs)
    for log, newest in zip(logs, fairly_cut(((log.lines or ())[::-1] for log in logs), room), strict=True):
        if log.lines and len(newest) < len(log.lines):
            log.lines, log.truncated = newest[::-1], True
    return answers


async def _read_member(member: ReadyMember, query: LogQuery, timeout: float) -> MemberLogs:
    client = member.client
    found = await _find_pods(member, query)
    pods = sorted((pod for pod in found if containers_to_read(pod, query.container)), key=troubled_first)
    if found and not pods:
        names = ", ".join(containers_to_read(found[0], ""))
        raise Absent(f"has no container {query.container} in these pods, but {names}.")
    chosen = pods[: query.max_pods]
    mask = log_mask(await _secrets_of(client, chosen, query.namespace) if query.mask_secrets else ())
    sources = [(pod, container) for pod in chosen for container in containers_to_read(pod, query.container)]
    # A node that is down must cost only its own logs, so none waits for another or uses up the member's time.
    reader = _LogReader(client.urgent(), query, mask, timeout / 2)
    logs = await gather_or_cancel(lambda source: reader.read(*source), sources)
    return MemberLogs(logs, has_more_pods=len(chosen) < len(pods))


async def _find_pods(member: ReadyMember, query: LogQuery) -> list[Object]:
    if not query.name:
        return await member.client.list(POD, query.namespace, labels=query.label_selector)
    resource = served_resource(member.catalog, query.api_version, query.kind)
    workload = await member.client.get(resource, query.namespace, query.name)
    if workload is None:
        raise Absent(f"has no {query.kind} {query.namespace}/{query.name}.")
    return await pods_of(member.client, resource, workload)


def containers_to_read(pod: Object, wanted: str) -> list[str]:
    """The one that is wanted, or else all but the init containers that have succeeded."""
    specs = [*dig(pod, "spec", "initContainers", default=()), *pod["spec"]["containers"]]
    if wanted:
        return [spec["name"] for spec in specs if spec["name"] == wanted]
    statuses = dig(pod, "status", "initContainerStatuses", default=())
    sidecars = {spec["name"] for spec in specs if spec.get("restartPolicy") == "Always"}
    done = {each["name"] for each in statuses if dig(each, "state", "terminated", "exitCode") == 0} - sidecars
    return [spec["name"] for spec in specs if spec["name"] not in done]


def troubled_first(pod: Object) -> tuple[bool, bool, int, str]:
    """Last come the pods without a node, which have no log."""
    is_well = condition_holds(pod, "Ready") or dig(pod, "status", "phase") == "Succeeded"
    groups = (dig(pod, "status", group, default=()) for group in ("initContainerStatuses", "containerStatuses"))
    restarts = sum(each.get("restartCount", 0) for group in groups for each in group)
    return not pod["spec"].get("nodeName"), is_well, -restarts, pod["metadata"]["name"]


async def _secrets_of(client: Client, pods: Sequence[Object], namespace: str) -> list[Object]:
    names = {each.name for pod in pods for each in pod_dependencies(pod, namespace) if each.kind == SECRET.kind}
    try:
        return list(filter(None, await gather_or_cancel(lambda name: client.get(SECRET, namespace, name), names)))
    except Forbidden as error:
        raise Forbidden(f"{error} To read the logs without masking its values, set mask_secrets: false.") from None


@dataclass(frozen=True, slots=True)
class _LogReader:
    client: Client
    query: LogQuery
    mask: Callable[[str], str]
    timeout: float

    async def read(self, pod: Object, container: str) -> ContainerLog:
        log = ContainerLog(self.client.name, pod["metadata"]["name"], container)
        if not pod["spec"].get("nodeName"):
            return replace(log, message="the pod is not scheduled")
        path = f"{self.client.path(POD, self.query.namespace)}/{log.pod}/log"
        request = Request("GET", path, {**self.query.params, "container": container})
        try:
            async with self.client.deadline(self.timeout):
                end, truncated = await self.client.tail(request, self.query.max_bytes)
        except (Invalid, NotFound) as error:  # It has not started, has no previous run, or is gone by now.
            return replace(log, message=error.detail)
        except KubeError as error:
            return replace(log, message=str(error).removeprefix(f"{log.cluster}: "), is_unreadable=True)
        # A line that has lost its beginning could start with the rest of a Secret's value.
        whole_lines = end.partition(b"\n")[2] if truncated else end
        text = self.mask(whole_lines.decode(errors="replace"))
        return replace(log, lines=text.splitlines(keepends=True), truncated=truncated)
