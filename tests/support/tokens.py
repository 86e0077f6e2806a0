"""Tokens as a hub that limits their life to a day, like EKS, would have issued them some hours ago."""

from __future__ import annotations

import base64
import json
import time
from pathlib import Path

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

HOUR = 3600
DAY = 24 * HOUR


def _encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def claims_of(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


def aged(server, token, hours):
    """Signed with the key of this sandbox server, so that no test has to wait."""
    issued = int(time.time() - hours * HOUR)
    claims = claims_of(token) | {"iat": issued, "nbf": issued, "exp": issued + DAY}
    text = f"{token.split('.')[0]}.{_encoded(json.dumps(claims).encode())}"
    key = serialization.load_pem_private_key(Path(server.ca_file).with_name("service-accounts.key").read_bytes(), None)
    halves = utils.decode_dss_signature(key.sign(text.encode(), ec.ECDSA(hashes.SHA256())))
    return f"{text}.{_encoded(b''.join(half.to_bytes(32) for half in halves))}"


def token_in(path):
    return json.loads(path.read_text())["users"][0]["user"]["token"]


def age_kubeconfig(server, path, hours):
    """Returns the token that the file then has."""
    token = token_in(path)
    path.write_text(path.read_text().replace(token, aged(server, token, hours)))
    return token_in(path)


def lifetime_of(token):
    claims = claims_of(token)
    return claims["exp"] - claims["iat"]
