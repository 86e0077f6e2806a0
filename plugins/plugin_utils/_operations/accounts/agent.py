"""The account with which a pull member's agent reaches the hub, and the file that holds its credential."""

import json
import os
import stat
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..._api import names
from ..._api.errors import InvalidInput
from ..._api.objects import Object
from ..._api.resources import CLUSTER, CONFIG_MAP, CRD, CUSTOMIZATION, LEASE, NAMESPACE, SERVICE_ACCOUNT, WORK
from ..._kube.client import Client
from ..._kube.credentials import Endpoint
from ..._kube.kubeconfig import parse, read_file
from ..requests.recorder import ChangeRecorder
from .rbac import READ, blank, check_ownership, ensure_absent, ensure_present, grant, rule
from .tokens import Token, is_good, request_token

_PRIVATE = 0o600


def agent_objects(member: str) -> list[Object]:
    """It may write its Cluster's status but not the Cluster, so it can neither relabel nor untaint itself."""
    namespace = names.execution_namespace(member)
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
        namespace: [rule(WORK, [*READ, "patch", "delete"]), rule(WORK, ["patch"], subresource="status")],
    }
    account = _account(member)
    return [account, *grant(account, f"{names.AGENT_ACCOUNT}-{member}", rules)]


def is_agent_token(token: Token, member: str) -> bool:
    return token.is_of(_account(member))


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
        content = self._content()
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
        if token and not await is_good(token, self.hub):
            token = None
        if token and self._content() == self._kubeconfig(token) and stat.S_IMODE(self.path.stat().st_mode) == _PRIVATE:
            return
        if not recorder.check_mode:
            self._write(self._kubeconfig(token or await request_token(hub, _account(self.member))))
        recorder.note(f"write the agent's kubeconfig to {self.path}")

    def _content(self) -> Object:
        return parse(read_file(self.path, "agent's kubeconfig"), str(self.path))

    def _kubeconfig(self, token: Token) -> Object:
        # The agent does not use this task's proxy.
        endpoint = (
            self.hub._replace(server=self.hub_url, proxy_url="", tls_server_name="") if self.hub_url else self.hub
        )
        return token.kubeconfig(endpoint)

    def _write(self, kubeconfig: Object) -> None:
        """The file is private from its first byte, and an agent never reads half of it."""
        try:
            with tempfile.TemporaryDirectory(dir=self.path.parent) as folder:
                draft = Path(folder, self.path.name)
                draft.write_text(json.dumps(kubeconfig, indent=2) + "\n")
                draft.chmod(_PRIVATE)
                draft.replace(self.path)
        except OSError as error:
            raise InvalidInput(f"agent_kubeconfig: cannot write {self.path}: {error.strerror}.") from None


def _account(member: str) -> Object:
    return blank(SERVICE_ACCOUNT, names.AGENT_ACCOUNT, names.execution_namespace(member))
