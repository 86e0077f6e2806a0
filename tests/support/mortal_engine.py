"""A reconciler in a process of its own, so that a test can kill it, freeze it and set its clock wrong."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from support.faults.history import Span


class MortalEngine:
    """Adds the span of each of its lives to `runs`. `skew` is how many seconds the next one's clock is ahead."""

    def __init__(self, kubeconfig, runs, skew=0):
        self.skew = skew
        self.frozen = False
        self._kubeconfig, self._runs = kubeconfig, runs
        self._process = self._run = None

    @property
    def pid(self):
        return self._process and self._process.pid

    def ensure_running(self):
        """As a service manager would."""
        if self.frozen or (self._process and self._process.poll() is None):
            return
        self.kill()
        self._run = Span(time.time())
        self._runs.append(self._run)
        path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
        command = [sys.executable, "-m", __name__, str(self._kubeconfig), str(self.skew)]
        self._process = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": path})

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process, self._run.ended = None, time.time()

    @contextlib.contextmanager
    def freezing(self):
        self.ensure_running()
        self._process.send_signal(signal.SIGSTOP)
        self.frozen = True
        try:
            yield
        finally:
            self.frozen = False
            if self._process:
                self._process.send_signal(signal.SIGCONT)


async def _serve(kubeconfig):
    # Imported only now, since the product keeps references to `time.time`.
    from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import FlotillaError
    from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.core.options import EngineOptions
    from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.manager import running
    from support.clients import client_for

    parent, settings = os.getppid(), EngineOptions(probe_interval=1, failure_threshold=0, long_running=True)
    try:
        async with client_for(kubeconfig) as client, running(client, settings, lambda line: None):
            while os.getppid() == parent:  # noqa: ASYNC110
                await asyncio.sleep(1)
    except FlotillaError as error:
        sys.exit(f"A reconciler ended: {error}")


if __name__ == "__main__":
    true_time, skew = time.time, float(sys.argv[2])
    time.time = lambda: true_time() + skew
    asyncio.run(_serve(sys.argv[1]))
