"""Kubeconfigs for ServiceAccounts of the hub, with which a reconciler that runs elsewhere reaches it.

Their tokens are requested, since a hub need not run a token controller. Such a token expires, so one that is past half
of its life is replaced: by the reconciler that uses it, or by a task that is run again.
"""

import re
from dataclasses import dataclass, field
from typing import Self

from ..._api.editing import with_value
from ..._api.objects import Object, ObjectKey, dig
from ..._api.resources import SERVICE_ACCOUNT
from ..._fleet.member_credentials import token_connection
from ..._kube.client import Client
from ..._kube.credentials import Endpoint, portable_kubeconfig
from ..._kube.errors import Unauthorized
from ..._kube.kubeconfig import claims_of

_LIFETIME_SECONDS = 365 * 24 * 3600
_SUBJECT = re.compile(r"system:serviceaccount:[^:]+:[^:]+")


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
            claims = claims_of(str(text))
            token = cls(str(text), claims["sub"], float(claims["iat"]), float(claims["exp"]))
            return token if _SUBJECT.fullmatch(token.subject) else None
        except (ValueError, LookupError, TypeError):
            return None

    @classmethod
    def within(cls, kubeconfig: Object) -> Self | None:
        users = kubeconfig.get("users")
        return cls.parse(dig(users[0], "user", "token")) if isinstance(users, list) and len(users) == 1 else None

    @property
    def account(self) -> Object:
        namespace, name = self.subject.split(":")[2:]
        return SERVICE_ACCOUNT.new(name, namespace)

    @property
    def lifetime(self) -> int:
        return round(self.expires - self.issued)

    @property
    def was_cut_short(self) -> bool:
        return self.lifetime < _LIFETIME_SECONDS

    def is_due(self, now: float) -> bool:
        return now > self.issued + self.lifetime / 2

    def is_of(self, account: Object) -> bool:
        return ObjectKey.of(self.account) == ObjectKey.of(account)

    def put_in(self, kubeconfig: Object) -> Object:
        """In place of the token that `within` finds there."""
        return {**kubeconfig, "users": [with_value(kubeconfig["users"][0], ("user", "token"), self.text)]}

    def kubeconfig(self, endpoint: Endpoint) -> Object:
        return portable_kubeconfig(token_connection(endpoint, self.text))


async def is_good(token: Token, endpoint: Endpoint, issuer: Client) -> bool:
    async with Client(issuer.connection.with_stored(token.kubeconfig(endpoint)), name=issuer.name) as client:
        try:
            await client.request("GET", "/api")
        except Unauthorized:
            return False
    return not token.is_due(client.now())


async def request_token(hub: Client, account: Object, lifetime: int = _LIFETIME_SECONDS) -> Token:
    key = ObjectKey.of(account)
    request = {
        "apiVersion": "authentication.k8s.io/v1",
        "kind": "TokenRequest",
        "spec": {"expirationSeconds": lifetime},
    }
    reply = await hub.request("POST", f"{hub.path(SERVICE_ACCOUNT, key.namespace)}/{key.name}/token", body=request)
    if token := Token.parse(dig(reply, "status", "token")):
        return token
    raise Unauthorized(f"{hub.name}: it issued no usable token for the {key}.")
