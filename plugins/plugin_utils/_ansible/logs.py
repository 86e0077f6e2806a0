"""Shows the collection's log in a task's output, at -vvv."""

import contextlib
import logging
from collections.abc import Iterator

from ansible.utils.display import Display

from .._api.errors import LOGGER
from .masking import CredentialMask


class _ToDisplay(logging.Handler):
    def __init__(self, mask: CredentialMask) -> None:
        super().__init__()
        self._mask = mask

    def emit(self, record: logging.LogRecord) -> None:
        Display().vvv(self._mask(f"{record.getMessage()}\n{getattr(record, 'stack', '')}".rstrip()))


@contextlib.contextmanager
def displaying_log(mask: CredentialMask, *, no_log: bool) -> Iterator[None]:
    handler = _ToDisplay(mask)
    LOGGER.propagate = False  # Ansible's log_path would get each line unmasked, even under no_log.
    if Display().verbosity >= 3 and not no_log:
        LOGGER.setLevel(logging.DEBUG)
        LOGGER.addHandler(handler)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
