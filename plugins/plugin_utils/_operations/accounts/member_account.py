"""The ServiceAccount through which a hub acts on a member.

Its role binding owns it, and it owns its token. So one deletion revokes everything, and can be made with that very
token. All three are named after the hub, because several hubs may share a member.
"""

import base64

from ..._api import names
from ..._api.objects import Object, ObjectKey, dig, reference_to
from ..._api.resources import CLUSTER_ROLE_BINDING, SECRET, SERVICE_ACCOUNT, Resource
from ..._fleet.member_credentials import MemberCredentials, member_client
from ..._kube.client import Client
from ..requests.recorder import ChangeRecorder
from ..requests.retry import poll_until
from ..requests.system_objects import ensure_namespace
from .rbac import CLUSTER_ROLE, MANAGED_LABELS, blank, role_binding

_NAMESPACE = names.CREDENTIALS_NAMESPACE


async def ensure_token(member: Client, hub_id: str, recorder: ChangeRecorder) -> str | None:
    """The account's token; None in check mode, if it has yet to be made."""
    name = names.member_account(hub_id)
    await ensure_namespace(member, _NAMESPACE, recorder, MANAGED_LABELS)
    binding = await _ensure(member, recorder, CLUSTER_ROLE_BINDING, _role_binding(name))
    account = await _ensure(member, recorder, SERVICE_ACCOUNT, _owned(SERVICE_ACCOUNT, name, binding))
    secret = await _ensure(member, recorder, SECRET, _token_request(name, account))

    if recorder.check_mode:
        return _token_in(secret)

    async def issued() -> str | None:
        return _token_in(await member.get(SECRET, _NAMESPACE, name))

    message = (
        f"{member.name} has issued no token for the ServiceAccount {_NAMESPACE}/{name}. "
        "Check that its token controller runs, or use credentials: copy or local."
    )
    return await poll_until(issued, message, seconds=30)


async def revoke(member: Client, hub_id: str, recorder: ChangeRecorder) -> None:
    await recorder.delete(
        member, CLUSTER_ROLE_BINDING, await member.get(CLUSTER_ROLE_BINDING, "", names.member_account(hub_id))
    )


async def revoke_stored(
    hub: Client, cluster: Object, access: MemberCredentials, hub_id: str, recorder: ChangeRecorder
) -> None:
    """Revokes the account with its own token, which the hub holds."""
    async with await member_client(hub, cluster, access) as member:
        await revoke(member, hub_id, recorder)


def account_references(hub_id: str) -> list[Object]:
    name = names.member_account(hub_id)
    return [reference_to(_role_binding(name)), reference_to(blank(SERVICE_ACCOUNT, name, _NAMESPACE))]


def _token_in(secret: Object | None) -> str | None:
    return base64.b64decode(dig(secret, "data", "token", default="")).decode() or None


async def _ensure(member: Client, recorder: ChangeRecorder, resource: Resource, wanted: Object) -> Object:
    key = ObjectKey.of(wanted)
    stored = await member.get(resource, key.namespace, key.name)
    if stored and dig(stored, "metadata", "ownerReferences") == dig(wanted, "metadata", "ownerReferences"):
        return stored
    # What a revoked account left is about to be collected, and its token must not come back to life.
    await recorder.delete(member, resource, stored)
    return await recorder.create(member, resource, wanted)


def _role_binding(name: str) -> Object:
    # A hub may be asked to place any kind, and to grant any right, so no narrower role would do.
    return role_binding(blank(SERVICE_ACCOUNT, name, _NAMESPACE), name, blank(CLUSTER_ROLE, "cluster-admin"))


def _owned(resource: Resource, name: str, owner: Object) -> Object:
    obj = blank(resource, name, _NAMESPACE)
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
