"""The member that an object is promoted from: how it is reached, and what it holds."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from ..._api.errors import FlotillaError, InvalidInput
from ..._api.field_errors import did_you_mean
from ..._api.objects import GroupKind, Object, ObjectKey, dig, group_of
from ..._api.resources import CLUSTER, HPA, Resource
from ..._fleet.hub_identity import read_identity
from ..._fleet.member_credentials import MemberCredentials, member_client
from ..._fleet.probe import require_ready
from ..._interpreters.interpreter import Dependency
from ..._kube.client import Client
from ..._kube.credentials import Connection
from ..._kube.discovery import Catalog, Discovery
from ..._planning.state.binding_index import selects

_PROBE_SECONDS = 15.0


@dataclass(frozen=True, slots=True)
class SourceCluster:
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
            raise FlotillaError(f"{self.name} cannot say just now what it serves in {api_version}.")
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
    await read_identity(hub)  # On a server that is no hub, the list below would give a bare 404.
    clusters = {cluster["metadata"]["name"]: cluster for cluster in await hub.list(CLUSTER)}
    if name not in clusters:
        raise InvalidInput(f"cluster: no member is named {name}{did_you_mean(name, clusters)}")
    async with await _client(hub, clusters[name], access, context) as client:
        yield SourceCluster(client, await require_ready(client, Discovery(client), clusters[name], _PROBE_SECONDS))


async def _client(hub: Client, cluster: Object, access: MemberCredentials, context: str | None) -> Client:
    name, pulls = cluster["metadata"]["name"], dig(cluster, "spec", "syncMode") == "Pull"
    if context or (pulls and access.local_kubeconfig):
        return Client(Connection(access.local_kubeconfig, context, environment=access.environment), name=name)
    if pulls:
        raise InvalidInput(
            f"{name} is a pull member, so the hub has no credential for it. Give member_kubeconfig or member_context."
        )
    return await member_client(hub, cluster, access)
