"""Connects to the member that an object is promoted from, and reads objects there."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from ..._api.errors import FlotillaError, InvalidInput
from ..._api.field_errors import did_you_mean
from ..._api.kinds.clusters import is_pulled
from ..._api.objects import GroupKind, Object, ObjectKey, group_of
from ..._api.resources import HPA, Resource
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

    def resource(self, api_version: str | None, kind: str) -> Resource:
        """Without `api_version`, the preferred version in the one group that has the kind."""
        found = [each for each in self.catalog.resources if each.kind == kind]
        found = [each for each in found if api_version in (None, each.api_version)]
        if not found and api_version and not self.catalog.is_certain_about(group_of(api_version)):
            raise FlotillaError(f"API discovery on {self.name} failed for {api_version}. Try again.")
        if not found:
            hint = f" in {api_version}" if api_version else did_you_mean(kind, (r.kind for r in self.catalog.resources))
            raise InvalidInput(f"kind: {self.name} does not serve {kind}{hint}")
        if len({each.group_kind for each in found}) > 1:
            versions = ", ".join(each.api_version for each in found)
            raise InvalidInput(f"api_version is needed, since {self.name} serves {kind} as {versions}.")
        return found[0]

    async def read(self, api_version: str | None, kind: str, namespace: str, name: str) -> Object:
        resource = self.resource(api_version, kind)
        key = ObjectKey(*resource.group_kind, namespace if resource.namespaced else "", name)
        if live := await self.client.get(resource, key.namespace, name):
            return live
        raise InvalidInput(f"{key} is not on {self.name}.")

    async def matching(self, dependency: Dependency) -> list[Object]:
        group = group_of(dependency.api_version)
        if self.catalog.is_certain_about(group) and not self.catalog.versions(GroupKind(group, dependency.kind)):
            return []
        resource = self.resource(dependency.api_version, dependency.kind)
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
