"""Connects aiohttp through a SOCKS5 proxy. As for kubectl, it is the proxy that looks up the server's name.

The package aiohttp-socks does not fit: it ignores `tls-server-name`.
"""

from __future__ import annotations

import asyncio
import contextlib
import socket
import ssl
from typing import Any
from urllib.parse import unquote, urlsplit

from .resolver import Resolver

_DEFAULT_PORT = 1080


with contextlib.suppress(ImportError):
    import aiohttp
    from aiohttp.client_proto import ResponseHandler
    from python_socks import ProxyError, ProxyType
    from python_socks.async_.asyncio import Proxy

    class SocksConnector(aiohttp.BaseConnector):
        def __init__(self, proxy: str, resolver: Resolver) -> None:
            super().__init__(limit=0)
            self._proxy = urlsplit(proxy)
            self._names = resolver

        async def _create_connection(self, req: aiohttp.ClientRequest, traces: Any, timeout: Any) -> ResponseHandler:
            host = req.url.raw_host or ""
            try:
                tunnel = await self._tunnel(host, req.url.port or 0)
            except ProxyError as error:
                raise aiohttp.ClientProxyConnectionError(req.connection_key, OSError(None, str(error))) from None
            except OSError as error:
                raise aiohttp.ClientProxyConnectionError(req.connection_key, error) from None
            loop = asyncio.get_running_loop()
            handler = ResponseHandler(loop)
            tls: dict[str, Any] = {"ssl": req.ssl, "server_hostname": req.server_hostname or host}
            try:
                await loop.create_connection(lambda: handler, sock=tunnel, **(tls if req.is_ssl() else {}))
            except ssl.CertificateError as error:
                raise aiohttp.ClientConnectorCertificateError(req.connection_key, error) from None
            except OSError as error:
                raise aiohttp.ClientConnectorError(req.connection_key, error) from None
            return handler

        async def _tunnel(self, host: str, port: int) -> socket.socket:
            url = self._proxy
            user, password = unquote(url.username or ""), unquote(url.password or "")
            failure: BaseException = ConnectionError()
            for address in await self._names.resolve(url.hostname or "", url.port or _DEFAULT_PORT, socket.AF_UNSPEC):
                proxy = Proxy(ProxyType.SOCKS5, address["host"], address["port"], user, password, rdns=True)
                try:
                    return await proxy.connect(host, port)
                except OSError as error:
                    failure = error.__cause__ or error
            raise failure
