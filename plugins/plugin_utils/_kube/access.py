"""Loads the TLS context and credentials for a Connection, and reloads them when they expire or are refused."""

import asyncio
import dataclasses
import functools
import math
import os
import ssl
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO
from urllib.parse import quote

from .._api.objects import Object
from .auth_provider.tokens import provider_identity
from .credentials import Connection, Endpoint, resolve
from .errors import CredentialsError
from .exec_plugin import Identity, run_plugin
from .kubeconfig import Profile, pem_of, token_of
from .network import proxies

_TOKEN_FILE_LIFETIME_SECONDS = 60
_EXPIRY_MARGIN_SECONDS = 10


@dataclass(frozen=True, slots=True, repr=False)
class Access:
    """The address, TLS context and headers for a request."""

    server: str
    tls: ssl.SSLContext
    tls_server_name: str | None
    proxy: str | None
    proxy_headers: Mapping[str, str] | None
    headers: tuple[tuple[str, str], ...]
    renew_at: float = field(compare=False)
    usable_until: float = field(compare=False)

    @property
    def route(self) -> str:
        """For a message."""
        return f"{self.server} through the proxy {proxies.without_login(self.proxy)}" if self.proxy else self.server


class Authenticator:
    """Loads and caches the credentials for one server.

    Loading is a task of its own, so a caller's deadline never ends a slow plugin, which would then never finish.
    """

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._name = name
        self._server = ""
        self._access: Access | None = None
        self._loading: asyncio.Task[Access] | None = None
        # Connections are pooled by TLS context, so a new token must not bring a new context.
        self._tls_context = functools.lru_cache(maxsize=1)(_tls_context)

    @property
    def loaded(self) -> Access | None:
        """What a request can use without waiting."""
        return self._access if self._access and time.time() < self._access.usable_until else None

    @property
    def is_awaited(self) -> bool:
        """Whether a request has to wait for a load that is under way."""
        return self.loaded is None and self._loading is not None and not self._loading.done()

    async def current(self) -> Access:
        access = self.loaded
        if access and time.time() < access.renew_at:
            return access
        if self._loading is None or self._loading.done():
            self._loading = asyncio.create_task(self._renew())
            # Its error is not lost if nobody waits for it: the next caller loads again.
            self._loading.add_done_callback(lambda task: task.cancelled() or task.exception())
        if access:
            return access
        loading = self._loading
        await asyncio.wait([loading])
        if loading.cancelled():
            raise CredentialsError(f"{self._name}: the client was closed while its credentials were being loaded.")
        return loading.result()

    async def close(self) -> None:
        if self._loading:
            self._loading.cancel()
            await asyncio.wait([self._loading])

    def invalidate(self, access: Access) -> None:
        """Has the credentials loaded again, unless that has happened since `access` was handed out."""
        if self._access is access:
            self._access = None

    async def _renew(self) -> Access:
        try:
            self._access = await self._load()
        except CredentialsError as error:
            raise CredentialsError(f"{self._name}: {error}") from None
        return self._access

    async def _load(self) -> Access:
        profile = resolve(self._connection)
        endpoint = Endpoint.of(profile)
        self._pin_server(profile.context, endpoint.server)
        environment = self._connection.effective_environment()
        began = time.monotonic()
        identity = await _identify(self._connection, profile)
        renew_at = _renewal_time(identity.expires, time.monotonic() - began)
        proxy = endpoint.proxy_url
        if not proxy and not proxies.is_exempt(endpoint.server, self._connection.no_proxy or ""):
            proxy = proxies.from_environment(endpoint.server, environment)
        headers = tuple(_headers(profile.user, identity.token))
        if not all(value.isprintable() for _name, value in headers):
            raise CredentialsError("the token or the impersonated name holds a line break or a control character.")
        return Access(
            server=endpoint.server,
            tls=self._tls_context(endpoint.ca_pem, endpoint.insecure, identity.certificate, identity.key),
            tls_server_name=endpoint.tls_server_name or None,
            proxy=proxies.checked_url(proxy) if proxy else None,
            proxy_headers=proxies.headers_from_options(self._connection.proxy_headers or {}) if proxy else None,
            headers=headers,
            renew_at=renew_at,
            usable_until=max(renew_at, identity.expires or 0),
        )

    def _pin_server(self, context: str, server: str) -> None:
        """Someone's `kubectl config use-context` must not point a running engine at another cluster."""
        if not self._server:
            self._server = server
            self._connection = dataclasses.replace(self._connection, context=context or None)
        elif server != self._server:
            raise CredentialsError(f"the kubeconfig now leads to {server}, not {self._server}. Restart to use it.")


async def _identify(connection: Connection, profile: Profile) -> Identity:
    user = profile.user
    token = token_of(user)
    certificate = pem_of(user, "client-certificate")
    if "auth-provider" in user and not token:
        provided = await provider_identity(connection, profile)
        return dataclasses.replace(provided, certificate=certificate, key=pem_of(user, "client-key"))
    # As in kubectl, a credential that is spelt out comes before a plugin.
    if "exec" in user and not (token or certificate or "username" in user):
        return await run_plugin(profile, connection.effective_environment())
    expires = time.time() + _TOKEN_FILE_LIFETIME_SECONDS if "tokenFile" in user else None
    return Identity(token, certificate, pem_of(user, "client-key"), expires)


def _renewal_time(expires: float | None, load_seconds: float) -> float:
    """Early enough for the next load to end before these credentials do."""
    if expires is None:
        return math.inf
    now = time.time()
    # A plugin may hand out its cached token to the very end; do not run it for every request meanwhile.
    return max(expires - _EXPIRY_MARGIN_SECONDS - load_seconds, (now + expires) / 2, now + 1)


def _headers(user: Object, token: str) -> Iterator[tuple[str, str]]:
    if token:
        yield "Authorization", f"Bearer {token}"
    elif "username" in user:
        yield "Authorization", proxies.basic_authorization(f"{user['username']}:{user.get('password', '')}")
    if "as" in user:
        yield "Impersonate-User", user["as"]
    if "as-uid" in user:
        yield "Impersonate-Uid", user["as-uid"]
    for group in user.get("as-groups", []):
        yield "Impersonate-Group", str(group)
    for key, values in user.get("as-user-extra", {}).items():
        for value in values if isinstance(values, list) else [values]:
            yield f"Impersonate-Extra-{quote(str(key), safe='')}", str(value)


def _tls_context(ca_pem: str, insecure: bool, certificate: bytes, key: bytes) -> ssl.SSLContext:
    # Not create_default_context: since Python 3.13 that refuses many cluster CAs that kubectl accepts.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif ca_pem:
        try:
            context.load_verify_locations(cadata=ca_pem)
        except ssl.SSLError:
            raise CredentialsError("the certificate authority is not a PEM certificate.") from None
    else:
        context.load_default_certs()
    if certificate or key:
        _load_client_certificate(context, certificate, key)
    return context


def _load_client_certificate(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    """OpenSSL reads keys only from paths. These files have no name, so not even SIGKILL leaves one behind."""
    with _nameless_file(certificate) as certificate_file, _nameless_file(key) as key_file:
        try:
            context.load_cert_chain(f"/dev/fd/{certificate_file.fileno()}", f"/dev/fd/{key_file.fileno()}", "")
        except ssl.SSLError:
            raise CredentialsError(
                "the client certificate and key are not a matching, unencrypted pair in PEM format."
            ) from None


def _nameless_file(content: bytes) -> IO[bytes]:
    in_memory = hasattr(os, "memfd_create")
    file = os.fdopen(os.memfd_create("pem"), "w+b") if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
    file.write(content)
    file.seek(0)
    return file
