"""A Job that has finished is not placed again, and an Indexed Job is not divided."""

from __future__ import annotations

from dataclasses import replace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.names import DRAIN_TAINT
from support.examples import on, policy, weighted
from support.placements import BY_ROOM, in_turn, job
from support.tabletop import Tabletop


def finished(placement, *where, **spec):
    batch = job("shop", **spec)
    batch["metadata"] |= {"uid": "first", "generation": 1}
    table = Tabletop(batch, policy(batch, placement))
    table.run()
    table.finished = set(where)
    table.run(1)
    return table


@pytest.mark.parametrize("placement", [on("b"), on("a", "b"), weighted(b=1, c=1), on("nowhere")])
def test_no_policy_edit_places_a_finished_job_again(placement):
    table = finished(on("a"), "a")
    table.policy["spec"]["placement"] = placement
    table.run(1)
    assert (set(table.works), table.plan.summary.condition("Scheduled").reason) == ({"a"}, "Finished")


def test_a_finished_job_is_not_placed_again_when_its_member_leaves_the_fleet():
    table = finished({"clusterAffinities": [{"affinityName": name, "clusterNames": [name]} for name in "ab"]}, "a")
    table.clusters["a"]["metadata"]["deletionTimestamp"] = "2027-01-15T08:00:00Z"
    assert (table.run(1), table.works) == ({}, {})
    del table.clusters["a"]
    assert (table.run(1), table.works, table.plan.summary.holds("Healthy")) == ({}, {}, True)


def test_a_part_that_has_not_finished_can_still_leave_but_takes_no_finished_one_along():
    table = finished(weighted(a=1, b=1), "a", parallelism=2, completions=2)
    table.policy["spec"]["placement"] = weighted(c=1)
    table.taint("b", DRAIN_TAINT)
    assert (table.run(1), table.blocked) == ({"a": 1, "b": 1}, "NoDestination")
    table.policy["spec"]["placement"] = weighted(a=1, c=1)
    assert table.run(1) == {"a": 1, "c": 1}


@pytest.mark.parametrize(
    ("metadata", "image", "runs_again"),
    [
        ({"uid": "second"}, "batch:1", True),
        ({"generation": 2}, "batch:2", True),
        ({"generation": 2, "labels": {"team": "shop"}}, "batch:1", False),
    ],
    ids=["made again", "changed", "labelled"],
)
def test_only_a_job_that_is_changed_or_made_again_is_placed_again(metadata, image, runs_again):
    table = finished(on("a"), "a")
    table.template["metadata"] |= metadata
    table.template["spec"]["template"]["spec"]["containers"][0]["image"] = image
    table.policy["spec"]["placement"], table.finished = on("b"), set()
    assert table.run(1) == {"b" if runs_again else "a": 1}


@pytest.mark.parametrize("placement", [weighted(a=1, b=3), on("a", "b") | BY_ROOM], ids=["weights", "room"])
def test_an_indexed_job_runs_whole_on_one_member(placement):
    shards = job("shop", completionMode="Indexed", completions=4, parallelism=4)
    table = Tabletop(shards, policy(shards, placement))
    for cluster, pods in zip(table.clusters.values(), (10, 30, 30), strict=True):
        cluster["status"] = {"flotilla": {}, "resourceSummary": {"allocatable": {"pods": str(pods)}}}
    assert table.run() == {"b": 4}
    assert table.works["b"].manifests[0]["spec"]["completions"] == 4


@pytest.mark.parametrize("mover", ["policy", "drain"])
def test_a_job_moves_only_once_this_run_has_seen_whether_it_has_finished(mover):
    table = finished(in_turn("a", "b"))
    table.unprobed = {"a"}
    if mover == "drain":
        table.taint("a", DRAIN_TAINT)
    else:
        table.policy["spec"]["placement"] = on("b")
    assert (table.run(1), set(table.works)) == ({"a": 1}, {"a"})
    table.unprobed, table.finished = set(), {"a"}
    assert (table.run(1), set(table.works)) == ({"a": 1}, {"a"})


def test_a_job_that_finishes_while_its_move_is_held_does_not_start_on_the_successor():
    table = finished(on("a"))
    table.policy["spec"]["placement"], table.refusing = on("b"), {"b"}
    table.run(1)
    table.finished = {"a"}
    assert (table.run(1), set(table.works)) == ({"a": 1}, {"a"})


def test_a_divided_job_that_has_lost_a_running_part_is_not_healthy_until_another_member_takes_it():
    table = finished(weighted(a=1, b=1), "a", parallelism=2, completions=10)
    table.clusters["b"]["metadata"]["deletionTimestamp"] = "2027-01-15T08:00:00Z"
    table.run(1)
    assert [copy.cluster for copy in table.plan.summary.copies] == ["a", "b"]
    assert table.plan.summary.condition("Scheduled").holds is False
    table.policy["spec"]["placement"] = weighted(a=1, c=1)
    assert table.run(1) == {"a": 1, "c": 1}


@pytest.mark.parametrize("name", ["one", "two", "three", "four", "five", "six"])
def test_a_part_that_moves_takes_its_own_completions_along(name):
    def completions():
        return {cluster: work.manifests[0]["spec"]["completions"] for cluster, work in table.works.items()}

    table = finished(weighted(a=1, b=1), "a", name=name, parallelism=2, completions=3)
    before = completions()
    table.policy["spec"]["placement"] = weighted(a=1, c=1)
    table.run(1)
    assert completions() == {"a": before["a"], "c": before["b"]}


def test_a_template_that_says_it_is_complete_does_not_run_when_a_member_comes_to_fit():
    batch = job("shop") | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    table = Tabletop(batch, policy(batch, on("nowhere")))
    table.run()
    table.policy["spec"]["placement"] = on("a")
    assert (table.run(1), table.works) == ({}, {})


def test_a_successor_that_has_not_started_a_finished_job_may_not_start_it_while_its_removal_is_held():
    table = finished(on("a"))
    table.policy["spec"]["placement"], table.refusing = on("b"), {"b"}
    table.run(1)
    table.finished = {"a"}
    table.report()
    table.unprobed = {"a"}
    assert table.run(1) == {"a": 1}
    assert {name: work.suspended for name, work in table.works.items()} == {"a": False, "b": True}
    table.unprobed = set()
    assert (table.run(1), set(table.works)) == ({"a": 1}, {"a"})


def test_a_job_that_finishes_after_two_moves_starts_on_neither_successor():
    table = finished(on("a"))
    table.refusing = {"b", "c"}
    for successor in "bc":
        table.policy["spec"]["placement"] = on(successor)
        table.run(1)
    table.finished = {"a"}
    assert (table.run(1), set(table.works)) == ({"a": 1}, {"a"})


def test_a_job_that_moves_before_it_has_started_may_not_start_where_it_was():
    table = finished(on("a"))
    table.policy["spec"]["placement"], table.refusing = on("b"), {"b", "c"}
    table.run(1)
    table.policy["spec"]["placement"] = on("c")
    table.run(1)
    assert {name: work.suspended for name, work in table.works.items()} == {"a": False, "b": True, "c": False}


def test_the_copy_of_a_deleted_job_does_not_count_as_a_start_of_the_one_made_in_its_place():
    table = finished(on("a"))
    predecessor = replace(table.works["a"].report, applied_digest="earlier").to_json()
    table.template["metadata"]["uid"], table.refusing = "second", {"a", "b"}
    table.run(1)
    table.works["a"] = replace(table.works["a"], stored={"status": {"manifestStatuses": [predecessor]}})
    table.policy["spec"]["placement"], table.down = on("b"), {"a"}
    table.run(1)
    assert {name: work.suspended for name, work in table.works.items()} == {"a": True, "b": False}
