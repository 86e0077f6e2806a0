"""Raises the limit on open files, since each watch and each request to each member holds a socket."""

import contextlib
import resource

# Child processes inherit it, and some close every possible descriptor as they start.
_ENOUGH = 65536


def raise_open_file_limit() -> None:
    """As far as the hard limit allows. The usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _ENOUGH if hard == resource.RLIM_INFINITY else min(hard, _ENOUGH)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with contextlib.suppress(OSError, ValueError):  # macOS has a lower ceiling than it reports.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
