"""The root of every error that a user is meant to read."""

from __future__ import annotations

import traceback
from pathlib import Path


class FlotillaError(Exception):
    """Its message names the object, the cluster, the cause and what to do, and holds no secret."""


class InvalidInput(FlotillaError):
    """What the user gave cannot be used; trying again will not help."""


MISREAD = (ArithmeticError, AttributeError, InvalidInput, LookupError, RecursionError, TypeError, ValueError)
"""What code raises on JSON that is not of the shape that it counts on."""


def describe(error: Exception) -> str:
    """An unforeseen error's own text may quote an object, so only its type and place are told."""
    if isinstance(error, FlotillaError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"unexpected {type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}; please report this"
