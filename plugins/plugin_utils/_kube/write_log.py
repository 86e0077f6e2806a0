"""A client that remembers whether it has changed anything, for a task that fails half-way."""

import re

from .client import Client
from .credentials import Connection
from .errors import ApiError
from .messages import Reply, Request

# These report or ask, and change nothing that a playbook manages.
_BOOKKEEPING = re.compile(r"/(status|token)$|/namespaces/[^/]+/(leases|events)(/|$)|^/apis/auth[a-z]+\.k8s\.io/")


class LoggingClient(Client):
    """Its views share `written`."""

    def __init__(self, connection: Connection, *, name: str) -> None:
        super().__init__(connection, name=name)
        self.written: list[str] = []
        """The paths of the writes that the server did not refuse. One that got no answer may have happened."""

    async def write(self, request: Request) -> Reply:
        if _BOOKKEEPING.search(request.path):
            return await super().write(request)
        self.written.append(request.path)
        try:
            return await super().write(request)
        except ApiError:
            self.written.remove(request.path)
            raise
