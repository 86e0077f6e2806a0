"""Replicas that a member cannot schedule: when they move, how many, and that they do not come back."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.causes import Cause
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_time
from support.examples import policy
from support.placing import AGGREGATED, EVEN, groups, spread
from support.rooms import needing
from support.tabletop import Tabletop


def table_with(room, placement=AGGREGATED, kind="Deployment", **extensions):
    web = needing(0, replicas=6) | {"kind": kind}
    table = Tabletop(web, policy(web, placement, flotilla=extensions))
    give_room(table, **room)
    table.run()
    return table


def give_room(table, **room):
    for name, pods in room.items():
        status = table.clusters[name].setdefault("status", {"flotilla": {}})
        status["resourceSummary"] = {"allocatable": {"pods": str(pods)}}
        status["flotilla"]["lastCapacityTime"] = format_time(table.now + 10**6)


def stick(table, name, pods, **cause):
    table.unhealthy = {name}
    table.causes = {name: (Cause("Unschedulable", pods=pods, since=format_time(table.now), **cause),)}


def relieved(table, after=300):
    """Once its pods are gone, a member no longer tells of them."""
    table.run(after, rounds=1)
    table.unhealthy, table.causes = set(), {}
    return table.run(1)


def test_they_move_after_five_minutes_and_the_member_keeps_them_until_the_others_have_theirs():
    table = table_with({"a": 99, "b": 9})
    stick(table, "a", 2)
    assert table.run(299) == {"a": 6}
    assert list(table.plan.bound.schedule.timers.values()) == ["its unschedulable replicas on a are due to move"]

    table.refusing = {"b"}
    assert (table.run(1), table.running) == ({"a": 4, "b": 2}, {"a": 6, "b": 2})
    table.refusing = set()
    assert (relieved(table, 1), table.running) == ({"a": 4, "b": 2}, {"a": 4, "b": 2})


def test_as_many_move_as_there_is_room_for():
    table = table_with({"a": 99, "b": 2, "c": 1})
    stick(table, "a", 5)
    assert relieved(table) == {"a": 3, "b": 2, "c": 1}


@pytest.mark.parametrize("silent", ["a", "b"])
def test_nothing_moves_without_news_of_both_members_from_this_run(silent):
    table = table_with({"a": 99, "b": 9})
    stick(table, "a", 2)
    table.run()
    table.unprobed = {silent}
    assert table.run(600) == {"a": 6}


@pytest.mark.parametrize(
    "options",
    [
        {"placement": EVEN},
        {"kind": "StatefulSet"},
        {"descheduling": {"disabled": True}},
        {"descheduling": {"afterSeconds": 301}},
        {"placement": AGGREGATED | spread(cluster=(1, 1))},
        {"placement": AGGREGATED | groups(first=["a"], second=["b"])},
        {"replicaBounds": [{"clusters": {"clusterNames": ["a"]}, "min": 6}]},
    ],
    ids=str,
)
def test_nothing_moves_against_the_policy_or_at_the_cost_of_replicas_that_run(options):
    table = table_with({"a": 99, "b": 9}, **options)
    before = table.run()
    stick(table, "a", 2)
    assert table.run(300) == before


def test_pods_that_are_no_missing_replicas_move_nothing():
    table = table_with({"a": 99, "b": 9})
    stick(table, "a", 2, outdated=True)
    assert table.run(300) == {"a": 6}
    stick(table, "a", 2)
    table.status = {"readyReplicas": 6}
    assert table.run(300) == {"a": 6}


def test_they_never_bounce_back_by_themselves():
    table = table_with({"a": 99, "b": 9}, AGGREGATED | groups(first=["a"], second=["b"]), failback={})
    stick(table, "a", 6)
    assert relieved(table) == {"b": 6}
    stick(table, "b", 6)
    assert [table.run(86400) for _day in range(3)] == [{"b": 6}] * 3


def test_a_scale_up_shuns_the_member_for_an_hour_unless_nothing_else_works():
    table = table_with({"a": 99, "b": 9})
    stick(table, "a", 2)
    relieved(table)

    def scaled(replicas, after=1):
        table.template["spec"]["replicas"] = replicas
        return table.run(after)

    assert scaled(8) == {"a": 4, "b": 4}
    give_room(table, b=0)
    assert scaled(9) == {"a": 5, "b": 4}
    give_room(table, b=9)
    assert scaled(10, after=3600) == {"a": 6, "b": 4}


def test_other_needs_clear_the_record():
    table = table_with({"a": 99, "b": 9})
    stick(table, "a", 2)
    relieved(table)
    assert table.plan.binding.ceilings == {"a": 4}
    table.template["spec"]["template"]["spec"]["nodeSelector"] = {"disk": "ssd"}
    table.run()
    assert not {"ceilings", "descheduledAt"} & table.binding["spec"]["flotilla"].keys()


def test_a_policy_that_cannot_deschedule_is_told_so():
    table = table_with({}, EVEN, descheduling={"afterSeconds": 60})
    assert "descheduling is ignored" in table.plan.summary.condition("FieldsIgnored").message


def test_under_failback_a_member_drops_its_pending_pods_although_they_keep_it_unhealthy():
    table = table_with({"a": 99, "b": 9}, failback={})
    stick(table, "a", 2)
    table.run(300, rounds=1)
    table.causes = {}
    table.run(1)
    assert table.running == {"a": 4, "b": 2}


@pytest.mark.parametrize(("replicas", "shares"), [(8, {"a": 6}), (6, {"a": 5, "b": 1})], ids=["updating", "updated"])
def test_nothing_moves_while_a_lower_count_would_stop_pods_of_the_earlier_revision(replicas, shares):
    table = table_with({"a": 99, "b": 9})
    stick(table, "a", 3)
    table.status = {"replicas": replicas, "updatedReplicas": 3 if replicas > 6 else 6, "readyReplicas": 5}
    assert relieved(table) == shares
