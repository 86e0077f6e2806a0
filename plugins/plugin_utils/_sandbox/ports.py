"""Allocates loopback ports that a cluster can keep for life."""

import random
import socket
from collections.abc import Iterator

from .certificates import LOOPBACK

# Below the ephemeral range, so that no outgoing connection takes the port of a stopped cluster.
_PORTS = range(10300, 30000)


def free_ports(taken: set[int]) -> Iterator[int]:
    shuffled = random.SystemRandom().sample(_PORTS, len(_PORTS))
    return (port for port in shuffled if port not in taken and is_free(port))


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True
