"""Connects to the member that an object is promoted from, and reads objects there."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from ..._api.errors import InvalidInput
from ..._api.kinds.clusters import is_pulled
from ..._api.objects import GroupKind, Object, ObjectKey, group_of
from ..._api.resources import HPA
from ..._fleet.hub_identity import read_identity
from ..._fleet.hub_queries import get_cluster
from ..._fleet.member_credentials import MemberCredentials
from ..._fleet.probe import require_ready
from ..._interpreters.interpreter import Dependency
from ..._kube.client import Client
from ..._kube.discovery import Catalog, Discovery
from ..._planning.state.binding_index import selects


@dataclass(frozen=True, slots=True)
class SourceCluster:
    """The member that an object is promoted from."""

    client: Client
    catalog: Catalog

    @property
    def name(self) -> str:
        return self.client.name

    async def read(self, api_version: str | None, kind: str, namespace: str, name: str) -> Object:
        resource = self.catalog.resolve(kind, api_version, self.name)
        key = ObjectKey(*resource.group_kind, namespace if resource.namespaced else "", name)
        if live := await self.client.get(resource, key.namespace, name):
            return live
        raise InvalidInput(f"{key} is not on {self.name}.")

    async def matching(self, dependency: Dependency) -> list[Object]:
        group = group_of(dependency.api_version)
        served = [each.api_version for each in self.catalog.versions(GroupKind(group, dependency.kind))]
        if self.catalog.is_certain_about(group) and not served:
            return []
        # A reference names no version, so the interpreter's may be newer than the member's operator.
        version = served[0] if served and dependency.api_version not in served else dependency.api_version
        resource = self.catalog.resolve(dependency.kind, version, self.name)
        if dependency.name:
            return list(filter(None, [await self.client.get(resource, dependency.namespace, dependency.name)]))
        listed = await self.client.list(resource, dependency.namespace)
        return [obj for obj in listed if selects(dependency.to_json(), obj)]

    async def autoscalers(self, namespace: str) -> list[Object]:
        return await self.client.list(HPA, namespace) if namespace else []


@contextlib.asynccontextmanager
async def connect(
    hub: Client, name: str, access: MemberCredentials, context: str | None
) -> AsyncIterator[SourceCluster]:
    """Raises unless the member is ready, and is the very cluster that was joined."""
    await read_identity(hub)  # On a server that is no hub, the next request would give a bare 404.
    cluster = await get_cluster(hub, name)
    if context or (is_pulled(cluster) and access.local_kubeconfig):
        connection = access.local(context)
    elif is_pulled(cluster):
        raise InvalidInput(
            f"{name} is a pull member, so the hub has no credential for it. Give member_kubeconfig or member_context."
        )
    else:
        connection = await access.look_up(hub, cluster)
    async with Client(connection, name=name) as client:
        yield SourceCluster(client, await require_ready(client, Discovery(client), cluster))
