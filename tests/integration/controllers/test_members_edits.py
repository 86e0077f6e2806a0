"""What others do to a copy on its member: edit a list's key, fill in a placeholder, or keep undoing a repair."""

from __future__ import annotations

import base64
from pathlib import Path

from support.api import ref
from support.auditing import found
from support.edits import APP, GONE, HTTP, changed, encoded, variables
from support.examples import config_map, deployment, on, policy
from support.placements import told
from support.waiting import until


def place(hub, *templates, **spec):
    hub.apply(policy(list(templates), on("member1"), **spec), *templates)
    hub.converge()


def drifted(hub):
    return {name for finding, _cluster, name in found(hub) if finding == "Drifted"}


def edit(member, template, changes, manager="someone"):
    """As `kubectl edit` does."""
    live = member.get(template)
    live["metadata"].pop("resourceVersion")
    return member.request("PUT", f"{member.path(template)}?fieldManager={manager}", changed(live, changes))


def test_an_edit_that_an_apply_cannot_undo_is_repaired_and_the_members_own_fields_stay(hub, namespace):
    member = hub["member1"]
    unnamed = ref("v1", "Service", "unnamed", namespace) | {"spec": {"ports": [{"port": 80}]}}
    named = ref("v1", "Service", "named", namespace) | {"spec": {"ports": [{"name": "http", "port": 80}]}}
    web = changed(deployment(namespace, replicas=0), {f"{APP}.livenessProbe": HTTP})
    place(hub, unnamed, named, web)

    address = edit(member, unnamed, {"spec.ports.0.port": 81})["spec"]["clusterIP"]
    edit(member, named, {"spec.ports": [{"name": "http", "port": 81}, {"name": "theirs", "port": 90}]})
    edit(member, web, {f"{APP}.livenessProbe": {"exec": {"command": ["true"]}}, f"{APP}.env": variables("THEIRS=1")})
    assert hub.converge().pending == []

    assert {
        (port.get("name"), port["port"]) for each in (unnamed, named) for port in member.get(each)["spec"]["ports"]
    } == {
        (None, 80),
        ("http", 80),
        ("theirs", 90),
    }
    assert member.get(unnamed)["spec"]["clusterIP"] == address
    [app] = member.get(web)["spec"]["template"]["spec"]["containers"]
    assert ("httpGet" in app["livenessProbe"], "exec" in app["livenessProbe"]) == (True, False)
    assert app["env"] == variables("THEIRS=1")

    hub.apply(changed(web, {f"{APP}.livenessProbe": GONE}))
    hub.converge()
    assert "livenessProbe" not in member.get(web)["spec"]["template"]["spec"]["containers"][0]
    assert drifted(hub) == set()


def test_a_members_own_limit_is_not_dropped_to_make_room_for_a_request(hub, namespace):
    web = changed(deployment(namespace, replicas=0), {f"{APP}.resources": {"requests": {"cpu": "1"}}})
    place(hub, web)
    edit(hub["member1"], web, {f"{APP}.resources.limits": {"cpu": "2"}})
    hub.apply(changed(web, {f"{APP}.resources.requests.cpu": "3"}))
    [entry] = hub.converge().pending
    assert "resources.requests: must be less than or equal to cpu limit" in entry.message
    assert hub["member1"].get(web)["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "2"}


def test_drift_in_a_variable_that_is_given_twice_is_repaired(hub, namespace):
    twice = variables("MODE=chart", "MODE=mine")
    web = changed(deployment(namespace, replicas=0), {f"{APP}.env": twice})
    hub.apply(policy(web, on("member1")))
    hub.server.create(web)
    hub.converge()
    edit(hub["member1"], web, {f"{APP}.env": variables("THEIRS=1", "MODE=chart", "MODE=edited")})
    assert drifted(hub) == {"web"}
    hub.converge()
    assert hub["member1"].get(web)["spec"]["template"]["spec"]["containers"][0]["env"] == variables("THEIRS=1") + twice


def test_what_a_member_fills_in_stays_and_nothing_else(hub, namespace):
    member = hub["member1"]
    certificate = base64.b64encode(Path(member.ca_file).read_bytes()).decode()
    secret = ref("v1", "Secret", "serving", namespace) | {
        "data": {"key": "", "user": encoded("a"), "old": encoded("a")}
    }
    settings = config_map(namespace, flags="")
    account = ref("v1", "ServiceAccount", "runner", namespace) | {"imagePullSecrets": [{"name": "first"}]}
    place(hub, secret, settings, account)

    edit(member, secret, {"data.key": certificate, "data.user": encoded("edited")})
    edit(member, settings, {"data.flags": "edited"})
    edit(member, account, {"imagePullSecrets": [{"name": "first"}, {"name": "theirs"}]})
    hub.converge()  # The repair leaves the list to the member, and must not forget which entry is ours.
    hub.apply(changed(secret, {"data.old": ""}), changed(account, {"imagePullSecrets.0.name": "second"}))
    hub.converge()
    assert member.get(secret)["data"] == {"key": certificate, "user": encoded("a"), "old": ""}
    assert member.get(settings)["data"] == {"flags": ""}
    assert member.get(account)["imagePullSecrets"] == [{"name": "second"}, {"name": "theirs"}]
    assert drifted(hub) == set()

    edit(member, account, {"imagePullSecrets.0.name": "in-its-place"})
    assert drifted(hub) == {"runner"}
    hub.converge()
    assert member.get(account)["imagePullSecrets"] == [{"name": "second"}]


def test_an_adoption_keeps_what_was_filled_in(hub, namespace):
    secret = ref("v1", "Secret", "serving", namespace) | {"data": {"key": "", "user": encoded("new")}}
    hub["member1"].create_namespace(namespace)
    hub["member1"].create(secret | {"data": {"key": encoded("filled"), "user": encoded("old"), "stale": encoded("a")}})
    place(hub, secret, conflictResolution="Overwrite")
    hub.converge()
    assert hub["member1"].get(secret)["data"] == {"key": encoded("filled"), "user": encoded("new")}


def test_a_repair_that_keeps_being_undone_backs_off_and_names_the_rival(hub, namespace):
    member, settings = hub["member1"], config_map(namespace, a="1", b="1")
    place(hub, settings)

    def undo_until_left_alone():
        if member.get(settings)["data"]["a"] == "1":
            edit(member, settings, {"data.a": "theirs"}, manager="enforcer")
        return "enforcer keeps changing data.a" in told(hub, settings, "FullyApplied").get("message", "")

    with hub.reconciler() as reconciler:
        until(undo_until_left_alone, "the rival is named")
        assert "drift.ignorePaths: [/data/a]" in told(hub, settings, "FullyApplied")["message"]
        assert reconciler.is_pending("NotApplied")

        edit(member, settings, {"data.b": "edited"})
        until(lambda: member.get(settings)["data"]["b"] == "1", "other drift is still repaired")
