"""When a Lease has lapsed, whatever its holder's clock says."""

from __future__ import annotations

import time
from types import SimpleNamespace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_micro_time, format_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.write_times import RENEWAL, with_stamp_only
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime import leader_election

EPOCH = 1_800_000_000
SKEWS = [-86400, -75, -15, 0, 75, 86400]


@pytest.fixture
def clock(monkeypatch):
    state = SimpleNamespace(elapsed=0.0)
    monkeypatch.setattr(time, "monotonic", lambda: state.elapsed)
    return state


def renewed(at, skew):
    entries = [
        {"time": format_time(EPOCH + at), "fieldsV1": {"f:spec": {"f:renewTime": {}}}},
        {"time": format_time(EPOCH + at + 19), "fieldsV1": {"f:metadata": {"f:labels": {}}}},
    ]
    spec = {"holderIdentity": "far", "leaseDurationSeconds": 15, "renewTime": format_micro_time(EPOCH + at + skew)}
    return with_stamp_only({"metadata": {"managedFields": entries}, "spec": spec}, RENEWAL)


@pytest.mark.parametrize("skew", SKEWS)
@pytest.mark.parametrize(("age", "holder"), [(0, "far"), (14, "far"), (17, ""), (20, "")])
def test_a_lease_is_judged_at_first_sight_by_the_hubs_own_stamp(clock, skew, age, holder):
    lease_observer = leader_election.LeaseObserver(lambda: EPOCH + age)
    lease_observer.note("it", renewed(0, skew))
    assert lease_observer.holder("it") == holder


@pytest.mark.parametrize("skew", SKEWS)
def test_once_watched_it_lasts_from_its_last_change_even_if_the_hubs_clock_jumps(clock, skew):
    lease_observer = leader_election.LeaseObserver(lambda: EPOCH + 1000 * clock.elapsed)
    for clock.elapsed in (0, 4, 8):
        lease_observer.note("it", renewed(clock.elapsed, skew))
    holders = []
    for clock.elapsed in (22, 24):
        lease_observer.note("it", renewed(8, skew))
        holders.append(lease_observer.holder("it"))
    assert holders == ["far", ""]


def test_a_holder_whose_own_time_is_current_gets_one_chance_to_renew(clock):
    lease_observer = leader_election.LeaseObserver(lambda: EPOCH + 600)
    lease_observer.note("it", renewed(0, 600))
    assert [lease_observer.holder("it") for clock.elapsed in (4.5, 5.5)] == ["far", ""]
