"""Makes one real API server look like many members, since a hundred would need 30 GiB.

Each member has a port of its own, and its own twin of two namespaces: the shop's, and kube-system, whose UID is its
identity. The relay swaps those names in paths and bodies, and confines a list or watch of all namespaces to the shop's.
So a member holds and hears of its own copies alone, and the real server does all else.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
import ssl
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import aiohttp
from aiohttp import web
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import NAMESPACE

from . import shop
from .stage import Server

_IDENTITY = "kube-system"
_IN_ALL_NAMESPACES = re.compile("^(/api/v1|/apis/apps/v1)(?=/(configmaps|deployments|pods|resourcequotas)$)")
_PASSED_ON = ("Accept", "Authorization", "Content-Type", "Date", "ETag", "If-None-Match")


class RelayedMember:
    """An engine signs in with `kubeconfig`."""

    def __init__(self, name: str, server: Server, session: aiohttp.ClientSession, folder: Path) -> None:
        self.name = name
        self.kubeconfig = folder / f"{name}.kubeconfig"
        self.watches = 0
        """How many are open."""
        self._server = server
        self._session = session
        self._answering = asyncio.Event()
        self._answering.set()

    @contextlib.contextmanager
    def hanging(self) -> Iterator[None]:
        """It accepts connections, and says nothing."""
        self._answering.clear()
        try:
            yield
        finally:
            self._answering.set()

    @contextlib.asynccontextmanager
    async def served(self, tls: ssl.SSLContext) -> AsyncIterator[None]:
        await self._server.client.create(NAMESPACE, shop.named(NAMESPACE, self._twin(_IDENTITY)))
        runner = web.ServerRunner(
            web.Server(self._relay, access_log=None, handler_cancellation=True), shutdown_timeout=2
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
            config = json.loads(await asyncio.to_thread(Path(self._server.kubeconfig).read_text))
            config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{runner.addresses[0][1]}"
            self.kubeconfig.write_text(json.dumps(config))
            yield
        finally:
            await runner.cleanup()

    async def _relay(self, request: web.BaseRequest) -> web.StreamResponse:
        await self._answering.wait()
        url, body = self._server.url + self._real_path(request.path), self._to_real(await request.read())
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        async with self._session.request(request.method, url, params=request.query, headers=headers, data=body) as real:
            headers = {name: real.headers[name] for name in _PASSED_ON if name in real.headers}
            if "watch" not in request.query:
                return web.Response(status=real.status, headers=headers, body=self._to_seen(await real.read()))
            reply = web.StreamResponse(status=real.status, headers=headers)
            with contextlib.suppress(ConnectionError):
                await reply.prepare(request)
                await self._relay_watch(real.content, reply)
            return reply

    async def _relay_watch(self, events: aiohttp.StreamReader, reply: web.StreamResponse) -> None:
        self.watches += 1
        try:
            async for event in events:
                await self._answering.wait()
                await reply.write(self._to_seen(event))
        finally:
            self.watches -= 1

    def _twin(self, namespace: str) -> str:
        return f"{self.name}-{namespace}"

    def _real_path(self, path: str) -> str:
        confined = _IN_ALL_NAMESPACES.sub(rf"\1/namespaces/{shop.NAMESPACE}", path)
        return re.sub("(?<=/namespaces/)[^/]+", lambda found: self._twin(found[0]), confined, count=1)

    def _to_real(self, body: bytes) -> bytes:
        return body.replace(f'"{shop.NAMESPACE}"'.encode(), f'"{self._twin(shop.NAMESPACE)}"'.encode())

    def _to_seen(self, body: bytes) -> bytes:
        for namespace in (shop.NAMESPACE, _IDENTITY):
            body = body.replace(f'"{self._twin(namespace)}"'.encode(), f'"{namespace}"'.encode())
        return body


@contextlib.asynccontextmanager
async def relayed(server: Server, count: int, folder: Path) -> AsyncIterator[list[RelayedMember]]:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(server.folder / "server.crt", server.folder / "server.key")
    connector = aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=server.folder / "ca.crt"))
    async with contextlib.AsyncExitStack() as cleanup:
        session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        await cleanup.enter_async_context(session)
        members = [RelayedMember(f"member{number}", server, session, folder) for number in range(1, count + 1)]
        for member in members:
            await cleanup.enter_async_context(member.served(tls))
        yield members
