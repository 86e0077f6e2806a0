"""Stores templates on a native hub: as themselves, unless they would act on the hub or it would judge them.

A template that is wrapped once stays so.
"""

import contextlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from ..._api import names
from ..._api.definitions import defined_kind
from ..._api.field_errors import listing
from ..._api.kinds.hubs import HUB_ONLY_ANNOTATION, WRAPPED, HubIdentity, is_reserved_namespace
from ..._api.kinds.wrappers import is_wrapped, wrapper_key
from ..._api.manifests import Manifest
from ..._api.objects import GroupKind, Object, ObjectKey, annotations_of, dig
from ..._api.ownership import applied_fields
from ..._api.resources import CRD, OWN_RESOURCES, POD, WRAPPER, Resource
from ..._fleet.hub_identity import read_identity
from ..._fleet.hub_queries import read_bindings
from ..._fleet.karmada_guard import ensure_karmada_stopped
from ..._fleet.member_credentials import MemberCredentials
from ..._fleet.replacement import is_immutable_change
from ..._kube.client import Client
from ..._kube.discovery import Catalog, Discovery
from ..._kube.errors import ApiError, Forbidden
from ..._kube.refusals import says_immutable
from ..._planning.member.replacement import RECREATE_ADVICE, asks_to_be_recreated
from ..._planning.removal.containers import ContainerScope
from ..._planning.removal.gate import PROTECTED_KINDS
from ..._planning.selection.policies import exclusion_reason
from ..admission.checks import ApplyItem, Kinds, defined_resources
from ..admission.dry_run import DryRun, PlannedWrite
from ..admission.hub_state import is_due_to_server, is_shaped_by_server
from ..requests.batch import gather_or_cancel
from ..requests.recorder import ChangeRecorder
from .finalizers import discard
from .hub_effects import Effect, effect_of
from .moves import TemplateMove, finish_moves, origin_of
from .native import TemplateStorage
from .wrapped import WrappedStorage

_UPGRADE = "Run flotilla.kube.hub, which installs the CRD of ResourceTemplates"
_GRANT = f"Grant this task's credentials access to {WRAPPER.crd_name}"


async def open_storage(hub: Client, access: MemberCredentials | None = None) -> TemplateStorage:
    """Also makes sure that the server is a hub that we may write to."""
    identity = await read_identity(hub)
    await ensure_karmada_stopped(hub)
    storage = WrappedStorage if identity.templates == WRAPPED else MixedStorage
    return storage(hub, identity, await Discovery(hub).refresh(), access or MemberCredentials())


def calls_for_wrapper(item: ApplyItem, error: ApiError, stored: Object | None) -> bool:
    """Whether a template that the hub has refused as itself, in a dry run or a write, is to be wrapped instead.

    A wrapper takes any change, so it also serves where the copies are to be recreated.
    """
    is_recreated = stored is not None and asks_to_be_recreated(item.body) and _is_recreatable(item, error)
    return item.is_template and (is_recreated or is_due_to_server(error, stored))


def _is_recreatable(item: ApplyItem, error: ApiError) -> bool:
    return item.key.group_kind not in PROTECTED_KINDS and is_immutable_change(error, item.key.group_kind)


class _NativeDryRun(DryRun):
    """Passes a template that needs a wrapper on, with `wrapped` set."""

    def __init__(self, client: Client, items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object]) -> None:
        super().__init__(client, items, present)
        self.refusals: dict[ObjectKey, str] = {}

    def _after_refusal(self, unverified: PlannedWrite, error: ApiError, namespace_missing: bool) -> PlannedWrite | str:
        outcome = super()._after_refusal(unverified, error, namespace_missing)
        if isinstance(outcome, str) and calls_for_wrapper(unverified.item, error, unverified.before):
            self.refusals[unverified.item.key] = outcome
            return replace(unverified, item=replace(unverified.item, wrapped=True))
        is_immutable = unverified.before and unverified.item.is_template and says_immutable(error.detail)
        if isinstance(outcome, str) and is_immutable and _is_recreatable(unverified.item, error):
            return f"{outcome}. {RECREATE_ADVICE}"
        return outcome


class MixedStorage(TemplateStorage):
    """The `TemplateStorage` of a native hub. What `read` has found decides what the other methods do."""

    def __init__(self, hub: Client, identity: HubIdentity, catalog: Catalog, access: MemberCredentials) -> None:
        super().__init__(hub, identity, catalog)
        self._wrapped = WrappedStorage(hub, identity, catalog, access)
        self._cannot_wrap = "" if catalog.versions(WRAPPER.group_kind) else _UPGRADE
        """What to do about it, where no wrapper can be stored."""
        self._natives: dict[ObjectKey, Object] = {}
        self._hubs_own: set[ObjectKey] = set()
        """Names under which the hub has an object that is no template."""
        self._to_mark: list[Object] = []
        self._left_native: list[ObjectKey] = []
        self._moves: list[TemplateMove] = []

    async def kinds(self, manifests: Sequence[Manifest]) -> Kinds:
        defined = {resource.group_kind for manifest in manifests for resource in defined_resources(manifest.body)}
        others = [manifest for manifest in manifests if GroupKind.of(manifest.body) not in defined]
        return Kinds("the hub", await self._catalog_for(others, ask_members=True), manifests)

    async def kinds_to_remove(self, manifests: Sequence[Manifest]) -> Kinds:
        return Kinds("the hub", await self._catalog_for(manifests, ask_members=False), ())

    async def _catalog_for(self, manifests: Sequence[Manifest], *, ask_members: bool) -> Catalog:
        # Where discovery failed, the hub may well hold a native template.
        certain = [each for each in manifests if self._catalog.is_certain_about(GroupKind.of(each.body).group)]
        with contextlib.suppress(Forbidden):
            if not self._cannot_wrap:
                return await self._wrapped.validator.catalog(certain, ask_members=ask_members)
        return self._catalog

    async def read(self, wanted: Iterable[tuple[Resource, ObjectKey]]) -> dict[ObjectKey, Object]:
        wanted = list(wanted)
        found = await super().read(
            (self._served_as(resource), key)
            for resource, key in wanted
            if self._catalog.versions(key.group_kind) and not is_reserved_namespace(key.namespace)
        )
        templates = [(resource, key) for resource, key in wanted if resource not in OWN_RESOURCES]
        for key in found.keys() & {key for _resource, key in templates}:
            if exclusion_reason(found[key]):
                self._hubs_own.add(key)
                del found[key]
            else:
                self._natives[key] = found[key]
        # After the native ones, so that a template which another task is moving is not missed in both places.
        try:
            return found if self._cannot_wrap else found | await self._wrapped.read(templates)
        except Forbidden:
            self._cannot_wrap = _GRANT
            return found

    def _served_as(self, resource: Resource) -> Resource:
        return self._catalog.find(resource.api_version, resource.kind) or self._catalog.versions(resource.group_kind)[0]

    def _resource_of(self, native: Object) -> Resource:
        return self._served_as(Resource(native["apiVersion"], native["kind"], "", namespaced=False))

    async def dry_run_all(
        self, items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object], namespaces: Mapping[ObjectKey, Object]
    ) -> tuple[list[PlannedWrite], list[str]]:
        await self._set_aside_hubs_own()
        present = {key: obj for key, obj in present.items() if is_wrapped(obj) or key not in self._hubs_own}
        definitions = await self._wrapped_definitions(items)
        items = [replace(item, wrapped=self._needs_wrapper(item, items, definitions)) for item in items]

        stored = {key: obj for key, obj in present.items() if not is_wrapped(obj)}
        dry_run = _NativeDryRun(self.hub, [item for item in items if not item.wrapped], {**stored, **namespaces})
        tried, errors = await dry_run.run()
        writes = [write for write in tried if not (write.item.wrapped or self._is_judged(write))]
        wrapped = [item for item in items if item.wrapped]
        wrapped += (write.item for write in tried if write.item.wrapped or self._is_judged(write))
        if self._cannot_wrap:
            causes = (dry_run.refusals.get(item.key, f"{item}: cannot be stored as itself") for item in wrapped)
            return writes, errors + [f"{cause}. It needs a wrapper. {self._cannot_wrap}" for cause in causes]

        await gather_or_cancel(self._plan_move, wrapped)
        changed = (write.item.body for write in writes if write.item.resource == CRD and write.is_needed)
        definitions |= {defined_kind(crd): crd for crd in changed}
        more_writes, more_errors = await self._wrapped.dry_run_with(definitions, wrapped, present, namespaces)
        return writes + more_writes, errors + more_errors

    async def _set_aside_hubs_own(self) -> None:
        """What configures the hub is its own, unless a task has stored it or a policy has placed it."""
        suspects = {key: obj for key, obj in self._natives.items() if not self._cannot_wrap and _may_be_hubs_own(obj)}
        bindings = await read_bindings(self.hub, {key.namespace for key in suspects})
        for key, obj in suspects.items():
            if key not in bindings or bindings[key].resource.get("uid") != obj["metadata"]["uid"]:
                self._hubs_own.add(key)
                self._to_mark.append(self._natives.pop(key))

    async def _wrapped_definitions(self, items: Sequence[ApplyItem]) -> dict[GroupKind, Object]:
        """The wrapped CRDs of the task's kinds, but for stored ones of kinds that the hub does not serve."""
        if self._cannot_wrap:
            return {}
        served = {item.resource for item in items if item.is_template and self._catalog.versions(item.key.group_kind)}
        keys = {ObjectKey(*CRD.group_kind, "", each.crd_name) for each in served if "." in each.group_kind.group}
        crds: list[Object] = []
        with contextlib.suppress(Forbidden):  # They are in the system namespace.
            crds += (await self._wrapped.read((CRD, key) for key in keys)).values()
        crds += (item.body for item in items if item.resource == CRD and self._needs_wrapper(item, (), {}))
        return {defined_kind(crd): crd for crd in crds}

    def _needs_wrapper(self, item: ApplyItem, items: Sequence[ApplyItem], definitions: Collection[GroupKind]) -> bool:
        """As far as that is known without a dry run. Where none can be stored, only if there is no other way."""
        key = item.key
        if not item.is_template:
            return False
        if item.wrapped or key in self._wrapped.wrappers or key in self._hubs_own or exclusion_reason(item.body):
            return True
        if key.group_kind in definitions or not self._will_serve(item.resource, items):
            return True
        effect = effect_of(item.body)
        if effect and self._cannot_wrap and (effect < Effect.ON_REQUESTS or key in self._natives):
            self._left_native.append(key)
            return False
        return bool(effect)

    def _will_serve(self, resource: Resource, items: Sequence[ApplyItem]) -> bool:
        is_served = self._catalog.find(resource.api_version, resource.kind) is not None
        return is_served or any(resource in defined_resources(item.body) for item in items if item.resource == CRD)

    def _is_judged(self, write: PlannedWrite) -> bool:
        """Whether the hub's admission would leave its mark on a new template. It does on every Pod."""
        if self._cannot_wrap or write.before is not None or not write.item.is_template:
            return False
        return write.item.resource == POD or is_shaped_by_server(write.item.body, write.after)

    async def _plan_move(self, item: ApplyItem) -> None:
        if native := self._natives.get(item.key):
            move = TemplateMove(item, self._resource_of(native), native)
            self._moves.append(move)
            if item.key not in self._wrapped.wrappers:
                self._wrapped.origins[item.key] = await origin_of(self.hub, move)

    async def before_writes(self, recorder: ChangeRecorder) -> None:
        if self._left_native:
            recorder.warnings.append(
                f"These are not wrapped, and so take effect on the hub itself: {listing(self._left_native)}. "
                f"{self._cannot_wrap}, and run this again."
            )
        for obj in self._to_mark:
            await self._mark_as_hubs_own(obj, recorder)

    async def _mark_as_hubs_own(self, obj: Object, recorder: ChangeRecorder) -> None:
        """Otherwise the task's policies would select it, before its wrapper is stored and after that has gone."""
        key = ObjectKey.of(obj)
        if not recorder.check_mode:
            metadata = {"uid": obj["metadata"]["uid"], "annotations": {HUB_ONLY_ANNOTATION: "true"}}
            await self.hub.merge_patch(self._resource_of(obj), key.namespace, key.name, {"metadata": metadata})
        recorder.note(f"mark the hub's own {key} with {HUB_ONLY_ANNOTATION}")

    async def after_writes(self, recorder: ChangeRecorder) -> None:
        await finish_moves(self.hub, sorted(self._moves, key=lambda move: move.item.key), recorder)

    async def apply(self, item: ApplyItem) -> Object:
        if not item.wrapped:
            try:
                return await super().apply(item)
            except ApiError as error:
                # A dry run takes no port, address or quota, so it cannot see what the task's other templates take.
                if self._cannot_wrap or not calls_for_wrapper(item, error, self._natives.get(item.key)):
                    raise
            await self._plan_move(item)
        return await self._wrapped.apply(item)

    async def delete(self, item: ApplyItem, stored: Object | None, recorder: ChangeRecorder) -> None:
        if not item.is_template:
            await super().delete(item, stored, recorder)
            return
        native, wrapper = self._natives.get(item.key), self._wrapped.wrappers.get(item.key)
        # Beside a wrapper, a native object with another UID is not what that was moved from.
        if native and native["metadata"]["uid"] != dig(stored, "metadata", "uid") and _may_be_hubs_own(native):
            await self._mark_as_hubs_own(native, recorder)
            native = None
        # The native form goes first, or it would count again.
        is_deleted = native and await discard(
            self.hub, self._resource_of(native), native, check_mode=recorder.check_mode
        )
        if wrapper:
            await self._wrapped.delete(item, stored, recorder)
        elif is_deleted:
            recorder.record(self.hub, native, None)

    async def in_use_by(self, container: Object, leaving: Collection[ObjectKey]) -> str:
        return await super().in_use_by(container, {*leaving, *map(wrapper_key, leaving)})

    async def _contents(self, scope: ContainerScope) -> set[ObjectKey]:
        native_kinds = {defined_kind(obj) for key, obj in self._natives.items() if key.group_kind == CRD.group_kind}
        native = await super()._contents(scope) if scope.namespace or scope.kind in native_kinds else set()
        return native if self._cannot_wrap == _UPGRADE else native | await self._wrapped.templates_within(scope)


def _may_be_hubs_own(native: Object) -> bool:
    is_reconcilers = names.SERVED_HUB_ANNOTATION in annotations_of(native)
    return is_reconcilers or (effect_of(native) >= Effect.ON_OTHERS and not applied_fields(native))
