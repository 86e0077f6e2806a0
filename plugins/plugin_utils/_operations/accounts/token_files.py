"""Kubeconfig files that hold a ServiceAccount's token, and the renewal of that token by its own user."""

import json
from pathlib import Path

from ..._api.errors import FlotillaError, InvalidInput
from ..._api.objects import Object
from ..._kube.client import Client
from ..._kube.errors import Forbidden
from ..._kube.files import replace_file
from ..._kube.kubeconfig import parse, read_file
from .tokens import Token, request_token


def read_kubeconfig(path: Path) -> Object:
    return parse(read_file(path, "kubeconfig"), str(path))


def write_kubeconfig(path: Path, kubeconfig: Object) -> None:
    try:
        replace_file(path, json.dumps(kubeconfig, indent=2) + "\n")
    except OSError as error:
        raise InvalidInput(f"cannot write the kubeconfig {path}: {error.strerror}.") from None


async def renewed_kubeconfig(hub: Client, path: Path) -> Object | None:
    """The file's content with a new token that lives as long as the last; None if none is due."""
    kubeconfig = read_kubeconfig(path)
    token = Token.within(kubeconfig)
    if token is None:
        return None
    await hub.request("GET", "/api")  # Until its first reply, a client knows only this machine's clock.
    if not token.is_due(hub.now()):
        return None
    try:
        renewed = await request_token(hub, token.account, token.lifetime)
    except Forbidden:
        raise FlotillaError(
            f"{token.subject} may not renew its own token. Run the task that made the account again, "
            "or let it create serviceaccounts/token for itself."
        ) from None
    return renewed.put_in(kubeconfig)
