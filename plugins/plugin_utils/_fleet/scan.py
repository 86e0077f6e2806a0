"""Lists the objects of every kind that carry the hub's label on a member, from its API server."""

import asyncio
from collections.abc import Callable, Collection

from .._api.objects import GroupKind, Object, ObjectKey, group_of
from .._api.ownership import hub_selector
from .._api.resources import Resource
from .._kube.client import Client
from .._kube.discovery import Catalog
from .._kube.errors import KubeError
from .._planning.audit.member_scan import MemberScan
from .._runtime.transforms import trim_copy

# Nothing can have been applied to a kind that takes no patch, such as a metric.
_NEEDED_VERBS = frozenset({"list", "patch"})


async def scan(member: Client, catalog: Catalog, hub_id: str, in_full: Collection[tuple[str, str]] = ()) -> MemberScan:
    """Metadata only, except for the `in_full` pairs of `apiVersion` and `kind`."""
    return await scan_labelled(member, catalog, hub_selector(hub_id), in_full, trim_copy)


async def scan_labelled(
    server: Client,
    catalog: Catalog,
    labels: str,
    in_full: Collection[tuple[str, str]] = (),
    trim: Callable[[Object], Object] = lambda obj: obj,
) -> MemberScan:
    objects: dict[ObjectKey, Object] = {}
    whole: dict[tuple[str, ObjectKey], Object] = {}
    unread: dict[GroupKind, str] = {}

    async def read(resource: Resource) -> None:
        is_whole = (resource.api_version, resource.kind) in in_full
        try:
            async for page in server.pages(resource, labels=labels, metadata_only=not is_whole):
                for obj in map(trim, page):
                    objects[ObjectKey.of(obj)] = obj
                    if is_whole:
                        whole[resource.api_version, ObjectKey.of(obj)] = obj
        except KubeError as error:
            unread[resource.group_kind] = str(error)

    await asyncio.gather(*map(read, _to_list(catalog, in_full)))
    return MemberScan(objects, whole, unread, frozenset(map(group_of, catalog.failed)))


def _to_list(catalog: Catalog, in_full: Collection[tuple[str, str]]) -> list[Resource]:
    """Each kind in one version, unless it is wanted in several."""
    chosen: list[Resource] = []
    for kind in {resource.group_kind for resource in catalog.resources}:
        served = [resource for resource in catalog.versions(kind) if resource.verbs >= _NEEDED_VERBS]
        chosen += [resource for resource in served if (resource.api_version, kind.kind) in in_full] or served[:1]
    return chosen
