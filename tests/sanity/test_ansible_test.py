"""`ansible-test sanity`: the tests that install nothing in `make lint`, and the others in `make sanity`."""

from __future__ import annotations

import os
import subprocess
import sys

import pytest
from support.checkout import CHECKOUT, copy_as_repository

OFFLINE = {
    "action-plugin-docs",
    "compile",
    "empty-init",
    "ignores",
    "line-endings",
    "no-assert",
    "no-get-exception",
    "no-illegal-filenames",
    "no-smart-quotes",
    "replace-urlopen",
    "shebang",
    "symlinks",
    "use-argspec-type-path",
    "use-compat-six",
}
WITH_TOOLS = (
    "ansible-doc",
    "changelog",
    "import",
    "pep8",
    "pylint",
    "runtime-metadata",
    "validate-modules",
    "yamllint",
)


@pytest.fixture
def collection(tmp_path):
    """ansible-test refuses a link, and sees no file that an enclosing repository ignores."""
    return copy_as_repository(tmp_path / "ansible_collections" / "flotilla" / "kube")


def sanity(collection, *arguments):
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    command = [sys.executable, "-B", "-m", "support.ansible_test", "sanity", "--local", "--python", python, *arguments]
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT / "tests")}
    return subprocess.run(
        command, cwd=collection, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def test_the_collection_passes(collection):
    tests = OFFLINE.intersection(sanity(collection, "--list-tests").stdout.split())  # Releases retire some.
    assert "compile" in tests

    run = sanity(collection, *(f"--test={test}" for test in tests))

    assert run.returncode == 0, run.stdout + run.stderr
    assert [test for test in tests if f'Running sanity test "{test}"' not in run.stdout] == []


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("test", WITH_TOOLS)
def test_what_is_shipped_passes_a_test_that_installs_its_tools(collection, test):
    run = sanity(collection, f"--test={test}", "--exclude=tests/", "--exclude=benchmarks/", "--exclude=extensions/")

    assert run.returncode == 0, run.stdout + run.stderr
    assert f'Running sanity test "{test}"' in run.stdout


def test_a_fault_is_found(collection):
    """ansible-test also succeeds when it has looked at no file at all."""
    with (collection / "plugins" / "action" / "hub.py").open("a") as plugin:
        plugin.write("assert True\n")

    run = sanity(collection, "--test=no-assert")

    assert run.returncode != 0
    assert "plugins/action/hub.py" in run.stdout + run.stderr
