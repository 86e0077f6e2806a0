"""Edits on a member that are left alone, copies that lose their policy, and values that differ by cluster."""

from __future__ import annotations

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_time
from support.auditing import found
from support.examples import condition, config_map, deployment, on, policy, weighted
from support.guides import yaml_in
from support.plans import override
from support.waiting import until

[REPORT] = yaml_in("drift.md", "Report only")
[IGNORE] = yaml_in("drift.md", "Paths that belong to the member")
[REMOVE] = yaml_in("drift.md", "Copies that no policy selects")


def data(hub, template):
    return (hub["member1"].get(template) or {}).get("data")


def pause(hub, template, value, **edit):
    hub["member1"].merge(template, {"metadata": {"annotations": {"flotilla.kube/pause-until": value}}, **edit})


def reason(obj, condition_type):
    return condition(obj, condition_type).get("reason")


def test_report_leaves_an_edit_until_the_manifest_changes_or_the_copy_goes(hub, namespace):
    settings = config_map(namespace, a="1", b="1")
    hub.apply(policy(settings, on("member1"), flotilla=REPORT), settings)

    def edit(value, *, drifts=True):
        hub["member1"].merge(settings, {"data": {"a": value}})
        until(lambda: bool(reason(hub.binding(settings), "Drifted")) == drifts, "the binding says so")

    with hub.reconciler():
        until(lambda: hub.is_healthy(settings), "the copy arrives")
        edit("edited")
        assert reason(hub.works(settings)["member1"], "Applied") == "Drifted"
        assert condition(hub.binding(settings), "FullyApplied")["status"] == "False"
        assert "data.a" in condition(hub.binding(settings), "Drifted")["message"]
        assert data(hub, settings)["a"] == "edited"
        edit("1", drifts=False)

        edit("edited")
        hub.apply(config_map(namespace, a="1", b="2"))
        until(lambda: data(hub, settings) == {"a": "1", "b": "2"} and hub.is_healthy(settings), "the update arrives")

        edit("edited")
        hub["member1"].delete(settings)
        until(lambda: data(hub, settings) == {"a": "1", "b": "2"}, "the copy is made again")


def test_ignored_paths_are_set_once_and_the_rest_is_still_repaired(hub, namespace):
    web = deployment(namespace, replicas=2)
    hub.apply(policy(web, on("member1"), flotilla=IGNORE), web)

    def state():
        spec = hub["member1"].get(web)["spec"]
        return spec["replicas"], spec["template"]["spec"]["containers"][0]["image"], spec.get("minReadySeconds")

    def update(seconds):
        changed = deployment(namespace, replicas=3, image=f"web:{seconds}")
        changed["spec"]["minReadySeconds"] = seconds
        hub.apply(changed)
        until(lambda: state()[2] == seconds, "the update arrives")

    with hub.reconciler():
        until(lambda: hub.copies(web), "the copy arrives")
        update(2)
        assert state() == (2, "web:1", 2)

        hub["member1"].merge(web, deployment(namespace, replicas=0, image="web:theirs"))
        hub["member1"].merge(web, {"spec": {"minReadySeconds": 9}})
        until(lambda: state()[2] == 2, "the other edit is undone")
        update(3)
        assert state() == (0, "web:theirs", 3)


def test_a_pause_holds_back_repairs_and_updates_and_ends_between_runs(hub, namespace):
    settings = config_map(namespace, a="1")
    hub.apply(policy(settings, on("member1")), settings)
    hub.converge()
    pause(hub, settings, format_time(hub.clock() + 600), data={"a": "hotfix"})
    hub.apply(config_map(namespace, a="2"))

    run = hub.converge()
    assert data(hub, settings) == {"a": "hotfix"}
    assert reason(hub.works(settings)["member1"], "Applied") == "Paused"
    assert condition(hub.binding(settings), "Paused")["status"] == "True"
    assert "PausedOnMember" in {entry.reason for entry in run.pending}

    hub.clock.skip(600)
    assert hub.converge().pending == []
    assert data(hub, settings) == {"a": "2"}


def test_a_pause_ends_under_a_running_engine_and_a_bad_one_is_reported(hub, namespace):
    settings = config_map(namespace, a="1")
    hub.apply(policy(settings, on("member1")), settings)
    with hub.reconciler(resync_interval=3600):
        until(lambda: hub.is_healthy(settings), "the copy arrives")
        end = int(hub.clock()) + 3
        pause(hub, settings, format_time(end), data={"a": "hotfix"})
        until(lambda: data(hub, settings) == {"a": "1"}, "the pause ends")
        assert hub.clock() >= end

        pause(hub, settings, "9999-12-31T23:59:59Z")
        until(lambda: reason(hub.binding(settings), "Paused") == "PausedOnMember", "the longest pause is reported")

        pause(hub, settings, "tomorrow", data={"a": "hotfix"})
        until(lambda: reason(hub.binding(settings), "Paused") == "InvalidPause", "the bad value is reported")
        assert data(hub, settings) == {"a": "1"}


def test_an_audit_respects_ignored_paths_and_pauses(hub, namespace):
    rules = {"ignored": {"drift": {"ignorePaths": ["/data/a"]}}, "paused": {}, "reported": REPORT}
    templates = {name: config_map(namespace, name) for name in rules}
    for name, template in templates.items():
        hub.apply(policy(template, on("member1"), name, flotilla=rules[name]), template)
    hub.converge()
    pause(hub, templates["paused"], format_time(hub.clock() + 600))
    for template in templates.values():
        hub["member1"].merge(template, {"data": {"a": "edited"}})

    assert found(hub) == {("Drifted", "member1", "reported")}


def test_unclaimed_copies_go_after_the_grace_period(hub, namespace):
    settings = config_map(namespace)
    [stored, _template] = hub.apply(policy(settings, on("member1"), flotilla=REMOVE), settings)
    hub.converge()
    hub.server.delete(stored)
    hub.converge()
    assert "are removed at" in condition(hub.binding(settings), "Claimed")["message"]
    assert set(hub.copies(settings)) == {"member1"}

    hub.clock.skip(REMOVE["unclaimedGraceSeconds"])
    hub.converge()
    assert (hub.copies(settings), hub.works(settings), hub.binding(settings)) == ({}, {}, None)
    assert hub.server.get(settings)


def test_bounds_and_jinja_reach_the_members(hub, namespace):
    web = deployment(namespace, replicas=4)
    step = {"path": "/spec/minReadySeconds", "operator": "add", "value": "{{ cluster.name[-1] | int }}"}
    bounds = {"replicaBounds": [{"clusters": {"clusterNames": ["member1"]}, "min": 1, "max": 1}]}
    hub.apply(
        override(web, {"flotilla": {"jinja": [step]}}),
        policy(web, weighted(member1=1, member2=1), flotilla=bounds),
        web,
    )
    hub.converge()
    specs = {name: copy["spec"] for name, copy in hub.copies(web).items()}
    assert {name: (spec["replicas"], spec["minReadySeconds"]) for name, spec in specs.items()} == {
        "member1": (1, 1),
        "member2": (3, 2),
    }
