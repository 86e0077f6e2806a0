"""Which status is too old to act on, whom that delays, and how a binding says so."""

from __future__ import annotations

from dataclasses import replace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Observations
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_micro_time, format_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.state.requeue import RequeueHints
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.workload.status import binding_status, comparable
from support.examples import deployment, on, policy
from support.placements import application_failover, in_turn
from support.tabletop import Tabletop

NOW = 1_800_000_000


class WithStaleWorks(Tabletop):
    """`stale` holds the Works that are set aside on a, each with whether its reconciles keep failing."""

    def __init__(self, placement, **policy_spec):
        web = deployment("shop", image="1")
        super().__init__(web, policy(web, placement, **policy_spec))
        self.stale = {}
        self.run()

    def _probe(self, name):
        before = Observations.parse(self.clusters[name])
        super()._probe(name)
        self.clusters[name]["status"]["flotilla"] |= before.after_sync(self.now, self.stale if name == "a" else {})


def observed(stamp=None, **times):
    fields = {"f:status": {"f:flotilla": {"f:lastProbeTime": {}}}}
    entries = [{"time": format_time(stamp), "fieldsV1": fields}] if stamp else []
    stored = {name: format_micro_time(time) if isinstance(time, int) else time for name, time in times.items()}
    return Observations.parse({"metadata": {"managedFields": entries}, "status": {"flotilla": stored}})


def test_anothers_stale_work_delays_no_failover():
    table = WithStaleWorks(in_turn("a", "b"), **application_failover(60))
    table.unhealthy, table.stale = {"a"}, {"other": True}
    table.run(1)
    assert list(table.run(60)) == ["b"]


@pytest.mark.parametrize(("is_failing", "blocked"), [(True, "AwaitingObservation"), (False, None)])
def test_a_failover_waits_for_its_own_stale_work_and_says_so_if_that_keeps_failing(is_failing, blocked):
    table = WithStaleWorks(in_turn("a", "b"), **application_failover(60))
    table.unhealthy = {"a"}
    table.run(1)
    table.stale = {table.works["a"].name: is_failing}
    assert (list(table.run(60)), table.blocked) == (["a"], blocked)
    assert bool(table.plan.bound.schedule.awaited_probes) is not is_failing
    table.stale = {}
    assert (list(table.run(1)), table.blocked) == (["b"], None)


def test_a_rollout_does_not_pass_a_stage_on_a_stale_work():
    stages = [{"name": "canary", "clusters": {"clusterNames": ["a"]}, "soakSeconds": 10}]
    table = WithStaleWorks(on("a", "b"), flotilla={"rollout": {"stages": stages, "progressDeadlineSeconds": 100}})
    table.template = deployment("shop", image="2")
    table.run(1)
    table.stale = {table.works["a"].name: True}
    table.run(200)
    assert (table.image_in(table.works["b"]), table.plan.summary.holds("Healthy")) == ("1", False)
    assert "fresh observation of a" in table.plan.summary.condition("RolledOut").message
    table.stale = {}
    table.run(1)
    assert table.image_in(table.works["b"]) == "2"


@pytest.mark.parametrize(
    ("waited", "without_agent", "stored", "is_told"),
    [
        (1, (), None, False),
        (16, (), None, True),
        (1, ("a",), None, True),
        (1, (), {"message": "it waits for a fresh observation of a"}, True),
    ],
)
def test_a_wait_for_a_probe_is_reported_only_when_it_is_long(waited, without_agent, stored, is_told):
    table = WithStaleWorks(on("a"))
    snapshot = replace(table.snapshot, now=table.now + waited, fresh_on={}, without_agent=without_agent)
    waits = RequeueHints(snapshot, table.works)
    assert not waits.are_synced(["a"])
    assert (bool(waits.explanation(stored)), waits.probes) == (is_told, {"a"})
    assert list(waits.timers) == ([] if is_told else [table.now + 15])


def test_times_after_the_last_probe_were_left_by_another_clock():
    times = observed(lastProbeTime=NOW, lastSeenTime=NOW + 3600, lastSyncTime=NOW + 3600)
    assert (times.probed, times.seen, times.synced) == (NOW, None, None)


@pytest.mark.parametrize(("written", "stamp", "age"), [(NOW, NOW, 50), (NOW + 3600, NOW, 49), (NOW, NOW + 40, 50)])
def test_neither_a_fast_clock_nor_a_restore_makes_a_status_younger(written, stamp, age):
    times = observed(stamp, lastProbeTime=written, lastSyncTime=written)
    assert times.age_of(times.synced, NOW + 50) == age


def test_stale_works_are_forgotten_when_an_earlier_release_records_a_sync():
    fields = observed(lastSyncTime=NOW).after_sync(NOW + 10, {"web": True})
    assert observed(**fields).synced_for("web") == NOW
    assert observed(**fields | {"lastSyncTime": NOW + 20}).synced_for("web") == NOW + 20


@pytest.mark.parametrize("works", [7, ["web"], {"web": 7}, {"web": {"lastSyncTime": "soon"}}])
def test_junk_for_stale_works_costs_no_other_work_its_time(works):
    times = observed(lastSyncTime=NOW, staleWorks={"asOf": format_micro_time(NOW), "works": works})
    assert times.synced_for("other") == NOW


def test_a_bindings_conditions_name_its_generation_and_their_wording_makes_no_status_stale():
    web = deployment("shop")
    table = Tabletop(web, policy(web, on("a")))
    table.unhealthy = {"a"}
    table.run()
    plan = table.plan
    binding = replace(plan.binding, stored={"metadata": {"generation": 7}})
    status = binding_status(plan.workload, binding, plan.summary, table.snapshot)
    assert {condition["observedGeneration"] for condition in status["conditions"]} == {7}

    reworded = [condition | {"message": "in other words"} for condition in status["conditions"]]
    assert comparable(status | {"conditions": reworded}) == comparable(status)
    assert comparable(status | {"conditions": [each | {"status": "True"} for each in reworded]}) != comparable(status)
