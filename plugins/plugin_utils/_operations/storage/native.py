"""Stores templates on the hub as themselves: a Deployment as a Deployment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._api.manifests import Manifest
from ..._api.objects import Object, ObjectKey
from ..._kube.discovery import Discovery
from ..._planning.removal.containers import ContainerScope
from ..admission.checks import ApplyItem, Kinds
from ..admission.dry_run import DryRun, PlannedWrite
from .base import TemplateStorage, UnknownContents, list_user_objects


class NativeStorage(TemplateStorage):
    """The `TemplateStorage` of a hub that runs no workloads itself."""

    templates_take_effect = True

    async def kinds(self, manifests: Sequence[Manifest]) -> Kinds:
        return Kinds("the hub", await Discovery(self.hub).refresh(), manifests)

    async def kinds_to_remove(self, manifests: Sequence[Manifest]) -> Kinds:
        return await self.kinds(())

    async def dry_run_all(
        self, items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object], namespaces: Mapping[ObjectKey, Object]
    ) -> tuple[list[PlannedWrite], list[str]]:
        dry_run = DryRun(self.hub, items, {**present, **namespaces})
        return await dry_run.run(), dry_run.errors

    async def _contents(self, scope: ContainerScope) -> set[ObjectKey]:
        catalog = await Discovery(self.hub).refresh()
        if scope.kind is None:
            kinds = {resource.group_kind for resource in catalog.resources if resource.namespaced}
            unknown = sorted(catalog.failed)
        else:
            kinds = {scope.kind}
            unknown = [str(kind) for kind in kinds if not catalog.versions(kind)]
        if unknown:
            raise UnknownContents(", ".join(unknown))
        listable = [resource for kind in kinds if "list" in (resource := catalog.versions(kind)[0]).verbs]
        return await list_user_objects(self.hub, listable, scope.namespace)
