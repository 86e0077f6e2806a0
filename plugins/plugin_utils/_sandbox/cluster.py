"""One cluster of a sandbox: a private folder, and the processes that run in it."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import shutil
from pathlib import Path

from .._kube.files import replace_file
from . import binaries, commands, egress, nodes
from .admin import Admin
from .certificates import LOOPBACK
from .credentials import write_credentials
from .errors import SandboxError
from .ports import is_free
from .processes import Process
from .settings import ClusterSettings, Role

CLUSTERS_FOLDER = "clusters"
_SETTINGS_FILE = "settings.json"
# The controllers make it, and no pod is admitted before they have.
_FIRST_ACCOUNT = "/api/v1/namespaces/default/serviceaccounts/default"


def clusters_in(sandbox: Path) -> list[SandboxCluster]:
    return [SandboxCluster(path.parent) for path in sorted((sandbox / CLUSTERS_FOLDER).glob(f"*/{_SETTINGS_FILE}"))]


def url_of(settings: ClusterSettings) -> str:
    return f"https://{LOOPBACK}:{settings.port}"


@dataclasses.dataclass(frozen=True)
class SandboxCluster:
    """Creates, starts, stops and snapshots one cluster."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    def settings(self) -> ClusterSettings | None:
        """None until the cluster has been made."""
        try:
            stored = json.loads((self.folder / _SETTINGS_FILE).read_text())
        except FileNotFoundError:
            return None
        return ClusterSettings(**{"sealed": None} | stored | {"role": Role(stored["role"])})

    def is_listening(self) -> bool:
        return self._process(commands.API_SERVER).is_running()

    def is_stopped(self) -> bool:
        return not any(self._process(program).is_running() for program in commands.PROGRAMS_OF[Role.MEMBER])

    def is_up(self, settings: ClusterSettings) -> bool:
        """Whether `start` would find nothing to do."""
        if not all(self._process(program).is_running() for program in commands.PROGRAMS_OF[settings.role]):
            return False
        with self._admin(settings) as admin:
            return admin.has("/readyz") and not self._node_writes(admin, settings)

    def has_data(self) -> bool:
        return self._data.exists()

    def has_snapshot(self, name: str) -> bool:
        return self._snapshot(name).exists()

    def create(self, settings: ClusterSettings) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_credentials(self.folder, self.name, url_of(settings))
        replace_file(self.folder / commands.AUDIT_POLICY_FILE, json.dumps(commands.AUDIT_POLICY))
        self.configure(settings)

    def configure(self, settings: ClusterSettings) -> None:
        replace_file(self.folder / egress.CONFIGURATION_FILE, json.dumps(egress.CONFIGURATION))
        replace_file(self.folder / _SETTINGS_FILE, json.dumps(dataclasses.asdict(settings), indent=2))

    def start(self, settings: ClusterSettings) -> None:
        """Starts what is not running, and returns when the cluster takes workloads."""
        if not self.is_listening() and not is_free(settings.port):
            raise SandboxError(
                f"Sandbox cluster {self.name}: its port {settings.port} is already in use. "
                "Stop the program that has it, or remove the cluster and make it again."
            )
        etcd, api_server, *controllers = commands.PROGRAMS_OF[settings.role]
        etcd_socket = self.folder / commands.ETCD_SOCKET
        if not self._process(etcd).is_running():
            etcd_socket.unlink(missing_ok=True)
        self._launch(etcd, settings)
        self._process(etcd).wait_until(etcd_socket.exists)

        with self._admin(settings) as admin:
            self._launch(api_server, settings)
            self._process(api_server).wait_until(
                lambda: admin.has("/readyz") and admin.has("/api/v1/namespaces/default")
            )
            for write in self._node_writes(admin, settings):
                admin.request(*write)
            for program in controllers:
                self._launch(program, settings)
            for program in controllers:
                self._process(program).wait_until(lambda: admin.has(_FIRST_ACCOUNT))

    def stop(self) -> None:
        for program in reversed(commands.PROGRAMS_OF[Role.MEMBER]):
            self._process(program).stop()

    def remove(self) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def wipe(self) -> None:
        self.stop()
        if self.has_data():
            shutil.rmtree(self._data)

    def save_snapshot(self, name: str) -> None:
        self.stop()
        self._copy(self._data, self._snapshot(name))

    def restore_snapshot(self, name: str) -> None:
        self.wipe()
        self._copy(self._snapshot(name), self._data)

    @property
    def _data(self) -> Path:
        return self.folder / commands.DATA_FOLDER

    def _snapshot(self, name: str) -> Path:
        return self.folder / f"snapshot-{name}"

    def _copy(self, source: Path, target: Path) -> None:
        """An interrupted copy is never taken for a whole one."""
        draft = self.folder / "partial-copy"
        shutil.rmtree(draft, ignore_errors=True)
        shutil.copytree(source, draft, ignore=shutil.ignore_patterns("*.tmp"))
        draft.rename(target)

    def _process(self, program: str) -> Process:
        return Process(self.folder, program)

    def _admin(self, settings: ClusterSettings) -> contextlib.closing[Admin]:
        return contextlib.closing(Admin(self.folder, settings.port))

    def _node_writes(self, admin: Admin, settings: ClusterSettings) -> list[nodes.Write]:
        return list(nodes.pending_writes(admin, self.name, settings)) if settings.role is Role.MEMBER else []

    def _launch(self, program: str, settings: ClusterSettings) -> None:
        path = binaries.folder_for(settings) / program
        environment = egress.environment(settings) if program == commands.API_SERVER else {}
        self._process(program).start([str(path), *commands.flags_for(program, self.name, settings)], environment)
