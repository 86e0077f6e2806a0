"""The running task, as an action sees it: its options, its hub client, its files and its output."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ansible.utils.display import Display

from .._api.objects import ObjectKey
from .._fleet.hub_view import choose_view
from .._fleet.member_credentials import MemberCredentials
from .._kube.client import Client
from .._kube.write_log import LoggingClient
from .._planning.state.view import WHOLE_HUB, View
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
    view: View = WHOLE_HUB
    """How much of the hub it reads. `focus_on` sets it."""
    _hub: LoggingClient | None = field(default=None, init=False)

    @property
    def hub(self) -> Client:
        """A client for the hub, made on first use and closed when the task ends."""
        if self._hub is None:
            self._hub = LoggingClient(hub_connection(self.options, self.environment), name="hub")
        return self._hub

    @property
    def member_access(self) -> MemberCredentials:
        """How the engine reaches members, for a module with the fragment `flotilla.kube.engine`."""
        return MemberCredentials(kubeconfig_option(self.options, "member_kubeconfig"), self.environment)

    @property
    def has_written(self) -> bool:
        return self._hub is not None and bool(self._hub.written)

    async def focus_on(self, keys: Iterable[ObjectKey]) -> None:
        self.view = await choose_view(self.hub, (key.namespace for key in keys))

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
