"""What rendering needs to know of the hub: which kinds have a namespace, and what is stored."""

from collections.abc import Callable, Iterable, Sequence

from ..._api.manifests import Manifest
from ..._api.objects import GroupKind, Object, ObjectKey
from ..._api.resources import Resource
from ..._api.scopes import cluster_scoped_kinds
from ..._fleet.member_credentials import MemberCredentials
from ..._kube.client import Client
from ..storage.mixed import open_storage
from ..storage.native import TemplateStorage


class OfflineStore:
    """Knows the scopes of Kubernetes' kinds and of the task's own, and holds nothing."""

    async def locator(self, manifests: Sequence[Manifest]) -> Callable[[Object], Resource]:
        unscoped = cluster_scoped_kinds(manifest.body for manifest in manifests)
        return lambda obj: Resource(obj["apiVersion"], obj["kind"], "", GroupKind.of(obj) not in unscoped)

    async def read(self, wanted: Iterable[tuple[Resource, ObjectKey]]) -> dict[ObjectKey, Object]:
        return {}


class HubStore(OfflineStore):
    """Makes no request until it is asked something."""

    def __init__(self, hub: Client, access: MemberCredentials | None = None) -> None:
        self._hub = hub
        self._access = access
        self._storage: TemplateStorage | None = None

    async def locator(self, manifests: Sequence[Manifest]) -> Callable[[Object], Resource]:
        storage = await self._opened()
        return (await storage.kinds(manifests)).exact

    async def read(self, wanted: Iterable[tuple[Resource, ObjectKey]]) -> dict[ObjectKey, Object]:
        return await (await self._opened()).read(wanted)

    async def _opened(self) -> TemplateStorage:
        self._storage = self._storage or await open_storage(self._hub, self._access)
        return self._storage
