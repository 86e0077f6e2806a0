"""Posts to one webhook, within a limit of time and of size. It sends no credentials, and follows no redirect."""

import base64
import contextlib
import http.client
import socket
import ssl
import threading
import time
from functools import cached_property
from urllib.parse import urlsplit

MAX_REPLY_BYTES = 4 * 2**20
# Without this, each workload of a kind would wait out the timeout in its turn.
_REST_SECONDS = 5.0


class NoAnswer(Exception):
    """The webhook could not be asked, or did not answer as a webhook does."""


class WebhookServer:
    """Its calls block, and may come from several threads."""

    def __init__(self, url: str, ca_bundle: str, timeout: float) -> None:
        self._url = url
        self._ca_bundle = ca_bundle
        self._timeout = timeout
        self._outage: tuple[float, str] = (0.0, "")

    def post(self, body: bytes) -> bytes:
        until, cause = self._outage
        if time.monotonic() < until:
            raise NoAnswer(cause)
        deadline = time.monotonic() + self._timeout
        try:
            status, reply = self._exchange(body, deadline)
        except (OSError, ValueError, http.client.HTTPException) as error:
            is_late = time.monotonic() >= deadline
            cause = f"{self._url} " + (f"did not answer in {self._timeout:g} s" if is_late else f"failed: {error}")
            self._outage = time.monotonic() + _REST_SECONDS, cause
            raise NoAnswer(cause) from None
        if status != http.client.OK:
            raise NoAnswer(f"{self._url} answered with the HTTP status {status}")
        if len(reply) > MAX_REPLY_BYTES:
            raise NoAnswer(f"{self._url} answered with more than {MAX_REPLY_BYTES >> 20} MiB")
        return reply

    def _exchange(self, body: bytes, deadline: float) -> tuple[int, bytes]:
        url = urlsplit(self._url)
        connection = http.client.HTTPSConnection(url.netloc, timeout=self._timeout, context=self._tls)
        with contextlib.closing(connection):
            connection.connect()
            # A socket's timeout is for each read, and a reply that trickles in would never meet it.
            alarm = threading.Timer(deadline - time.monotonic(), _interrupt, [connection.sock])
            alarm.start()
            try:
                connection.request("POST", url.path or "/", body, {"Content-Type": "application/json"})
                with connection.getresponse() as response:
                    reply = response.read(MAX_REPLY_BYTES + 1)
            finally:
                alarm.cancel()
        if time.monotonic() >= deadline:
            raise TimeoutError
        return response.status, reply

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cadata=base64.b64decode(self._ca_bundle).decode() or None)


def _interrupt(connected: socket.socket) -> None:
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connected, socket.SHUT_RDWR)  # Below TLS, which another thread is inside of.
