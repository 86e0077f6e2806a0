"""Reads Clusters, templates and bindings from the hub itself, not from an informer cache."""

import asyncio
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass

from .._api.errors import InvalidInput
from .._api.field_errors import did_you_mean, listing
from .._api.kinds.bindings import Binding
from .._api.kinds.hubs import WRAPPED, HubIdentity
from .._api.kinds.wrappers import wrapper_key
from .._api.objects import GroupKind, Object, ObjectKey
from .._api.resources import BINDING, CLUSTER, CLUSTER_BINDING, WRAPPER, Resource
from .._kube.client import Client
from .._kube.discovery import Catalog, Discovery, infer_api_version
from .._kube.errors import Forbidden, KubeError, NotServed
from .._planning.state.record_index import RecordIndex
from .hub_identity import read_identity


@dataclass(frozen=True, slots=True)
class TemplateSearch:
    """Which templates the hub has, and the kinds that could not be listed."""

    found: frozenset[ObjectKey]
    unreadable: Mapping[GroupKind, str]


_NONE = TemplateSearch(frozenset(), {})


async def get_cluster(hub: Client, name: str) -> Object:
    """The Cluster that a task's option `cluster` names."""
    if cluster := await hub.get(CLUSTER, "", name):
        return cluster
    members = (each["metadata"]["name"] for each in await hub.list(CLUSTER, metadata_only=True))
    raise InvalidInput(f"cluster: no member is named {name}{did_you_mean(name, members) or '.'}")


def require_members(named: Iterable[str], members: Collection[str]) -> None:
    """Checks a task's option `clusters`."""
    if unknown := sorted(set(named).difference(members)):
        raise InvalidInput(f"clusters: no member is named {listing(unknown)}{did_you_mean(unknown[0], members) or '.'}")


async def search_templates(
    hub: Client, keys: Collection[ObjectKey], identity: HubIdentity | None = None
) -> TemplateSearch:
    """Which of `keys` the hub holds, even if no policy names their kind."""
    if not keys:
        return _NONE
    identity = identity or await read_identity(hub)
    # Native ones first: a template that moves is wrapped before its native form is deleted.
    native = _NONE if identity.templates == WRAPPED else await _search_native(hub, keys)
    wrapped = await _search_wrapped(hub, keys, optional=identity.templates != WRAPPED)
    return TemplateSearch(native.found | wrapped.found, {**wrapped.unreadable, **native.unreadable})


async def _search_wrapped(hub: Client, keys: Collection[ObjectKey], *, optional: bool) -> TemplateSearch:
    try:
        places = set(map(ObjectKey.of, await hub.list(WRAPPER, metadata_only=True)))
    except KubeError as error:
        if optional and isinstance(error, NotServed):
            return _NONE
        return TemplateSearch(frozenset(), {key.group_kind: str(error) for key in keys})
    return TemplateSearch(frozenset(key for key in keys if wrapper_key(key) in places), {})


async def _search_native(hub: Client, keys: Collection[ObjectKey]) -> TemplateSearch:
    catalog = await Discovery(hub).refresh()
    found: set[ObjectKey] = set()
    unreadable: dict[GroupKind, str] = {}
    for kind in {key.group_kind for key in keys}:
        try:
            if served := catalog.versions(kind):
                found.update(map(ObjectKey.of, await hub.list(served[0], metadata_only=True)))
            elif not catalog.is_certain_about(kind.group):
                unreadable[kind] = f"API discovery on the hub failed for the kind {kind}"
        except KubeError as error:
            unreadable[kind] = str(error)
    return TemplateSearch(frozenset(found.intersection(keys)), unreadable)


async def read_bindings(hub: Client, namespaces: set[str]) -> dict[ObjectKey, Binding]:
    """By template. The namespace "" stands for the cluster's scope."""
    lists = await asyncio.gather(*(hub.list(BINDING if name else CLUSTER_BINDING, name) for name in namespaces))
    return RecordIndex(obj for listed in lists for obj in listed).bindings


async def placed_api_version(hub: Client, kind: str, namespace: str, name: str) -> str:
    """Of the workload that a task names by its kind alone. Its binding knows, also for a kind that the hub lacks."""
    await read_identity(hub)  # On a server that is no hub, the next request would give a bare 404.
    bindings = await read_bindings(hub, {namespace})
    placed = [each.resource["apiVersion"] for key, each in bindings.items() if (key.kind, key.name) == (kind, name)]
    if placed:
        return infer_api_version(kind, placed, "the hub")
    return (await Discovery(hub).refresh()).resolve(kind, None, "the hub").api_version


def template_resource(
    catalog: Catalog, kind: GroupKind, selected: Container[str], bound: Container[str]
) -> Resource | None:
    """Members get a template in the version that a policy names, which may be the only one that they serve."""
    served = [resource for resource in catalog.versions(kind) if "watch" in resource.verbs]
    return min(
        served,
        key=lambda resource: (resource.api_version not in selected, resource.api_version not in bound),
        default=None,
    )


def why_unlisted(resource: Resource, error: KubeError) -> str:
    """Why the templates of a kind cannot be read. The service's account has rights only on the kinds it was given."""
    if not (isinstance(error, Forbidden) and '"system:serviceaccount:' in error.detail):
        return str(error)
    kind = resource.crd_name.removesuffix(".")
    return (
        f"{str(error).rstrip('.')}. If the role reconcile made this account, add {kind} to "
        "reconcile_kubernetes_template_kinds, and run the role again."
    )
