"""A run's live lines: never so few that AWX takes the job for dead, nor so many that it drops them."""

from __future__ import annotations

from types import SimpleNamespace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.run import progress


@pytest.fixture
def run(monkeypatch):
    """`run.pass_time(seconds)` ticks once a second. The engine's summary is `run.summary`."""
    state = SimpleNamespace(now=0, summary="all is well", lines=[])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: state.now))
    monkeypatch.setattr(progress, "_summary", lambda engine: state.summary)
    state.progress = progress.Progress(state.lines.append)

    def pass_time(seconds):
        for _ in range(seconds):
            state.now += 1
            state.progress.tick(None)

    state.pass_time = pass_time
    return state


def test_a_quiet_run_has_a_heartbeat(run):
    run.pass_time(100)
    assert run.lines == [f"[{second:5}s] all is well" for second in (2, 32, 62, 92)]


def test_news_does_not_wait_for_the_heartbeat(run):
    run.pass_time(10)
    run.summary = "a member is down"
    run.pass_time(1)
    assert run.lines[-1] == "[   11s] a member is down"


def test_a_flood_of_events_is_counted_in_the_next_summary(run):
    for number in range(100):
        run.progress.note(f"event {number}")
    run.pass_time(2)
    assert run.lines[4:] == ["[    0s] event 4", "[    2s] all is well (95 more events)"]
