"""The removal gate, by itself and behind every way in which a workload can leave a member."""

from __future__ import annotations

import random

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Withdrawal
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.names import DRAIN_TAINT, RETAIN_REPLICAS_LABEL
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import GroupKind, ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.removal.containers import (
    ContainerScope,
    live_contents,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.removal.gate import (
    Contents,
    RemovalCause,
    RemovalRequest,
    Successor,
    decide_removal,
)
from support.api import ref
from support.examples import deployment, on, policy, weighted
from support.placements import in_turn, override
from support.tabletop import Tabletop

WEB = ObjectKey("apps", "Deployment", "shop", "web")
SHOP = ObjectKey("", "Namespace", "", "shop")
CLAIM = ObjectKey("", "PersistentVolumeClaim", "shop", "data")
DIRECTLY = {"failover": {"cluster": {"purgeMode": "Directly"}}}


@pytest.mark.parametrize(
    ("successors", "options", "waits_for"),
    [
        ([], {}, "another member"),
        ([Successor("b", 4)], {}, ""),
        ([Successor("b", 4, reachable=False)], {}, "b: the member is not ready"),
        ([Successor("b", 4, seen=False)], {}, "has seen it on b"),
        ([Successor("b", 4, shortfall="no quota")], {}, "b: no quota"),
        ([Successor("b", 4), Successor("c", 4, reachable=False)], {}, ""),
        ([Successor("b", 4), Successor("c", 4, shortfall="no quota")], {}, "c: no quota"),
        ([Successor("b", 2), Successor("c", 2, reachable=False)], {}, "c: the member is not ready"),
        ([Successor("b", 4, shortfall="not sent yet")], {"directly": True}, ""),
        ([Successor("b", 4, reachable=False)], {"directly": True}, "b: the member is not ready"),
        ([Successor("b", 4, obstacle="a bad override")], {"directly": True}, "b: a bad override"),
        ([Successor("b", 4, healthy=False)], {"needs_health": True}, "healthy on b"),
        ([Successor("b", 4, healthy=False)], {"needs_health": True, "grace_over": True}, "healthy on b"),
        ([Successor("b", 4, healthy=False)], {"needs_health": True, "grace_over": True, "unhealthy": True}, ""),
        ([Successor("b", 4, reachable=False)], {"grace_over": True, "unhealthy": True}, "not ready"),
        ([Successor("b", 4)], {"hold": "a person agrees"}, "a person agrees"),
    ],
)
def test_a_wanted_workload_leaves_only_for_successors_that_run_all_of_it(successors, options, waits_for):
    decision = decide_removal(RemovalRequest(WEB, RemovalCause.MOVED, successors, replicas=4, **options))
    assert (decision.allowed, waits_for in decision.waits_for) == (not waits_for, True)


@pytest.mark.parametrize("cause", RemovalCause)
@pytest.mark.parametrize("key", [SHOP, CLAIM], ids=str)
def test_only_an_explicit_deletion_removes_a_protected_kind(key, cause):
    decision = decide_removal(RemovalRequest(key, cause, [Successor("b")]))
    assert decision.order is (Withdrawal.DELETE if cause is RemovalCause.DELETED else Withdrawal.KEEP)


def test_a_container_waits_for_copies_and_is_orphaned_around_anything_else():
    def decided(**contents):
        return decide_removal(RemovalRequest(SHOP, RemovalCause.DELETED, contents=Contents(**contents)))

    assert decided(managed=[WEB]).waits_for == "it no longer holds Deployment shop/web"
    released = decided(managed=[WEB], unmanaged=[CLAIM])
    assert (released.order, released.allowed, str(CLAIM) in released.note) == (Withdrawal.KEEP, True, True)


def placed(placement, **policy_spec):
    web = deployment("shop", replicas=4)
    table = Tabletop(web, policy(web, placement, **policy_spec))
    table.run()
    return table


def edit(table, placement):
    table.policy["spec"]["placement"] = placement
    table.run(1, same_run=True)


def said(table, condition_type):
    return table.plan.summary.condition(condition_type).message


@pytest.mark.parametrize("policy_spec", [{}, DIRECTLY], ids=["gracefully", "directly"])
@pytest.mark.parametrize("failure", ["down", "failing_probes", "unprobed"])
def test_the_last_live_copy_outlasts_an_edit_that_leaves_only_a_member_that_once_had_it(failure, policy_spec):
    table = placed(on("a", "b"), **policy_spec)
    setattr(table, failure, {"b"})
    edit(table, on("b"))
    assert table.running == {"a": 4, "b": 4}
    assert "a: it stays until" in said(table, "CleanedUp")
    setattr(table, failure, set())
    table.run(1)
    assert table.running == {"b": 4}


def test_a_move_still_waits_for_a_later_probe_after_a_typed_client_has_updated_the_binding():
    table = placed(on("a", "b"))
    table.unprobed = {"b"}
    edit(table, on("b"))
    del table.binding["spec"]["flotilla"]
    table.run(1, same_run=True)
    assert table.running == {"a": 4, "b": 4}
    table.unprobed = set()
    table.run(1, same_run=True)
    assert table.running == {"b": 4}


def test_an_order_is_taken_back_when_the_successor_fails_before_it_is_carried_out():
    table = placed(on("a"))
    table.down = {"a"}
    edit(table, on("b"))
    assert (table.running, table.works["a"].successors) == ({"b": 4}, ("b",))
    table.down = {"a", "b"}
    table.run(1)
    assert table.running == {"a": 4, "b": 4}


@pytest.mark.parametrize("failure", ["down", "refusing"])
def test_a_share_is_lowered_only_once_the_other_member_has_taken_it_over(failure):
    table = placed(weighted(a=3, b=1))
    setattr(table, failure, {"b"})
    edit(table, weighted(a=1, b=3))
    assert table.running == {"a": 3, "b": 3}
    assert said(table, "ScaleDownHeld").startswith("a keeps 3 of its replicas until")
    setattr(table, failure, set())
    table.run(1)
    assert (table.running, table.plan.summary.condition("ScaleDownHeld")) == ({"a": 1, "b": 3}, None)


@pytest.mark.parametrize(("replicas", "running"), [(2, 1), (0, 0)])
def test_scaling_down_does_not_wait_for_a_member_that_is_down(replicas, running):
    table = placed(weighted(a=1, b=1))
    table.down, table.template = {"b"}, deployment("shop", replicas=replicas)
    table.run(1)
    assert table.running["a"] == running


def test_what_must_run_once_does_not_start_elsewhere_while_its_old_copy_is_held():
    table = placed(on("a"), **DIRECTLY)
    table.policy["spec"]["suspension"] = {"dispatchingOnClusters": {"clusterNames": ["a"]}}
    edit(table, on("b"))
    assert table.running == {"a": 4}


@pytest.mark.parametrize("seed", range(20))
def test_no_edit_or_drain_takes_replicas_from_the_members_that_are_up_below_what_is_wanted(seed):
    rng = random.Random(seed)
    table = placed(weighted(a=1, b=1))

    def serving():
        return sum(count for name, count in table.running.items() if name not in table.down | table.refusing)

    for _edit in range(10):
        table.down, table.refusing = (set(rng.sample("abc", rng.choice([0, 1]))) for _set in range(2))
        before = min(serving(), 4)
        for cluster in table.clusters.values():
            cluster["spec"]["taints"] = []
        if rng.random() < 0.3:
            table.taint(rng.choice("abc"), DRAIN_TAINT)
        chosen = rng.sample("abc", rng.randint(1, 3))
        edit(table, rng.choice([on(*chosen), weighted(**{name: rng.randint(1, 3) for name in chosen})]))
        assert serving() >= before


def test_the_deletion_that_a_failover_owes_waits_while_no_successor_is_healthy():
    table = placed(in_turn("a", "b"), failover={"cluster": {}})
    table.down = {"a"}
    table.run(1)
    assert table.running == {"b": 4}
    table.unhealthy = {"b"}
    table.run(1)
    table.down = set()
    table.run(1)
    assert table.running == {"a": 4, "b": 4}
    table.unhealthy = set()
    table.run(1)
    assert set(table.works) == {"b"}


def test_under_direct_purging_no_share_is_lowered_for_a_member_that_cannot_be_sent_its_own():
    table = placed(weighted(a=1), **DIRECTLY)
    table.others = [override(table.template, "/spec/absent/field", 1, "b", operator="replace")]
    edit(table, weighted(a=1, b=3))
    assert table.running == {"a": 4}


def test_a_member_that_keeps_its_own_count_is_sent_the_replicas_that_it_takes_over():
    web = deployment("shop", replicas=4, labels={RETAIN_REPLICAS_LABEL: "true"})
    table = Tabletop(web, policy(web, weighted(a=1, b=1)))
    table.run()
    table.unprobed = {"b"}
    edit(table, weighted(b=1))
    assert (table.running, table.works["b"].retain_replicas) == ({"a": 2, "b": 4}, False)


def test_an_object_in_a_namespace_counts_unless_its_owners_are_there_too():
    def owned(name, kind):
        claim = ref("v1", "PersistentVolumeClaim", name, "shop")
        claim["metadata"]["ownerReferences"] = [{"apiVersion": "example.com/v1", "kind": kind}]
        return claim

    objects = [owned("data", "Store"), owned("scratch", "Cache")]
    contents = live_contents(ContainerScope("shop"), objects, "hub", {GroupKind("example.com", "Store")})
    assert contents.unmanaged == [CLAIM]
