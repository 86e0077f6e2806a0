"""An OIDC issuer on loopback, which accepts each refresh token once.

Its ID tokens are those of a ServiceAccount on a real API server, which therefore accepts them. It borrows that
server's certificate.
"""

from __future__ import annotations

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs

from support.api import ref

USER = "system:serviceaccount:default:ada"
EXPIRED = "e30." + base64.urlsafe_b64encode(b'{"exp": 1000}').decode().rstrip("=") + ".hunter2"


class Issuer:
    def __init__(self, server):
        self.requests = 0
        self.refreshes = 0
        self._server = server
        self._account = server.apply(ref("v1", "ServiceAccount", "ada", "default"))
        self._http = HTTPServer(("127.0.0.1", 0), _Handler)
        self._http.issuer = self
        tls, folder = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Path(server.ca_file).parent
        tls.load_cert_chain(folder / "server.crt", folder / "server.key")
        self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._http.shutdown()
        self._http.server_close()

    @property
    def refresh_token(self):
        return f"hunter2-{self._http.server_port}-{self.refreshes}"

    def user(self, **config):
        """A kubeconfig's user whose ID token has expired. None leaves a key out."""
        config = {
            "idp-issuer-url": self.url,
            "idp-certificate-authority": self._server.ca_file,
            "client-id": "kubectl",
            "client-secret": "hunter2",
            "id-token": EXPIRED,
            "refresh-token": self.refresh_token,
        } | {name.replace("_", "-"): value for name, value in config.items()}
        return {"auth-provider": {"name": "oidc", "config": {name: value for name, value in config.items() if value}}}

    def refresh(self, token):
        if token != self.refresh_token:
            return 400, {"error": "invalid_grant", "error_description": f"{token} is not valid"}
        self.refreshes += 1
        issued = self._server.request("POST", f"{self._server.path(self._account)}/token", {"spec": {}})
        tokens = {"id_token": issued["status"]["token"], "refresh_token": self.refresh_token}
        return 200, {"access_token": "unused", "token_type": "Bearer", **tokens}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        found = self.path == "/.well-known/openid-configuration"
        self._reply(200 if found else 404, {"token_endpoint": f"{self.server.issuer.url}/token"})

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self._reply(*self.server.issuer.refresh(form["refresh_token"][0]))

    def _reply(self, status, content):
        self.server.issuer.requests += 1
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments):
        """Says nothing."""
