"""Reads all that a preview or an audit needs from a hub, with plain lists: no watch, no Lease and no write."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from .._api import resources
from .._api.errors import MISREAD
from .._api.kinds.applications import Application
from .._api.kinds.bindings import Binding
from .._api.kinds.hubs import WRAPPED, HubIdentity
from .._api.kinds.karmada import comes_from_binding
from .._api.kinds.works import has_identity
from .._api.kinds.wrappers import wrapper_key
from .._api.objects import GroupKind, Object, ObjectKey
from .._api.resources import BINDING_KINDS, OWN_KINDS, WRAPPER, Resource
from .._api.write_times import PROBE, with_stamp_only
from .._fleet.hub_identity import read_hub_or_karmada_identity, read_identity
from .._fleet.hub_queries import template_resource, why_unlisted
from .._fleet.hub_view import read_published
from .._fleet.works_by_name import read_works_by_name
from .._interpreters.interpreter import InterpreterError
from .._interpreters.lua import LuaPool
from .._kube.client import Client
from .._kube.discovery import Catalog, Discovery
from .._kube.errors import Forbidden, KubeError, NotServed
from .._planning.application.plan import ApplicationPlan, plan_application
from .._planning.application.recorded import recorded_application
from .._planning.karmada.hub_objects import translated
from .._planning.karmada.plans import as_recorded
from .._planning.selection.policies import Policies, is_selectable_kind
from .._planning.simulation.planner import Coverage, OfflinePlanner
from .._planning.state.admission import admit_work
from .._planning.state.policy_store import PolicyStore
from .._planning.state.record_index import RecordIndex
from .._planning.state.snapshot import Snapshot
from .._planning.state.view import WHOLE_HUB, View
from .._planning.workload.plan import Plan
from .._planning.workload.recorded import RecordedWorkload
from .._planning.wrapped_templates import Unwrapped, outlives_wrapper
from .._runtime.transforms import crd_outline, trim_template, without_managed_fields
from .requests.batch import gather_or_cancel

_Listed = tuple[dict[ObjectKey, Object], dict[GroupKind, str]]
"""Objects, and why some kinds could not be read."""


@dataclass(frozen=True, slots=True)
class HubSnapshot:
    """What a hub held at one read."""

    identity: HubIdentity
    catalog: Catalog
    objects: Mapping[ObjectKey, Object]
    """Our own kinds, CRDs and templates. A CRD is only an outline, unless CRDs are among the listed kinds."""
    coverage: Coverage
    """Which kinds of template were listed, which are not served, and which could not be read."""
    clock: Callable[[], float] = time.time
    """The hub's."""
    recorded: Mapping[ObjectKey, Plan] = field(default_factory=dict)
    """In a confined view, the reconciler's plans. The Works and revisions among `objects` are then stand-ins."""

    @property
    def kinds_with_status(self) -> frozenset[GroupKind]:
        if self.identity.templates == WRAPPED:
            return self.coverage.listed
        return frozenset(each.group_kind for each in self.catalog.resources if "status" in each.subresources)

    def planner(self, lua: LuaPool, now: float) -> OfflinePlanner:
        return OfflinePlanner(self.objects.values(), lua, now, self.coverage)

    def present_plans(self, planner: OfflinePlanner, keys: Iterable[ObjectKey] | None = None) -> dict[ObjectKey, Plan]:
        """What is wanted now: by our rules, or else by Karmada's or the reconciler's records. May run Lua."""
        plans = planner.plans(keys)
        return as_recorded(plans, planner.snapshot) if self.identity.is_karmada else {**plans, **self.recorded}

    def application_plan(
        self, application: Application, plans: Mapping[ObjectKey, Plan], snapshot: Snapshot
    ) -> ApplicationPlan:
        plan = recorded_application if self.coverage.view.is_confined else plan_application
        return plan(application, plans.get, snapshot)


async def read_hub(hub: Client, upcoming: Sequence[Object] = (), view: View = WHOLE_HUB) -> HubSnapshot:
    """`upcoming` are objects about to be stored: the kinds that they name are read too."""
    return await _read_through(view, hub, await read_identity(hub), (), upcoming)


async def _read_through(
    view: View, hub: Client, identity: HubIdentity, also: Collection[GroupKind], upcoming: Sequence[Object]
) -> HubSnapshot:
    """A narrow view that would change a plan is given up."""
    found = await read_stored(hub, identity, also=also, upcoming=upcoming, view=view)
    if view.is_confined:
        return await asyncio.to_thread(_with_stand_ins, found)
    if view.is_whole or await asyncio.to_thread(_suffices, found, upcoming):
        return found
    return await read_stored(hub, identity, also=also, upcoming=upcoming)


def _suffices(found: HubSnapshot, upcoming: Sequence[Object]) -> bool:
    objects, view = {**found.objects, **{ObjectKey.of(obj): obj for obj in upcoming}}, found.coverage.view
    with LuaPool() as lua:
        planner = OfflinePlanner(objects.values(), lua, found.clock(), found.coverage)
        plans = planner.plans().values()
    return all(map(view.suffices_for_application, planner.snapshot.applications.values())) and all(
        view.suffices_for(plan.workload.template, binding)
        for plan in plans
        for binding in (plan.workload.binding, plan.binding)
    )


def _with_stand_ins(found: HubSnapshot) -> HubSnapshot:
    coverage, unread = found.coverage, found.coverage.unreadable
    with LuaPool() as lua:
        planner = found.planner(lua, found.clock())
        workloads = {
            key: RecordedWorkload(
                binding,
                planner.templates.get(key),
                planner.snapshot,
                is_template_unread=(WRAPPER.group_kind if coverage.wrapped or binding.wrapped else key.group_kind)
                in unread,
                are_overrides_unread=resources.OVERRIDE_POLICY.group_kind in unread,
            )
            for key, binding in planner.binding_index.bindings.items()
        }
        plans = {key: workload.plan for key, workload in workloads.items()}
    stand_ins = {ObjectKey.of(obj): obj for workload in workloads.values() for obj in workload.stand_ins()}
    aliases = {name: alias for workload in workloads.values() for name, alias in workload.revision_aliases.items()}
    coverage = replace(
        coverage,
        unreadable={kind: why for kind, why in unread.items() if kind not in OWN_KINDS},
        revision_aliases=aliases,
    )
    return replace(found, objects={**found.objects, **stand_ins}, coverage=coverage, recorded=plans)


async def read_hub_or_karmada(
    hub: Client, also: Collection[GroupKind] = (), upcoming: Sequence[Object] = (), view: View = WHOLE_HUB
) -> HubSnapshot:
    """For a task that writes nothing. Karmada's objects come translated."""
    identity = await read_hub_or_karmada_identity(hub)
    if not identity.is_karmada:
        return await _read_through(view, hub, identity, also, upcoming)
    stored = await read_stored(hub, identity, [resources.CLUSTER, *await defined_kinds(hub)], also, upcoming)
    return replace(stored, objects=translated(stored.objects))


async def defined_kinds(hub: Client) -> list[Resource]:
    """Those of our kinds, other than Cluster, that have a CRD. Karmada lacks some, and more if it is older."""
    defined = {crd["metadata"]["name"] for crd in await hub.list(resources.CRD, metadata_only=True)}
    others = (resource for resource in resources.OWN_RESOURCES if resource != resources.CLUSTER)
    return [resource for resource in others if resource.crd_name in defined]


async def read_stored(
    hub: Client,
    identity: HubIdentity,
    own: Iterable[Resource] = resources.OWN_RESOURCES,
    also: Iterable[GroupKind] = (),
    upcoming: Sequence[Object] = (),
    view: View = WHOLE_HUB,
) -> HubSnapshot:
    """Bindings are read before templates, so a template that is missing was not merely created in between."""
    async with asyncio.TaskGroup() as tasks:
        discovery = tasks.create_task(Discovery(hub).refresh())
        listed = tasks.create_task(_read_confined(hub, view) if view.is_confined else _read_own(hub, own, view))
    objects, unreadable = listed.result()

    def snapshot(found: Mapping[ObjectKey, Object], coverage: Coverage) -> HubSnapshot:
        coverage = replace(coverage, view=view, unreadable={**coverage.unreadable, **unreadable})
        coverage = replace(coverage, conventions=identity.karmada_conventions)
        return HubSnapshot(identity, discovery.result(), found, coverage, hub.now)

    if identity.templates == WRAPPED:
        return snapshot(*await with_wrapped_templates(hub, identity, objects, view))
    if identity.is_karmada:
        also = [*also, *_carried_kinds(objects.values())]
    coming = {ObjectKey.of(obj): obj for obj in upcoming}
    with LuaPool() as lua:
        store = PolicyStore(lua)
        for obj in (objects | coming).values():
            store.record(obj)
        reader = _TemplateReader(hub, discovery.result(), store.policies.kinds(), view)
        await reader.read(_named_kinds(objects.values(), store, also))
        # After the native ones: a template that moves is wrapped before its native form is deleted.
        wrappers = [] if identity.is_karmada else await reader.read_wrappers(identity)
        # A template that the engine has not seen yet may depend on a kind that no binding names.
        templates = reader.templates | _templates_in(wrappers) | coming
        await reader.read(await asyncio.to_thread(_dependency_kinds, templates.values(), store))
    return snapshot(*_with_both_forms(objects | reader.templates, wrappers, reader.coverage))


async def _read_own(hub: Client, own: Iterable[Resource], view: View) -> _Listed:
    lists = await gather_or_cancel(lambda resource: _list_own(hub, resource, view), (*own, resources.CRD))
    return {ObjectKey.of(obj): obj for listed in lists for obj in listed}, {}


async def _read_confined(hub: Client, view: View) -> _Listed:
    """The role `view` may read no override."""
    found, unreadable = await read_published(hub, view.namespace), {}
    visible = (resources.BINDING, resources.PROPAGATION_POLICY, resources.APPLICATION, resources.CLUSTER_GRANT)
    for resource in (*visible, *resources.AUTOSCALERS, resources.QUOTA, resources.WEBHOOK_CONFIGURATION):
        found += await _list_own(hub, resource, view)
    try:
        found += await _list_own(hub, resources.OVERRIDE_POLICY, view)
    except Forbidden as error:
        unreadable[resources.OVERRIDE_POLICY.group_kind] = str(error)
    return {ObjectKey.of(obj): obj for obj in found}, unreadable


async def _list_in(view: View, hub: Client, resource: Resource, trim: Callable[[Object], Object]) -> list[Object]:
    if resource == resources.WORK and (works := await read_works_by_name(hub, view)):
        return list(map(trim, works.objects))
    namespaces, labels = view.scope_of(resource)
    lists = (hub.pages(resource, namespace, labels=labels) for namespace in namespaces)
    return [trim(obj) for pages in lists async for page in pages for obj in page]


async def with_wrapped_templates(
    hub: Client, identity: HubIdentity, objects: Mapping[ObjectKey, Object], view: View = WHOLE_HUB
) -> tuple[dict[ObjectKey, Object], Coverage]:
    try:
        wrappers = [Unwrapped.of(obj, identity) for obj in await _list_in(view, hub, WRAPPER, trim_template)]
    except Forbidden as error:
        if not view.is_confined:
            raise
        return dict(objects), Coverage(unreadable={WRAPPER.group_kind: str(error)}, wrapped=True)
    templates = _templates_in(wrappers)
    own = {key: obj for key, obj in objects.items() if key.group_kind in OWN_KINDS}
    bound = _bindings_among(own.values()).keys()
    coverage = Coverage(
        listed=frozenset(key.group_kind for key in (*templates, *bound)) | {WRAPPER.group_kind},
        ignored=_why_ignored(bound - templates.keys(), wrappers),
        definitions=tuple(obj for key, obj in objects.items() if key not in own),
        wrapped=True,
    )
    return own | templates, coverage


def _with_both_forms(
    native: Mapping[ObjectKey, Object], wrappers: Collection[Unwrapped], coverage: Coverage
) -> tuple[dict[ObjectKey, Object], Coverage]:
    """A native hub's objects, where a wrapper outranks the native object of its name."""
    templates, bindings = _templates_in(wrappers), _bindings_among(native.values())
    ignored = _why_ignored(bindings.keys() - templates.keys(), wrappers)
    are_unread = WRAPPER.group_kind not in coverage.listed
    namesakes = {
        key
        for key, binding in bindings.items()
        if binding.wrapped and not outlives_wrapper(native.get(key), wrapper_in_doubt=are_unread or key in ignored)
    }
    definitions = tuple(obj for key, obj in native.items() if key.group_kind == resources.CRD.group_kind)
    objects = {key: obj for key, obj in native.items() if key not in namesakes} | templates
    return objects, replace(coverage, ignored=ignored, definitions=definitions)


def _templates_in(wrappers: Iterable[Unwrapped]) -> dict[ObjectKey, Object]:
    return {ObjectKey.of(wrapper.template): wrapper.template for wrapper in wrappers if wrapper.template}


def _why_ignored(missing: Iterable[ObjectKey], wrappers: Iterable[Unwrapped]) -> dict[ObjectKey, str]:
    by_stored_key = {wrapper.stored_key: wrapper for wrapper in wrappers}
    return {key: found.why_not(key) for key in missing if (found := by_stored_key.get(wrapper_key(key)))}


def _bindings_among(objects: Iterable[Object]) -> dict[ObjectKey, Binding]:
    return RecordIndex(obj for obj in objects if GroupKind.of(obj) in BINDING_KINDS).bindings


async def _list_own(hub: Client, resource: Resource, view: View) -> list[Object]:
    trims: dict[Resource, Callable[[Object], Object]] = {
        resources.CRD: crd_outline,
        resources.CLUSTER: lambda cluster: with_stamp_only(cluster, PROBE),
    }
    trim = trims.get(resource, without_managed_fields)
    try:
        return await _list_in(view, hub, resource, trim)
    except (Forbidden, NotServed):
        if resource in resources.OPTIONAL_RESOURCES:
            return []  # Each template that names an Application then says that it is missing or cannot be read.
        if resource in resources.PUBLIC_RESOURCES and not await hub.get(resources.CRD, "", resource.crd_name):
            return []
        raise


def _named_kinds(objects: Iterable[Object], store: PolicyStore, also: Iterable[GroupKind]) -> dict[GroupKind, set[str]]:
    named = {kind: set[str]() for kind in also}
    named |= {kind: set(versions) for kind, versions in store.policies.kinds().items()}
    if store.policies.priority_class_names:
        named.setdefault(resources.PRIORITY_CLASS.group_kind, set()).add(resources.PRIORITY_CLASS.api_version)
    for binding in _bindings_among(objects).values():
        for typed in (binding.resource, *binding.dependencies):
            if is_selectable_kind(GroupKind.of(typed)):
                named.setdefault(GroupKind.of(typed), set()).add(typed["apiVersion"])
    return named


def _carried_kinds(objects: Iterable[Object]) -> set[GroupKind]:
    """Whether the template is still there decides what a Work of Karmada's means when its binding is gone."""
    works = (obj for obj in objects if GroupKind.of(obj) == resources.WORK.group_kind and comes_from_binding(obj))
    admitted = filter(None, (admit_work(obj).record for obj in works))
    return {GroupKind.of(manifest) for work in admitted for manifest in filter(has_identity, work.manifests)}


def _dependency_kinds(templates: Iterable[Object], store: PolicyStore) -> dict[GroupKind, set[str]]:
    """Of the templates that a policy with propagateDeps matches, whether or not it governs them. May run Lua."""
    policies = Policies(policy for policy in store.policy_objects.values() if policy.spec.propagate_deps)
    named: dict[GroupKind, set[str]] = {}
    for template in filter(policies.select, templates):
        # The template's plan runs the same script, and reports its failure.
        with contextlib.suppress(InterpreterError, *MISREAD):
            for dependency in store.interpreters.of(template["apiVersion"], template["kind"]).dependencies(template):
                named.setdefault(GroupKind.of(dependency.to_json()), set()).add(dependency.api_version)
    return named


class _TemplateReader:
    def __init__(self, hub: Client, catalog: Catalog, selected: Mapping[GroupKind, frozenset[str]], view: View) -> None:
        self._view = view
        self.templates: dict[ObjectKey, Object] = {}
        self._hub = hub
        self._catalog = catalog
        self._selected = selected
        self._listed: set[GroupKind] = set()
        self._unserved: set[GroupKind] = set()
        self._unreadable: dict[GroupKind, str] = {}

    @property
    def coverage(self) -> Coverage:
        return Coverage(frozenset(self._listed), frozenset(self._unserved), dict(self._unreadable))

    async def read(self, named: Mapping[GroupKind, set[str]]) -> None:
        new = named.keys() - OWN_KINDS - {WRAPPER.group_kind} - self._listed - self._unserved - self._unreadable.keys()
        for found in await asyncio.gather(*(self._list(kind, named[kind]) for kind in new)):
            self.templates |= {ObjectKey.of(obj): obj for obj in found}

    async def read_wrappers(self, identity: HubIdentity) -> list[Unwrapped]:
        return [Unwrapped.of(wrapper, identity) for wrapper in await self._list(WRAPPER.group_kind, set())]

    async def _list(self, kind: GroupKind, versions: set[str]) -> list[Object]:
        resource = template_resource(self._catalog, kind, self._selected.get(kind, ()), versions)
        if resource is None:
            if self._catalog.is_certain_about(kind.group):
                self._unserved.add(kind)
            else:
                self._unreadable[kind] = f"API discovery on the hub failed for the kind {kind}"
            return []
        if self._view.is_confined and not resource.namespaced:
            return []
        try:
            found = await _list_in(self._view, self._hub, resource, trim_template)
        except KubeError as error:
            self._unreadable[kind] = why_unlisted(resource, error)
            return []
        self._listed.add(kind)
        return found
