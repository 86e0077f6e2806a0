"""The collection as a user gets it: installed by ansible-galaxy, with the checkout out of sight."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.binaries import cache_folder
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.sandbox import Sandbox
from support.checkout import copy_as_repository

FOR_USERS = {
    *("CHANGELOG.md", "FILES.json", "LICENSE", "MANIFEST.json", "README.md", "requirements.txt", "service.py"),
    *("changelogs", "docs", "extensions", "meta", "playbooks", "plugins", "roles"),
}
# The `ansible` package may leave out all the rest, so nothing that runs on the control node may need it.
ESSENTIAL = {"MANIFEST.json", "meta", "playbooks", "plugins", "roles"}
LEFT_BY_TOOLS = (".venv/pyvenv.cfg", ".ruff_cache/entry", "plugins/action/__pycache__/hub.pyc", "old.tar.gz")


def run(home, *command, **variables):
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": home,
        "LC_ALL": "C.UTF-8",
        "XDG_CACHE_HOME": cache_folder().parent,
        # For the sandbox's download, if this test is the first to need it.
        **{name: value for name, value in os.environ.items() if name.upper().endswith(("_PROXY", "_CERT_FILE"))},
        **variables,
    }
    process = subprocess.run(
        command, cwd=home, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return copy_as_repository(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="module")
def git_url(repository):
    return f"git+{repository.as_uri()}"


@pytest.fixture(scope="module")
def tarball(repository, tmp_path_factory):
    for name in LEFT_BY_TOOLS:
        (repository / name).parent.mkdir(exist_ok=True)
        (repository / name).touch()
    folder = tmp_path_factory.mktemp("build")
    run(folder, "ansible-galaxy", "collection", "build", repository)
    return next(folder.glob("*.tar.gz"))


@pytest.fixture(scope="module")
def demo_sandbox(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("demo") / "sandbox")
    yield sandbox.folder
    sandbox.remove()


def test_the_tarball_holds_no_development_files(tarball):
    with tarfile.open(tarball) as archive:
        paths = [Path(member.name) for member in archive if member.isfile()]

    assert {path.parts[0] for path in paths} <= FOR_USERS
    assert {path.parts[1] for path in paths if path.parts[0] == "extensions"} == {"eda"}
    assert [path for path in paths if path.suffix == ".pyc" or any(part[0] == "." for part in path.parts)] == []


@pytest.mark.slow
@pytest.mark.parametrize("source", ["tarball", "git_url"])
def test_the_demo_runs_from_an_installed_collection(source, request, demo_sandbox, tmp_path):
    run(tmp_path, "ansible-galaxy", "collection", "install", request.getfixturevalue(source))
    for path in (tmp_path / ".ansible/collections/ansible_collections/flotilla/kube").iterdir():
        if path.name not in ESSENTIAL:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    output = run(
        tmp_path,
        *("ansible-playbook", "flotilla.kube.demo", "-e", f"sandbox_path={demo_sandbox}", "-e", "demo_failover=false"),
        K8S_AUTH_CONTEXT="production",  # The demo must not follow the user's own settings.
    )

    rows = re.findall(r"(member\d) +up +(\d+)/(\d+) +Healthy", output)
    assert rows == [("member1", "6", "6"), ("member2", "4", "4"), ("member3", "2", "2")]
