"""An interpreter webhook on loopback."""

from __future__ import annotations

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.certificates import Authority
from support.api import ref


def patching(*steps):
    return {"patch": base64.b64encode(json.dumps(steps).encode()).decode(), "patchType": "JSONPatch"}


class InterpreterWebhook:
    """`answer(request)` gives the response's fields, or else writes the whole reply to `request["stream"]`."""

    def __init__(self, authority):
        self.answer, self.requests, self.port, self.closed = lambda request: {}, [], 0, threading.Event()
        self._authority = authority

    def configuration(self, group, *operations, name="widgets", kind="Widget", **fields):
        client = {"url": f"https://127.0.0.1:{self.port}/{name}", "caBundle": self._authority}
        rule = {"operations": list(operations), "apiGroups": [group], "apiVersions": ["*"], "kinds": [kind]}
        webhook = {"name": "example.com", "clientConfig": client, "rules": [rule], **fields}
        obj = ref("config.karmada.io/v1alpha1", "ResourceInterpreterWebhookConfiguration", name)
        return obj | {"webhooks": [webhook | {"interpreterContextVersions": ["v1alpha1"]}]}


@contextlib.contextmanager
def interpreter_webhook(folder):
    authority = Authority("webhook")
    webhook = InterpreterWebhook(base64.b64encode(authority.certificate.encode()).decode())

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"] | {"path": self.path}
            webhook.requests.append(request)
            with contextlib.suppress(OSError):  # The caller has given up.
                if (fields := webhook.answer(request | {"stream": self.wfile})) is not None:
                    response = {"uid": request["uid"], "successful": True, **fields}
                    self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps({"response": response}).encode())

    (folder / "webhook.pem").write_text("".join(authority.issue_server()))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "webhook.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        webhook.port = server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield webhook
        finally:
            webhook.closed.set()
            server.shutdown()
