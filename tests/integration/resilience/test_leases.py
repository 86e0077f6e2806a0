"""One writer at a time: Leases, a standby, a holder that loses its Lease, and Karmada's own controllers."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_micro_time, parse_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.core.options import EngineOptions
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.karmada_guard import KarmadaIsRunning
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.leader_election import (
    LeaderElector,
    LeaseTimings,
    NotLeader,
)
from support.api import ref
from support.examples import config_map, on, policy
from support.waiting import until

OURS = ("flotilla-hub", "flotilla-member-member1", "flotilla-member-member2", "flotilla-member-member3")
QUICK = LeaseTimings(renew_interval=1.0, retry_period=0.1)


def lease(name):
    return ref("coordination.k8s.io/v1", "Lease", name, "karmada-system")


def holders(hub):
    return {(hub.server.get(lease(name)) or {}).get("spec", {}).get("holderIdentity") for name in OURS}


def identity_of(reconciler):
    return reconciler.ask(lambda status: status.identity)


def writes_of(reconciler):
    return reconciler.ask(lambda status: status.write_counts.total())


@pytest.fixture
def hold(hub):
    """`hold(name)` gives a Lease to a reconciler on another machine."""
    taken = set()

    def take(name, renewed_ago=0, seconds=15):
        taken.add(name)
        renewed = format_micro_time(time.time() - renewed_ago)
        spec = {"holderIdentity": "far", "leaseDurationSeconds": seconds, "renewTime": renewed}
        hub.apply(lease(name) | {"spec": spec})

    yield take
    for name in taken:
        hub.server.delete(lease(name))


def test_a_second_engine_only_watches_and_takes_over_when_the_first_stops(hub, namespace):
    settings = config_map(namespace)
    first = hub.reconciler(lease_timings=QUICK).__enter__()
    try:
        until(lambda: holders(hub) == {identity_of(first)}, "the first holds every Lease")
        with hub.reconciler(lease_timings=QUICK) as second:
            hub.apply(policy(settings, on("member1")), settings)
            until(lambda: hub.is_healthy(settings), "the first places it")
            second.settle()
            assert (writes_of(second), holders(hub)) == (0, {identity_of(first)})

            first.__exit__()
            hub.apply(config_map(namespace, a="2"))
            until(lambda: hub["member1"].get(settings)["data"] == {"a": "2"}, "the second carries on")
            until(lambda: holders(hub) == {identity_of(second)}, "the second holds every Lease")
    finally:
        first.__exit__()
    assert holders(hub) == {None}


def test_a_run_beside_the_holder_waits_for_its_work_and_names_it(hub, namespace):
    settings = config_map(namespace)
    with hub.reconciler() as service:
        until(lambda: holders(hub) == {identity_of(service)}, "the service holds every Lease")
        hub.apply(policy(settings, on("member1")), settings)
        run = hub.converge()
        assert (run.changed, run.holder, run.pending) == (False, identity_of(service), [])
        assert set(hub.copies(settings)) == {"member1"}


def test_an_engine_that_lost_its_leases_writes_nothing_until_it_has_them_back(hub, namespace, hold):
    drifting, added = config_map(namespace), config_map(namespace, "added")
    hub.apply(policy([drifting, added], on("member1")), drifting)
    with hub.reconciler(clusters=frozenset({"member1"}), lease_timings=QUICK) as reconciler:
        until(lambda: hub.is_healthy(drifting), "it is placed")
        for name in OURS[:2]:
            hold(name)
        until(
            lambda: reconciler.ask(lambda status: status.other_leader and not status.served_members),
            "it notices",
        )
        on_hub, on_member = hub.server.record(), hub["member1"].record()
        hub["member1"].delete(drifting)
        hub.apply(added)
        until(lambda: reconciler.is_pending("AwaitingReconciler"), "it has planned for the new template")
        assert on_hub.writes(user="engine") + on_member.writes(user="engine") == []

        for name in OURS[:2]:
            hold(name, renewed_ago=3600, seconds=1)
        until(lambda: hub.copies(drifting) and hub.copies(added), "it catches up once the Leases have expired")


def test_a_write_that_was_planned_under_a_lease_is_not_sent_after_it(hub, namespace, monkeypatch):
    settings, write, stalled = config_map(namespace), Client.write, []
    hub.apply(policy(settings, on("member1")), settings)

    async def write_after_a_stall(client, request):
        if "/resourcebindings" in request.path and not stalled:
            with monkeypatch.context() as patches:
                patches.setattr(LeaderElector, "held", False)
                with pytest.raises(NotLeader) as refusal:
                    await write(client, request)
            stalled.append(hub.binding(settings))
            raise refusal.value
        return await write(client, request)

    monkeypatch.setattr(Client, "write", write_after_a_stall)
    hub.converge_until(lambda: hub.copies(settings), "it is placed by a later reconcile")
    assert stalled == [None]


def test_an_engine_that_renewed_late_catches_up_without_listing_again(hub, namespace, monkeypatch):
    write = Client.write

    async def too_slow_for_leases(client, request):
        if "/leases/" in request.path:
            raise TimeoutError
        return await write(client, request)

    def is_held(status):
        return status.is_leader or status.served_members

    settings = config_map(namespace)
    hub.apply(policy(settings, on("member1")), settings)
    with hub.reconciler(
        clusters=frozenset({"member1"}), lease_timings=replace(QUICK, renew_deadline=2.0)
    ) as reconciler:
        until(lambda: hub.is_healthy(settings), "it is placed")
        recording = hub.server.record()
        with monkeypatch.context() as patches:
            patches.setattr(Client, "write", too_slow_for_leases)
            until(lambda: not reconciler.ask(is_held), "the Leases run out")
            hub.apply(config_map(namespace, a="2"))
            until(lambda: reconciler.is_pending("AwaitingReconciler"), "the edit has to wait")
        until(lambda: hub["member1"].get(settings)["data"] == {"a": "2"}, "the edit arrives")
    assert recording.count(user="engine", verb="list", resource=("works", hub.plural("configmaps"))) == 0


@pytest.mark.parametrize("name", ["karmada-controller-manager", "karmada-scheduler"])
def test_nothing_is_written_beside_karmadas_controllers(hub, hold, name):
    hold(name)
    recording = hub.server.record()
    with pytest.raises(KarmadaIsRunning, match=f"far holds the Lease karmada-system/{name}"):
        hub.converge()
    assert recording.writes(user="engine") == []


@pytest.mark.parametrize("behind", [-3600, 20, 3600])
def test_karmada_is_noticed_whatever_its_clock_says(hub, hold, behind):
    hold("karmada-scheduler", renewed_ago=behind)
    recording = hub.server.record()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(hub.converge)
        until(lambda: hold("karmada-scheduler", renewed_ago=behind) or run.done(), "the run ends")
    assert isinstance(run.exception(), KarmadaIsRunning)
    assert recording.writes(user="engine") == []


def test_a_lease_that_a_slow_clock_renews_is_not_taken(hub, hold):
    hold("flotilla-hub", renewed_ago=3600)
    with hub.reconciler() as reconciler:
        # It reads the hub only once it has tried for the Lease.
        until(lambda: reconciler.ask(lambda status: status.is_synced), "it has read the hub")
        assert reconciler.ask(lambda status: status.other_leader) == "far"


def test_times_are_stored_by_the_hubs_clock(hub, monkeypatch):
    before = time.time()
    with monkeypatch.context() as this_machine:
        this_machine.setattr(time, "time", lambda: 1e9)
        hub.converge(clock=EngineOptions().clock)
    probed = hub.cluster("member1")["status"]["flotilla"]["lastProbeTime"]
    for stored in (probed, hub.server.get(lease("flotilla-hub"))["spec"]["renewTime"]):
        assert before - 2 < parse_time(stored) <= time.time()


def test_an_engine_starts_beside_karmadas_expired_lease_and_stops_when_that_is_renewed(hub, hold):
    hold("karmada-scheduler", renewed_ago=3600, seconds=1)
    with pytest.raises(KarmadaIsRunning), hub.reconciler(hub_check_interval=0.1) as reconciler:
        until(lambda: holders(hub) == {identity_of(reconciler)}, "it runs")
        hold("karmada-scheduler")
        until(lambda: holders(hub) == {None}, "it gives up its Leases")
