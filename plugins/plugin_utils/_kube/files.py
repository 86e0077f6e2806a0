"""Writes and locks the files that hold credentials, which several processes may use at once."""

import asyncio
import contextlib
import fcntl
import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

PRIVATE = 0o600

_POLL_SECONDS = 0.05


def replace_file(path: Path, text: str, *, like: os.stat_result | None = None) -> None:
    """No reader sees half of the file. It is private from its first byte, or gets the mode and owner of `like`."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_text(text, encoding="utf-8")
        draft.chmod(like.st_mode if like else PRIVATE)
        if like:
            with contextlib.suppress(PermissionError):
                os.chown(draft, like.st_uid, like.st_gid)
        draft.replace(path)


@contextlib.contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Keeps out other processes. Without `wait`, raises BlockingIOError while one of them holds the folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextlib.asynccontextmanager
async def locked_if_possible(folder: Path) -> AsyncIterator[None]:
    """Polls, since a blocking call could not be cancelled. Some file systems have no locks."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            while True:
                try:
                    stack.enter_context(locked(folder, wait=False))
                    break
                except BlockingIOError:
                    await asyncio.sleep(_POLL_SECONDS)
        yield
