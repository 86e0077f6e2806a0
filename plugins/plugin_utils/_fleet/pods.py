"""Finds a workload's pods on a member."""

from .._api.errors import InvalidInput
from .._api.objects import GroupKind, Object, ObjectKey, dig
from .._api.resources import JOB, POD, Resource
from .._api.selectors import selector_text
from .._kube.client import Client

_CRON_JOB = GroupKind("batch", "CronJob")


async def pods_of(member: Client, resource: Resource, workload: Object) -> list[Object]:
    """Those that its selector finds. A Pod is its own, and a CronJob's are those of its Jobs."""
    key = ObjectKey.of(workload)
    if resource == POD:
        return [workload]
    if key.group_kind == _CRON_JOB:
        jobs = [job for job in await member.list(JOB, key.namespace) if _is_owned_by(job, workload)]
        return [pod for job in jobs for pod in await pods_of(member, JOB, job)]
    return await member.list(POD, key.namespace, labels=await pod_selector(member, resource, workload))


async def pod_selector(member: Client, resource: Resource, workload: Object) -> str:
    key, selector = ObjectKey.of(workload), selector_text(workload)
    if not selector and "scale" in resource.subresources:
        scale = await member.request("GET", f"{member.path(resource, key.namespace)}/{key.name}/scale")
        selector = dig(scale, "status", "selector", default="")
    if not selector:
        raise InvalidInput(f"{key} has no selector of pods. Find them by their labels.")
    return selector


def _is_owned_by(obj: Object, owner: Object) -> bool:
    return any(each["uid"] == owner["metadata"]["uid"] for each in dig(obj, "metadata", "ownerReferences", default=()))
