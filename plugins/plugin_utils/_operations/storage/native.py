"""Stores templates on the hub as themselves: a Deployment as a Deployment."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from ..._api.field_errors import listing
from ..._api.kinds.hubs import HubIdentity
from ..._api.kinds.works import has_identity
from ..._api.manifests import Manifest
from ..._api.objects import Object, ObjectKey, dig, is_terminating
from ..._api.resources import (
    BINDING,
    CLUSTER_BINDING,
    NAMESPACE,
    OVERRIDE_POLICY,
    PROPAGATION_POLICY,
    WORK,
    Resource,
)
from ..._kube.applying import apply_object
from ..._kube.client import Client
from ..._kube.discovery import Catalog
from ..._kube.errors import Forbidden
from ..._planning.removal.containers import ContainerScope
from ..._planning.selection.generated_policy import is_generated
from ..._planning.selection.policies import exclusion_reason
from ..._planning.state.record_index import RecordIndex
from ..admission.checks import ApplyItem, Kinds
from ..admission.dry_run import DryRun, PlannedWrite
from ..requests.batch import gather_or_cancel, read_objects
from ..requests.recorder import ChangeRecorder


class _UnknownContents(Exception):
    """A Namespace's or CRD's contents are unknown, since discovery failed for the kinds or API groups that it names."""


class TemplateStorage:
    """How a task reads and writes objects as themselves. Its subclasses add the wrapped form."""

    def __init__(self, hub: Client, identity: HubIdentity, catalog: Catalog) -> None:
        self.hub = hub
        self.identity = identity
        self._catalog = catalog

    async def kinds(self, manifests: Sequence[Manifest]) -> Kinds:
        return Kinds("the hub", self._catalog, manifests)

    async def kinds_to_remove(self, manifests: Sequence[Manifest]) -> Kinds:
        return await self.kinds(())

    async def dry_run_all(
        self, items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object], namespaces: Mapping[ObjectKey, Object]
    ) -> tuple[list[PlannedWrite], list[str]]:
        """A write for each item that passed, and the errors of the others. `namespaces` are the hub's own."""
        return await DryRun(self.hub, items, {**present, **namespaces}).run()

    async def read(self, wanted: Iterable[tuple[Resource, ObjectKey]]) -> dict[ObjectKey, Object]:
        return await read_objects(self.hub, wanted)

    def new_namespace(self, name: str) -> Object:
        return NAMESPACE.new(name)

    async def before_writes(self, recorder: ChangeRecorder) -> None:
        """Whatever the last `dry_run_all` found to be due before any policy or template is stored."""

    async def after_writes(self, recorder: ChangeRecorder) -> None:
        """Whatever is due once all are stored."""

    async def apply(self, item: ApplyItem) -> Object:
        return await apply_object(self.hub, item.resource, item.body)

    async def delete(self, item: ApplyItem, stored: Object | None, recorder: ChangeRecorder) -> None:
        await recorder.delete(self.hub, item.resource, stored)

    async def in_use_by(self, container: Object, leaving: Collection[ObjectKey]) -> str:
        """Why a Namespace or a CRD must stay when all of `leaving` has gone; "" if it need not.

        Deleting either takes all that it holds, on the hub and on members.
        """
        scope = ContainerScope.of(container)
        try:
            keys = await self._contents(scope) | await _on_members(self.hub, scope)
        except _UnknownContents as unknown:
            return f"it may not be empty: API discovery on the hub failed for {unknown}"
        except Forbidden as error:
            return f"what it holds cannot be listed: {error.detail}"
        others = sorted(key for key in keys if key not in leaving)
        return f"it still holds {listing(others)}" if others else ""

    async def _contents(self, scope: ContainerScope) -> set[ObjectKey]:
        """What users have stored on the hub inside a Namespace or a CRD."""
        catalog = self._catalog
        if scope.kind is None:
            kinds = {resource.group_kind for resource in catalog.resources if resource.namespaced}
            unknown = sorted(catalog.failed)
        else:
            kinds = {scope.kind}
            unknown = [str(kind) for kind in kinds if not catalog.versions(kind)]
        if unknown:
            raise _UnknownContents(", ".join(unknown))
        listable = [resource for kind in kinds if "list" in (resource := catalog.versions(kind)[0]).verbs]
        return await list_user_objects(self.hub, listable, scope.namespace)


async def list_user_objects(hub: Client, kinds: list[Resource], namespace: str) -> set[ObjectKey]:
    # Listing Endpoints draws a warning from the server, and they go with their Service in any case.
    wanted = (resource for resource in kinds if (resource.api_version, resource.kind) != ("v1", "Endpoints"))
    listed = await gather_or_cancel(lambda resource: hub.list(resource, namespace, metadata_only=True), wanted)
    return {ObjectKey.of(obj) for found in listed for obj in found if _is_user_object(obj)}


def _is_user_object(obj: Object) -> bool:
    if is_terminating(obj) or dig(obj, "metadata", "ownerReferences") or is_generated(obj):
        return False
    return obj["kind"] in (PROPAGATION_POLICY.kind, OVERRIDE_POLICY.kind) or not exclusion_reason(obj)


async def _on_members(hub: Client, scope: ContainerScope) -> set[ObjectKey]:
    """Copies that have no template: those whose deletion is held, and those of standalone Works."""
    stored = await hub.list(BINDING, scope.namespace) + ([] if scope.namespace else await hub.list(CLUSTER_BINDING))
    records = RecordIndex([*stored, *await hub.list(WORK)])
    keys = {key for key, binding in records.bindings.items() if binding.targets}
    for work in records.standalone.values():
        keys.update(map(ObjectKey.of, filter(has_identity, work.manifests)))
    return set(filter(scope.holds, keys))
