"""Which members a namespace may use, and what becomes of a copy on one that it loses."""

from __future__ import annotations

import random

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.planner import OfflinePlanner
from support.api import ref
from support.examples import config_map, deployment, grant, on, policy, weighted
from support.placements import in_turn, tolerating
from support.plans import cluster, mounting, planned
from support.tabletop import Tabletop

FLEET = [cluster("a", {"area": "eu"}), cluster("b", {"area": "eu"}, region="west"), cluster("c")]
IN_THE_WEST = {"fieldSelector": {"matchExpressions": [{"key": "region", "operator": "In", "values": ["west"]}]}}


def giving(affinity, *namespaces, name="grant"):
    return grant(name=name) | {"spec": {"namespaces": list(namespaces), "clusterAffinity": affinity}}


@pytest.mark.parametrize(
    ("grants", "members"),
    [
        ([], "abc"),
        ([grant("a", namespace="other")], "abc"),
        ([grant("a", namespace="sho")], "abc"),
        ([grant("a")], "a"),
        ([grant("a", namespace="s*")], "a"),
        ([grant("a"), grant("c", name="more")], "ac"),
        ([grant()], ""),
        ([grant(namespace="*")], ""),
        ([grant(namespace="*"), grant("b", name="more")], "b"),
        ([giving({"labelSelector": {"matchLabels": {"area": "eu"}}}, "other", "shop")], "ab"),
        ([giving({"labelSelector": {}, "exclude": ["a"]}, "shop")], "bc"),
        ([giving(IN_THE_WEST, "shop")], "b"),
    ],
)
def test_a_namespace_gets_what_its_grants_give_together(grants, members):
    web, role = deployment("shop"), ref("rbac.authorization.k8s.io/v1", "ClusterRole", "role")
    plans = planned(*FLEET, web, policy(web, {}), role, policy(role, {}), *grants)
    assert "".join(plans["web"]["clusters"] or ()) == members
    assert "".join(plans["role"]["clusters"]) == "abc"


@pytest.mark.parametrize("affinity", [{}, {"clusterNames": []}, {"exclude": ["a"]}, {"clusterName": ["a"]}])
def test_a_grant_that_would_give_every_member_by_mistake_is_refused(affinity):
    with pytest.raises(AnsibleFilterError, match="clusterAffinity"):
        planned(*FLEET, giving(affinity, "shop"))


def plans_of(*objects):
    with LuaPool() as lua:
        return OfflinePlanner([*FLEET, *objects], lua, 1_800_000_000).plans()


def test_a_stored_grant_that_cannot_be_read_gives_nothing():
    web = deployment("shop")
    plan = plans_of(web, policy(web, {}), giving({"clusterNames": "a"}, "shop"))[ObjectKey.of(web)]
    assert plan.summary.condition("Scheduled").message == "0 of 3 clusters fit: 3 are not granted to the namespace"


@pytest.mark.parametrize("scheduler", ["default-scheduler", "mine"])
@pytest.mark.parametrize("placement", [on("a", "c"), weighted(a=1, c=1)])
def test_a_binding_that_is_written_by_hand_takes_nothing_to_another_member(scheduler, placement):
    settings = config_map("shop")
    web = deployment("shop", **mounting(settings))
    objects = [web, settings, policy(web, placement, propagateDeps=True, schedulerName=scheduler), grant("a")]
    binding = plans_of(*objects)[ObjectKey.of(web)].binding.to_object()
    binding["spec"]["clusters"] = [{"name": "a", "replicas": 1}, {"name": "c", "replicas": 1}]

    plans = plans_of(*objects, binding)

    assert [list(plans[ObjectKey.of(each)].rendering.works) for each in (web, settings)] == [["a"], ["a"]]
    granted = plans[ObjectKey.of(web)].summary.condition("Granted")
    assert (granted and granted.reason) == ("NotGranted" if scheduler == "mine" else None)


def running(placement, *others, replicas=4):
    web = deployment("shop", replicas=replicas)
    table = Tabletop(web, policy(web, placement), *others)
    table.run()
    return table


def images(table):
    return {name: table.image_in(work) for name, work in table.works.items()}


def test_a_failover_passes_over_a_member_that_is_not_granted():
    table = running(in_turn("a", "b", "c") | tolerating(0), grant("a", "c"))
    table.down = {"a"}
    table.run(1)
    assert table.run(1) == {"c": 4}


@pytest.mark.parametrize("placement", [on("a", "b"), weighted(a=1, b=1)])
def test_a_copy_on_a_member_that_is_taken_away_stays_and_gets_no_change(placement):
    table = running(placement)
    before = dict(table.works)
    table.others = [grant("a")]

    table.run()
    assert table.works == before
    assert table.plan.summary.holds("Healthy")
    assert "the copy on b stays" in table.plan.summary.condition("Granted").message

    table.template = deployment("shop", replicas=4, image="web:2")
    table.run()
    assert images(table) == {"a": "web:2", "b": "web:1"}
    assert table.plan.summary.condition("FullyApplied").message == (
        "b: no ClusterGrant gives this member to the namespace shop"
    )

    table.others = []
    table.run()
    assert images(table) == {"a": "web:2", "b": "web:2"}
    assert table.plan.summary.condition("Granted") is None


@pytest.mark.parametrize(
    ("placement", "replicas", "wanted", "is_applied"),
    [
        (weighted(a=1, b=1), 10, {"a": 8, "b": 2}, True),
        (weighted(a=1, b=1), 2, {"a": 1, "b": 1}, True),
        (weighted(b=1), 10, {"b": 4}, False),
        (on("a", "b"), 10, {"a": 10, "b": 4}, False),
        (on("a", "b"), 2, {"a": 2, "b": 2}, True),
    ],
)
def test_it_shrinks_there_and_grows_only_elsewhere(placement, replicas, wanted, is_applied):
    table = running(placement)
    table.others, table.template = [grant("a")], deployment("shop", replicas=replicas)
    table.template["metadata"]["generation"] = 2
    table.run()
    assert (table.running, table.plan.summary.holds("FullyApplied")) == (wanted, is_applied)


def rebalance(table):
    table.binding["spec"]["rescheduleTriggeredAt"] = format_time(table.now)


def test_a_rebalance_moves_it_once_its_successor_runs():
    table = running(weighted(a=1, b=1))
    table.others, table.refusing = [grant("a")], {"a"}
    rebalance(table)
    assert table.run(1) == {"a": 4}
    assert table.running == {"a": 4, "b": 2}

    table.refusing = set()
    table.run(1)
    table.run(1)
    assert table.running == {"a": 4}


def test_a_rebalance_leaves_what_has_nowhere_to_go():
    table = running(on("b"))
    table.others = [grant("a")]
    rebalance(table)
    table.run(1)
    assert table.running == {"b": 4}


@pytest.mark.parametrize("seed", range(12))
def test_whatever_a_team_does_a_member_that_is_not_granted_gains_nothing(seed):
    rng = random.Random(seed)
    table = running(weighted(a=1, b=1))

    def some():
        return rng.sample("abc", rng.randint(1, 3))

    for _step in range(10):
        granted, before = some(), {name: (table.image_in(work), work.replicas) for name, work in table.works.items()}
        table.others = [grant(*granted)]
        table.template = deployment("shop", replicas=rng.randint(0, 6), image=f"web:{rng.randint(1, 2)}")
        placement = rng.choice([on(*some()), weighted(**dict.fromkeys(some(), 1)), in_turn(*some())])
        table.policy = policy(table.template, placement, schedulerName=rng.choice(["default-scheduler", "mine"]))
        if rng.random() < 0.4:
            table.binding["spec"]["clusters"] = [{"name": name, "replicas": rng.randint(1, 6)} for name in some()]
        table.run(1)
        for name in table.works.keys() - granted:
            image, replicas = before[name]
            assert table.image_in(table.works[name]) == image and table.works[name].replicas <= replicas
