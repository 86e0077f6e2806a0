"""The example's execution environment, as far as ansible-builder goes without a container engine."""

from __future__ import annotations

import os
import subprocess

import pytest
import yaml
from support.checkout import CHECKOUT, copy_as_repository


@pytest.mark.slow
def test_the_build_context_adds_the_collection_and_its_libraries_and_keeps_the_images_ansible(tmp_path):
    def run(folder, *command):
        environment = {"PATH": os.environ["PATH"], "HOME": tmp_path, "LC_ALL": "C.UTF-8"}
        return subprocess.check_output(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, text=True)

    checkout = copy_as_repository(tmp_path / "checkout")
    example = checkout / "examples" / "awx"
    build, installed = example / "context" / "_build", tmp_path / "collections"

    run(checkout, "ansible-galaxy", "collection", "build", "--output-path", example)
    run(example, "ansible-builder", "create")
    run(build, "ansible-galaxy", "collection", "install", "--offline", "-r", "requirements.yml", "-p", installed)
    found = run(build, "ansible-builder", "introspect", "--exclude-pip-reqs=exclude-requirements.txt", installed)

    libraries = {line.partition("  #")[0] for line in yaml.safe_load(found)["python"]}
    left_out = set((CHECKOUT / "requirements.txt").read_text().splitlines()) - libraries
    # PyYAML comes with ansible-core.
    assert {line.partition(">")[0] for line in left_out} <= {"py-rattler", "PyYAML"}

    (recipe,) = (path.read_text() for path in (example / "context").glob("*file"))
    assert [line for line in recipe.splitlines() if "ANSIBLE_INSTALL_REFS" in line or "PYPKG" in line] == []
    (check,) = (line for line in recipe.splitlines() if "flotilla.kube.service" in line)
    run(build, "sh", "-c", check.removeprefix("RUN ").replace("/usr/share/ansible/collections", str(installed)))
