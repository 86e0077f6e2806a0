"""What an audit finds on real members, and what it leaves alone."""

from __future__ import annotations

import base64
import json

from support.api import ref
from support.auditing import audit, found, of_test
from support.examples import config_map, definition, deployment, on, policy
from support.waiting import until


def deploy(hub, *templates, clusters=("member1",), **spec):
    hub.apply(*templates, policy(list(templates), on(*clusters), **spec))
    hub.converge_until(lambda: all(map(hub.is_healthy, templates)), "the templates are healthy")


def only(hub, result, finding_type, **fields):
    (finding,) = [
        finding
        for finding in of_test(hub, result["findings"])
        if finding["type"] == finding_type and fields.items() <= finding.items()
    ]
    return finding


def test_a_settled_fleet_has_no_findings_and_is_only_read(hub, namespace):
    web = deployment(namespace)
    web["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "0.01"}}
    service = ref("v1", "Service", "web", namespace) | {"spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}}
    deploy(hub, web, service, config_map(namespace), clusters=("member1", "member2"))
    hub["member1"].merge(web, {"metadata": {"labels": {"team": "theirs"}}, "spec": {"minReadySeconds": 0}})
    recordings = [server.record() for server in (hub.server, *hub.members.values())]

    result = audit(hub)

    assert found(hub, result) == set()
    assert [request for recording in recordings for request in recording.requests(verb=("create", "patch"))] == []
    assert not any(recording.writes() for recording in recordings)
    rows = {row["object"]["kind"]: row["clusters"] for row in of_test(hub, result["grid"]["workloads"])}
    healthy = {"state": "Healthy", "replicas": 2, "findings": []}
    assert rows["Deployment"] == {"member1": healthy, "member2": healthy}


def test_edits_on_members_are_shown_with_both_values_and_repaired(hub, namespace):
    web, settings = deployment(namespace), config_map(namespace)
    secret = ref("v1", "Secret", "login", namespace) | {"stringData": {"password": "first-password"}}
    deploy(hub, web, settings, secret)
    member = hub["member1"]
    member.merge(web, {"spec": {"replicas": 3}})
    member.merge(secret, {"stringData": {"password": "second-password"}})
    member.delete(settings)
    until(lambda: member.get(web)["status"].get("readyReplicas") == 3, "the member has scaled")

    preview = audit(hub, repair=True, check_mode=True, clusters=["member1"])

    assert found(hub, preview) == {
        ("Drifted", "member1", "web"),
        ("StaleStatus", "member1", "web"),
        ("Drifted", "member1", "login"),
        ("Missing", "member1", "settings"),
        ("StaleStatus", "member1", "settings"),
    }
    drifted = {each["object"]["name"]: each for each in of_test(hub, preview["findings"]) if each["type"] == "Drifted"}
    assert drifted["web"]["differences"] == [{"path": "spec.replicas", "expected": 2, "actual": 3}]
    assert [difference["path"] for difference in drifted["login"]["differences"]] == ["data.password"]
    for password in ("first-password", "second-password"):
        assert password not in json.dumps(preview)
        assert base64.b64encode(password.encode()).decode() not in json.dumps(preview)
    assert preview["changed"] and member.get(settings) is None

    result = audit(hub, repair=True)

    assert result["changed"]
    assert found(hub, result, "repaired") >= {("Drifted", "member1", "web"), ("Missing", "member1", "settings")}
    assert {kind for kind, _cluster, _name in found(hub, result)} <= {"StaleStatus"}  # Pods are still going.
    assert hub.replicas(web) == {"member1": 2} and member.get(settings)


def test_a_stale_status_names_the_link_that_is_behind(hub, namespace):
    web = deployment(namespace)
    deploy(hub, web)
    hub.server.merge(web, {"status": {"updatedReplicas": 1}}, "status")
    hub.server.merge(hub.binding(web), {"status": {"aggregatedStatus": None}}, "status")

    result = audit(hub, fail_on=["StaleStatus"])

    assert result["failed"] and "StaleStatus: Deployment" in result["msg"]
    assert {finding["link"] for finding in of_test(hub, result["findings"])} == {"binding", "template"}
    assert only(hub, result, "StaleStatus", link="template")["differences"] == [
        {"path": "status.updatedReplicas", "expected": 2, "actual": 1}
    ]


def test_what_the_hub_has_not_carried_out_is_stuck_or_unclaimed(hub, namespace):
    edited, loose, nowhere = (config_map(namespace, name) for name in ("edited", "loose", "nowhere"))
    deploy(hub, edited)
    deploy(hub, loose, name="short-lived")
    hub.server.delete(policy(loose, on("member1"), "short-lived"))
    hub.apply(nowhere, policy(nowhere, on("no-such-member"), "nowhere"))
    hub.converge()
    hub.apply(config_map(namespace, "edited", a="2"))

    result = audit(hub)

    assert found(hub, result) == {
        ("StuckBinding", None, "nowhere"),
        ("StuckBinding", "member1", "edited"),
        ("Drifted", "member1", "edited"),
        ("Unclaimed", None, "loose"),
    }
    assert only(hub, result, "Drifted")["differences"] == [{"path": "data.a", "expected": "2", "actual": "1"}]


def test_a_residual_is_found_in_a_kind_that_nothing_names_and_look_alikes_are_not(hub, namespace):
    crd = definition(f"{namespace}.example.com")
    widget = ref(f"{namespace}.example.com/v1", "Widget", "left", namespace)
    member = hub["member1"]
    for server in (hub.server, member):
        server.apply(crd)
    try:
        deploy(hub, widget)
        copy = member.get(widget)
        marks = {part: copy["metadata"][part] for part in ("labels", "annotations")}
        owner = {"apiVersion": copy["apiVersion"], "kind": "Widget", "name": "left", "uid": copy["metadata"]["uid"]}
        foreign = {
            "labels": {"flotilla.kube/hub": "other"},
            "annotations": {"flotilla.kube/owner": "other/work"},
        }
        for name, metadata, manager in (
            ("by-hand", marks, "tests"),
            ("child", marks | {"ownerReferences": [owner | {"controller": True}]}, "flotilla"),
            ("of-another-hub", foreign, "flotilla"),
        ):
            look_alike = config_map(namespace, name)
            member.apply(look_alike | {"metadata": look_alike["metadata"] | metadata}, manager)
        for obj in (hub.works(widget)["member1"], hub.binding(widget), widget, policy(widget, on("member1"))):
            hub.force_away(obj)

        assert found(hub) == {("Residual", "member1", "left")}
    finally:
        for server in (hub.server, member):
            server.delete(crd)


def test_a_member_that_cannot_be_read_is_unreachable_and_never_empty(hub, namespace):
    settings = config_map(namespace)
    deploy(hub, settings, clusters=("member1", "member2", "member3"))
    joined_as = hub.cluster("member3")["spec"]["id"]
    hub.server.merge(hub.cluster("member3"), {"spec": {"id": "another-cluster"}})
    try:
        with hub.outage("member2"):
            result = audit(hub)
    finally:
        hub.server.merge(hub.cluster("member3"), {"spec": {"id": joined_as}})

    unreachable = {each["cluster"]: each["message"] for each in result["findings"] if each["type"] == "Unreachable"}
    assert unreachable.keys() >= {"member2", "member3"} and "another-cluster" in unreachable["member3"]
    assert found(hub, result) == set()
    (row,) = of_test(hub, result["grid"]["workloads"])
    states = {name: cell["state"] for name, cell in row["clusters"].items()}
    assert states == {"member1": "Healthy", "member2": "Unknown", "member3": "Unknown"}
    assert row["verdict"] == "Unknown", "no reconciler has seen them go, so they may be running well"


def test_drills_that_there_is_no_time_for_are_named_and_never_pass(hub):
    drills = audit(hub, drill="cluster", drill_timeout=0, clusters=["member1"])["drills"]

    assert (drills["outages"], drills["skipped_count"]) == ([], 3)
    assert "drill_timeout left no time for 3 cluster outages: member1, member2, member3." in drills["notes"]


def test_only_what_persists_is_reported_beside_a_live_reconciler(hub, namespace):
    passing, lasting = config_map(namespace, "passing"), config_map(namespace, "lasting")
    deploy(hub, passing, lasting, clusters=("member2",))
    for template in (passing, lasting):
        hub["member2"].merge(template, {"data": {"a": "edited"}})

    def put_back_between_looks(line):
        if "looking again" in line:
            hub["member2"].merge(passing, {"data": {"a": "1"}})

    with hub.reconciler(clusters=frozenset({"member1"})) as reconciler:
        reconciler.settle()
        result = audit(hub, recheck_after=0, clusters=["member2"], on_progress=put_back_between_looks)

    assert result["lease_holder"]
    assert found(hub, result) == {("Drifted", "member2", "lasting")}
