"""Keeps a task's templates in ResourceTemplates. Callers give and get the templates themselves."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from ..._api import names
from ..._api.kinds.hubs import HubIdentity
from ..._api.kinds.wrappers import unwrap, wrap, wrapper_key
from ..._api.manifests import Manifest
from ..._api.objects import GroupKind, Object, ObjectKey, dig
from ..._api.ownership import with_metadata
from ..._api.resources import OVERRIDE_POLICY, OWN_RESOURCES, PROPAGATION_POLICY, WRAPPER, Resource
from ..._fleet.member_credentials import MemberCredentials
from ..._kube.client import Client
from ..._kube.discovery import Catalog
from ..._planning.removal.containers import ContainerScope
from ..._planning.wrapped_templates import Unwrapped
from ..admission.checks import ApplyItem, Kinds
from ..admission.dry_run import PlannedWrite, namespace_key
from ..admission.wrapped_dry_run import WrappedValidator
from ..requests.recorder import ChangeRecorder
from .finalizers import discard
from .native import TemplateStorage, list_user_objects


class WrappedStorage(TemplateStorage):
    """Wraps every template: all those of a hub that runs workloads, or those that `MixedStorage` hands it."""

    def __init__(self, hub: Client, identity: HubIdentity, catalog: Catalog, access: MemberCredentials) -> None:
        super().__init__(hub, identity, catalog)
        self.validator = WrappedValidator(hub, identity, catalog, access)
        self.wrappers: dict[ObjectKey, Object] = {}
        """Those that `read` has found, by their template's key."""
        self.origins: dict[ObjectKey, Object] = {}
        """The `spec.movedFrom` to give a template that has no wrapper yet."""

    async def kinds(self, manifests: Sequence[Manifest]) -> Kinds:
        return Kinds("the fleet", await self.validator.catalog(manifests, ask_members=True), manifests)

    async def kinds_to_remove(self, manifests: Sequence[Manifest]) -> Kinds:
        return Kinds("the hub", await self.validator.catalog(manifests, ask_members=False), ())

    async def read(self, wanted: Iterable[tuple[Resource, ObjectKey]]) -> dict[ObjectKey, Object]:
        wanted = list(wanted)
        own = [(resource, key) for resource, key in wanted if resource in OWN_RESOURCES]
        by_stored_key = {wrapper_key(key): (resource, key) for resource, key in wanted if resource not in OWN_RESOURCES}
        found = await super().read([*own, *((WRAPPER, stored_key) for stored_key in by_stored_key)])
        for stored_key in by_stored_key.keys() & found.keys():
            resource, key = by_stored_key[stored_key]
            self.wrappers[key] = found.pop(stored_key)
            found[key] = self._template_in(self.wrappers[key], resource, key)
        return found

    async def dry_run_all(
        self, items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object], namespaces: Mapping[ObjectKey, Object]
    ) -> tuple[list[PlannedWrite], list[str]]:
        return await self.dry_run_with({}, items, present, namespaces)

    async def dry_run_with(
        self,
        definitions: Mapping[GroupKind, Object],
        items: Sequence[ApplyItem],
        present: Mapping[ObjectKey, Object],
        namespaces: Mapping[ObjectKey, Object],
    ) -> tuple[list[PlannedWrite], list[str]]:
        """As `dry_run_all`, with CRDs that are newer than what the hub serves."""
        templates = {wrapper_key(item.key): replace(item, wrapped=True) for item in items if item.is_template}
        stored_forms = [self._wrapper_for(item) if item.is_template else item for item in items]
        own = {item.key: present[item.key] for item in items if not item.is_template and item.key in present}
        system: dict[ObjectKey, Object] = {namespace_key(names.SYSTEM_NAMESPACE): {}}
        passed, refused = await super().dry_run_all(stored_forms, own, {**namespaces, **system})
        writes, ignored = [], []
        for write in passed:
            item = templates.get(write.item.key)
            if item is None:
                writes.append(write)
            elif template := (unwrapped := Unwrapped.of(write.after, self.identity)).template:
                writes.append(PlannedWrite(item, present.get(item.key), template))
            else:
                ignored.append((item, unwrapped.error))
        changed = [write.item for write in writes if write.item.is_template and write.is_needed]
        invalid = await self.validator.errors([*changed, *(item for item, _error in ignored)], definitions)
        # A server names the field, which is more than unwrapping can.
        return writes, refused + (invalid or [f"{item}: {why}" for item, why in ignored])

    def new_namespace(self, name: str) -> Object:
        """If the hub is a member too, a Namespace template may take it over."""
        return with_metadata(super().new_namespace(name), annotations={names.ADOPTABLE_ANNOTATION: self.identity.id})

    async def apply(self, item: ApplyItem) -> Object:
        if not item.is_template:
            return await super().apply(item)
        return self._template_in(await super().apply(self._wrapper_for(item)), item.resource, item.key)

    async def delete(self, item: ApplyItem, stored: Object | None, recorder: ChangeRecorder) -> None:
        if not item.is_template:
            await super().delete(item, stored, recorder)
        elif stored and await discard(self.hub, WRAPPER, self.wrappers[item.key], check_mode=recorder.check_mode):
            recorder.record(self.hub, stored, None)

    async def in_use_by(self, container: Object, leaving: Collection[ObjectKey]) -> str:
        return await super().in_use_by(container, {*leaving, *map(wrapper_key, leaving)})

    async def _contents(self, scope: ContainerScope) -> set[ObjectKey]:
        policies = [PROPAGATION_POLICY, OVERRIDE_POLICY] if scope.namespace else []
        return await self.templates_within(scope) | await list_user_objects(self.hub, policies, scope.namespace)

    async def templates_within(self, scope: ContainerScope) -> set[ObjectKey]:
        """A wrapper that is ignored counts under its own name."""
        contents = (Unwrapped.of(wrapper, self.identity) for wrapper in await self.hub.list(WRAPPER, scope.namespace))
        keys = {ObjectKey.of(found.template) if found.template else found.stored_key for found in contents}
        return set(filter(scope.holds, keys))

    def _wrapper_for(self, item: ApplyItem) -> ApplyItem:
        origin = dig(self.wrappers.get(item.key), "spec", "movedFrom") or self.origins.get(item.key)
        return ApplyItem(item.source, WRAPPER, wrap(item.body, origin))

    def _template_in(self, wrapper: Object, resource: Resource, key: ObjectKey) -> Object:
        """A wrapper that is ignored gives a placeholder, so that a task can replace or delete it."""
        unwrapped = Unwrapped.of(wrapper, self.identity)
        why = unwrapped.why_not(key)
        if unwrapped.template and not why:
            return unwrapped.template
        metadata = {"name": key.name, "namespace": key.namespace, "annotations": {"ignored": why}}
        placeholder = {"apiVersion": resource.api_version, "kind": key.kind, "metadata": metadata}
        return unwrap({**wrapper, "spec": {"template": placeholder}}, self.identity.templates)
