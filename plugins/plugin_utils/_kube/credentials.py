"""Resolves how to connect to one server: the user's options over a kubeconfig, with kubernetes.core's precedence."""

import base64
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from .._api.objects import Object
from .errors import CredentialsError
from .kubeconfig import FILE_FIELDS, PLUGIN_FIELDS, Profile, is_content, load_profile, parse, pem_of, token_of
from .network.proxies import PROXY_VARIABLES, is_exempt

_IMPERSONATION_FIELDS = ("as", "as-uid", "as-groups", "as-user-extra")


@dataclass(frozen=True, slots=True)
class Connection:
    """The connection options, as the user gave them."""

    kubeconfig: str | Object | None = field(default=None, repr=False)
    context: str | None = None
    host: str | None = None
    api_key: str | None = field(default=None, repr=False)
    # It is read again while the client runs.
    api_key_file: str | None = None
    # Each of these three is a path, or PEM text.
    ca_cert: str | None = field(default=None, repr=False)
    client_cert: str | None = field(default=None, repr=False)
    client_key: str | None = field(default=None, repr=False)
    validate_certs: bool | None = None
    proxy: str | None = field(default=None, repr=False)
    no_proxy: str | None = None
    proxy_headers: Mapping[str, str | None] | None = field(default=None, repr=False)
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    impersonate_user: str | None = None
    impersonate_groups: Sequence[str] | None = None
    # Unless it is False, an auth-provider's refreshed tokens are saved in the kubeconfig.
    persist_config: bool | None = None
    # False for a kubeconfig from the hub: it is content, never a path, and uses only the proxy of this machine's.
    trusted: bool = True
    # Laid over the process's environment.
    environment: Mapping[str, str] | None = field(default=None, repr=False)
    # Where a pod finds its ServiceAccount.
    account_dir: Path = Path("/var/run/secrets/kubernetes.io/serviceaccount")

    def effective_environment(self) -> dict[str, str]:
        variables = {**os.environ, **{name: str(value) for name, value in (self.environment or {}).items()}}
        return {name: value for name, value in variables.items() if self.trusted or name.lower() in PROXY_VARIABLES}

    def with_stored(self, kubeconfig: Object) -> Self:
        """To try a kubeconfig that was made for this same server, through the same proxy."""
        return type(self)(
            kubeconfig,
            trusted=False,
            environment=self.environment,
            no_proxy=self.no_proxy,
            proxy_headers=self.proxy_headers,
        )


class Endpoint(NamedTuple):
    """Where a server is and how to trust it, without credentials. What is not set is ""."""

    server: str
    ca_pem: str
    insecure: bool
    proxy_url: str
    tls_server_name: str

    @classmethod
    def of(cls, profile: Profile) -> Self:
        cluster = profile.cluster
        insecure = cluster.get("insecure-skip-tls-verify", False)
        ca_pem = "" if insecure else pem_of(cluster, "certificate-authority").decode("ascii", errors="ignore")
        return cls(
            cluster["server"], ca_pem, insecure, cluster.get("proxy-url", ""), cluster.get("tls-server-name", "")
        )

    def to_json(self) -> Object:
        """As a kubeconfig's cluster."""
        cluster = {
            "server": self.server,
            "certificate-authority-data": _encode(self.ca_pem.encode()),
            "insecure-skip-tls-verify": self.insecure,
            "proxy-url": self.proxy_url,
            "tls-server-name": self.tls_server_name,
        }
        return _without_empty(cluster)


def resolve(connection: Connection) -> Profile:
    """The cluster and user that `connection` stands for. Reads kubeconfigs, but no file that they name."""
    identity = _identity_options(connection)
    base = Profile() if connection.host and identity else _load(connection)
    cluster = _with_cluster_options(base.cluster, connection)
    user = {name: value for name, value in base.user.items() if name in _IMPERSONATION_FIELDS}
    if identity:
        # Not merged: a server would prefer the kubeconfig's certificate to the token that was asked for.
        user |= identity
    elif cluster["server"].startswith("https:"):
        # Like kubectl, never send a kubeconfig's credentials in the clear.
        user |= base.user
    if connection.impersonate_user:
        user["as"] = connection.impersonate_user
    if connection.impersonate_groups:
        user["as-groups"] = list(connection.impersonate_groups)
    if not connection.trusted:
        _refuse_local_references({**base.cluster, **base.user, **cluster, **user})
    return replace(base, cluster=cluster, user=user)


def endpoint_of(connection: Connection) -> Endpoint:
    return Endpoint.of(resolve(connection))


def portable_kubeconfig(connection: Connection) -> Object:
    """A kubeconfig of one context that works on any machine, and so can be stored on the hub."""
    profile = resolve(connection)
    for plugin in PLUGIN_FIELDS:
        if plugin in profile.user:
            raise CredentialsError(
                f"context {profile.context!r} gets its credentials from an {plugin} plugin, which cannot be copied"
                " to the hub. Use credentials: service_account or local."
            )
    user = {
        "token": token_of(profile.user),
        "client-certificate-data": _encode(pem_of(profile.user, "client-certificate")),
        "client-key-data": _encode(pem_of(profile.user, "client-key")),
        **{name: profile.user.get(name) for name in ("username", "password", *_IMPERSONATION_FIELDS)},
    }
    return kubeconfig_of("default", Endpoint.of(profile), user)


def kubeconfig_of(name: str, endpoint: Endpoint, user: Object) -> Object:
    """A kubeconfig whose one context, cluster and user are all called `name`."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": endpoint.to_json()}],
        "users": [{"name": name, "user": _without_empty(user)}],
    }


def _load(connection: Connection) -> Profile:
    source = connection.kubeconfig
    if not connection.trusted:
        source = source if isinstance(source, dict) else parse(source or "", "the kubeconfig on the hub")
    profile = load_profile(source, connection.context, connection.effective_environment(), connection.account_dir)
    if profile is None and not connection.host:
        raise CredentialsError(
            "no kubeconfig was found, in KUBECONFIG or at ~/.kube/config. Give kubeconfig, or host and api_key."
        )
    return profile or Profile()


def _identity_options(connection: Connection) -> Object:
    if bool(connection.client_cert) != bool(connection.client_key):
        raise CredentialsError("client_cert and client_key go together. Give both.")
    identity = {
        **_pem_option("client-certificate", connection.client_cert),
        **_pem_option("client-key", connection.client_key),
    }
    if connection.api_key_file:
        identity["tokenFile"] = connection.api_key_file
    elif connection.api_key:
        identity["token"] = connection.api_key
    elif connection.username and connection.password:
        identity |= {"username": connection.username, "password": connection.password}
    return identity


def _with_cluster_options(base: Object, connection: Connection) -> Object:
    cluster = {**base, "server": _server_url(connection.host or base.get("server", ""))}
    if connection.ca_cert:
        cluster.pop("certificate-authority-data", None)
        cluster.pop("insecure-skip-tls-verify", None)
        cluster |= _pem_option("certificate-authority", connection.ca_cert)
    if connection.validate_certs is not None:
        cluster["insecure-skip-tls-verify"] = not connection.validate_certs
    if connection.proxy:
        cluster["proxy-url"] = connection.proxy
    if is_exempt(cluster["server"], connection.no_proxy or ""):
        cluster.pop("proxy-url", None)
    return cluster


def _server_url(address: str) -> str:
    try:
        url = urlsplit(address if "://" in address else f"https://{address}")
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc
    except ValueError:
        usable = False
    if not usable:
        raise CredentialsError("the server's address is missing or malformed. Give it as https://host:port.")
    return f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"


def _pem_option(name: str, value: str | None) -> Object:
    if not value:
        return {}
    if "-----BEGIN" in value:
        return {f"{name}-data": _encode(value.encode())}
    if is_content(value):
        raise CredentialsError(f"the {name} is neither a path nor PEM text. If it is base64, decode it.")
    return {name: str(Path(value).expanduser())}


def _refuse_local_references(fields: Object) -> None:
    if named := [name for name in (*PLUGIN_FIELDS, *FILE_FIELDS) if name in fields]:
        raise CredentialsError(
            f"a kubeconfig on the hub may name no command or file, but this one has {', '.join(named)}."
            " Join the cluster again, with credentials: local if it needs them."
        )


def _encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _without_empty(fields: Object) -> Object:
    return {name: value for name, value in fields.items() if value}
