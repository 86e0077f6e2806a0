"""What can be done on a Karmada control plane without changing it."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import threading
import time

import pytest
import yaml
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import FlotillaError
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_micro_time
from support.api import ref
from support.auditing import audit, found
from support.examples import POLICY_API, config_map, deployment, on, policy
from support.karmada import recorded_karmada, take_over
from support.playbooks import run_tasks

pytestmark = pytest.mark.slow

FAILURES = {
    ("StaleStatus", "member1", "report"),
    ("StuckBinding", None, "release"),
    ("StuckDeletion", "member2", "obsolete"),
    ("Residual", "member2", "lost"),
}


@pytest.fixture(scope="module")
def karmada(sandbox, fleet):
    with recorded_karmada(sandbox, fleet) as control_plane:
        yield control_plane


@contextlib.contextmanager
def no_writes(karmada):
    """Not even dry runs."""
    recordings = [server.record() for server in (karmada.server, *karmada.members.values())]
    yield
    sent = [each for recording in recordings for each in recording.requests(user="engine")]
    assert sent
    assert [each for each in sent if each.verb not in ("get", "list")] == []


@contextlib.contextmanager
def present(server, obj):
    stored = server.create(obj)
    try:
        yield stored
    finally:
        server.delete(obj)


def lease(name, renewed, namespace="karmada-system"):
    spec = {"holderIdentity": "karmada-7", "leaseDurationSeconds": 600, "renewTime": format_micro_time(renewed)}
    return ref("coordination.k8s.io/v1", "Lease", name, namespace) | {"spec": spec}


@contextlib.contextmanager
def in_background(step):
    stop = threading.Event()

    def repeat():
        while not stop.wait(0.05):
            step()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_the_modules_read_a_healthy_karmada_and_write_nothing(karmada, tmp_path):
    bigger = deployment(karmada.namespace, replicas=8)
    tasks = [
        {"audit": {"recheck_after": 0}},
        {"plan": {}},
        {"plan": {"definition": bigger}},
        {"cluster_info": {}},
        {"workload_info": {}},
        {"work_info": {"cluster": "member1"}},
        {"audit": {"repair": True}},
        {"reconcile": {}},
        {"workload": {"definition": bigger}},
    ]
    with no_writes(karmada):
        qualified = [{f"flotilla.kube.{name}": options for name, options in task.items()} for task in tasks]
        audited, plan, what_if, clusters, workloads, works, *refused = run_tasks(
            qualified, tmp_path, hub=karmada.kubeconfig
        )

    assert audited["findings"] == []
    assert audited["grid"]["sound_count"] == audited["grid"]["workload_count"] > 0
    assert plan["changes"] == []
    assert all(entry["clusters"] == entry["present"] for entry in plan["workloads"])
    assert {"member1": 4, "member2": 4} in [entry["clusters"] for entry in what_if["workloads"]]
    assert [(each["name"], each["ready"]) for each in clusters["clusters"]] == [("member1", True), ("member2", True)]
    assert [each["healthy"] for each in workloads["workloads"]] == [True] * 6
    assert all(each["applied"] and each["healthy"] == (each["name"] != "by-hand") for each in works["works"])
    assert all(result["failed"] and "it is only read" in result["msg"] for result in refused)


def test_an_edit_on_a_member_is_drift_and_a_copy_of_a_copy_is_no_residual(karmada):
    member, web = karmada["member1"], karmada.named("Deployment", "web")
    settings = member.get(karmada.named("ConfigMap", "settings"))
    clone = config_map(karmada.namespace, "clone")
    clone["metadata"] |= {part: settings["metadata"][part] for part in ("labels", "annotations")}
    member.merge(settings, {"data": {"a": "edited"}})
    member.merge(web, {"metadata": {"labels": {"tier": "edited", "local": "true"}}})
    try:
        with present(member, clone):
            findings = found(karmada, audit(karmada, recheck_after=0))
    finally:
        member.merge(settings, {"data": settings["data"]})
        member.merge(web, {"metadata": {"labels": {"tier": "front", "local": None}}})
    assert findings - FAILURES == {("Drifted", "member1", "settings"), ("Drifted", "member1", "web")}


def test_check_mode_lists_a_takeover_even_while_karmada_holds_its_lease(karmada, tmp_path):
    task = {"flotilla.kube.hub": {"takeover": True, "allow_changes": True}}
    with present(karmada.server, lease("karmada-scheduler", time.time())), no_writes(karmada):
        tasks = [task | {"check_mode": True}, task, {"flotilla.kube.hub": {}}]
        dry_run, real, plain = run = run_tasks(tasks, tmp_path, "--diff", "-vvvv", hub=karmada.kubeconfig)
    assert "delete APIService v1alpha1.cluster.karmada.io on hub" in dry_run["changes"]
    assert "adopt 1 Job object on member1" in dry_run["changes"]
    assert all(result["failed"] and "karmada-7 holds" in result["msg"] for result in (dry_run, real))
    assert not real["changed"]
    assert "takeover: true" in plain["msg"]
    token = karmada.server.get(ref("v1", "Secret", "member1", "karmada-cluster"))["data"]["token"]
    assert not any(text in run.output for text in (karmada["member1"].url, token, base64.b64decode(token).decode()))
    shown = (yaml.safe_load(diff.get("after", "")) or {} for diff in dry_run["diff"])
    saved = [each["data"] for each in shown if each.get("kind") == "Secret"]
    assert saved == [{"cluster": "********"}] * 2


def refusal(karmada, **options):
    with pytest.raises(FlotillaError) as error:
        asyncio.run(take_over(karmada, **options))
    assert karmada.server.get(ref("v1", "ConfigMap", "flotilla-takeover", "karmada-system")) is None
    return str(error.value)


def test_a_lease_that_is_renewed_by_a_slow_clock_stops_a_takeover(karmada):
    def renew():
        karmada.server.merge(agent, {"spec": {"renewTime": format_micro_time(time.time() - 3600)}})

    with present(karmada.server, lease("edge", 0, "karmada-cluster")) as agent, in_background(renew):
        assert "holds the Lease karmada-cluster/edge" in refusal(karmada, watch_seconds=1)


def test_a_controller_that_holds_no_lease_stops_a_takeover(karmada):
    rebalancers = ("apps.karmada.io/v1alpha1", "WorkloadRebalancer")

    def answer():
        for unanswered in (each for each in karmada.server.list(*rebalancers) if "status" not in each):
            karmada.server.merge(unanswered, {"status": {"observedGeneration": 1}}, "status")

    with in_background(answer):
        assert "controller manager has just answered" in refusal(karmada, watch_seconds=1)
    assert karmada.server.list(*rebalancers) == []


def test_a_field_that_our_schema_would_prune_stops_a_takeover(karmada):
    novel = policy(config_map(karmada.namespace, "none"), on("member1"), "novel", futureField=True)
    with present(karmada.server, novel):
        assert "spec.futureField" in refusal(karmada)


def test_a_change_that_the_first_run_would_make_stops_a_takeover(karmada):
    rule = {"overriders": {"labelsOverrider": [{"operator": "add", "value": {"late": "true"}}]}}
    late = ref(POLICY_API, "OverridePolicy", "late", karmada.namespace) | {"spec": {"overrideRules": [rule]}}
    with present(karmada.server, late):
        assert f"update Deployment {karmada.namespace}/web on member1: metadata.labels.late" in refusal(karmada)


def test_a_member_that_cannot_be_reached_stops_a_takeover(karmada):
    secret = karmada.server.get(ref("v1", "Secret", "member2", "karmada-cluster"))
    karmada.server.merge(secret, {"data": {"token": "d3Jvbmc="}})
    try:
        assert "member2" in refusal(karmada, allow_changes=True).partition("must reach every member")[2]
    finally:
        karmada.server.merge(secret, {"data": secret["data"]})


def test_a_stale_status_a_stuck_failover_and_what_an_outage_left_are_found(karmada):
    karmada.play_back_failures()
    with no_writes(karmada):
        result = audit(karmada, recheck_after=0)
    assert found(karmada, result) == FAILURES
    by_name = {finding["object"]["name"]: finding for finding in result["findings"]}
    assert by_name["report"]["differences"] == [{"path": "status.phase", "expected": "Ready", "actual": "Scaling"}]
    assert "in the process of eviction" in by_name["release"]["message"]
