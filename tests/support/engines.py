"""The two ways to run the engine, behind one verb, so that a test can demand the same of both."""

from __future__ import annotations

import pytest
from support.waiting import until


@pytest.fixture(params=["live", pytest.param("short-runs", marks=pytest.mark.slow)])
def eventually(request, hub):
    """`eventually(check, message)` has the engine work until `check()` holds and nothing more is due."""
    if request.param == "short-runs":
        yield hub.converge_until
        return
    with hub.reconciler() as reconciler:
        yield settling(reconciler)


@pytest.fixture
def live(hub):
    """As `eventually`, for a test that needs only a live reconciler."""
    with hub.reconciler() as reconciler:
        yield settling(reconciler)


def settling(reconciler):
    def wait(check, message):
        result = until(check, message)
        reconciler.settle()
        return result

    return wait
