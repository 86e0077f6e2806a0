"""A cluster's keys, tokens and kubeconfigs. No two clusters trust each other's."""

import base64
import json
import secrets
from pathlib import Path

from .._kube.files import replace_file
from .certificates import Authority, new_signing_key

ADMIN = "admin"
# It has the admin's rights. It exists so that an audit log can tell the program under test from the test.
ENGINE = "engine"
_SUPERUSERS = "system:masters"


def write_credentials(folder: Path, cluster: str, url: str) -> None:
    authority = Authority(f"sandbox {cluster}")
    server = authority.issue_server()
    admin = authority.issue_client(ADMIN, _SUPERUSERS)
    tokens = {user: secrets.token_hex(24) for user in (ADMIN, ENGINE)}
    files = {
        "ca.crt": authority.certificate,
        "server.crt": server.certificate,
        "server.key": server.key,
        "admin.crt": admin.certificate,
        "admin.key": admin.key,
        "service-accounts.key": new_signing_key(),
        "tokens.csv": "".join(f"{token},{user},{user},{_SUPERUSERS}\n" for user, token in tokens.items()),
        "kubeconfig": _kubeconfig(cluster, url, authority, ADMIN, tokens[ADMIN]),
        "engine.kubeconfig": _kubeconfig(cluster, url, authority, ENGINE, tokens[ENGINE]),
    }
    for name, text in files.items():
        replace_file(folder / name, text)


def _kubeconfig(cluster: str, url: str, authority: Authority, user: str, token: str) -> str:
    """Self-contained, and with names that stay distinct when several are merged through KUBECONFIG."""
    login = f"{user}@{cluster}"
    trust = base64.b64encode(authority.certificate.encode()).decode()
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": cluster, "cluster": {"server": url, "certificate-authority-data": trust}}],
        "users": [{"name": login, "user": {"token": token}}],
        "contexts": [{"name": cluster, "context": {"cluster": cluster, "user": login}}],
        "current-context": cluster,
    }
    return json.dumps(kubeconfig, indent=2) + "\n"
