"""Lets a sealed API server reach one webhook on loopback, and still nothing else."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path

from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.egress import SOCKET

_CHUNK_BYTES = 65_536


@contextlib.asynccontextmanager
async def tunnel(server_folder: Path, port: int) -> AsyncIterator[None]:
    """Whichever address the server asks for, it gets `port` on loopback."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
            await reader.readuntil(b"\r\n\r\n")
            hook_reader, hook_writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await asyncio.gather(_relay(reader, hook_writer), _relay(hook_reader, writer))

    # The folder's own path may be too long for a socket.
    folder = os.open(server_folder, os.O_RDONLY)
    try:
        listener = await asyncio.start_unix_server(serve, f"/proc/self/fd/{folder}/{SOCKET}")
    finally:
        os.close(folder)
    with contextlib.closing(listener):
        yield


async def _relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer):
        while chunk := await reader.read(_CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
