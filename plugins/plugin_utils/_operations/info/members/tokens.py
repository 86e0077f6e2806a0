"""Has a member issue a short-lived token, so that the credential which the hub stores is never handed out."""

from dataclasses import dataclass

from ...._api.errors import FlotillaError
from ...._api.objects import Object, dig
from ...._api.resources import SERVICE_ACCOUNT
from ...._kube.credentials import Endpoint, endpoint_of, kubeconfig_of
from ...._kube.errors import Forbidden
from ...._kube.network.proxies import without_login
from ...accounts.tokens import Token, is_good, request_token
from .fan_out import ReadyMember

_REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
_ACCOUNT_PREFIX = "system:serviceaccount:"


@dataclass(frozen=True, slots=True)
class MemberToken:
    """All that is needed to reach a member until the token expires."""

    cluster: str
    endpoint: Endpoint
    token: Token

    def kubeconfig(self) -> Object:
        return kubeconfig_of(self.cluster, self.endpoint, {"token": self.token.text})


async def issue_token(member: ReadyMember, account: Object | None, lifetime: int) -> MemberToken:
    """Without `account`, for the ServiceAccount that the hub acts as."""
    client = member.client
    try:
        token = await request_token(client, account or await _own_account(member), lifetime)
    except Forbidden as error:
        raise Forbidden(f"{error} The hub's credential needs the right to create serviceaccounts/token.") from None
    endpoint = endpoint_of(client.connection)
    if not await is_good(token, endpoint, client):
        raise FlotillaError("it refuses the token that it issued, as behind a proxy that does its own authentication.")
    # A proxy's login is a stored credential too.
    proxy = endpoint.proxy_url and without_login(endpoint.proxy_url)
    return MemberToken(client.name, endpoint._replace(proxy_url=proxy), token)


async def _own_account(member: ReadyMember) -> Object:
    reply = await member.client.request("POST", f"/apis/{_REVIEW['apiVersion']}/selfsubjectreviews", body=_REVIEW)
    user: str = dig(reply, "status", "userInfo", "username", default="")
    if not user.startswith(_ACCOUNT_PREFIX):
        raise FlotillaError(
            f"the hub acts there as the user {user}, and only a ServiceAccount can be issued a token. "
            "Name one in service_account, or join the member with credentials: service_account."
        )
    namespace, _colon, name = user.removeprefix(_ACCOUNT_PREFIX).partition(":")
    return SERVICE_ACCOUNT.new(name, namespace)
