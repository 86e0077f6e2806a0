"""A server's time, from Date headers that give only whole seconds."""

from __future__ import annotations

import random
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube import server_clock

EPOCH = 1_800_000_000.37


@pytest.fixture
def machine(monkeypatch):
    state = SimpleNamespace(elapsed=0.0, skew=0.0)
    monkeypatch.setattr(time, "monotonic", lambda: state.elapsed)
    monkeypatch.setattr(time, "time", lambda: EPOCH + state.elapsed + state.skew)
    return state


def exchange(clock, machine, latency, server_epoch=EPOCH):
    sent = machine.elapsed
    machine.elapsed += latency
    clock.note(formatdate(server_epoch + sent + latency / 2, usegmt=True), sent, machine.elapsed)


@pytest.mark.parametrize("skew", [-86400, -75, -0.4, 0, 0.4, 15, 86400])
def test_it_stays_within_a_second_of_the_server_and_never_runs_backwards(machine, skew):
    machine.skew, clock, chance, readings = skew, server_clock.ServerClock(), random.Random(1), []
    for _ in range(200):
        exchange(clock, machine, chance.uniform(0.001, 0.05))
        readings.append(clock.now())
        assert readings[-1] == pytest.approx(EPOCH + machine.elapsed, abs=1.05 if skew else 1e-5, rel=0)
    assert readings == sorted(set(readings))
    assert readings[-1] == pytest.approx(EPOCH + machine.elapsed, abs=0.1, rel=0)


@pytest.mark.parametrize("step", [-600, 600])
def test_it_follows_a_server_whose_clock_is_set(machine, step):
    clock = server_clock.ServerClock()
    exchange(clock, machine, 0.01)
    clock.now()
    exchange(clock, machine, 0.01, EPOCH + step)
    assert clock.now() == pytest.approx(EPOCH + step, abs=1, rel=0)


@pytest.mark.parametrize("date", ["", "soon", "Sun, 99 Dec 2026 11:52:31 GMT"])
def test_without_a_date_it_is_this_machines_clock(machine, date):
    clock = server_clock.ServerClock()
    clock.note(date, 0, 0)
    assert clock.now() == EPOCH
