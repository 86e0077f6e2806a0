"""Applies or deletes the service's manifests, for the module `reconcile_deployment`."""

import base64
import contextlib
from dataclasses import dataclass, replace

from .._api import names
from .._api.errors import InvalidInput
from .._api.kinds.clusters import is_pulled
from .._api.kinds.hubs import NATIVE
from .._api.objects import GroupKind, Object, annotations_of, dig
from .._api.patches import sparse
from .._api.resources import CLUSTER, NAMESPACE, SERVICE_ACCOUNT
from .._fleet.hub_identity import find_identity, read_identity
from .._fleet.member_credentials import KUBECONFIG_KEY
from .._fleet.probe import cluster_id
from .._kube.client import Client
from .._kube.credentials import Connection, endpoint_of, portable_kubeconfig
from .._kube.discovery import Discovery
from .._kube.errors import Forbidden, Unauthorized
from .._kube.kubeconfig import parse
from .._operations.accounts.agent import is_agent_token
from .._operations.accounts.rbac import (
    ROLE,
    ROLE_BINDING,
    check_ownership,
    ensure_absent,
    ensure_present,
    held_by_another,
    read,
)
from .._operations.accounts.tokens import Token, is_good, request_token
from .._operations.admission.rights import Right, is_allowed
from .._operations.requests.recorder import ChangeRecorder
from .._operations.requests.system_objects import ensure_namespace
from .manifests import ServiceSpec, secret_data

# As a mark, it matches none that is stored.
_UNKNOWN = "unknown"
_OPENSHIFT_KIND = GroupKind("security.openshift.io", "SecurityContextConstraints")


@dataclass(frozen=True, slots=True)
class Site:
    """The hub that the service reconciles, and the cluster on which it is deployed."""

    hub: Client
    hub_connection: Connection
    target: Client
    """Where the pods run, which may be the hub."""


async def deploy(site: Site, spec: ServiceSpec, recorder: ChangeRecorder) -> Token | None:
    """Returns the token that the pods have for the hub, if they are not on it."""
    identity = await read_identity(site.hub)
    if spec.on_hub and identity.templates == NATIVE:
        raise InvalidInput("This hub runs no pods. Name a cluster that does in target_kubeconfig or target_context.")
    token = await _agents_token(site, spec.agent_for) if spec.agent_for else None
    spec = await _marked(site, await fitted_to_target(site.target, spec), identity.id)
    await check_ownership(site.hub, spec.hub_objects())
    await check_ownership(site.target, [*spec.pod_objects(), *([] if spec.on_hub else [spec.secret])])

    await ensure_namespace(site.target, spec.namespace, recorder, {})
    await ensure_present(site.hub, spec.hub_objects(), recorder)
    if token:
        token = await _store_agents_token(site, spec, token, recorder)
    elif not spec.on_hub:
        token = await _store_token(site, spec, recorder)
    await ensure_present(site.target, spec.pod_objects(), recorder)
    return token


async def undeploy(site: Site, spec: ServiceSpec, recorder: ChangeRecorder) -> list[str]:
    """Returns warnings about what was not deleted."""
    spec = await _marked(site, await fitted_to_target(site.target, spec), await _hub_to_leave(site, spec))
    warnings = []
    for client, objects in (
        (site.target, [spec.secret, *spec.pod_objects()]),
        (site.hub, spec.hub_objects()),
    ):
        await ensure_absent(client, objects, recorder)
        if taken := await held_by_another(client, objects):
            warnings.append(f"Not everything was deleted. {taken}")
    return warnings


async def fitted_to_target(target: Client, spec: ServiceSpec) -> ServiceSpec:
    if spec.openshift is None:
        spec = replace(spec, openshift=bool((await Discovery(target).refresh()).versions(_OPENSHIFT_KIND)))
    if spec.on_hub or spec.agent_for:
        return spec
    may_grant = [
        await is_allowed(target, Right("create", resource, spec.namespace))
        for resource in (SERVICE_ACCOUNT, ROLE, ROLE_BINDING)
    ]
    return replace(spec, renews_token=all(may_grant))


async def _hub_to_leave(site: Site, spec: ServiceSpec) -> str:
    """The hub's ID. One that was removed first, or has revoked its agent, is known by its address in the Secret."""
    with contextlib.suppress(*([Unauthorized, Forbidden] if spec.agent_for else [])):
        if identity := await find_identity(site.hub):
            return identity.id
    if spec.on_hub:
        return ""
    secret = await read(site.target, spec.secret)
    servers = [dig(entry, "cluster", "server") for entry in _kubeconfig_in(secret).get("clusters") or ()]
    if secret and servers == [endpoint_of(site.hub_connection).server]:
        return annotations_of(secret).get(names.SERVED_HUB_ANNOTATION, "")
    return _UNKNOWN


async def _marked(site: Site, spec: ServiceSpec, hub_id: str) -> ServiceSpec:
    """Two reconcilers of one name would otherwise take each other's permissions on a hub, or pods on a target."""
    cluster = "hub" if spec.on_hub else await _target_id(site.target, spec.namespace)
    marks = {names.SERVED_HUB_ANNOTATION: hub_id, names.PODS_ANNOTATION: f"{cluster}/{spec.namespace}"}
    return replace(spec, marks=sparse(marks))


async def _target_id(target: Client, namespace: str) -> str:
    try:
        return await cluster_id(target)
    except Forbidden:  # A credential for that one namespace.
        return str(dig(await target.get(NAMESPACE, "", namespace), "metadata", "uid", default=_UNKNOWN))


async def _agents_token(site: Site, member: str) -> Token:
    """The task's own credential is what the member gets, so it must be the agent's and nothing greater."""
    token = Token.within(portable_kubeconfig(site.hub_connection))
    if token is None or not is_agent_token(token, member):
        raise InvalidInput(f"With agent_for, kubeconfig must be the agent_kubeconfig that was written for {member}.")
    cluster = await site.hub.get(CLUSTER, "", member)
    if not is_pulled(cluster) or dig(cluster, "spec", "id") != await cluster_id(site.target):
        raise InvalidInput(f"The target is not the pull member {member}. Check target_kubeconfig and target_context.")
    return token


async def _store_agents_token(site: Site, spec: ServiceSpec, given: Token, recorder: ChangeRecorder) -> Token:
    """The agent may have renewed its token since the task's file was written."""
    endpoint = endpoint_of(site.hub_connection)
    stored = Token.within(_kubeconfig_in(await read(site.target, spec.secret)))
    is_later = stored and stored.subject == given.subject and stored.issued > given.issued
    token = stored if stored and is_later and await is_good(stored, endpoint, site.hub) else given
    await ensure_present(site.target, [_secret(spec, token.kubeconfig(endpoint))], recorder)
    return token


async def _store_token(site: Site, spec: ServiceSpec, recorder: ChangeRecorder) -> Token | None:
    endpoint = endpoint_of(site.hub_connection)
    token = Token.within(_kubeconfig_in(await read(site.target, spec.secret)))
    if not (token and token.is_of(spec.hub_account) and await is_good(token, endpoint, site.hub)):
        if recorder.check_mode:
            recorder.note(f"store a new token for the hub on {site.target.name}")
            return None
        token = await request_token(site.hub, spec.hub_account)
    await ensure_present(site.target, [_secret(spec, token.kubeconfig(endpoint))], recorder)
    return token


def _kubeconfig_in(secret: Object | None) -> Object:
    stored = dig(secret, "data", KUBECONFIG_KEY, default="")
    return parse(base64.b64decode(stored), "the kubeconfig in the reconciler's Secret")


def _secret(spec: ServiceSpec, kubeconfig: Object) -> Object:
    return {**spec.secret, "data": secret_data(kubeconfig)}
