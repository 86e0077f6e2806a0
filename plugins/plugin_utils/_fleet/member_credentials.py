"""Builds a member's connection from its Cluster and Secret on the hub.

The hub is not trusted with this machine. What it stores can name no file and no command; for `local` credentials it
names only a context, which is looked up in the kubeconfig that the running task was given.
"""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from .._api import names
from .._api.kinds.clusters import is_pulled, membership_of
from .._api.objects import Object, dig
from .._api.resources import SECRET
from .._kube.client import Client
from .._kube.credentials import Connection, Endpoint, kubeconfig_of
from .._kube.errors import CredentialsError

KUBECONFIG_KEY = "kubeconfig"
# What Karmada's clients read and write.
TOKEN_KEY, CA_KEY = "token", "caBundle"
_REJOIN = "Give flotilla.kube.cluster its member_kubeconfig again."


def secret_name(cluster: Object) -> str | None:
    """The Secret in the credentials namespace that `MemberCredentials.connection` needs for `cluster`, if any."""
    reference = dig(cluster, "spec", "secretRef", default={})
    usable = not _is_local(cluster) and reference.get("namespace") == names.CREDENTIALS_NAMESPACE
    return reference.get("name") if usable else None


def unshared_secrets(cluster: Object, clusters: Iterable[Object]) -> list[str]:
    """The Secrets in the credentials namespace that go with `cluster`: it names them, and no other Cluster does."""
    others = (each for each in clusters if each["metadata"]["name"] != cluster["metadata"]["name"])
    return sorted(_named_secrets(cluster).difference(*map(_named_secrets, others)))


def _named_secrets(cluster: Object) -> set[str]:
    impersonator = dig(cluster, "spec", "impersonatorSecretRef", default={})
    is_here = impersonator.get("namespace") == names.CREDENTIALS_NAMESPACE
    return {name for name in (secret_name(cluster), impersonator.get("name") if is_here else None) if name}


@dataclass(frozen=True, slots=True)
class MemberCredentials:
    """Finds a member's credentials, on the hub or in the task's own kubeconfig."""

    local_kubeconfig: str | Object | None = field(default=None, repr=False)
    """Paths joined as in KUBECONFIG, or content; None for wherever kubectl would look."""
    environment: Mapping[str, str] | None = field(default=None, repr=False)

    def local(self, context: str | None) -> Connection:
        return Connection(self.local_kubeconfig, context, environment=self.environment)

    def connection(self, cluster: Object, secret: Object | None) -> Connection:
        """Equal results mean equal credentials, so a client need only be replaced when the result changes."""
        name = cluster["metadata"]["name"]
        if is_pulled(cluster):
            raise CredentialsError(f"{name}: it is a pull member, so only its agent can read it.")
        if _is_local(cluster):
            if not (context := membership_of(cluster).get("context")):
                raise CredentialsError(f"{name}: it has local credentials, but names no context. {_REJOIN}")
            return self.local(context)

        data = _secret_data(cluster, secret)
        # First, since it names its own server: no edit of a Cluster can then send its token elsewhere.
        if data.get(KUBECONFIG_KEY):
            return Connection(_decoded(data, KUBECONFIG_KEY, name), trusted=False, environment=self.environment)
        if data.get(TOKEN_KEY):
            return replace(_karmada_connection(cluster, data), environment=self.environment)
        raise CredentialsError(f"{name}: its Secret has neither the key {KUBECONFIG_KEY} nor token. {_REJOIN}")

    async def look_up(self, hub: Client, cluster: Object) -> Connection:
        """The same, for a caller that has no cache of the hub's Secrets."""
        name = secret_name(cluster)
        return self.connection(cluster, await hub.get(SECRET, names.CREDENTIALS_NAMESPACE, name) if name else None)


def token_connection(endpoint: Endpoint, token: str) -> Connection:
    return Connection(kubeconfig_of("member", endpoint, {"token": token}), trusted=False)


def _is_local(cluster: Object) -> bool:
    flotilla = membership_of(cluster)
    return bool(flotilla.get("credentials") == "local" or (flotilla.get("context") and "credentials" not in flotilla))


def _secret_data(cluster: Object, secret: Object | None) -> Object:
    name = cluster["metadata"]["name"]
    reference = dig(cluster, "spec", "secretRef")
    if not reference:
        raise CredentialsError(f"{name}: its Cluster has no spec.secretRef. {_REJOIN}")
    location = f"{reference.get('namespace')}/{reference.get('name')}"
    if secret_name(cluster) is None:
        raise CredentialsError(
            f"{name}: its spec.secretRef names {location}, but credentials are read only from the namespace "
            f"{names.CREDENTIALS_NAMESPACE}. Move the Secret there."
        )
    if secret is None:
        raise CredentialsError(f"{name}: its Secret {location} is not on the hub. {_REJOIN}")
    return secret.get("data") or {}


def _karmada_connection(cluster: Object, data: Object) -> Connection:
    name, spec = cluster["metadata"]["name"], cluster["spec"]
    if not spec.get("apiEndpoint"):
        raise CredentialsError(f"{name}: its Secret holds a token, but its Cluster has no spec.apiEndpoint. {_REJOIN}")
    if spec.get("proxyHeader"):
        raise CredentialsError(f"{name}: spec.proxyHeader is not supported. Put the proxy's login in spec.proxyURL.")
    endpoint = Endpoint(
        server=spec["apiEndpoint"],
        ca_pem=_decoded(data, CA_KEY, name),
        insecure=bool(spec.get("insecureSkipTLSVerification")),
        proxy_url=spec.get("proxyURL") or "",
        tls_server_name="",
    )
    return token_connection(endpoint, _decoded(data, TOKEN_KEY, name))


def _decoded(data: Object, key: str, cluster: str) -> str:
    try:
        return base64.b64decode(data.get(key) or "").decode()
    except ValueError:
        raise CredentialsError(f"{cluster}: the key {key} of its Secret is not text. {_REJOIN}") from None


async def member_client(hub: Client, cluster: Object, access: MemberCredentials) -> Client:
    """A client with the credentials that the engine would use."""
    return Client(await access.look_up(hub, cluster), name=cluster["metadata"]["name"])
