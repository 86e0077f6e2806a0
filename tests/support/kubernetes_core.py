"""The collection kubernetes.core, taken once from the PyPI package `ansible` and kept beside the other downloads."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

_ANSIBLE = "12.3.0"
_FOLDER = "ansible_collections/kubernetes/core/"


def collections_path():
    """A folder for ANSIBLE_COLLECTIONS_PATH that holds no other collection."""
    downloads = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "flotilla-kube")
    kept = downloads / f"kubernetes-core-of-ansible-{_ANSIBLE}"
    if not kept.exists():
        downloads.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=downloads) as folder:
            download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", f"--dest={folder}"]
            subprocess.run([sys.executable, "-m", "pip", *download, f"ansible=={_ANSIBLE}"], check=True)
            with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
                wheel.extractall(Path(folder, "new"), [name for name in wheel.namelist() if name.startswith(_FOLDER)])
            Path(folder, "new").rename(kept)
    return kept
