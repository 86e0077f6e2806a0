"""A Lease holder's identity. It names a process exactly, so a successor on the same machine need not wait."""

import functools
import os
import secrets
import socket
from pathlib import Path

from .._api.objects import digest


def new_identity() -> str:
    """`host/pid/start/process table/run`"""
    pid = os.getpid()
    return "/".join([socket.gethostname(), str(pid), _start_of(pid) or "", _process_table(), secrets.token_hex(3)])


def has_died(identity: str) -> bool:
    """True only for a process of this very machine and PID namespace that is certainly gone."""
    match identity.split("/"):
        case [_host, pid, start, table, _run] if pid.isdecimal() and start and table == _process_table() != "":
            if int(pid) == os.getpid():  # Asked about every member's Lease, several times a second.
                return _own_start(int(pid)) not in (start, None)
            try:
                os.kill(int(pid), 0)
            except ProcessLookupError:
                return True
            except (OSError, OverflowError):
                return False
            return _start_of(int(pid)) not in (start, None)
    return False


@functools.cache
def _process_table() -> str:
    try:
        return digest([Path("/proc/sys/kernel/random/boot_id").read_text(), str(Path("/proc/self/ns/pid").readlink())])
    except OSError:
        return ""


@functools.cache
def _own_start(pid: int) -> str | None:
    """By `pid`, since a fork inherits the cache."""
    return _start_of(pid)


def _start_of(pid: int) -> str | None:
    """The clock tick at which a process started; "" for a zombie, and None where that cannot be read."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return "" if state == "Z" else fields[18]
