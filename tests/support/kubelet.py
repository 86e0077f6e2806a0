"""Answers for the logs of a member's simulated nodes, which have no kubelet. The member's API server relays them."""

from __future__ import annotations

import contextlib
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from support.egress import Egress


@contextlib.contextmanager
def kubelet(member, answer):
    """`answer(pod, container, query)` gives a status and a text."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            status, text = answer(*url.path.split("/")[-2:], dict(parse_qsl(url.query)))
            with contextlib.suppress(OSError):
                self.send_response(status)
                self.send_header("Content-Length", str(len(text.encode())))
                self.end_headers()
                self.wfile.write(text.encode())

        def log_message(self, *_arguments):
            pass

    folder = Path(member.kubeconfig).parent
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            _set_address(member, [{"type": "InternalIP", "address": "127.0.0.1"}], server.server_port)
            with Egress(member, SimpleNamespace(url=f"https://127.0.0.1:{server.server_port}")):
                yield
        finally:
            server.shutdown()
            _set_address(member, None, 0)


def _set_address(member, addresses, port):
    status = {"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}}
    for node in member.list("v1", "Node"):
        member.merge(node, {"status": status}, subresource="status")
