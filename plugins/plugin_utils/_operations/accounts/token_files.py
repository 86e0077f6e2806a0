"""Kubeconfig files that hold a ServiceAccount's token, and the renewal of that token by its own user."""

import json
import tempfile
from pathlib import Path

from ..._api.errors import FlotillaError, InvalidInput
from ..._api.objects import Object
from ..._kube.client import Client
from ..._kube.errors import Forbidden
from ..._kube.kubeconfig import parse, read_file
from .tokens import Token, request_token

PRIVATE = 0o600


def read_kubeconfig(path: Path) -> Object:
    return parse(read_file(path, "kubeconfig"), str(path))


def write_kubeconfig(path: Path, kubeconfig: Object) -> None:
    """The file is private from its first byte, and a reader never sees half of it."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_text(json.dumps(kubeconfig, indent=2) + "\n")
            draft.chmod(PRIVATE)
            draft.replace(path)
    except OSError as error:
        raise InvalidInput(f"cannot write the kubeconfig {path}: {error.strerror}.") from None


async def renewed_kubeconfig(hub: Client, path: Path) -> Object | None:
    """The file's content with a new token that lives as long as the last; None if none is due."""
    kubeconfig = read_kubeconfig(path)
    token = Token.within(kubeconfig)
    if token is None or not token.is_due(hub.now()):
        return None
    try:
        renewed = await request_token(hub, token.account, token.lifetime)
    except Forbidden:
        raise FlotillaError(
            f"{token.subject} may not renew its own token. Run the task that made the account again, "
            "or let it create serviceaccounts/token for itself."
        ) from None
    kubeconfig["users"][0]["user"]["token"] = renewed.text
    return kubeconfig
