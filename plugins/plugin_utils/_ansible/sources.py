"""Reads the objects that a task names in `definition`, `src` and `template`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .._api.errors import InvalidInput
from .._api.manifests import Manifest, manifests_from, read_manifests
from .._kube.kubeconfig import is_content
from .._planning.member.replacement import marked_for_recreation
from .task import Task

_SUFFIXES = (".yml", ".yaml", ".json")


def read_sources(task: Task) -> list[Manifest]:
    """For a module with the fragment `flotilla.kube.sources`. A file or folder that gives no object is an error."""
    manifests = manifests_from(task.options["definition"], "definition")
    for name in _names(task, "src"):
        path = task.files.find(name, "files")
        files = list(_below(path, frozenset())) if path.is_dir() else [path]
        found = [manifest for file in files for manifest in read_manifests(task.files.read(file), str(file))]
        manifests += _not_empty(found, f"src {name}")
    for name in _names(task, "template"):
        path = task.files.find(name, "templates")
        manifests += _not_empty(manifests_from(task.files.render(path), str(path)), f"template {name}")
    if task.options.get("recreate"):
        return [replace(manifest, body=marked_for_recreation(manifest.body)) for manifest in manifests]
    return manifests


def _names(task: Task, option: str) -> list[str]:
    value = task.options[option]
    if value is None:
        return []
    names = value if isinstance(value, list) else [value]
    # An empty name would find the whole of files/, and an empty list is most likely a pattern that matched nothing.
    if not names or not all(isinstance(name, str) and name for name in names):
        raise InvalidInput(f"{option} must be a path or a list of paths, and not be empty.")
    if any(map(is_content, names)):
        raise InvalidInput(f"{option} is text, not a path. Give objects and their text as definition.")
    return names


def _below(folder: Path, parents: frozenset[Path]) -> Iterator[Path]:
    """Unlike `rglob`, this follows links and fails on a folder that it cannot read, so nothing is left out unseen."""
    if folder.resolve() in parents:
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InvalidInput(f"Cannot read the folder {folder}: {error.strerror}") from error
    for entry in entries:
        if entry.is_dir():
            yield from _below(entry, parents | {folder.resolve()})
        elif entry.suffix.lower() in _SUFFIXES:
            yield entry


def _not_empty(manifests: list[Manifest], source: str) -> list[Manifest]:
    if not manifests:
        raise InvalidInput(f"{source} holds no Kubernetes object.")
    return manifests
