"""docs/tutorial.md, followed as a reader would: its files are saved, and its commands run in one shell."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.sandbox import Sandbox
from support.checkout import CHECKOUT
from support.playbooks import isolated_environment

BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", (CHECKOUT / "docs" / "tutorial.md").read_text(), re.DOTALL | re.MULTILINE)
SEPARATOR = "--- end of a block ---\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "tutorial").mkdir()
    yield tmp_path / "tutorial"
    Sandbox(tmp_path / "tutorial" / "fleet").remove()


@pytest.mark.slow
def test_each_step_of_the_tutorial_prints_what_the_page_shows(folder, tmp_path):
    commands, shown = [], {}
    for language, text in BLOCKS:
        if language == "yaml":
            (folder / re.match(r"# (\S+)\n", text)[1]).write_text(text)
        elif language == "sh":
            commands.append(text)
        else:
            shown[len(commands) - 1] = text
    (tmp_path / "ansible.cfg").touch()
    downloads = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"

    run = subprocess.run(
        ["bash", "-e", "-c", f"printf %s '{SEPARATOR}'\n".join(commands)],
        cwd=folder,
        env={**isolated_environment(tmp_path), "XDG_CACHE_HOME": downloads},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        check=False,
    )

    assert run.returncode == 0, run.stdout
    printed = run.stdout.split(SEPARATOR)
    assert shown
    assert {step: printed[step][-len(text) :] for step, text in shown.items()} == shown, run.stdout
    assert not (folder / "fleet").exists()
