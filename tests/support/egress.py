"""Lets a sealed API server reach one server of the test's own, and still nothing else."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path

from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.egress import SOCKET
from support.proxy import Proxy


class Egress(Proxy):
    """`with Egress(server, target):` answers on the socket to which `server` sends its calls. `target` has a `url`."""

    def __init__(self, server, target):
        super().__init__(target, connect=True)
        self._folder = Path(server.kubeconfig).parent

    def __enter__(self):
        super().__enter__()
        # The folder's own path may be too long for a socket.
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            self._socket = self._run(asyncio.start_unix_server(self._serve, f"/proc/self/fd/{folder}/{SOCKET}"))
        finally:
            os.close(folder)
        return self

    def __exit__(self, *exception):
        (self._folder / SOCKET).unlink(missing_ok=True)
        self._call(self._socket.close)
        super().__exit__(*exception)
