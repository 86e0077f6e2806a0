"""Renews the service's token for the hub, and stores it where the next start will find it.

The client needs no telling: it reads its kubeconfig again when the hub refuses the old token.
"""

import asyncio
import logging
from dataclasses import replace
from pathlib import Path

from .._api.errors import describe
from .._api.objects import Object, digest
from .._api.resources import SECRET
from .._api.times import format_time
from .._kube.client import Client
from .._kube.credentials import Connection, portable_kubeconfig, resolve
from .._kube.kubeconfig import PLUGIN_FIELDS, token_of
from .._operations.accounts.agent import agents_file
from .._operations.accounts.token_files import read_kubeconfig, renewed_kubeconfig, write_kubeconfig
from .._operations.accounts.tokens import Token
from .arguments import Invocation
from .logs import log
from .manifests import secret_data

# A pod sees its changed Secret within about two minutes, and must not renew again before that.
_CHECK_INTERVAL_SECONDS = 150.0


def with_own_kubeconfig(invocation: Invocation) -> Invocation:
    """Switches to a copy in the state directory, since systemd gives a service its credentials read-only."""
    given, folder = invocation.hub, invocation.state_dir
    if folder is None or not _has_fixed_token(given):
        return replace(invocation, state_dir=None)
    kubeconfig = portable_kubeconfig(given)
    # A copy is named after the token that was installed. Another token replaces it, but another address or CA does not.
    copy = folder / f"hub-{digest(token_of(resolve(given).user))[:16]}.kubeconfig"
    renewed = Token.within(read_kubeconfig(copy)) if copy.exists() else None
    write_kubeconfig(copy, renewed.put_in(kubeconfig) if renewed else kubeconfig)
    for outdated in set(folder.glob("hub-*.kubeconfig")) - {copy}:
        outdated.unlink()
    # Any other login would outrank the copy's.
    own = replace(given, kubeconfig=str(copy), context=None, host=None, api_key=None, api_key_file=None)
    own = replace(own, client_cert=None, client_key=None, username=None, password=None)
    return replace(invocation, hub=own)


def _has_fixed_token(connection: Connection) -> bool:
    """A copy would cut a kubeconfig off from the file or the plugin that brings it new tokens."""
    user = resolve(connection).user
    has_source = not connection.api_key_file and any(name in user for name in ("tokenFile", *PLUGIN_FIELDS))
    return not has_source and Token.parse(token_of(user)) is not None


async def keep_token_renewed(invocation: Invocation) -> None:
    """Returns at once where the kubeconfig is the user's own, and so not ours to change."""
    if invocation.state_dir or invocation.token_secret:
        path: Path | None = Path(str(invocation.hub.kubeconfig))
    else:
        path = agents_file(invocation.hub, invocation.settings.agent_for)
    while path:
        try:
            await _renew(invocation, path)
        except Exception as error:  # Half of the token's life is left for trying again.
            log("the token for the hub could not be renewed", logging.WARNING, error=describe(error))
        await asyncio.sleep(_CHECK_INTERVAL_SECONDS)


async def _renew(invocation: Invocation, path: Path) -> None:
    async with Client(invocation.hub, name="hub") as hub:
        kubeconfig = await renewed_kubeconfig(hub, path)
    if kubeconfig and (token := Token.within(kubeconfig)):
        await _store(invocation, path, kubeconfig)
        log("the token for the hub was renewed", expires=format_time(token.expires))


async def _store(invocation: Invocation, path: Path, kubeconfig: Object) -> None:
    if invocation.token_secret is None:
        write_kubeconfig(path, kubeconfig)
        return
    own_cluster = invocation.settings.access.local(invocation.settings.member_context)
    async with Client(own_cluster, name="the pod's cluster") as client:
        await client.merge_patch(SECRET, *invocation.token_secret, {"data": secret_data(kubeconfig)})
