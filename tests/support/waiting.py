"""Waiting on conditions, never on the clock."""

from __future__ import annotations

import time
from datetime import datetime

import pytest

_PAUSE_SECONDS = 0.1


def until(check, message, seconds=60):
    """Returns the first true result of `check()`. `message` says what is awaited; a function is called on failure."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while not (result := check()):
        if time.monotonic() > deadline:
            pytest.fail(f"Not within {seconds} s: {message() if callable(message) else message}")
        time.sleep(_PAUSE_SECONDS)
    return result


def until_a_later_second(obj):
    """A server's times are whole seconds. After this, whatever it stamps is newer than the creation of `obj`."""
    created = datetime.fromisoformat(obj["metadata"]["creationTimestamp"]).timestamp()
    until(lambda: time.time() >= created + 1, "the next second begins")
