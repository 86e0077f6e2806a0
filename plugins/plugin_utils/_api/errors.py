"""The base of every error that a user is meant to read, and how any other is reported without quoting a Secret."""

import logging
import os
import traceback
from pathlib import Path

LOGGER = logging.getLogger("ansible_collections.flotilla.kube")
"""The parent of every module's logger. It is silent until a task or the service gives it a handler."""
LOGGER.addHandler(logging.NullHandler())


class FlotillaError(Exception):
    """An error for users to read.

    Its message names the object, the cluster, the cause and what to do, and holds no secret.
    """


class InvalidInput(FlotillaError):
    """The user's input is invalid, so a retry will not help."""


MISREAD = (ArithmeticError, AttributeError, InvalidInput, LookupError, RecursionError, TypeError, ValueError)
"""What code raises on JSON of an unexpected shape."""


def describe(error: BaseException) -> str:
    """The message for an error that was caught. An unexpected one is also logged, with its stack."""
    if not isinstance(error, FlotillaError):
        LOGGER.error("%s", summary_of(error), extra={"stack": stack_of(error)})
    return summary_of(error)


def summary_of(error: BaseException) -> str:
    """An unexpected error's own text may quote a Secret, so only its type and place are given."""
    if isinstance(error, FlotillaError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    cause = f" ({os.strerror(error.errno)})" if isinstance(error, OSError) and error.errno else ""
    return f"unexpected {type(error).__name__}{cause} at {Path(frame.filename).name}:{frame.lineno}; please report this"


def stack_of(error: BaseException) -> str:
    """A traceback of frames and types alone: no message, no source line and no variable."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}' for frame in frames]
    inner = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return "\n".join(["Traceback (most recent call last):", *lines, type(error).__name__, *map(stack_of, inner)])
