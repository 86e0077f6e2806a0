"""Ignored paths and pauses, as far as they need no server."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.drift import Pause
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Report
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.member.ignore_paths import deferring_to_member
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.changes import workload_changes
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.converge import simulate
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.planner import OfflinePlanner
from support.api import ref
from support.examples import config_map, on, policy
from support.tabletop import Tabletop

THING = ref("example.com/v1", "Thing", "one", "shop")
NOON = 1_769_860_800


def live_with(spec, owned):
    entry = {"manager": names.FIELD_MANAGER, "operation": "Apply", "fieldsV1": {"f:spec": owned}}
    return THING | {"metadata": THING["metadata"] | {"managedFields": [entry]}, "spec": spec}


@pytest.mark.parametrize(
    ("path", "wanted", "live", "owned", "sent"),
    [
        pytest.param("a", {"a": 2}, {"a": 1}, {"f:a": {}}, {"a": 1}, id="ours is sent back"),
        pytest.param("a", {"a": 1, "b": 1}, {"a": 2, "b": 2}, {"f:b": {}}, {"b": 1}, id="theirs is left out"),
        pytest.param("m/a", {"m": {"a": 1}}, {}, {}, {"m": {}}, id="removed on the member"),
        pytest.param("m/a", {}, {"m": {"a": 1}}, {"f:m": {"f:a": {}}}, {"m": {"a": 1}}, id="removed from the template"),
        pytest.param("m/a~1b", {"m": {"c": 1}}, {"m": {"a/b": 2}}, {}, {"m": {"a/b": 2, "c": 1}}, id="an atomic map"),
        pytest.param("m", {"m": {}}, {"m": {"a": 1, "b": 2}}, {"f:m": {"f:a": {}}}, {"m": {"a": 1}}, id="a shared map"),
        pytest.param("l/1", {"l": [1, 2]}, {"l": [8, 9]}, {}, {"l": [1, 9]}, id="an atomic list"),
        pytest.param(
            "l/*/v",
            {"l": [{"name": "a", "v": 1}, {"name": "new", "v": 1}]},
            {"l": [{"name": "injected", "v": 3}, {"name": "a", "v": 2}]},
            {"f:l": {'k:{"name":"a"}': {"f:name": {}, "f:v": {}}}},
            {"l": [{"name": "a", "v": 2}, {"name": "new", "v": 1}]},
            id="a keyed list",
        ),
    ],
)
def test_an_ignored_field_stays_as_the_member_has_it(path, wanted, live, owned, sent):
    body = deferring_to_member(THING | {"spec": wanted}, live_with(live, owned), [f"/spec/{path}"])
    assert body == THING | {"spec": sent}


def test_no_path_takes_away_what_the_object_is():
    assert deferring_to_member(THING | {"spec": {"a": 1}}, live_with({"a": 2}, {"f:a": {}}), ["/*"]) == THING | {
        "spec": {"a": 2}
    }


@pytest.mark.parametrize(
    ("text", "pause"),
    [
        ("2026-01-31T12:00:01Z", Pause(NOON + 1)),
        ("2026-01-31T14:00:01.5+02:00", Pause(NOON + 1)),
        ("2026-01-31T12:00:00Z", None),
        *((text, Pause(None)) for text in ("", "1h", "2027-01-31", "2027-01-31T12:00:00", "2027-02-31T12:00:00Z")),
        ("9999-12-31T23:59:59-23:00", Pause(None)),
    ],
)
def test_a_pause_needs_a_time_with_a_zone(text, pause):
    assert Pause.on({"metadata": {"annotations": {names.PAUSE_ANNOTATION: text}}}, NOON) == pause


def previewed(template, rules, *, reason, pause_for=0):
    """The changes that a plan shows, where the member has left an edit of `settings` alone."""
    table = Tabletop(config_map("shop"), policy(template, on("a"), flotilla={"drift": {"policy": "Report"}}))
    table.run()
    named = table.works["a"].report.identifier
    report = Report(named, applied_digest="1", pause=Pause(table.now + pause_for) if pause_for else None)
    conditions = [{"type": "Applied", "status": "False", "reason": reason, "message": "it was changed"}]
    work = table.works["a"].to_object() | {"status": {"conditions": conditions, "manifestStatuses": [report.to_json()]}}
    objects = [*table.clusters.values(), template, policy(template, on("a"), flotilla=rules), table.binding, work]
    with LuaPool() as lua:
        planner = OfflinePlanner(objects, lua, table.now)
        [outcome] = simulate(planner).values()
    return [str(change) for change in workload_changes(outcome, planner.snapshot)]


def test_a_plan_shows_when_an_edit_would_be_undone():
    settings, update = config_map("shop"), ["update ConfigMap shop/settings on a"]
    assert previewed(settings, {"drift": {"policy": "Report"}}, reason="Drifted") == []
    assert previewed(settings, {}, reason="Drifted") == update
    assert previewed(settings, {}, reason="Paused", pause_for=60) == []
    assert previewed(settings, {}, reason="Paused", pause_for=-60) == update


def test_a_plan_shows_an_update_of_a_paused_copy_as_delayed():
    assert previewed(config_map("shop", a="2"), {}, reason="Paused", pause_for=60) == [
        "update ConfigMap shop/settings on a (later: it is paused on the member until 2027-01-15T08:01:00Z)"
    ]
