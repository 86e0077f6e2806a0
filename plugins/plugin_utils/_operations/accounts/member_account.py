"""The ServiceAccount through which a hub acts on a member.

Its role binding owns it, and it owns its token. So one deletion revokes everything, and can be made with that very
token. All three are named after the hub, because several hubs may share a member.
"""

from __future__ import annotations

import base64

from ..._api import names
from ..._api.objects import Object, ObjectKey, dig, reference_to
from ..._api.resources import SECRET, SERVICE_ACCOUNT, Resource
from ..._kube.client import Client
from ..requests.recorder import ChangeRecorder
from ..requests.retry import poll_until
from ..requests.system_objects import ensure_namespace

_RBAC = "rbac.authorization.k8s.io"
_ROLE_BINDING = Resource(f"{_RBAC}/v1", "ClusterRoleBinding", "clusterrolebindings", False)
_NAMESPACE = names.CREDENTIALS_NAMESPACE
_LABELS = {"app.kubernetes.io/managed-by": names.FIELD_MANAGER}


async def ensure_token(member: Client, hub_id: str, recorder: ChangeRecorder) -> str | None:
    """The account's token; None in check mode, if it has yet to be made."""
    name = _name(hub_id)
    await ensure_namespace(member, _NAMESPACE, recorder, _LABELS)
    binding = await _ensure(member, recorder, _ROLE_BINDING, _role_binding(name))
    account = await _ensure(member, recorder, SERVICE_ACCOUNT, _owned(SERVICE_ACCOUNT, name, binding))
    secret = await _ensure(member, recorder, SECRET, _token_request(name, account))

    async def issued() -> str | None:
        current = secret if recorder.check_mode else await member.get(SECRET, _NAMESPACE, name)
        return base64.b64decode(dig(current, "data", "token", default="")).decode() or None

    if recorder.check_mode:
        return await issued()
    message = (
        f"{member.name} has issued no token for the ServiceAccount {_NAMESPACE}/{name}. "
        "Check that its token controller runs, or use credentials: copy or local."
    )
    return await poll_until(issued, message, seconds=30)


async def revoke(member: Client, hub_id: str, recorder: ChangeRecorder) -> None:
    await recorder.delete(member, _ROLE_BINDING, await member.get(_ROLE_BINDING, "", _name(hub_id)))


def account_references(hub_id: str) -> list[Object]:
    name = _name(hub_id)
    return [reference_to(_role_binding(name)), reference_to(_object(SERVICE_ACCOUNT, name))]


def _name(hub_id: str) -> str:
    return f"flotilla-{hub_id}"


async def _ensure(member: Client, recorder: ChangeRecorder, resource: Resource, wanted: Object) -> Object:
    key = ObjectKey.of(wanted)
    stored = await member.get(resource, key.namespace, key.name)
    if stored and dig(stored, "metadata", "ownerReferences") == dig(wanted, "metadata", "ownerReferences"):
        return stored
    # What a revoked account left is about to be collected, and its token must not come back to life.
    await recorder.delete(member, resource, stored)
    return await recorder.create(member, resource, wanted)


def _object(resource: Resource, name: str) -> Object:
    scope = {"namespace": _NAMESPACE} if resource.namespaced else {}
    metadata = {**scope, "name": name, "labels": _LABELS}
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}


def _role_binding(name: str) -> Object:
    # A hub may be asked to place any kind, and to grant any right, so no narrower role would do.
    return {
        **_object(_ROLE_BINDING, name),
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": _NAMESPACE, "name": name}],
    }


def _owned(resource: Resource, name: str, owner: Object) -> Object:
    obj = _object(resource, name)
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name}
    obj["metadata"]["ownerReferences"] = [{**reference, "uid": owner["metadata"].get("uid", "")}]
    return obj


def _token_request(name: str, account: Object) -> Object:
    secret = {**_owned(SECRET, name, account), "type": "kubernetes.io/service-account-token"}
    secret["metadata"]["annotations"] = {
        "kubernetes.io/service-account.name": name,
        "kubernetes.io/service-account.uid": account["metadata"].get("uid", ""),
    }
    return secret
