"""Kubeconfigs for ServiceAccounts of the hub, with which a reconciler that runs elsewhere reaches it.

Their tokens are requested, since a hub need not run a token controller. Such a token expires, so a task that is run
again replaces one that is past half of its life.
"""

import base64
import json
from dataclasses import dataclass, field
from typing import Self

from ..._api.objects import Object, ObjectKey, dig
from ..._api.resources import SERVICE_ACCOUNT
from ..._fleet.member_credentials import token_connection
from ..._kube.client import Client
from ..._kube.credentials import Connection, Endpoint, portable_kubeconfig
from ..._kube.errors import Unauthorized

_LIFETIME_SECONDS = 365 * 24 * 3600


@dataclass(frozen=True, slots=True)
class Token:
    """A ServiceAccount's token, with its claims."""

    text: str = field(repr=False)
    subject: str
    issued: float
    expires: float

    @classmethod
    def parse(cls, text: object) -> Self | None:
        """The claims are not verified."""
        try:
            claims = json.loads(base64.urlsafe_b64decode(str(text).split(".")[1] + "=="))
            return cls(str(text), claims["sub"], float(claims["iat"]), float(claims["exp"]))
        except (ValueError, LookupError, TypeError):
            return None

    @classmethod
    def within(cls, kubeconfig: Object) -> Self | None:
        users = kubeconfig.get("users")
        return cls.parse(dig(users[0], "user", "token")) if isinstance(users, list) and len(users) == 1 else None

    @property
    def was_cut_short(self) -> bool:
        return self.expires - self.issued < _LIFETIME_SECONDS

    def is_of(self, account: Object) -> bool:
        key = ObjectKey.of(account)
        return self.subject == f"system:serviceaccount:{key.namespace}:{key.name}"

    def kubeconfig(self, endpoint: Endpoint) -> Object:
        return portable_kubeconfig(token_connection(endpoint, self.text))


async def is_good(token: Token, endpoint: Endpoint) -> bool:
    async with Client(Connection(token.kubeconfig(endpoint), trusted=False), name="hub") as client:
        try:
            await client.request("GET", "/api")
        except Unauthorized:
            return False
    return client.now() <= (token.issued + token.expires) / 2


async def request_token(hub: Client, account: Object) -> Token:
    key = ObjectKey.of(account)
    request = {
        "apiVersion": "authentication.k8s.io/v1",
        "kind": "TokenRequest",
        "spec": {"expirationSeconds": _LIFETIME_SECONDS},
    }
    reply = await hub.request("POST", f"{hub.path(SERVICE_ACCOUNT, key.namespace)}/{key.name}/token", body=request)
    if token := Token.parse(dig(reply, "status", "token")):
        return token
    raise Unauthorized(f"{hub.name}: it issued no usable token for the {key}.")
