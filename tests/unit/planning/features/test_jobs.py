"""A Job that has finished is not placed again, and an Indexed Job is not divided."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.names import DRAIN_TAINT
from support.examples import on, policy, weighted
from support.placements import BY_ROOM, job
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
    assert (table.run(1), table.works) == ({}, {})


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
