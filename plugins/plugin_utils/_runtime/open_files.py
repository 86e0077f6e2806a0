"""Raises the limit on open files, and shares it out: each watch and each request to each member holds a socket."""

import contextlib
import resource

# Child processes inherit it, and some close every possible descriptor as they start.
_ENOUGH = 65536
# For the hub, Lua's workers, logs and the like.
_RESERVED = 128
# Besides its requests, a member takes a probe, a watch for each kind, and now and then a socket to the hub.
_BESIDES_REQUESTS = 6
_CONCURRENCIES = (16, 8, 4, 2, 1)


def raise_open_file_limit() -> None:
    """As far as the hard limit allows. The usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _ENOUGH if hard == resource.RLIM_INFINITY else min(hard, _ENOUGH)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with contextlib.suppress(OSError, ValueError):  # macOS has a lower ceiling than it reports.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def requests_for_each(members: int) -> int:
    """How many each member may have in flight. It falls in halves, so a growing fleet seldom has to reconnect."""
    limit, _hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    share = (_ENOUGH if limit == resource.RLIM_INFINITY else limit - _RESERVED) / max(members, 1)
    return next((each for each in _CONCURRENCIES if each + _BESIDES_REQUESTS <= share), 1)
