"""Keeps a task's templates in ResourceTemplates. Callers give and get the templates themselves."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from ..._api import names
from ..._api.kinds.hubs import WRAPPED
from ..._api.kinds.wrappers import unwrap, wrap, wrapper_key
from ..._api.manifests import Manifest
from ..._api.objects import Object, ObjectKey, is_terminating
from ..._api.ownership import with_metadata
from ..._api.resources import OVERRIDE_POLICY, OWN_RESOURCES, PROPAGATION_POLICY, WRAPPER, Resource
from ..._fleet.hub_identity import read_identity
from ..._fleet.karmada_guard import ensure_karmada_stopped
from ..._fleet.member_credentials import MemberCredentials
from ..._kube.client import Client
from ..._planning.removal.containers import ContainerScope
from ..._planning.wrapped_templates import Unwrapped
from ..admission.checks import ApplyItem, Kinds
from ..admission.dry_run import PlannedWrite, namespace_key
from ..admission.wrapped_dry_run import WrappedValidator
from ..requests.recorder import ChangeRecorder
from .native import TemplateStorage, list_user_objects


async def open_storage(hub: Client, access: MemberCredentials | None = None) -> TemplateStorage:
    """Also makes sure that the server is a hub that we may write to."""
    identity = await read_identity(hub)
    await ensure_karmada_stopped(hub)
    if identity.templates == WRAPPED:
        return WrappedStorage(hub, identity.id, access or MemberCredentials())
    return TemplateStorage(hub)


class WrappedStorage(TemplateStorage):
    """The `TemplateStorage` of a hub that runs workloads, and so must not store a template as itself."""

    templates_take_effect = False

    def __init__(self, hub: Client, hub_id: str, access: MemberCredentials) -> None:
        super().__init__(hub)
        self._hub_id = hub_id
        self._validator = WrappedValidator(hub, access)

    async def kinds(self, manifests: Sequence[Manifest]) -> Kinds:
        return Kinds("the fleet", await self._validator.catalog(manifests, ask_members=True), manifests)

    async def kinds_to_remove(self, manifests: Sequence[Manifest]) -> Kinds:
        return Kinds("the hub", await self._validator.catalog(manifests, ask_members=False), ())

    async def read(self, wanted: Iterable[tuple[Resource, ObjectKey]]) -> dict[ObjectKey, Object]:
        wanted = list(wanted)
        own = [(resource, key) for resource, key in wanted if resource in OWN_RESOURCES]
        by_stored_key = {wrapper_key(key): (resource, key) for resource, key in wanted if resource not in OWN_RESOURCES}
        found = await super().read([*own, *((WRAPPER, stored_key) for stored_key in by_stored_key)])
        for stored_key in by_stored_key.keys() & found.keys():
            resource, key = by_stored_key[stored_key]
            found[key] = _template_in(found.pop(stored_key), resource, key)
        return found

    async def dry_run_all(
        self, items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object], namespaces: Mapping[ObjectKey, Object]
    ) -> tuple[list[PlannedWrite], list[str]]:
        templates = {wrapper_key(item.key): item for item in items if item.is_template}
        stored_forms = [_wrapped(item) if item.is_template else item for item in items]
        own = {key: obj for key, obj in present.items() if wrapper_key(key) not in templates}
        system: dict[ObjectKey, Object] = {namespace_key(names.SYSTEM_NAMESPACE): {}}
        passed, refused = await super().dry_run_all(stored_forms, own, {**namespaces, **system})
        writes, ignored = [], []
        for write in passed:
            item = templates.get(write.item.key)
            if item is None:
                writes.append(write)
            elif template := (unwrapped := Unwrapped.of(write.after)).template:
                writes.append(PlannedWrite(item, present.get(item.key), template))
            else:
                ignored.append((item, unwrapped.error))
        changed = [write.item for write in writes if write.item.is_template and write.is_needed]
        invalid = await self._validator.errors([*changed, *(item for item, _error in ignored)])
        # A server names the field, which is more than unwrapping can.
        return writes, refused + (invalid or [f"{item}: {why}" for item, why in ignored])

    def new_namespace(self, name: str) -> Object:
        """If the hub is a member too, a Namespace template may take it over."""
        return with_metadata(super().new_namespace(name), annotations={names.ADOPTABLE_ANNOTATION: self._hub_id})

    async def apply(self, item: ApplyItem) -> Object:
        if not item.is_template:
            return await super().apply(item)
        return _template_in(await super().apply(_wrapped(item)), item.resource, item.key)

    async def delete(self, item: ApplyItem, stored: Object | None, recorder: ChangeRecorder) -> None:
        if not item.is_template:
            await super().delete(item, stored, recorder)
        elif stored and not is_terminating(stored):
            if not recorder.check_mode:
                stored_key = wrapper_key(item.key)
                await self.hub.delete(WRAPPER, stored_key.namespace, stored_key.name, uid=stored["metadata"]["uid"])
            recorder.record(self.hub, stored, None)

    async def in_use_by(self, container: Object, leaving: Collection[ObjectKey]) -> str:
        return await super().in_use_by(container, {*leaving, *map(wrapper_key, leaving)})

    async def _contents(self, scope: ContainerScope) -> set[ObjectKey]:
        """A wrapper that is ignored counts under its own name."""
        contents = map(Unwrapped.of, await self.hub.list(WRAPPER, scope.namespace))
        keys = {ObjectKey.of(found.template) if found.template else found.stored_key for found in contents}
        if scope.namespace:
            keys |= await list_user_objects(self.hub, [PROPAGATION_POLICY, OVERRIDE_POLICY], scope.namespace)
        return set(filter(scope.holds, keys))


def _wrapped(item: ApplyItem) -> ApplyItem:
    return ApplyItem(item.source, WRAPPER, wrap(item.body))


def _template_in(wrapper: Object, resource: Resource, key: ObjectKey) -> Object:
    """A wrapper that is ignored gives a placeholder, so that a task can replace or delete it."""
    unwrapped = Unwrapped.of(wrapper)
    why = unwrapped.why_not(key)
    if unwrapped.template and not why:
        return unwrapped.template
    metadata = {"name": key.name, "namespace": key.namespace, "annotations": {"ignored": why}}
    placeholder = {"apiVersion": resource.api_version, "kind": key.kind, "metadata": metadata}
    return unwrap({**wrapper, "spec": {"template": placeholder}})
