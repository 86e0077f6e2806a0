"""HTTP to one server: the connection pool, safe retries, and an error for each way to fail."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import random
import ssl
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import cast

from .access import Access, Authenticator
from .credentials import Connection
from .errors import CredentialsError, Invalid, Unreachable
from .messages import JSON, Fence, Reply, Request, api_error, decode
from .network import proxies
from .network.resolver import Resolver
from .server_clock import ServerClock
from .server_warnings import ServerWarnings

with contextlib.suppress(ImportError):
    import aiohttp
    import yarl

    from .fences import FencedBody

_LOGGER = logging.getLogger(__name__)
_USER_AGENT = "flotilla"
_MAX_THROTTLED_TRIES = 10


class _Disconnected(Unreachable):
    """The connection ended before the reply began, as an idle one does that the other side has closed."""


class Transport:
    """Sends requests to one server."""

    def __init__(self, connection: Connection, name: str, timeout: float) -> None:
        self.clock = ServerClock()
        self._name = name
        self._timeout = timeout
        self._authenticator = Authenticator(connection, name)
        self._warnings = ServerWarnings(name)
        self._resolver = Resolver()
        self._session: aiohttp.ClientSession | None = None
        self._session_proxy: str | None = None
        # Every open session and its requests in flight. A replaced one stays until the last of them ends.
        self._users: Counter[aiohttp.ClientSession] = Counter()
        self._closed = False

    async def send(self, request: Request, fence: Fence | None = None) -> Reply:
        """`fence` is called as the request goes on the wire, and may raise to stop it."""
        async with self.open(request, fence) as response:
            return Reply(response.status, response.headers.get("ETag", ""), await self._read(request, response))

    @contextlib.asynccontextmanager
    async def open(self, request: Request, fence: Fence | None = None) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response whose body is still to be read. A failure to read it becomes Unreachable."""
        may_repeat, may_renew = request.is_repeatable, True
        pauses: list[float] = []
        access = await self._access_for(request)
        while True:
            try:
                async with self._exchange(request, access, fence) as response:
                    if response.status < 300 or response.status == 304:
                        may_repeat = False
                        yield response
                        return
                    content = await self._read(request, response)
            except _Disconnected:
                if not may_repeat:
                    raise
                may_repeat = False
                continue

            # Made as it is raised: in a variable, it would keep this frame in a cycle with its own traceback.
            error = partial(api_error, self._name, request, response.status, content)
            # A 401 was not acted on, so any request can be sent again.
            if response.status == 401:
                self._authenticator.invalidate(access)
                refused, access = access, await self._access_for(request)
                if access == refused or not may_renew:
                    raise error()
                may_renew = False
            elif _is_retry_invited(request, response):
                pauses.append(_retry_after(response))
                if len(pauses) >= _MAX_THROTTLED_TRIES or sum(pauses) >= (request.timeout or self._timeout):
                    raise error()
                if response.status >= 500:
                    await self.reset()  # A load balancer may lead a new connection to a server that is not stopping.
                await asyncio.sleep(pauses[-1])
            else:
                raise error()

    @contextlib.asynccontextmanager
    async def deadline(self, seconds: float) -> AsyncIterator[asyncio.Timeout]:
        """Gives the server this long for all that is asked within, once the credentials are loaded."""
        access = await self._authenticator.current()
        try:
            async with asyncio.timeout(seconds) as limit:
                yield limit
        except TimeoutError:
            if self._authenticator.is_awaited:
                raise CredentialsError(f"{self._name}: its credentials are still being renewed.") from None
            cause = f"no answer within {seconds:g} s from {access.route}{self._lookup_note()}"
            raise Unreachable(f"{self._name}: {cause}.") from None

    async def reset(self) -> None:
        """Later requests use new connections. Those in flight keep theirs."""
        session, self._session = self._session, None
        if session:
            await self._close_if_unused(session)

    async def close(self) -> None:
        self._closed = True
        self._session = None
        while self._users:
            await self._users.popitem()[0].close()
        await self._authenticator.close()

    async def _access_for(self, request: Request) -> Access:
        self._require_open(request)  # Or a plugin would be started that nothing ends.
        access = await self._authenticator.current()
        if access.proxy != self._session_proxy:
            self._session_proxy = access.proxy
            await self.reset()
        return access

    def _require_open(self, request: Request) -> None:
        if self._closed:
            raise Unreachable(f"{self._name}: {request} was not sent, because the client is closed.")

    def _lookup_note(self) -> str:
        return f" (the DNS lookup of {host} has not ended)" if (host := self._resolver.pending) else ""

    async def _read(self, request: Request, response: aiohttp.ClientResponse) -> object:
        if response.content.is_eof():  # Most replies come in one piece, and need no timer.
            return decode(await response.read())
        async with asyncio.timeout(request.timeout or self._timeout):
            return decode(await response.read())

    @contextlib.asynccontextmanager
    async def _exchange(
        self, request: Request, access: Access, fence: Fence | None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        self._require_open(request)
        session = self._session = self._session or _new_session(self._session_proxy, self._resolver)
        self._users[session] += 1
        try:
            with self._explaining_failures(request, access):
                sent = time.monotonic()
                async with asyncio.timeout(request.timeout or self._timeout):
                    response = await self._start(session, request, access, fence)
                try:
                    received = time.monotonic()
                    _LOGGER.debug("%s: %s: %d in %d ms", self._name, request, response.status, 1000 * (received - sent))
                    self.clock.note(response.headers.get("Date", ""), sent, received)
                    self._warnings.note(request, response.headers.getall("Warning", ()))
                    yield response
                finally:
                    _release(response)
        except Unreachable as error:
            _LOGGER.debug("%s", error)
            # What broke this connection has probably broken the idle ones, and each would cost a timeout.
            if self._session is session:
                self._session = None
            raise
        finally:
            if session in self._users:
                self._users[session] -= 1
                await self._close_if_unused(session)

    async def _start(
        self, session: aiohttp.ClientSession, request: Request, access: Access, fence: Fence | None
    ) -> aiohttp.ClientResponse:
        try:
            body = request.encoded_body()
        except TypeError as error:
            detail = f"the object cannot be written as JSON: {error}"
            raise Invalid(f"{self._name}: {request}: {detail}.", status=400, detail=detail) from None
        headers = {"Accept": JSON, "Content-Type": request.content_type, **request.headers}
        # A request that is complete without a body could not be stopped.
        fenced = FencedBody(body or b"{}", request.content_type, fence) if fence else None
        try:
            return await session.request(
                request.method,
                yarl.URL(access.server + request.target, encoded=True),
                data=fenced or body,
                headers=[*access.headers, *headers.items()],
                ssl=access.tls,
                server_hostname=access.tls_server_name,
                proxy=None if proxies.is_socks(access.proxy) else access.proxy,
                proxy_headers=access.proxy_headers,
                allow_redirects=False,
            )
        except aiohttp.ClientError:
            # aiohttp reports whatever stops the body as a broken connection.
            if fenced and fenced.refusal:
                raise fenced.refusal from None
            raise

    @contextlib.contextmanager
    def _explaining_failures(self, request: Request, access: Access) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError) as error:
            if isinstance(error, aiohttp.ClientSSLError):
                self._authenticator.invalidate(access)  # The kubeconfig may have a new CA by now.
            connected = not isinstance(error, aiohttp.ClientConnectorError)
            kind = _Disconnected if connected and isinstance(error, aiohttp.ClientConnectionError) else Unreachable
            cause = _cause(error, access.proxy) + (self._lookup_note() if isinstance(error, TimeoutError) else "")
            # Not chained, because aiohttp's errors carry the request's headers and the proxy's password.
            raise kind(f"{self._name}: {request} at {access.route} failed: {cause}.") from None

    async def _close_if_unused(self, session: aiohttp.ClientSession) -> None:
        if session is not self._session and not self._users[session]:
            del self._users[session]
            await session.close()


def _is_retry_invited(request: Request, response: aiohttp.ClientResponse) -> bool:
    """As in client-go, but that a POST is sent again only where it was turned away, and so had no effect."""
    if response.status < 500:
        return response.status == 429
    return response.headers.get("Retry-After", "").isdecimal() and (request.is_repeatable or response.status == 503)


def _retry_after(response: aiohttp.ClientResponse) -> float:
    asked = response.headers.get("Retry-After", "")
    return (int(asked) if asked.isdecimal() else 1) + random.uniform(0.05, 0.25)


def _connector(proxy: str | None, resolver: Resolver) -> aiohttp.BaseConnector:
    if not (proxy and proxies.is_socks(proxy)):
        return aiohttp.TCPConnector(limit=0, resolver=cast("aiohttp.abc.AbstractResolver", resolver))
    try:
        from .network.socks import SocksConnector
    except ImportError:
        raise CredentialsError("Python lacks python-socks. Install the collection's requirements.txt.") from None
    return SocksConnector(proxy, resolver)


def _new_session(proxy: str | None, resolver: Resolver) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=_connector(proxy, resolver),
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": _USER_AGENT},
        max_field_size=256 * 1024,  # A Warning header can be long.
    )


def _release(response: aiohttp.ClientResponse) -> None:
    # Only an unfinished response still has a connection. A clean TLS shutdown would hold its socket for 30 s.
    if response.connection and response.connection.transport:
        response.connection.transport.abort()
    response.release()


def _cause(error: Exception, proxy: str | None) -> str:
    if isinstance(error, TimeoutError):
        return "timed out with no answer"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        problem = getattr(error.certificate_error, "verify_message", "").rstrip(".")
        if proxy and proxies.is_at(proxy, error.host, error.port):
            return f"the proxy's certificate is not trusted ({problem}). Add its CA to the server's CA bundle"
        return f"its certificate is not trusted ({problem}). Check the certificate authority and tls-server-name"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        advice = ". Check the login in its URL" if error.status == 407 else ""
        return f"the proxy refused with status {error.status}{advice}"
    if isinstance(error, aiohttp.ClientConnectorError):
        target = " to the proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
        return f"cannot connect{target} ({_describe(error.os_error)})"
    if isinstance(error, aiohttp.InvalidURL):
        return "the address of the server or the proxy is malformed"
    if isinstance(error, aiohttp.ClientResponseError):
        return "the reply is not HTTP"
    return f"the connection was cut ({_describe(error)})" if isinstance(error, OSError) else "the connection was cut"


def _describe(error: OSError) -> str:
    if isinstance(error, ssl.SSLError):
        return f"TLS: {error.reason}"
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return error.strerror or type(error).__name__
