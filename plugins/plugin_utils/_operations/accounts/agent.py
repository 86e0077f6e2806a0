"""The account with which a pull member's agent reaches the hub, and the file that holds its credential."""

import os
import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..._api import names
from ..._api.errors import FlotillaError, InvalidInput
from ..._api.objects import Object
from ..._api.resources import CLUSTER, CONFIG_MAP, CRD, CUSTOMIZATION, LEASE, NAMESPACE, SERVICE_ACCOUNT, WORK
from ..._kube.client import Client
from ..._kube.credentials import Connection, Endpoint
from ..._kube.files import PRIVATE
from ..requests.recorder import ChangeRecorder
from .rbac import READ, blank, check_ownership, ensure_absent, ensure_present, grant, own_token_rule, rule
from .token_files import read_kubeconfig, renewed_kubeconfig, write_kubeconfig
from .tokens import Token, is_good, request_token


def agent_objects(member: str) -> list[Object]:
    """It may write its Cluster's status but not the Cluster, so it can neither relabel nor untaint itself."""
    namespace, account = names.execution_namespace(member), _account(member)
    rules = {
        "": [
            rule(CLUSTER, READ, only=member),
            rule(CLUSTER, ["patch"], only=member, subresource="status"),
            rule(NAMESPACE, ["get"], only=namespace),
            rule(CUSTOMIZATION, ["list", "watch"]),
            rule(CRD, ["list", "watch"]),
        ],
        names.SYSTEM_NAMESPACE: [
            rule(CONFIG_MAP, ["get"], only=names.HUB_IDENTITY),
            rule(LEASE, [*READ, "create", "patch"], only=names.member_lease(member)),
        ],
        namespace: [
            rule(WORK, [*READ, "patch", "delete"]),
            rule(WORK, ["patch"], subresource="status"),
            own_token_rule(account),
        ],
    }
    return [account, *grant(account, f"{names.AGENT_ACCOUNT}-{member}", rules)]


def is_agent_token(token: Token, member: str) -> bool:
    return token.is_of(_account(member))


def agents_file(hub: Connection, member: str | None) -> Path | None:
    """The kubeconfig that `hub` names, if that is one file with this agent's token."""
    if not (member and isinstance(hub.kubeconfig, str)):
        return None
    # Path raises for a long name, such as a kubeconfig's text, and for an unknown ~user.
    path = Path(os.path.expanduser(hub.kubeconfig))  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    token = Token.within(read_kubeconfig(path))
    return path.resolve() if token and is_agent_token(token, member) else None


async def renew_agents_file(hub: Client, path: Path, warn: Callable[[str], None]) -> bool:
    """For an agent that runs as a task. Returns whether the file was changed."""
    try:
        if kubeconfig := await renewed_kubeconfig(hub, path):
            write_kubeconfig(path, kubeconfig)
    except FlotillaError as error:
        warn(f"The agent's token in {path} could not be renewed: {error}")
        return False
    return kubeconfig is not None


async def revoke_agent(hub: Client, member: str, recorder: ChangeRecorder) -> None:
    await ensure_absent(hub, agent_objects(member), recorder)


@dataclass(frozen=True, slots=True)
class AgentFile:
    """The kubeconfig file with which a pull member's agent reaches the hub."""

    member: str
    path: Path
    hub: Endpoint
    hub_url: str | None = None
    """Where the agent finds the hub, if not where we do."""

    def __post_init__(self) -> None:
        if self.hub_url is not None and not self.hub_url.startswith("https://"):
            raise InvalidInput("agent_hub_url must begin with https://.")

    def token(self) -> Token | None:
        """Refuses a file that holds anything but this agent's credential, which may well be the user's own."""
        if not self.path.exists():
            if not os.access(self.path.parent, os.W_OK):
                raise InvalidInput(f"agent_kubeconfig: the folder {self.path.parent} is missing or cannot be written.")
            return None
        content = read_kubeconfig(self.path)
        token = Token.within(content)
        if content and not (token and is_agent_token(token, self.member)):
            raise InvalidInput(
                f"agent_kubeconfig: {self.path} is not the kubeconfig of the agent of {self.member}, "
                "and is not overwritten. Name another file."
            )
        return token

    async def ensure_present(self, hub: Client, recorder: ChangeRecorder) -> None:
        await check_ownership(hub, agent_objects(self.member))
        await ensure_present(hub, agent_objects(self.member), recorder)
        token = self.token()
        if token and not await is_good(token, self.hub, hub):
            token = None
        is_current = token and read_kubeconfig(self.path) == self._kubeconfig(token)
        if is_current and stat.S_IMODE(self.path.stat().st_mode) == PRIVATE:
            return
        if not recorder.check_mode:
            write_kubeconfig(self.path, self._kubeconfig(token or await request_token(hub, _account(self.member))))
        recorder.note(f"write the agent's kubeconfig to {self.path}")

    def _kubeconfig(self, token: Token) -> Object:
        # The agent does not use this task's proxy.
        endpoint = (
            self.hub._replace(server=self.hub_url, proxy_url="", tls_server_name="") if self.hub_url else self.hub
        )
        return token.kubeconfig(endpoint)


def _account(member: str) -> Object:
    return blank(SERVICE_ACCOUNT, names.AGENT_ACCOUNT, names.execution_namespace(member))
