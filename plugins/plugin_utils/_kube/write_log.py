"""A client that remembers whether it has changed anything, for a task that fails half-way."""

import re

from .client import Client
from .credentials import Connection
from .errors import ApiError
from .messages import Reply, Request

_BOOKKEEPING = re.compile(
    r"""
      /apis/auth[a-z]+\.k8s\.io/.*
    | /(api|apis/[^/]+)/[^/]+/ (
          namespaces/[^/]+/(leases|events)(/.*)?
        | (namespaces/[^/]+/)? [^/]+/[^/]+/(status|token)  # A subresource, and no object of that name.
      )
    """,
    re.VERBOSE,
)


def is_bookkeeping(path: str) -> bool:
    """Whether a write to it only reports or asks, and changes nothing that a playbook manages."""
    return _BOOKKEEPING.fullmatch(path) is not None


class LoggingClient(Client):
    """Its views share `written`."""

    def __init__(self, connection: Connection, *, name: str) -> None:
        super().__init__(connection, name=name)
        self.written: list[str] = []
        """The paths of the writes that the server did not refuse. One that got no answer may have happened."""

    async def write(self, request: Request) -> Reply:
        if is_bookkeeping(request.path):
            return await super().write(request)
        self.written.append(request.path)
        try:
            return await super().write(request)
        except ApiError:
            self.written.remove(request.path)
            raise
