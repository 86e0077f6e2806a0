"""The checks that Galaxy and Automation Hub make of an upload. `make importer` provides the program."""

from __future__ import annotations

import os
import re
import subprocess

import pytest
from support.checkout import copy_as_repository

pytestmark = pytest.mark.slow


def test_the_importer_neither_fails_nor_warns(tmp_path):
    checkout = copy_as_repository(tmp_path / "checkout")
    # The importer stops at once without this key, and the project has no public address yet.
    with (checkout / "galaxy.yml").open("a") as galaxy:
        galaxy.write("repository: https://example.invalid\n")
    path = f"{os.environ['FLOTILLA_TEST_IMPORTER']}/bin:{os.environ['PATH']}"
    environment = {"PATH": path, "HOME": tmp_path, "LC_ALL": "C.UTF-8", "PYTHONWARNINGS": "ignore"}
    environment |= {name: value for name, value in os.environ.items() if name.startswith("GALAXY_IMPORTER_")}

    command = ["python", "-m", "galaxy_importer.main", "--git-clone-path", checkout, "--output-path", tmp_path]
    run = subprocess.run(
        command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )

    assert run.returncode == 0, run.stdout + run.stderr
    assert "Loading module rollout_info" in run.stdout
    assert re.findall(r"^(?:WARNING|ERROR): .*", run.stdout, re.MULTILINE) == []
