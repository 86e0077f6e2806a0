"""Runs tasks through a real `ansible-playbook`, and gives back each task's result.

    first, second = run_tasks([{"flotilla.kube.hub": {}}, {"flotilla.kube.hub": {}}], tmp_path, hub=kubeconfig)

Start-up costs a second, so give one run several tasks. A task that fails does not stop those after it. The process
gets a home of its own and none of the caller's Kubernetes or Ansible settings, so it cannot find a real cluster.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

CALLBACKS = Path(__file__).with_name("callback_plugins")
_INHERITED = ("PATH", "PYTHONPATH", "ANSIBLE_COLLECTIONS_PATH", "TMPDIR", "GOMAXPROCS", "GOGC")


@dataclass(frozen=True)
class Run:
    """A finished playbook. It unpacks, and is indexed, as the list of its tasks' results."""

    results: list[dict]
    output: str
    returncode: int

    def __iter__(self):
        return iter(self.results)

    def __getitem__(self, index):
        return self.results[index]

    def succeeded(self) -> Run:
        """Itself, once it is sure that no task failed."""
        failures = [result.get("msg") for result in self.results if result["failed"]]
        assert self.returncode == 0 and not failures, f"{failures}\n{self.output}"
        return self


@dataclass(frozen=True)
class RunningPlaybook:
    """As a context manager, it stops the playbook if that is still running at the end."""

    process: subprocess.Popen
    folder: Path

    @property
    def output(self) -> str:
        return (self.folder / "output").read_text(errors="replace")

    def wait_for_output(self, text: str, timeout: float = 120) -> None:
        deadline = time.monotonic() + timeout
        while True:
            over = self.process.poll() is not None or time.monotonic() > deadline
            if text in self.output:
                return
            assert not over, f"{text!r} never appeared in:\n{self.output}"
            time.sleep(0.05)

    def wait(self, timeout: float = 240) -> Run:
        self.process.wait(timeout)
        lines = (self.folder / "results").read_text().splitlines()
        return Run([json.loads(line) for line in lines], self.output, self.process.returncode)

    def __enter__(self) -> RunningPlaybook:
        return self

    def __exit__(self, *_exception) -> None:
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(10)
            self.process.kill()
            self.process.wait()


def start_tasks(tasks, directory, *flags, hub=None, variables=None, environment=None) -> RunningPlaybook:
    """Starts a play of `tasks` in the background.

    `directory` is the playbook's, so `files/` and `templates/` are found in it. `flags` go to `ansible-playbook`.
    `hub` is the path of the hub's kubeconfig, and `environment` adds to the process's variables.
    """
    directory = Path(directory)
    folder = Path(tempfile.mkdtemp(prefix="run-", dir=directory))
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "ignore_errors": True,
        "vars": {"ansible_python_interpreter": sys.executable, **(variables or {})},
        "tasks": list(tasks),
    }
    playbook = directory / f"{folder.name}.yml"
    # The trip through JSON turns paths into strings and tuples into lists.
    playbook.write_text(yaml.safe_dump(json.loads(json.dumps([play], default=os.fspath)), sort_keys=False))
    (folder / "results").touch()
    (folder / "ansible.cfg").touch()
    settings = {
        **isolated_environment(folder),
        **({"K8S_AUTH_KUBECONFIG": hub} if hub else {}),
        **(environment or {}),
    }
    with (folder / "output").open("wb") as output:
        process = subprocess.Popen(
            [Path(sys.executable).with_name("ansible-playbook"), playbook, *flags],
            cwd=directory,
            env={name: str(value) for name, value in settings.items()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    return RunningPlaybook(process, folder)


def run_tasks(tasks, directory, *flags, timeout=240, **settings) -> Run:
    """Runs a play of `tasks` to its end. Takes what `start_tasks` takes."""
    with start_tasks(tasks, directory, *flags, **settings) as playbook:
        run = playbook.wait(timeout)
    assert run.returncode == 0, run.output
    return run


def isolated_environment(folder: Path) -> dict:
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "HOME": folder,
        "KUBECONFIG": folder / "no-kubeconfig",
        "LC_ALL": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",
        "ANSIBLE_CONFIG": folder / "ansible.cfg",
        "ANSIBLE_LOCALHOST_WARNING": "false",
        "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
        "ANSIBLE_CALLBACK_PLUGINS": CALLBACKS,
        "FLOTILLA_TEST_RESULTS": folder / "results",
    }
