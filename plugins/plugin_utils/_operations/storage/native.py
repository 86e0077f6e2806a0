"""Where a task's objects are kept on a hub. This is the native form; `wrapped_shelf` has what differs in the other."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from ..._api.manifests import Manifest
from ..._api.objects import Object, ObjectKey
from ..._api.resources import NAMESPACE, Resource
from ..._kube.client import Client
from ..._kube.discovery import Discovery
from ..admission.checks import ApplyItem, Kinds
from ..admission.dry_run import DryRun, PlannedWrite
from ..requests.batch import read_objects
from ..requests.recorder import ChangeRecorder
from .in_use import in_use_by, native_contents


class TemplateStorage:
    templates_take_effect = True
    """Whether a Namespace or a CRD among the templates is one of the hub's own, too."""

    def __init__(self, hub: Client) -> None:
        self.hub = hub

    async def kinds(self, manifests: Sequence[Manifest]) -> Kinds:
        return Kinds("the hub", await Discovery(self.hub).refresh(), manifests)

    async def kinds_to_remove(self, manifests: Sequence[Manifest]) -> Kinds:
        return await self.kinds(())

    async def read(self, wanted: Iterable[tuple[Resource, ObjectKey]]) -> dict[ObjectKey, Object]:
        return await read_objects(self.hub, wanted)

    async def dry_run_all(
        self, items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object], namespaces: Mapping[ObjectKey, Object]
    ) -> tuple[list[PlannedWrite], list[str]]:
        """A write for each entry that passed, and the faults of the others. `namespaces` are the hub's own."""
        dry_run = DryRun(self.hub, items, {**present, **namespaces})
        return await dry_run.run(), dry_run.errors

    def new_namespace(self, name: str) -> Object:
        return {"apiVersion": NAMESPACE.api_version, "kind": NAMESPACE.kind, "metadata": {"name": name}}

    async def apply(self, item: ApplyItem) -> Object:
        return await self.hub.apply(item.resource, item.body)

    async def delete(self, item: ApplyItem, stored: Object | None, recorder: ChangeRecorder) -> None:
        await recorder.delete(self.hub, item.resource, stored)

    async def in_use_by(self, container: Object, leaving: Collection[ObjectKey]) -> str:
        return await in_use_by(self.hub, container, leaving, native_contents)
