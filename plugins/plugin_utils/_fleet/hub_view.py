"""Chooses how much of the hub a task reads, and reads what is published for those who may read little."""

import asyncio
import contextlib
from collections.abc import Iterable

from .._api import names
from .._api.editing import without_at
from .._api.errors import FlotillaError, InvalidInput
from .._api.field_errors import listing
from .._api.kinds.publications import COMPLETE, published_in
from .._api.objects import GroupKind, Object, dig
from .._api.resources import CLUSTER, CLUSTER_PUBLICATION, LEASE, PUBLICATION, REVISION, WORK, Resource
from .._kube.client import Client
from .._kube.errors import Forbidden, NotServed
from .._planning.state.view import WHOLE_HUB, View
from .._runtime.leader_election import live_holder
from .hub_identity import read_hub_or_karmada_identity

SMALL_HUB = 150
"""Up to this many Works, reading all costs a task next to nothing, and lets it serve the other namespaces too."""

_START_RECONCILER = "Ask the hub's administrator to run flotilla.kube.hub, and to keep a reconciler running."


class NoReconciler(FlotillaError):
    """A task that is confined to a namespace has nobody to act for it, or to tell it of the hub."""


async def choose_view(hub: Client, namespaces: Iterable[str]) -> View:
    """For a task whose objects are in `namespaces`, where "" stands for the cluster's scope or for any namespace."""
    wanted = set(namespaces) or {""}
    only = next(iter(wanted)) if len(wanted) == 1 else ""
    identity = await read_hub_or_karmada_identity(hub)
    if identity.is_karmada:
        return WHOLE_HUB
    try:
        first = await hub.page(WORK, "", {"limit": SMALL_HUB if only else 1}, metadata_only=True)
    except Forbidden as error:
        if only:
            return View(only, is_confined=True)
        reach = "is not limited to one" if "" in wanted else f"has objects in {listing(sorted(wanted))}"
        raise InvalidInput(
            f"With these credentials, a task must keep to one namespace, and this one {reach}. Give namespace, "
            f"and leave cluster-wide objects to the hub's administrator. {error}"
        ) from error
    if only and first.continue_token and await _are_labelled(hub, WORK) and await _are_labelled(hub, REVISION):
        return View(only, has_karmadas_names=identity.karmada_conventions)
    return WHOLE_HUB


async def widest_view(hub: Client, namespace: str | None) -> View:
    """For a task about all that its credentials can see. `namespace` counts only if they are confined."""
    view = await choose_view(hub, [namespace or ""])
    return view if view.is_confined else WHOLE_HUB


async def _are_labelled(hub: Client, resource: Resource) -> bool:
    """One that release 0.1.0 made has no label until `hub` has run again, and would be taken for absent.

    The server's cache will do, and spares it a scan: a label never goes, and only that release makes records without.
    """
    unlabelled = {"labelSelector": f"!{names.TEMPLATE_NAMESPACE_LABEL}", "resourceVersion": "0", "limit": SMALL_HUB}
    page = await hub.page(resource, "", unlabelled)
    return not (page.continue_token or any(map(template_named_in, page.objects)))


def template_named_in(record: Object) -> Object | None:
    """Of a Work or a revision. A standalone Work has none."""
    template: Object | None = dig(record, "spec", "flotilla", "template") or dig(record, "spec", "template")
    return template


async def read_published(hub: Client, namespace: str = "") -> list[Object]:
    """What everyone may know of the cluster-wide objects, or else what the users of `namespace` may."""
    public: list[Object] = []
    with contextlib.suppress(Forbidden, NotServed):
        public = await hub.list(CLUSTER_PUBLICATION)
    if not any(each["metadata"]["name"] == COMPLETE for each in public):
        raise NoReconciler(
            f"These credentials cannot read the whole hub, and nothing is published. {_START_RECONCILER}"
        )
    own = await hub.list(PUBLICATION, namespace) if namespace else []
    by_name = {each["metadata"]["name"]: each for each in (*public, *own)}
    return list(filter(None, map(published_in, by_name.values())))


async def read_clusters(hub: Client, *, metadata_only: bool = False) -> list[Object]:
    """As they are stored, or else as they are published. A `Ready` that nobody keeps true is left out."""
    try:
        return await hub.list(CLUSTER, metadata_only=metadata_only)
    except Forbidden as refusal:
        try:
            clusters = [obj for obj in await read_published(hub) if GroupKind.of(obj) == CLUSTER.group_kind]
        except NoReconciler as error:  # The refusal names the user, who may be the wrong one.
            raise NoReconciler(f"{error} {refusal}") from refusal
    return clusters if await has_reconciler(hub) else [without_at(each, ["status"], "conditions") for each in clusters]


async def has_reconciler(hub: Client) -> bool:
    return bool(await live_holder(hub, await hub.get(LEASE, names.SYSTEM_NAMESPACE, names.HUB_LEASE)))


async def require_reconciler(hub: Client) -> None:
    """One that takes over from another may need a moment."""
    for pause in (0, 1, 2):
        await asyncio.sleep(pause)
        if await has_reconciler(hub):
            await read_published(hub)
            return
    raise NoReconciler(f"These credentials cannot act on members, and no reconciler is running. {_START_RECONCILER}")
