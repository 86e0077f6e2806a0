"""A playbook compiles the collection only once."""

from __future__ import annotations

import os
import shutil

from support.checkout import CHECKOUT
from support.playbooks import run_tasks


def test_a_second_playbook_compiles_only_what_has_changed(tmp_path):
    collection = tmp_path / "collections/ansible_collections/flotilla/kube"
    for part in ("plugins", "meta"):
        shutil.copytree(CHECKOUT / part, collection / part, ignore=shutil.ignore_patterns("__pycache__"))
    environment = {"ANSIBLE_COLLECTIONS_PATH": tmp_path / "collections", "PYTHONPATH": ""}

    def kept():
        run_tasks([{"flotilla.kube.workload": {}}], tmp_path, environment=environment)
        return {path: path.stat().st_mtime_ns for path in collection.rglob("*.pyc")}

    first = kept()
    os.utime(collection / "plugins/plugin_utils/_api/manifests.py", (1, 1))
    compiled_again = [path.name.partition(".")[0] for path, written in kept().items() if written != first[path]]

    assert len(first) > 100 and compiled_again == ["manifests"]
