"""The caller's handle on one worker process."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

from .protocol import CPU_SECONDS, READY

# A worker times itself by the CPU that it uses. This only catches one that is stopped or deadlocked.
_TIMEOUT_SECONDS = 60
_INHERITED = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")

# The worker imports from `plugins/` directly, so it needs neither Ansible's loader nor a particular layout above it.
_PLUGINS = Path(__file__).absolute().parents[3]
_PROGRAM = """
import sys
sys.path[:] = sys.argv[2:]
from plugin_utils._interpreters.lua.worker import serve
serve(int(sys.argv[1]))
"""


class WorkerLost(Exception):
    """The worker did not answer, and is of no further use."""


class WorkerProcess:
    """One Lua worker. `kill` may be called from any thread; the rest from one at a time."""

    def __init__(self) -> None:
        paths = [str(_PLUGINS), *(str(Path(path).absolute()) for path in sys.path if path)]
        flags = ["-I", "-B"] if sys.dont_write_bytecode else ["-I"]
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._process = subprocess.Popen(
                [sys.executable, *flags, "-c", _PROGRAM, str(os.getpid()), *paths],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=theirs.fileno(),
                cwd="/",
                env={"TZ": "UTC", **{name: os.environ[name] for name in _INHERITED if name in os.environ}},
                start_new_session=True,
            )
            ours.settimeout(_TIMEOUT_SECONDS)
            self._channel = ours.makefile("rwb")
        self._ready = False

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def exchange(self, request: bytes) -> bytes:
        try:
            self._await_ready()
            self._channel.write(request)
            self._channel.flush()
            reply = self._channel.readline()
        except TimeoutError:
            raise WorkerLost(f"the Lua worker did not answer within {_TIMEOUT_SECONDS} s") from None
        except OSError:
            reply = b""
        if not (reply.startswith(b"{") and reply.endswith(b"}\n")):
            raise WorkerLost(self._exit_reason())
        return reply

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        with contextlib.suppress(OSError):
            self._channel.close()

    def _await_ready(self) -> None:
        """What a worker prints before it is ready can be shown, since it has seen no object yet."""
        last_line = b"no message"
        while not self._ready:
            line = self._channel.readline()
            if not line:
                raise WorkerLost(f"the Lua worker did not start: {last_line.decode(errors='replace').strip()}")
            self._ready, last_line = line == READY, line

    def _exit_reason(self) -> str:
        self.kill()
        if self._process.returncode == -signal.SIGPROF:
            return f"used more than {CPU_SECONDS} s of CPU time; look for a slow string pattern"
        return f"the Lua worker ended with status {self._process.returncode}"
