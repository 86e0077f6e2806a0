"""The event source, as ansible-rulebook loads it, and that program, which is kept beside the other downloads."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

from support.playbooks import isolated_environment
from support.waiting import until

_VERSION = "1.3.2"
_INVENTORY = 'localhost ansible_connection=local ansible_python_interpreter="{{ ansible_playbook_python }}"'
_SOURCE = "ansible_collections/flotilla/kube/extensions/eda/plugins/event_source/events.py"


def source_main():
    return runpy.run_path(str(Path(os.environ["ANSIBLE_COLLECTIONS_PATH"], _SOURCE)))["main"]


class Source:
    """`with Source(kubeconfig=...) as source:` runs it in a thread. While `flowing` is clear, the reader is stuck."""

    def __init__(self, **arguments):
        self.events = []
        self.flowing = threading.Event()
        self.flowing.set()
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(source_main()(SimpleNamespace(put=self._put), arguments))
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=(asyncio.wait([self._task]),))

    async def _put(self, event):
        while not self.flowing.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        self.events.append(event)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()
        self._loop.close()

    def matching(self, event_type, **fields):
        if self._task.done() and not self._task.cancelled():
            self._task.result()
        return [event for event in self.events if (fields | {"type": event_type}).items() <= event.items()]

    def wait_for(self, event_type, **fields):
        return until(lambda: self.matching(event_type, **fields), lambda: f"{event_type} {fields} in {self.events}")[-1]


def java_home():
    """None without Java 17 or later."""
    if not (java := shutil.which("java")):
        return None
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    return Path(java).resolve().parents[1] if version and int(version[1]) >= 17 else None


def _libraries():
    downloads = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "flotilla-kube")
    kept = downloads / f"ansible-rulebook-{_VERSION}-{sys.implementation.cache_tag}"
    if not kept.exists():
        downloads.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=downloads) as folder:
            install = ["install", "--quiet", "--no-compile", f"--target={folder}/new", f"ansible-rulebook=={_VERSION}"]
            subprocess.run([sys.executable, "-m", "pip", *install], check=True)
            Path(folder, "new").rename(kept)
    return kept


@contextlib.contextmanager
def running_rulebook(name, folder, **environment):
    """Yields a function that returns its output so far. As for a user, the collection is not on PYTHONPATH."""
    (folder / "ansible.cfg").touch()
    (folder / "inventory").write_text(_INVENTORY)
    settings = isolated_environment(folder) | {"PYTHONPATH": _libraries(), "JAVA_HOME": java_home()} | environment
    command = [
        sys.executable,
        "-m",
        "ansible_rulebook",
        f"--rulebook={name}",
        "--inventory=inventory",
        "--print-events",
    ]
    with (folder / "output").open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={name: str(value) for name, value in settings.items()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def read():
        text = (folder / "output").read_text(errors="replace")
        assert process.poll() is None, text
        return text

    try:
        yield read
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
