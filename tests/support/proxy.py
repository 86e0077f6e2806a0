"""A bad network in front of a real API server: a TCP relay on loopback that can cut, hang or silence connections.

It runs in a thread of its own, so it serves blocking tests, asynchronous tests and subprocesses alike. TLS passes
through untouched, and it connects to nothing but the one server that it was made for.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import socket
import threading
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

_LOOPBACK = "127.0.0.1"
# The environment's proxy is never used for a loopback address.
ALIAS = "behind-proxy.test"


@dataclass(eq=False)
class _Link:
    writers: list = field(default_factory=list)
    silent: bool = False
    cut_at_reply: bool = False

    def cut(self):
        for writer in self.writers:
            writer.transport.abort()


class Proxy:
    """`with Proxy(server) as proxy:`, then use `proxy.kubeconfig()`.

    With `connect` it is an HTTP CONNECT proxy, and with `socks` a SOCKS5 one. Both also know the server as `ALIAS`.
    """

    def __init__(self, server, *, connect=False, socks=False):
        self.connections = 0
        # The head of each CONNECT request, as text; for SOCKS, "user:password@host:port".
        self.tunnels = []
        self._server = server
        self._target = urlsplit(server.url)
        self._handshake = self._open_tunnel if connect else self._open_socks if socks else None
        self._scheme = "http" if connect else "socks5" if socks else "https"
        self._addresses = (self._target.netloc, f"{ALIAS}:{self._target.port}")
        self._links = set()
        self._refusing = False
        self._flowing = asyncio.Event()
        self._flowing.set()

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._listener = self._run(asyncio.start_server(self._serve, _LOOPBACK, 0))
        port = self._listener.sockets[0].getsockname()[1]
        self.url = f"{self._scheme}://{_LOOPBACK}:{port}"
        return self

    def __exit__(self, *exception):
        self._run(self._shut_down())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def kubeconfig(self):
        """The server's `engine_kubeconfig`, parsed, and leading through this proxy."""
        config = json.loads(Path(self._server.engine_kubeconfig).read_text())
        config["clusters"][0]["cluster"]["proxy-url" if self._handshake else "server"] = self.url
        return config

    def cut(self):
        """Breaks the open connections. New ones work."""
        self._for_each_link(_Link.cut)

    def cut_at_next_reply(self):
        """The open connections deliver one more request, and break when the server answers."""
        self._for_each_link(lambda link: setattr(link, "cut_at_reply", True))

    def silence(self):
        """The open connections stay open, but carry nothing ever again. New ones work."""
        self._for_each_link(lambda link: setattr(link, "silent", True))

    def hang(self):
        """All connections, old and new, hold their data back until `resume`."""
        self._call(self._flowing.clear)

    def refuse(self):
        """Breaks the open connections, and every new one until `resume`."""
        self._refusing = True
        self.cut()

    def resume(self):
        self._refusing = False
        self._call(self._flowing.set)

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _call(self, action):
        async def call():
            action()

        self._run(call())

    def _for_each_link(self, action):
        self._call(lambda: [action(link) for link in self._links])

    async def _shut_down(self):
        self._listener.close()
        for link in self._links:
            link.cut()
        self._flowing.set()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    async def _serve(self, reader, writer):
        self.connections += 1
        link = _Link([writer])
        self._links.add(link)
        try:
            with contextlib.suppress(OSError, asyncio.IncompleteReadError):
                if not self._refusing and (not self._handshake or await self._handshake(reader, writer)):
                    await self._relay(link, reader, writer)
        finally:
            self._links.discard(link)
            for each in link.writers:
                each.close()

    async def _open_tunnel(self, reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        self.tunnels.append(head)
        allowed = head.startswith(tuple(f"CONNECT {address} " for address in self._addresses))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n" if allowed else b"HTTP/1.1 403 Forbidden\r\n\r\n")
        return allowed

    async def _open_socks(self, reader, writer):
        """RFC 1928, and RFC 1929 for the login."""

        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        await reader.readexactly(1)
        login = b""
        if 2 in await counted():
            writer.write(bytes([5, 2]))
            await reader.readexactly(1)
            login = await counted() + b":" + await counted() + b"@"
            writer.write(bytes([1, 0]))
        else:
            writer.write(bytes([5, 0]))
        is_name = (await reader.readexactly(4))[3] == 3
        host = (await counted()).decode() if is_name else socket.inet_ntoa(await reader.readexactly(4))
        address = f"{host}:{int.from_bytes(await reader.readexactly(2))}"
        self.tunnels.append(login.decode() + address)
        allowed = address in self._addresses
        writer.write(bytes([5, 0 if allowed else 2, 0, 1, *bytes(6)]))
        return allowed

    async def _relay(self, link, client_reader, client_writer):
        server_reader, server_writer = await asyncio.open_connection(self._target.hostname, self._target.port)
        link.writers.append(server_writer)
        await asyncio.gather(
            self._pump(link, client_reader, server_writer, from_server=False),
            self._pump(link, server_reader, client_writer, from_server=True),
        )

    async def _pump(self, link, reader, writer, *, from_server):
        with contextlib.suppress(OSError):
            while data := await reader.read(1 << 16):
                await self._flowing.wait()
                if from_server and link.cut_at_reply:
                    link.cut()
                elif not link.silent:
                    writer.write(data)
                    await writer.drain()
        await self._flowing.wait()
        if not (from_server and link.silent):
            writer.close()
