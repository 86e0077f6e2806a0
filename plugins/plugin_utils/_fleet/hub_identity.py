"""Reads a hub's identity: its ID, and whether its templates are native or wrapped."""

import contextlib

from .._api import names
from .._api.crds import CRD_LABEL
from .._api.kinds.hubs import KARMADA, LOCATION, HubIdentity, UnusableHub
from .._api.objects import labels_of
from .._api.resources import CONFIG_MAP, CRD, WORK
from .._kube.client import Client
from .._kube.errors import Forbidden


async def find_identity(client: Client) -> HubIdentity | None:
    stored = await client.get(CONFIG_MAP, names.SYSTEM_NAMESPACE, names.HUB_IDENTITY)
    return None if stored is None else HubIdentity.parse(stored)


async def read_identity(client: Client) -> HubIdentity:
    identity = await read_hub_or_karmada_identity(client)
    if identity.is_karmada:
        raise UnusableHub(
            "The server is a Karmada control plane, so it is only read: by audit without repair, plan and the "
            "_info modules. To make it a hub, stop Karmada's controllers and run flotilla.kube.hub with takeover: true."
        )
    return identity


async def read_hub_or_karmada_identity(client: Client) -> HubIdentity:
    """For a task that writes nothing, and so may also look at Karmada."""
    if identity := await find_identity(client):
        return identity
    await refuse_during_takeover(client)
    with contextlib.suppress(Forbidden):
        if await has_karmadas_api(client):
            return KARMADA
    raise UnusableHub(
        f"The hub is not installed on this server: it has no {LOCATION}. "
        "Run flotilla.kube.hub first, or check that kubeconfig and context lead to the hub."
    )


async def has_karmadas_api(client: Client) -> bool:
    works = await client.get(CRD, "", WORK.crd_name)
    return works is not None and CRD_LABEL not in labels_of(works)


async def refuse_during_takeover(client: Client) -> None:
    # Whoever may not read this may not install a hub either.
    with contextlib.suppress(Forbidden):
        if await client.get(CONFIG_MAP, names.SYSTEM_NAMESPACE, names.TAKEOVER):
            raise UnusableHub(
                "A takeover from Karmada was begun on this server, and is not finished. "
                "Run flotilla.kube.hub with takeover: true again."
            )
