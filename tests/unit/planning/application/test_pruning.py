"""What an application prunes, when, and what it never does."""

from __future__ import annotations

from dataclasses import replace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.ownership import with_metadata
from support.api import ref
from support.application_table import ApplicationTable, canary, settings, web
from support.applications import annotated
from support.examples import quota, requesting

BOTH = {"clusters": ["a", "b"]}


def limited(template, members):
    return annotated(template, **{"only-on": members})


def removals(table):
    return [event for event in table.events if " apply " not in event]


@pytest.fixture
def table():
    return ApplicationTable()


def test_each_member_prunes_when_the_release_is_healthy_there(table):
    table.release(web(name="old"), **BOTH)
    table.unhealthy = {"b"}
    assert table.release(web(name="new"), **BOTH) == {"a": "new:1", "b": "new:1 old:1"}
    assert (table.plan.rolled_out.reason, table.plan.healthy.holds) == ("Waiting", False)
    table.unhealthy = set()
    assert table.run(1) == {"a": "new:1", "b": "new:1"} and table.plan.healthy.holds


@pytest.mark.parametrize(
    "kept",
    [
        ref("v1", "PersistentVolumeClaim", "settings", "shop"),
        annotated(settings(), prune="false"),
        with_metadata(settings(), annotations={"helm.sh/resource-policy": "keep"}),
        with_metadata(settings(), annotations={"argocd.argoproj.io/sync-options": "Validate=false,Prune=false"}),
    ],
)
@pytest.mark.parametrize("remaining", [[web()], []])
def test_data_and_what_is_marked_is_released_instead(table, kept, remaining):
    table.release(web(), kept, clusters=["a"])
    table.release(*remaining, clusters=["a"])
    assert [event for event in removals(table) if "settings" in event] == ["a: release settings"]


def test_what_a_quota_holds_back_stops_the_release_with_its_cause_and_can_still_be_pruned(table):
    table.put(quota(cpu="400m"))
    before = table.release(requesting(web(), cpu="100m"), settings(), **BOTH)
    assert table.release(requesting(web("2"), cpu="200m"), settings("2"), **BOTH) == before
    assert "it would exceed FederatedResourceQuota" in table.plan.rolled_out.message
    assert table.release(settings("2"), **BOTH) == dict.fromkeys("ab", "settings:2")


def test_a_task_that_was_killed_changes_no_member(table):
    before = table.release(web(), settings(), **BOTH)
    assert table.release(web("2"), web(name="new"), killed=True, **BOTH) == before
    assert (table.plan.rolled_out.reason, table.plan.healthy.holds) == ("Incomplete", False)


def test_a_task_that_was_killed_between_two_policies_moves_nothing(table):
    before = table.release(web(), settings(), clusters=["a"])
    assert table.release(web(), killed=True, clusters=["b"]) == before
    assert table.release(web(), settings(), clusters=["b"]) == {"b": before["a"]}


@pytest.mark.parametrize("harm", ["deleted", "unreadable"])
def test_without_its_record_all_stays_as_it_is(table, harm):
    table.release(web(), web(name="old"), **BOTH)
    before = table.release(web("bad"), **BOTH)
    stored = table.applications.pop("shop").to_object()
    if harm == "unreadable":
        table.put(stored | {"spec": stored["spec"] | {"resources": [{"name": 5}]}})
    assert table.run(100_000) == before == dict.fromkeys("ab", "old:1 web:bad")


def test_a_record_prunes_nothing_whose_template_does_not_name_it(table):
    table.release(web(), **BOTH)
    table.release(settings(), name="other", **BOTH)
    other, [theirs] = table.applications["other"], table.applications["shop"].entries
    entries = (*other.entries, replace(theirs, retired=True))
    table.applications["other"] = replace(other, entries=entries, sequence=other.sequence + 1)
    table.run(1)
    assert removals(table) == []


def test_a_rollback_restores_what_was_pruned_and_prunes_what_was_new(table):
    before = table.release(web(name="old"), settings(), **canary())
    assert table.release(web(name="new"), settings("2"), **canary()) == {"a": "new:1 settings:2", "b": before["b"]}
    assert table.command("reject") == before
    assert table.events[-2:] == ["a: apply old:1", "a: delete new"]


@pytest.mark.parametrize("held_before", [False, True])
def test_what_ran_before_the_application_took_it_is_pruned_neither_by_stages_nor_by_a_rollback(table, held_before):
    table.release(settings(), *[web()] * held_before, **canary())
    table.release(web(), name="other", **BOTH)
    table.unlist(web(), "other")
    table.unlist(web())
    table.release(settings("2"), **canary())
    table.command("approve", stage="b")

    assert table.release(settings("3"), web(), **canary()) == {"a": "settings:3 web:1", "b": "settings:2 web:1"}
    assert table.command("reject") == dict.fromkeys("ab", "settings:2 web:1")
    assert removals(table) == []


def test_what_returns_to_the_source_is_not_pruned_by_a_member_that_is_behind(table):
    table.release(settings(), web(), **canary())
    table.release(settings(), web(name="new"), **canary())
    table.unhealthy = {"b"}
    table.command("approve", stage="b")
    table.release(settings(), web(name="new"), web(), **canary())
    table.unhealthy = set()
    assert table.run(1) == dict.fromkeys("ab", "new:1 settings:1 web:1")
    assert removals(table) == ["a: delete web"]


def test_a_rollback_leaves_what_another_application_wants_too(table):
    table.release(settings(), **canary())
    table.release(web(name="theirs"), name="other", **BOTH)
    table.release(settings(), web(), **canary())
    table.share(web(), "shop", "other")
    assert table.command("reject")["a"] == "settings:1 theirs:1 web:1"
    assert not table.plan.awaited


@pytest.mark.parametrize("is_gone", [False, True])
def test_what_is_retired_passes_to_an_application_that_its_task_did_not_see(table, is_gone):
    table.release(settings(), web(), **BOTH)
    table.release(web(name="theirs"), name="other", **BOTH)
    (table.release if is_gone else table.store)(settings(), **BOTH)
    table.share(web(), "shop", "other")
    assert table.run(1) == dict.fromkeys("ab", "settings:1 theirs:1 web:1")
    assert is_gone or removals(table) == []
    assert table.plan.healthy.holds and table.plans["other"].healthy.holds


@pytest.mark.parametrize("successor", ["web", "renamed"])
@pytest.mark.parametrize("placements", [(["a"], ["b"]), (["a", "b"], ["a", "b"])])
def test_what_is_limited_to_another_member_goes_when_that_runs_it(table, placements, successor):
    """A chart with values by cluster limits all its objects, so this is how it moves."""
    table.release(limited(web(), "a"), limited(settings(), "a"), clusters=placements[0])
    table.down = {"b"}
    moved = limited(web(name=successor), "b"), limited(settings(), "b")
    assert table.release(*moved, clusters=placements[1]) == {"a": "settings:1 web:1"}
    table.down = set()
    assert table.run(1) == {"b": " ".join(sorted(["settings:1", f"{successor}:1"]))}
    assert table.plan.healthy.holds


def test_a_rollback_brings_it_back_to_the_member_that_it_was_limited_to(table):
    table.release(limited(web(), "a"), settings(), **canary())
    table.release(limited(web("2"), "b"), settings(), **canary())
    assert table.command("approve", stage="b") == {"a": "settings:1", "b": "settings:1 web:2"}
    assert table.command("rollback") == {"a": "settings:1 web:1", "b": "settings:1"}
    assert table.events[-2:] == ["a: apply web:1", "b: delete web"]


def test_divided_replicas_are_taken_over_before_a_member_is_left_out(table):
    table.release(web(replicas=4), settings(), weights={"a": 1, "b": 1})
    seen = []
    table.on_removal = lambda _work: seen.append(table.replicas("web"))
    table.release(limited(web(replicas=4), "b"), settings(), weights={"a": 1, "b": 1})
    assert seen == [{"a": 2, "b": 4}] and table.plan.healthy.holds


def test_what_returns_when_it_is_half_pruned_is_divided_anew(table):
    weights = {"weights": {"a": 1, "b": 1}}
    table.release(web(), settings(), **weights)
    table.unhealthy = {"a"}
    table.release(web(name="new"), settings(), **weights)
    assert table.replicas("web") == {"a": 1}
    table.unhealthy = set()
    table.release(web(), settings(), **weights)
    assert table.replicas("web") == {"a": 1, "b": 1}


def test_a_workload_may_be_pruned_while_its_replicas_are_on_their_way(table):
    table.release(web(replicas=4), weights={"a": 3, "b": 1})
    table.down = {"b"}
    table.release(web(replicas=4), weights={"a": 1, "b": 3})
    assert table.release(web(name="new"), clusters=["a"]) == {"a": "new:1", "b": "web:1"}


def test_another_members_own_configuration_holds_up_no_pruning(table):
    own = limited(settings(), "b")
    table.release(web(name="old"), own, **BOTH)
    table.down = {"b"}
    assert table.release(web(name="new"), own, **BOTH)["a"] == "new:1"
