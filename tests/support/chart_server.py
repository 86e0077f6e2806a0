"""A chart repository and an OCI registry on loopback, which serve one archive as shop 1.0.0."""

from __future__ import annotations

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_METADATA = {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}
_MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"


def _digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _pages(archive):
    def descriptor(kind, content):
        return {"mediaType": f"application/vnd.cncf.helm.{kind}", "digest": _digest(content), "size": len(content)}

    config = json.dumps(_METADATA).encode()
    layers = [descriptor("chart.content.v1.tar+gzip", archive)]
    manifest = json.dumps(
        {"schemaVersion": 2, "config": descriptor("config.v1+json", config), "layers": layers}
    ).encode()
    index = {"apiVersion": "v1", "entries": {"shop": [_METADATA | {"urls": ["shop-1.0.0.tgz"]}]}}
    return {
        "/index.yaml": json.dumps(index).encode(),
        "/shop-1.0.0.tgz": archive,
        "/v2/charts/shop/tags/list": json.dumps({"tags": ["1.0.0"]}).encode(),
        **{f"/v2/charts/shop/manifests/{name}": manifest for name in ("1.0.0", _digest(manifest))},
        **{f"/v2/charts/shop/blobs/{_digest(blob)}": blob for blob in (config, archive)},
    }


@contextlib.contextmanager
def chart_server(archive):
    """Gives the server's `host:port`, and the paths that it has been asked for."""
    pages, requested = _pages(archive), []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requested.append(self.path)
            content = pages.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Type", _MANIFEST_TYPE if "/manifests/" in self.path else "text/plain")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Docker-Content-Digest", _digest(content))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(pages.get(self.path, b""))

        def log_message(self, *_arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", requested
        finally:
            server.shutdown()
