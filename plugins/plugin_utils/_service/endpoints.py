"""The health and metrics endpoints. Threads take requests and the event loop answers, so a stuck loop fails them."""

import asyncio
import contextlib
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

from .._api.errors import InvalidInput, describe


class Answer(NamedTuple):
    """An HTTP response."""

    status: HTTPStatus
    text: str
    content_type: str = "text/plain; charset=utf-8"


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: tuple[str, int], pages: Mapping[str, Callable[[], Answer]], timeout: float) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self._pages = pages
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        super().__init__(address, _Handler)

    def answer(self, path: str) -> Answer:
        if path not in self._pages:
            return Answer(HTTPStatus.NOT_FOUND, f"try {', '.join(self._pages)}\n")

        async def ask() -> Answer:
            return self._pages[path]()

        asked = asyncio.run_coroutine_threadsafe(ask(), self._loop)
        try:
            return asked.result(self._timeout)
        except TimeoutError:
            asked.cancel()
            return Answer(HTTPStatus.SERVICE_UNAVAILABLE, "the event loop is blocked\n")
        except Exception as error:
            return Answer(HTTPStatus.INTERNAL_SERVER_ERROR, f"{describe(error)}\n")

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is not worth a traceback."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        answer = self.server.answer(self.path.partition("?")[0])
        body = answer.text.encode()
        self.send_response(answer.status)
        self.send_header("Content-Type", answer.content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments: Any, **_keywords: Any) -> None:
        """Probes would drown the log."""


@contextlib.contextmanager
def serving(address: tuple[str, int], pages: Mapping[str, Callable[[], Answer]], timeout: float = 5) -> Iterator[int]:
    """Gives the port, which the system chooses if it is 0. The event loop has `timeout` seconds to answer."""
    try:
        server = _Server(address, pages, timeout)
    except OSError as error:
        raise InvalidInput(f"Cannot listen on {address[0]}:{address[1]}: {error.strerror}. Change --listen.") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name="endpoints", daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
