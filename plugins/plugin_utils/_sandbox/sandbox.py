"""A folder of clusters and their simulator."""

import os
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .._api.errors import InvalidInput
from .._kube.files import locked
from . import binaries, commands
from .cluster import CLUSTERS_FOLDER, SandboxCluster, clusters_in, url_of
from .ports import free_ports
from .processes import Process
from .settings import ClusterRequest, ClusterSettings, ClusterState, Role
from .steps import Step, steps_for

SIMULATOR_GREETING = "Simulating the kubelets"
_MARKER = ".flotilla-sandbox"


@dataclass(frozen=True)
class ClusterAccess:
    """How to reach a cluster."""

    role: str
    running: bool
    url: str
    kubeconfig: str
    engine_kubeconfig: str
    kubectl: str
    audit_log: str | None


@dataclass(frozen=True)
class SandboxResult:
    """What changed, and how to reach each cluster."""

    changes: list[str]
    clusters: dict[str, ClusterAccess]


class Sandbox:
    """Brings the clusters in one folder to their requested states."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser().resolve()
        self._simulator = Process(self.folder, "simulator")

    def ensure(self, requests: Sequence[ClusterRequest], *, check: bool = False) -> SandboxResult:
        """Brings the requested clusters to their states, all at once, and leaves the others as they are."""
        self._refuse_foreign_folder()
        for name, count in Counter(request.name for request in requests).items():
            if count > 1:
                raise InvalidInput(f"Sandbox cluster {name} is listed {count} times. List it once.")
        if check or not self._exists():
            preview = self._converge(requests, check=True)  # A refused request leaves no folder behind.
            if check or not preview.changes:
                return preview
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.folder / _MARKER).touch()
        with locked(self.folder):
            return self._converge(requests, check=False)

    def remove(self, *, check: bool = False) -> SandboxResult:
        self._refuse_foreign_folder()
        if not self._exists():
            return SandboxResult([], {})
        if not check:
            with locked(self.folder):
                self._simulator.stop()
                for cluster in clusters_in(self.folder):
                    cluster.remove()
                shutil.rmtree(self.folder)
        return SandboxResult(["remove the sandbox"], {})

    def _exists(self) -> bool:
        return (self.folder / _MARKER).exists()

    def _refuse_foreign_folder(self) -> None:
        """A sandbox begins in an empty folder, so that removing it takes nothing else along."""
        if not self.folder.exists():
            return
        if self.folder.stat().st_uid != os.geteuid():
            raise InvalidInput(f"{self.folder} belongs to another user. Give the sandbox a folder of your own.")
        if not self.folder.is_dir() or (any(self.folder.iterdir()) and not self._exists()):
            raise InvalidInput(
                f"{self.folder} is not a sandbox, so it is left as it is. Name a sandbox, or a new or empty folder."
            )

    def _cluster(self, name: str) -> SandboxCluster:
        return SandboxCluster(self.folder / CLUSTERS_FOLDER / name)

    def _converge(self, requests: Sequence[ClusterRequest], *, check: bool) -> SandboxResult:
        settings = {cluster.name: stored for cluster in clusters_in(self.folder) if (stored := cluster.settings())}
        running = {name: self._cluster(name).is_listening() for name in settings}
        ports = free_ports(taken={stored.port for stored in settings.values()})
        plans = []
        for request in requests:
            present = settings.pop(request.name) if request.name in settings else ClusterSettings(port=next(ports))
            wanted = request.applied_to(present)
            plans.append(steps_for(self._cluster(request.name), request, wanted))
            running[request.name] = request.state in (ClusterState.STARTED, ClusterState.WIPED)
            if request.state is not ClusterState.ABSENT:
                settings[request.name] = wanted
        plans.append(self._simulator_steps([settings[name] for name in settings if running[name]]))

        to_run = [settings[request.name] for request in requests if running[request.name]]
        for folder in {wanted.binaries for wanted in to_run if wanted.binaries}:
            binaries.check_own_folder(Path(folder))
        if not check:
            for wanted in to_run:
                binaries.provide(wanted)
            _take_in_parallel(plans)
        return SandboxResult(
            changes=[step.description for plan in plans for step in plan],
            clusters={name: self._access(name, settings[name], running=running[name]) for name in sorted(settings)},
        )

    def _simulator_steps(self, running: Sequence[ClusterSettings]) -> list[Step]:
        needed = any(settings.role is Role.MEMBER for settings in running)
        if needed == self._simulator.is_running():
            return []
        if needed:
            return [Step("start the simulator", self._start_simulator)]
        return [Step("stop the simulator", self._simulator.stop)]

    def _start_simulator(self) -> None:
        # Ansible finds a collection by an import hook; a plain Python needs the folder that holds ansible_collections.
        import_root = Path(__file__).parents[__name__.count(".")]
        search_path = os.pathsep.join([str(import_root), *filter(os.path.isabs, sys.path)])
        command = [sys.executable, "-m", f"{__package__}.simulator", str(self.folder)]
        self._simulator.start(command, {"PYTHONPATH": search_path})
        self._simulator.wait_until(lambda: SIMULATOR_GREETING in self._simulator.log.read_text())

    def _access(self, name: str, settings: ClusterSettings, *, running: bool) -> ClusterAccess:
        folder = self._cluster(name).folder
        return ClusterAccess(
            role=settings.role.value,
            running=running,
            url=url_of(settings),
            kubeconfig=str(folder / "kubeconfig"),
            engine_kubeconfig=str(folder / "engine.kubeconfig"),
            kubectl=str(binaries.folder_for(settings) / "kubectl"),
            audit_log=str(folder / commands.AUDIT_LOG) if settings.audit_log else None,
        )


def _take_in_parallel(plans: Sequence[Sequence[Step]]) -> None:
    def take(plan: Sequence[Step]) -> None:
        for step in plan:
            step.take()

    with ThreadPoolExecutor(max_workers=4 * (os.cpu_count() or 1)) as pool:
        for outcome in [pool.submit(take, plan) for plan in plans]:
            outcome.result()
