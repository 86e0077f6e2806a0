"""Writes refreshed tokens back to the kubeconfig that defines their user."""

import asyncio
import contextlib
import errno
import fcntl
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any

import yaml

_POLL_SECONDS = 0.05
_TEXT = "tag:yaml.org,2002:str"


@contextlib.asynccontextmanager
async def locking_folder(folder: Path) -> AsyncIterator[None]:
    """Keeps out other forks. It is the folder that is locked, since saving replaces the file."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # Some file systems have no locks.
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            while not _lock(descriptor):  # noqa: ASYNC110 - a blocking call could not be cancelled.
                await asyncio.sleep(_POLL_SECONDS)
        yield


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def save_tokens(path: Path, user: str, tokens: Mapping[str, str]) -> None:
    """Edits YAML's nodes, so that every other value stays as it was spelt. Raises OSError."""
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    try:
        document: Any = yaml.compose(path.read_bytes(), yaml.SafeLoader)
        entry = next(each for each in _child(document, "users").value if _child(each, "name").value == user)
        config = _child(entry, "user", "auth-provider", "config")
    except (yaml.YAMLError, AttributeError, StopIteration, TypeError, ValueError):
        raise OSError(None, "the user's config is not spelt out in it") from None
    config.value = [(key, value) for key, value in config.value if key.value not in tokens]
    config.value += [(_quoted(name), _quoted(value)) for name, value in tokens.items()]
    _replace(path, yaml.serialize(document, width=sys.maxsize, allow_unicode=True))


def _child(node: yaml.Node, *keys: str) -> yaml.Node:
    for wanted in keys:
        node = next(value for key, value in node.value if key.value == wanted)
    return node


def _quoted(text: str) -> yaml.Node:
    """In a way that keeps a JSON file JSON."""
    return yaml.ScalarNode(_TEXT, text, style='"')


def _replace(path: Path, text: str) -> None:
    """No reader sees half of the file, and it keeps its mode and its owner."""
    old = path.stat()
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_text(text, encoding="utf-8")
        draft.chmod(old.st_mode)
        with contextlib.suppress(PermissionError):
            os.chown(draft, old.st_uid, old.st_gid)
        draft.replace(path)
