"""When a workload leaves a cluster, where it goes, and when its old copy may be removed."""

from __future__ import annotations

import random

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.policy_spec import FailoverRule
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.names import DRAIN_TAINT
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.features.failover.state_preservation import (
    StateUnavailable,
    preserved_labels,
)
from support.api import ref
from support.examples import POLICY_API, deployment, on, policy, weighted
from support.placements import NOT_READY, application_failover, in_turn, tolerating
from support.tabletop import Tabletop

CLUSTER_FAILOVER = {"failover": {"cluster": {}}}
FOR_EVER = {"clusterTolerations": [{"key": NOT_READY, "operator": "Exists"}]}


def placed(placement, *others, **policy_spec):
    web = deployment("shop", replicas=2)
    table = Tabletop(web, policy(web, placement, **policy_spec), *others)
    table.run()
    return table


@pytest.mark.parametrize(
    ("tolerations", "policy_spec", "leaves_after"),
    [
        ({}, {}, None),
        ({}, application_failover(1), None),
        (FOR_EVER, CLUSTER_FAILOVER, None),
        ({}, CLUSTER_FAILOVER, 0),
        (tolerating(0), {}, 0),
        (tolerating(60), {}, 60),
        (tolerating(60), CLUSTER_FAILOVER, 60),
        (
            {"clusterTolerations": tolerating(600)["clusterTolerations"] + tolerating(60, "")["clusterTolerations"]},
            {},
            60,
        ),
    ],
)
def test_a_member_that_is_down_is_left_only_when_the_policy_asks_and_its_time_is_up(
    tolerations, policy_spec, leaves_after
):
    table = placed(weighted(a=1, b=1) | tolerations, **policy_spec)
    table.down = {"a"}
    start = table.now + 1
    for elapsed in (0, 59, 60, 100_000):
        has_left = leaves_after is not None and elapsed >= leaves_after
        assert table.run(start + elapsed - table.now) == ({"b": 2} if has_left else {"a": 1, "b": 1})


@pytest.mark.parametrize("unprobed", ["a", "b"])
def test_an_expired_timer_waits_for_a_look_at_the_source_and_the_destination(unprobed):
    table = placed(in_turn("a", "b") | tolerating(60))
    table.down = {"a"}
    table.run(1)
    table.unprobed = {unprobed}
    assert table.run(100) == {"a": 2}
    assert unprobed in table.plan.bound.schedule.awaited_probes
    table.unprobed = set()
    assert table.run(1) == {"b": 2}


def test_an_eviction_waits_until_half_of_the_fleet_is_seen_up():
    table = placed(in_turn("a", "b"), **CLUSTER_FAILOVER)
    table.down, table.unprobed = {"a", "c"}, {"c"}
    assert table.run(10) == {"a": 2}
    table.unprobed = set()
    assert (table.run(10), table.blocked) == ({"a": 2}, "MostMembersDown")
    table.down = {"a"}
    assert table.run(10) == {"b": 2}


def test_a_policys_taint_that_ends_with_the_outage_needs_a_fresh_look_too():
    down = {"conditionType": "Ready", "operator": "In", "statusValues": ["False"]}
    spec = {
        "addOnConditions": [down],
        "removeOnConditions": [down | {"operator": "NotIn"}],
        "taints": [{"key": "down", "effect": "NoExecute"}],
    }
    table = placed(
        in_turn("a", "b") | tolerating(60, ""), ref(POLICY_API, "ClusterTaintPolicy", "down") | {"spec": spec}
    )
    table.down = {"a"}
    table.run(1)
    table.down, table.unprobed = set(), {"a"}
    assert table.run(100) == {"a": 2}


@pytest.mark.parametrize(
    ("placement", "policy_spec", "state"),
    [
        (on("a"), {}, {}),
        (on("a", "b"), {}, {}),
        (in_turn("a", "b"), {}, {"failing_probes": {"b"}}),
        (in_turn("a", "b"), {"suspension": {"dispatchingOnClusters": {"clusterNames": ["b"]}}}, {}),
        (weighted(a=1, b=1), {}, {"finished": {"b"}}),
    ],
    ids=["pinned", "already everywhere", "destination failing", "destination suspended", "destination finished"],
)
def test_nothing_is_evicted_without_a_destination(placement, policy_spec, state):
    table = placed(placement, **CLUSTER_FAILOVER, **policy_spec)
    before = table.run()
    vars(table).update(state)
    table.taint("a", "broken")
    assert (table.run(10), table.blocked, table.running) == (before, "NoDestination", before)


@pytest.mark.parametrize(
    ("taint", "policy_spec", "moves"),
    [
        (("broken", "NoExecute"), {}, False),
        (("broken", "NoSchedule"), CLUSTER_FAILOVER, False),
        (("broken", "NoExecute"), CLUSTER_FAILOVER, True),
        ((DRAIN_TAINT, "NoExecute"), {}, True),
    ],
)
def test_a_taint_moves_only_what_has_opted_in_and_a_drain_moves_everything(taint, policy_spec, moves):
    table = placed(in_turn("a", "b"), **policy_spec)
    table.taint("a", *taint)
    table.run(1)
    assert table.running == {"b" if moves else "a": 2}


@pytest.mark.parametrize(
    ("policy_spec", "failure"),
    [
        (application_failover(60), {"unhealthy": {"a"}}),
        (CLUSTER_FAILOVER, {"down": {"a"}}),
        (CLUSTER_FAILOVER, {"down": {"b"}}),
    ],
    ids=["unhealthy there", "down itself", "another is down"],
)
def test_a_failover_that_is_blocked_does_not_hold_up_a_drain(policy_spec, failure):
    table = placed(on("a", "b", "c"), **policy_spec)
    vars(table).update(failure)
    table.run(1)
    table.run(100)
    assert table.blocked == "NoDestination"
    table.taint("a", DRAIN_TAINT)
    assert table.run(1) == {"b": 2, "c": 2}


def test_a_drain_does_not_take_the_only_copy_that_answers():
    table = placed(on("a", "b"), failover={"cluster": {"purgeMode": "Directly"}})
    table.down = {"b"}
    table.taint("a", DRAIN_TAINT)
    table.run(1)
    assert (table.running, table.blocked) == ({"a": 2, "b": 2}, "NoDestination")


def test_a_drain_starts_no_second_copy_of_what_must_run_once():
    table = placed(in_turn("a", "b"), **application_failover(60, purgeMode="Directly"))
    table.down = {"a"}
    table.taint("a", DRAIN_TAINT)
    table.run(1)
    assert table.running == {}
    table.down = set()
    table.run(1)
    assert (table.running, set(table.works)) == ({"b": 2}, {"b"})


def test_a_run_that_has_finished_is_not_started_again_elsewhere():
    table = placed(in_turn("a", "b"), **CLUSTER_FAILOVER)
    table.finished = {"a"}
    table.run()
    table.down = {"a"}
    assert (table.run(1000), table.blocked) == ({"a": 2}, None)


@pytest.mark.parametrize("state", [{}, {"down": {"a"}}], ids=["healthy", "unknown"])
def test_the_end_of_a_grace_period_does_not_remove_what_may_be_the_last_healthy_copy(state):
    table = placed(in_turn("a", "b"), **CLUSTER_FAILOVER)
    vars(table).update(state, unhealthy={"b"})
    table.taint("a", "broken")
    table.run(1)
    table.run(100_000)
    assert table.running == {"a": 2, "b": 2}
    table.unhealthy = set()
    table.run(1)
    assert table.running == {"b": 2}


@pytest.mark.parametrize(("failing", "stays"), [(set(), False), ({"b"}, True)])
def test_after_the_grace_period_one_healthy_successor_is_enough_if_it_still_answers(failing, stays):
    groups = [{"affinityName": "first", "clusterNames": ["a"]}, {"affinityName": "rest", "clusterNames": ["b", "c"]}]
    table = placed({"clusterAffinities": groups}, **CLUSTER_FAILOVER)
    table.unhealthy = {"c"}
    table.taint("a", "broken")
    table.run(1)
    table.run(599)
    assert "a" in table.running
    table.failing_probes = failing
    table.run(1, same_run=True)
    assert ("a" in table.running) == stays


@pytest.mark.parametrize("mode", ["Directly", "Immediately"])
@pytest.mark.parametrize(("placement", "meanwhile"), [(in_turn("a", "b"), {}), (weighted(a=1, b=1), {"b": 1})])
def test_under_direct_purging_nothing_new_starts_until_the_old_copy_is_gone(mode, placement, meanwhile):
    table = placed(placement, failover={"cluster": {"purgeMode": mode}})
    table.down = {"a"}
    table.run(1)
    table.run(100_000)
    assert table.running == meanwhile
    table.down = set()
    table.run(1)
    assert (table.running, set(table.works)) == ({"b": 2}, {"b"})


def test_a_workload_that_left_gracefully_can_grow_though_its_other_purge_mode_is_direct():
    policy_spec = application_failover(300, purgeMode="Directly")
    policy_spec["failover"]["cluster"] = {"purgeMode": "Gracefully"}
    table = placed(in_turn("a", "b"), **policy_spec)
    table.down = {"a"}
    table.run(1)
    table.template = deployment("shop", replicas=5)
    table.run(1)
    assert table.running == {"b": 5}


def test_ill_health_must_last_for_the_whole_toleration():
    table = placed(in_turn("a", "b"), **application_failover(60))
    for after, unhealthy in [(1, {"a"}), (59, set()), (1, {"a"}), (59, {"a"})]:
        table.unhealthy = unhealthy
        assert table.run(after) == {"a": 2}
    assert table.run(1) == {"b": 2}


def test_a_share_does_not_go_to_a_copy_that_is_unhealthy_too():
    table = placed(weighted(a=1, b=1), **application_failover(60))
    table.unhealthy = {"a"}
    table.run(1)
    table.unhealthy = {"a", "b"}
    assert (table.run(60), table.blocked) == ({"a": 1, "b": 1}, "NoDestination")
    table.unhealthy = {"a"}
    assert table.run(1) == {"b": 2}


def test_a_release_never_returns_to_where_it_failed_but_the_next_one_may():
    table = placed(in_turn("a", "b", "c"), **application_failover(60))
    table.unhealthy = {"a", "b", "c"}
    assert [next(iter(table.run(61))) for _run in range(6)] == list("abcccc")

    table.template = deployment("shop", replicas=3)
    assert [table.run(61) for _run in range(3)] == [{"c": 3}] * 3, "scaling makes no new release"

    table.template, table.unhealthy = deployment("shop", image="web:2"), {"c"}
    table.run(1)
    table.run(61)
    assert table.running == {"a": 2}


def test_an_eviction_waits_for_the_state_that_it_must_carry_over():
    state = {"rules": [{"aliasLabelName": "checkpoint", "jsonPath": "{.job.checkpoint}"}]}
    table = placed(in_turn("a", "b"), **application_failover(0, statePreservation=state))
    table.unhealthy = {"a"}
    assert (table.run(1), table.blocked) == ({"a": 2}, "StateUnavailable")
    table.status = {"job": {"checkpoint": "chk-7"}}
    table.run(1)
    assert table.works["b"].manifests[0]["metadata"]["labels"]["checkpoint"] == "chk-7"


STATUS = {"id": "j1", "count": 3, "on": True, "a.b/c": "x", "url": "s3://b", "all": [{"type": "A", "value": "v"}]}


def label(path):
    rules = [{"aliasLabelName": "state", "jsonPath": path}]
    return preserved_labels(FailoverRule.parse({"statePreservation": {"rules": rules}}), STATUS)["state"]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("{.id}", "j1"),
        ("{ $.count }", "3"),
        ("{.on}", "true"),
        (r"{.a\.b/c}", "x"),
        ("{.all[0].value}", "v"),
        ('{.all[?(@.type=="A")].value}', "v"),
        ("{.id}-{.count}", "j1-3"),
    ],
)
def test_state_is_read_with_kubectls_jsonpath(path, value):
    assert label(path) == value


@pytest.mark.parametrize("path", ["{.absent}", "{.url}", "{.all[}", "{.all}"])
def test_state_that_is_missing_or_no_label_value_is_refused(path):
    with pytest.raises(StateUnavailable):
        label(path)


@pytest.mark.parametrize("seed", range(12))
def test_whatever_fails_a_workload_keeps_its_replicas_and_comes_to_rest(seed):
    rng = random.Random(seed)
    placement = rng.choice([in_turn("a", "b", "c"), weighted(a=1, b=1, c=1)]) | tolerating(rng.choice([0, 90]))
    table = placed(placement, **application_failover(60))
    for _run in range(12):
        table.down, table.unhealthy = (set(rng.sample("abc", rng.choice([0, 0, 1, 1, 2]))) for _set in range(2))
        assert sum(table.run(rng.choice([1, 70, 700])).values()) == 2
        assert sum(table.running.values()) >= 2
    table.down, table.unhealthy = set(), set()
    shares = table.run(1)
    assert (table.run(100_000), table.running, table.plan.summary.holds("Healthy")) == (shares, shares, True)
