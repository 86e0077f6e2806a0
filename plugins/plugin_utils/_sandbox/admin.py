"""The admin's client for one sandbox API server.

It is blocking and knows one kind of login, which is all that provisioning and the simulator need. It shares no code
with the engine's client, so a bug there cannot hide in the fleet that tests it.
"""

import http.client
import json
import ssl
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path

from .._api.objects import Object
from .certificates import LOOPBACK
from .errors import SandboxError

_TIMEOUT_SECONDS = 30
_WATCH_SECONDS = 600


class RequestFailed(SandboxError):
    """A request failed. `status` is None where the server gave no answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Admin:
    """A blocking client. It keeps its connection open, so it is for one thread."""

    def __init__(self, folder: Path, port: int) -> None:
        self._cluster = folder.name
        self._port = port
        self._tls = ssl.create_default_context(cafile=folder / "ca.crt")
        self._tls.load_cert_chain(folder / "admin.crt", folder / "admin.key")
        self._connection = self._connect(_TIMEOUT_SECONDS)

    def close(self) -> None:
        self._connection.close()

    def has(self, path: str) -> bool:
        try:
            self._exchange("GET", path)
        except RequestFailed:
            return False
        return True

    def request(self, method: str, path: str, body: Object | None = None) -> Object:
        """A PATCH is a strategic merge, which leaves other writers' conditions alone."""
        reply: Object = json.loads(self._exchange(method, path, body))
        return reply

    def watch(self, path: str) -> Iterator[Object]:
        """Every present object, then every new state of one, until the server ends the watch. `path` has a query."""
        connection = self._connect(_WATCH_SECONDS + _TIMEOUT_SECONDS)
        try:
            connection.request("GET", f"{path}&watch=true&resourceVersion=0&timeoutSeconds={_WATCH_SECONDS}")
            response = connection.getresponse()
            if response.status != HTTPStatus.OK:
                raise self._failure("WATCH", path, response.reason, response.status)
            for event in map(json.loads, response):
                if event["type"] in ("ADDED", "MODIFIED"):
                    yield event["object"]
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise self._failure("WATCH", path, error) from error
        finally:
            connection.close()

    def _exchange(self, method: str, path: str, body: Object | None = None) -> bytes:
        content_type = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        try:
            self._connection.request(method, path, json.dumps(body) if body else None, {"Content-Type": content_type})
            response = self._connection.getresponse()
            reply = response.read()
        except (OSError, http.client.HTTPException) as error:
            self._connection.close()
            raise self._failure(method, path, error) from error
        if response.status >= HTTPStatus.BAD_REQUEST:
            raise self._failure(method, path, reply.decode(errors="replace").strip(), response.status)
        return reply

    def _connect(self, timeout: float) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(LOOPBACK, self._port, timeout=timeout, context=self._tls)

    def _failure(self, method: str, path: str, cause: object, status: int | None = None) -> RequestFailed:
        return RequestFailed(f"Sandbox cluster {self._cluster}: {method} {path} failed: {cause}", status)
