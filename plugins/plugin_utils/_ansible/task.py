"""The running task, as an action sees it: its options, its hub client, its files and its output."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ansible.utils.display import Display

from .._fleet.member_credentials import MemberCredentials
from .._kube.client import Client
from .connections import hub_connection, kubeconfig_option
from .files import Files
from .masking import CredentialMask


@dataclass(slots=True)
class Task:
    options: Mapping[str, Any] = field(repr=False)
    """Validated, of native types, and with None for an option that is unset."""
    environment: Mapping[str, str] = field(repr=False)
    """The process's variables under those of the task's `environment:`."""
    check_mode: bool
    diff: bool
    no_log: bool
    files: Files = field(repr=False)
    mask: CredentialMask
    given: frozenset[str] = frozenset()
    """The options that the task itself sets, as opposed to defaults."""
    warnings: list[str] = field(default_factory=list)
    _hub: Client | None = field(default=None, init=False)

    @property
    def hub(self) -> Client:
        """A client for the hub, made on first use and closed when the task ends."""
        if self._hub is None:
            self._hub = Client(hub_connection(self.options, self.environment), name="hub")
        return self._hub

    @property
    def member_access(self) -> MemberCredentials:
        """How the engine reaches members, for a module with the fragment `flotilla.kube.engine`."""
        return MemberCredentials(kubeconfig_option(self.options, "member_kubeconfig"), self.environment)

    def progress(self, line: str) -> None:
        """Shows a line at once, on the terminal and in AWX."""
        if not self.no_log:
            Display().display(self.mask(line))

    def warn(self, *warnings: str) -> None:
        if not self.no_log:
            self.warnings += map(self.mask, warnings)

    async def close(self) -> None:
        if self._hub is not None:
            await self._hub.close()
