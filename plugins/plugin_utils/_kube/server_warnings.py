"""Reports the `Warning` headers of any server, such as those of Pod Security and of deprecated APIs."""

import logging
import re
from collections import deque
from collections.abc import Callable, Iterable
from contextvars import ContextVar

from .messages import Request

_LOGGER = logging.getLogger(__name__)
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')
_REMEMBERED = 1000

warning_listener: ContextVar[Callable[[str], None]] = ContextVar("warning_listener", default=_LOGGER.warning)
"""Gets the warnings of every client, so that none has to be asked for them. By default they are logged."""


class ServerWarnings:
    """Reports each text once, with the first request that drew it."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._reported: deque[str] = deque(maxlen=_REMEMBERED)

    def note(self, request: Request, headers: Iterable[str]) -> None:
        # A scan reads deprecated kinds that nobody uses. One that is used draws its warning when it is written.
        if request.method == "GET":
            return
        for quoted in (found for header in headers for found in _WARNING.findall(header)):
            text = request.scrub(re.sub(r"\\(.)", r"\1", quoted))
            if text not in self._reported:
                self._reported.append(text)
                warning_listener.get()(f"{self._server}: {request}: {text}")
