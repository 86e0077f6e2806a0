"""A run's live lines: never so few that AWX takes the job for dead, nor so many that it drops them."""

from __future__ import annotations

import time
from types import SimpleNamespace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine import Pending
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.run.progress import ProgressReporter


@pytest.fixture
def run(monkeypatch):
    """`run.pass_time(seconds)` ticks once a second. The engine's status is only a hub error: `run.summary`."""
    state = SimpleNamespace(now=0, summary="the hub is slow", lines=[])
    monkeypatch.setattr(time, "monotonic", lambda: state.now)
    state.progress = ProgressReporter(state.lines.append)

    def pass_time(seconds):
        for _ in range(seconds):
            state.now += 1
            state.progress.tick(SimpleNamespace(is_synced=False, hub_error=state.summary))

    state.pass_time = pass_time
    return state


def test_a_quiet_run_has_a_heartbeat(run):
    run.pass_time(100)
    assert run.lines == [f"[{second:5}s] the hub is slow" for second in (2, 32, 62, 92)]


def test_news_does_not_wait_for_the_heartbeat(run):
    run.pass_time(10)
    run.summary = "the hub is down"
    run.pass_time(2)
    assert run.lines[-1] == "[   12s] the hub is down"


def test_a_flood_of_events_is_counted_in_the_next_summary(run):
    for number in range(100):
        run.progress.note(f"event {number}")
    run.pass_time(2)
    assert run.lines[4:] == ["[    0s] event 4", "[    2s] the hub is slow (95 more events)"]


def test_a_task_counts_its_own_workloads_and_names_what_it_waits_for(run):
    def plan(is_healthy):
        return SimpleNamespace(summary=SimpleNamespace(holds=lambda condition: is_healthy))

    plans = {"ours": plan(True), "late": plan(False), "theirs": plan(True)}
    status = SimpleNamespace(is_synced=True, plans=plans, clusters={}, write_counts={}, other_leader="")
    run.progress.subjects, run.now = lambda: ["ours", "late"], 2
    run.progress.tick(status, [Pending("NotHealthy", "it is slow", name) for name in ("ams", "fra")])
    assert run.lines[0].endswith("; 2 workloads, 1 healthy; pending: ams, fra: it is slow")
