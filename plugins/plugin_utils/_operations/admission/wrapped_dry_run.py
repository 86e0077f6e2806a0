"""Validates a wrapped template: on the hub if it has the kind, else on a ready member, else by the kind's CRD."""

import contextlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..._api.definitions import defined_kind
from ..._api.editing import with_value
from ..._api.kind_order import ApplyOrder
from ..._api.kinds.clusters import Cluster
from ..._api.kinds.hubs import HubIdentity
from ..._api.kinds.wrappers import wrap
from ..._api.manifests import Manifest
from ..._api.objects import GroupKind, Object
from ..._api.resources import CLUSTER, CRD, NAMESPACE, WRAPPER, Resource
from ..._fleet.hub_view import read_clusters
from ..._fleet.member_credentials import MemberCredentials
from ..._fleet.probe import PROBE_SECONDS
from ..._kube.client import ONLY_IF_ABSENT, Client
from ..._kube.credentials import Connection
from ..._kube.discovery import Catalog, Discovery
from ..._kube.errors import ApiError, Conflict, Forbidden, KubeError
from ..._planning.wrapped_templates import Unwrapped
from ..requests.batch import read_objects
from .checks import ApplyItem, defined_resources
from .dry_run import FALLBACK_NAMESPACE, DryRun, PlannedWrite, describe_rejection, dry_run_item, namespace_key
from .hub_state import is_due_to_server

_ADDRESSES = ("clusterIP", "clusterIPs", "healthCheckNodePort", "ipFamilies", "ipFamilyPolicy", "nodePort")


class WrappedValidator:
    """Finds a server that knows each kind, and dry-runs there. Call `catalog` before `errors`."""

    def __init__(self, hub: Client, identity: HubIdentity, on_hub: Catalog, access: MemberCredentials) -> None:
        self._hub = hub
        self._identity = identity
        self._access = access
        self._on_hub = on_hub
        self._members: dict[Resource, tuple[str, Connection]] = {}
        self._definitions: dict[GroupKind, Object] = {}

    async def catalog(self, manifests: Sequence[Manifest], *, ask_members: bool) -> Catalog:
        """The hub's kinds, and as many of the others in `manifests` as can be found."""
        named = {(manifest.body["apiVersion"], manifest.body["kind"]) for manifest in manifests}
        foreign = {typed for typed in named if not self._on_hub.find(*typed)}
        if not foreign:
            return self._on_hub
        try:
            wrappers = (Unwrapped.of(wrapper, self._identity) for wrapper in await self._hub.list(WRAPPER))
        except Forbidden:
            return Catalog([*self._on_hub.resources, *await self._served_by_members(foreign)], self._on_hub.failed)
        if ask_members:
            await self._find_members(foreign)
        stored = [wrapper.template for wrapper in wrappers if wrapper.template]
        self._definitions = {defined_kind(obj): obj for obj in stored if GroupKind.of(obj) == CRD.group_kind}
        defined = [resource for crd in self._definitions.values() for resource in defined_resources(crd)]
        # So a task that has run once can run again while the members that have its kind are down.
        in_use = dict.fromkeys(map(_resource_of, stored))
        return Catalog([*self._on_hub.resources, *self._members, *defined, *in_use], self._on_hub.failed)

    async def _served_by_members(self, kinds: set[tuple[str, str]]) -> list[Resource]:
        """For a task that is confined to a namespace. It can ask no member, so only the apply will validate them."""
        clusters = [Cluster.parse(each) for each in await read_clusters(self._hub)]
        served = (typed for typed in kinds if any(typed in (cluster.apis or ()) for cluster in clusters))
        return [Resource(api_version, kind, kind.lower(), namespaced=True) for api_version, kind in served]

    async def _find_members(self, kinds: set[tuple[str, str]]) -> None:
        missing = set(kinds)
        for stored in await self._hub.list(CLUSTER):
            cluster = Cluster.parse(stored)
            if cluster.ready and any(cluster.serves(*typed) for typed in missing):
                with contextlib.suppress(KubeError):
                    connection = await self._access.look_up(self._hub, stored)
                    async with Client(connection, name=cluster.name) as member, member.deadline(PROBE_SECONDS):
                        catalog = await Discovery(member).refresh()
                    for resource in filter(None, [catalog.find(*typed) for typed in missing]):
                        self._members[resource] = cluster.name, connection
                        missing.remove((resource.api_version, resource.kind))

    async def errors(self, items: Sequence[ApplyItem], newer: Mapping[GroupKind, Object]) -> list[str]:
        """`items` are new or changed, so a CRD among them outranks what any server has. So do the `newer` ones."""
        redefined = {defined_kind(item.body) for item in items if _is_definition(item)}
        on_hub: list[ApplyItem] = []
        on_members: dict[Resource, list[ApplyItem]] = defaultdict(list)
        for item in items:
            resource, kind = item.resource, item.resource.group_kind
            is_served = self._on_hub.find(resource.api_version, resource.kind) and kind not in newer
            if kind in redefined or is_served:
                on_hub.append(item)
            elif resource in self._members and kind not in newer:
                on_members[resource].append(item)
            elif crd := newer.get(kind) or self._definitions.get(kind):
                redefined.add(kind)
                on_hub += [ApplyItem("the hub", CRD, wrap(crd)["spec"]["template"]), item]
        errors = await _validate_on(self._hub, on_hub)
        for resource, theirs in on_members.items():
            name, connection = self._members[resource]
            async with Client(connection, name=name) as member:
                errors += await _validate_on(member, theirs)
        return errors


def _is_definition(item: ApplyItem) -> bool:
    return item.order is ApplyOrder.DEFINITION and any(defined_resources(item.body))


def _resource_of(template: Object) -> Resource:
    """No request is ever made to it, so its plural is only a name."""
    namespaced = bool(template["metadata"].get("namespace"))
    return Resource(template["apiVersion"], template["kind"], template["kind"].lower(), namespaced)


async def _validate_on(server: Client, items: Sequence[ApplyItem]) -> list[str]:
    namespaces = {item.key.namespace for item in items} - {""}
    try:
        present = await read_objects(server, [(NAMESPACE, namespace_key(name)) for name in namespaces])
    except Forbidden:
        present = {}
    _writes, errors = await _SchemaDryRun(server, items, present).run()
    return errors


class _SchemaDryRun(DryRun):
    """A dry run that checks only that an object is well-formed, whatever this server runs, allows or has allocated."""

    async def _dry_run(self, item: ApplyItem, namespace_missing: bool) -> Object:
        if item.resource.group_kind == GroupKind("", "Service") and isinstance(item.body.get("spec"), dict):
            item = replace(item, body={**item.body, "spec": _unallocated(item.body["spec"])})
        if namespace_missing:
            item = replace(item, body=with_value(item.body, ("metadata", "namespace"), FALLBACK_NAMESPACE))
        # Under its own name, which may follow from its spec, or be the only one that its kind allows.
        as_new = replace(item, body={**item.body, "metadata": item.body["metadata"] | ONLY_IF_ABSENT})
        with contextlib.suppress(Conflict):
            return await dry_run_item(self._client, as_new)
        # A server says that a name is taken only of a valid object.
        with contextlib.suppress(Conflict):
            await self._client.create(item.resource, item.body, dry_run=True, strict=True)
        return item.body

    def _after_refusal(self, unverified: PlannedWrite, error: ApiError, namespace_missing: bool) -> PlannedWrite | str:
        is_no_verdict = isinstance(error, Forbidden) or error.status == 404
        return unverified if is_no_verdict or is_due_to_server(error) else describe_rejection(unverified.item, error)


def _unallocated(spec: Object) -> Object:
    def without_addresses(fields: Object) -> Object:
        return {name: value for name, value in fields.items() if name not in _ADDRESSES or value == "None"}

    ports = spec.get("ports")
    if isinstance(ports, list) and all(isinstance(port, dict) for port in ports):
        spec = {**spec, "ports": list(map(without_addresses, ports))}
    return without_addresses(spec)
