"""Starts and stops background processes that outlive the task that starts them.

A process inherits a lock on its own pid file, and the kernel releases that lock when it dies. So a pid counts only
while its file is locked: after a crash, a reboot or a copy of the folder, an unrelated process with that pid is safe.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .errors import SandboxError

_START_SECONDS = 180
_EXIT_SECONDS = 60
_LOG_TAIL_BYTES = 1500
_INHERITED = ("GOMAXPROCS", "GOGC")
# The shell exits at once, which leaves the program to init instead of to a caller who would never reap it.
_DETACH = 'pid_file=$1; shift; "$@" & echo $! > "$pid_file"'


@dataclass(frozen=True)
class Process:
    """One background program, with its pid file and log."""

    folder: Path
    name: str

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    @property
    def _pid_file(self) -> Path:
        return self.folder / f"{self.name}.pid"

    def is_running(self) -> bool:
        try:
            with self._pid_file.open() as pid_file:
                fcntl.flock(pid_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def start(self, command: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        """Runs the command in the folder, with little of the caller's environment, unless it is running."""
        if self.is_running():
            return
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        with self._pid_file.open("w") as pid_file, self.log.open("w") as log:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            subprocess.run(
                ["/bin/sh", "-c", _DETACH, "sh", self._pid_file, *command],
                cwd=self.folder,
                env={"PATH": os.environ.get("PATH", os.defpath), **inherited, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[pid_file.fileno()],
                start_new_session=True,
                check=True,
            )

    def stop(self) -> None:
        """SIGKILL, as an API server with open watches takes a minute over SIGTERM. etcd syncs what it confirms."""
        deadline = time.monotonic() + _EXIT_SECONDS
        killed_pid = ""
        while self.is_running() or (killed_pid and _is_exiting(killed_pid)):
            if time.monotonic() > deadline:
                raise SandboxError(
                    f"{self.name} in {self.folder} does not exit. End the process named in {self._pid_file}."
                )
            if not killed_pid and (pid := self._pid_file.read_text().strip()):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
                killed_pid = pid
            time.sleep(0.01)

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.is_running() and time.monotonic() < deadline:
            if is_ready():
                return
            time.sleep(0.1)
        problem = f"was not ready in {_START_SECONDS} s" if self.is_running() else "exited"
        log_tail = self.log.read_bytes()[-_LOG_TAIL_BYTES:].decode(errors="replace").strip()
        raise SandboxError(f"{self.name} of {self.folder.name} {problem}. Its log, {self.log}, ends:\n{log_tail}")


def _is_exiting(pid: str) -> bool:
    """Linux may free the lock before the ports and other files. All are closed once only a zombie is left."""
    try:
        status = Path("/proc", pid, "status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False
    return "\nState:\tZ" not in status or "\nThreads:\t1\n" not in status
