"""Waves, prerequisites, staying together, and what an application says of its members."""

from __future__ import annotations

import pytest
from support.application_table import ApplicationTable, canary, migration, settings, web
from support.applications import annotated
from support.placements import application_failover, in_turn

BOTH = {"clusters": ["a", "b"]}


@pytest.fixture
def table():
    return ApplicationTable()


def test_waves_go_in_order_and_are_removed_in_reverse(table):
    table.release(annotated(settings(), wave="1"), web(), migration(), clusters=["a"])
    assert table.release() == {}
    assert [event.removeprefix("a: ") for event in table.events] == [
        *("apply migrate:1", "apply web:1", "apply settings:1"),
        *("delete settings", "delete web", "delete migrate"),
    ]


def test_a_wave_that_waits_is_still_scaled(table):
    table.release(migration(), web(), **BOTH)
    assert table.release(migration("slow"), web("2", replicas=5), **BOTH) == dict.fromkeys("ab", "migrate:slow web:1")
    assert table.replicas("web") == {"a": 5, "b": 5} and table.plan.rolled_out.reason == "Waiting"


def test_a_rollback_runs_no_job_again(table):
    table.release(migration(), web(), **canary())
    table.release(migration("2"), web("2"), **canary())
    assert table.command("reject") == {"a": "migrate:2 web:1", "b": "migrate:1 web:1"}


@pytest.mark.parametrize(
    ("database", "unhealthy", "down", "reached"),
    [("ab", "", "", "ab"), ("ab", "b", "", "a"), ("c", "c", "", ""), ("c", "", "c", ""), ("ac", "c", "", "a")],
)
def test_a_release_begins_where_its_prerequisite_is_healthy(table, database, unhealthy, down, reached):
    table.unhealthy, table.down = set(unhealthy), set(down)
    table.store(web(name="database"), name="database", clusters=list(database))
    held = table.release(settings(), depends_on=["database"], **BOTH)
    assert {member for member, copies in held.items() if "settings" in copies} == set(reached)


def test_a_new_member_gets_the_prerequisite_first(table):
    joining = table.clusters.pop("c")
    table.store(web(name="database"), name="database")
    table.release(settings(), depends_on=["database"])
    table.clusters["c"], table.unhealthy = joining, {"c"}
    assert table.run(1)["c"] == "database:1"


def test_a_member_that_is_down_does_not_keep_its_pods_from_moving_by_way_of_a_prerequisite(table):
    table.store(web(name="database"), name="database", **BOTH)
    table.release(web(), depends_on=["database"], clusters=["a"])
    table.down = {"a"}
    table.run(1)
    assert table.release(web(), depends_on=["database"], clusters=["c"])["c"] == "web:1"


@pytest.mark.parametrize("cause", ["placement", "taint"])
def test_configuration_stays_for_as_long_as_pods_do(table, cause):
    objects = annotated(settings(), wave="-2"), migration(), web()
    table.release(*objects, spec={"placement": in_turn("a", "b"), "failover": {"cluster": {}}})
    if cause == "placement":
        table.store(*objects, clusters=["b"])
    else:
        table.clusters["a"]["spec"]["taints"] = [{"key": "maintenance", "effect": "NoExecute"}]
    table.run(1)
    assert table.run(1)["b"].endswith("settings:1 web:1")
    assert table.events.index("a: delete web") < table.events.index("a: delete settings")


def test_all_of_it_follows_a_workload_that_fails_over(table):
    spec = {"placement": in_turn("a", "b"), **application_failover(10)}
    assert table.release(web(replicas=3), web(name="worker"), settings(), spec=spec).keys() == {"a"}
    table.unhealthy = {"a"}
    table.run(1)
    table.run(20)
    assert table.run(1) == {"b": "settings:1 web:1 worker:1"} and table.events[-1] == "a: delete settings"


def test_a_member_that_no_release_has_reached_is_judged_by_what_it_runs(table):
    table.release(web(), name="other", **BOTH)
    table.unlist(web(), "other")
    table.unhealthy = {"b"}
    assert table.release(web("2"), **canary()) == {"a": "web:2", "b": "web:1"}
    assert table.plan.status(table.now)["clusters"]["b"] == {"health": "Progressing"}
    [held] = [plan.bound.held for plan in table.workloads.values()]
    assert "pruned" not in held["b"]
