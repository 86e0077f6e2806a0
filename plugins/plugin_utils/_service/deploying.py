"""Puts the service's manifests on servers, or takes them off."""

from __future__ import annotations

import base64
import contextlib
from dataclasses import dataclass, replace

from .._api import names
from .._api.errors import InvalidInput
from .._api.hubs import NATIVE
from .._api.objects import Object, canonical, dig
from .._api.patches import sparse
from .._api.resources import CLUSTER
from .._engine.access import KUBECONFIG_KEY
from .._engine.agents import is_pulled
from .._engine.identity import find_identity, read_identity
from .._engine.probing import cluster_id
from .._kube.client import Client
from .._kube.credentials import Connection, endpoint_of, portable_kubeconfig
from .._kube.errors import KubeError
from .._kube.kubeconfig import parse
from .._operations.agent_accounts import is_agent_token
from .._operations.housekeeping import ensure_namespace
from .._operations.hub_tokens import Token, is_good, request_token
from .._operations.journal import Journal
from .._operations.provisions import provide, read, refuse_strangers, withdraw
from .manifests import Blueprint


@dataclass(frozen=True, slots=True)
class Site:
    hub: Client
    hub_connection: Connection
    target: Client
    """Where the pods run, which may be the hub."""


async def deploy(site: Site, blueprint: Blueprint, journal: Journal) -> Token | None:
    """Returns the token that the pods have for the hub, if they are not on it."""
    identity = await read_identity(site.hub)
    if blueprint.on_hub and identity.templates == NATIVE:
        raise InvalidInput("This hub runs no pods. Name a cluster that does in target_kubeconfig or target_context.")
    token = await _agents_token(site, blueprint.agent_for) if blueprint.agent_for else None
    blueprint = await _marked(site, blueprint, identity.id)
    await refuse_strangers(site.hub, blueprint.hub_objects())
    await refuse_strangers(site.target, [*blueprint.pod_objects(), *([] if blueprint.on_hub else [blueprint.secret])])

    await ensure_namespace(site.target, blueprint.namespace, journal, {})
    await provide(site.hub, blueprint.hub_objects(), journal)
    if blueprint.agent_for:
        await provide(site.target, [_secret(blueprint, portable_kubeconfig(site.hub_connection))], journal)
    elif not blueprint.on_hub:
        token = await _store_token(site, blueprint, journal)
    await provide(site.target, blueprint.pod_objects(), journal)
    return token


async def undeploy(site: Site, blueprint: Blueprint, journal: Journal) -> None:
    identity = None
    with contextlib.suppress(KubeError):  # The hub may have been removed first, or an agent's credential revoked.
        identity = await find_identity(site.hub)
    blueprint = await _marked(site, blueprint, identity.id if identity else "")
    await withdraw(site.target, [blueprint.secret, *blueprint.pod_objects()], journal)
    await withdraw(site.hub, blueprint.hub_objects(), journal)


async def _marked(site: Site, blueprint: Blueprint, hub_id: str) -> Blueprint:
    """Two reconcilers of one name would otherwise take each other's rights on a hub, or pods on a target."""
    cluster = "hub" if blueprint.on_hub else await cluster_id(site.target)
    marks = {names.SERVED_HUB_ANNOTATION: hub_id, names.PODS_ANNOTATION: f"{cluster}/{blueprint.namespace}"}
    return replace(blueprint, marks=sparse(marks))


async def _agents_token(site: Site, member: str) -> Token:
    """The task's own credential is what the member gets, so it must be the agent's and nothing greater."""
    token = Token.within(portable_kubeconfig(site.hub_connection))
    if token is None or not is_agent_token(token, member):
        raise InvalidInput(f"With agent_for, kubeconfig must be the agent_kubeconfig that was written for {member}.")
    cluster = await site.hub.get(CLUSTER, "", member)
    if not is_pulled(cluster) or dig(cluster, "spec", "id") != await cluster_id(site.target):
        raise InvalidInput(f"The target is not the pull member {member}. Check target_kubeconfig and target_context.")
    return token


async def _store_token(site: Site, blueprint: Blueprint, journal: Journal) -> Token | None:
    endpoint = endpoint_of(site.hub_connection)
    stored = dig(await read(site.target, blueprint.secret), "data", KUBECONFIG_KEY, default="")
    token = Token.within(parse(base64.b64decode(stored), "the kubeconfig in the reconciler's Secret"))
    if not (token and token.is_of(blueprint.hub_account) and await is_good(token, endpoint)):
        if journal.check_mode:
            journal.note(f"store a new token for the hub on {site.target.name}")
            return None
        token = await request_token(site.hub, blueprint.hub_account)
    await provide(site.target, [_secret(blueprint, token.kubeconfig(endpoint))], journal)
    return token


def _secret(blueprint: Blueprint, kubeconfig: Object) -> Object:
    return {**blueprint.secret, "data": {KUBECONFIG_KEY: base64.b64encode(canonical(kubeconfig)).decode()}}
