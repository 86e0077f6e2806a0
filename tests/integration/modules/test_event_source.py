"""The event source `flotilla.kube.events`: by itself, and through ansible-rulebook."""

from __future__ import annotations

import asyncio
import json

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import FlotillaError
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.info.events import stream
from support.api import Api, ref
from support.applications import Tasks
from support.examples import NEVER_READY, config_map, deployment, on, policy
from support.placements import in_turn
from support.proxy import Proxy
from support.rulebooks import Source, java_home, running_rulebook, source_main
from support.waiting import until

MEMBERS = ["member1", "member2", "member3"]
STAGES = [
    {"name": "canary", "clusters": {"clusterNames": ["member2"]}},
    {"name": "rest", "clusters": {"clusterNames": ["member3"]}, "approval": "Manual"},
]


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(stream, "GRACE_SECONDS", 0)


def leave_residual(hub, member):
    obj = config_map(hub.namespace, "left")
    obj["metadata"] |= {
        "labels": {"flotilla.kube/hub": hub.id},
        "annotations": {"flotilla.kube/owner": f"{hub.id}/lost"},
    }
    hub[member].create_namespace(hub.namespace)
    return hub[member].apply(obj, "flotilla")


def set_ready(hub, name, status, minute):
    ready = {"type": "Ready", "status": status, "reason": "Test", "message": ""}
    ready["lastTransitionTime"] = f"2100-01-01T00:{minute:02}:00Z"
    hub.real.merge(hub.cluster(name), {"status": {"conditions": [ready]}}, subresource="status")


def told(events):
    return [(event["type"], event["cluster"]) for event in events]


def test_it_outlasts_a_hub_outage_and_a_stuck_reader_and_repeats_nothing(hub, monkeypatch):
    hub.converge()
    conditions = {name: hub.cluster(name)["status"]["conditions"] for name in MEMBERS}
    try:
        with Proxy(hub.real) as proxy, Source(kubeconfig=proxy.kubeconfig()) as source:
            source.wait_for("Synced")
            assert told(source.events) == [*(("ClusterReady", name) for name in MEMBERS), ("Synced", "")]
            assert all(event["initial"] for event in source.events)
            source.events.clear()

            proxy.refuse()
            source.wait_for("HubUnreadable")
            set_ready(hub, "member1", "False", 1)
            set_ready(hub, "member2", "False", 1)
            set_ready(hub, "member2", "True", 2)
            proxy.resume()
            source.wait_for("HubRecovered")
            meanwhile = [("ClusterNotReady", "member1"), ("ClusterRecovered", "member2")]
            assert told(source.events) == [("HubUnreadable", ""), *meanwhile, ("HubRecovered", "")]
            assert not any(event["initial"] for event in source.events)
            source.events.clear()

            monkeypatch.setattr(stream, "MAX_BACKLOG", 1)
            source.flowing.clear()
            for minute in range(3, 10):
                set_ready(hub, "member1", str(minute % 2 == 1), minute)
            source.flowing.set()
            assert source.wait_for("ClusterRecovered", since="2100-01-01T00:09:00Z") == source.events[-1]
    finally:
        for name, original in conditions.items():
            hub.real.merge(hub.cluster(name), {"status": {"conditions": original}}, subresource="status")


async def test_wrong_settings_end_it_with_the_cause_and_no_token(fleet):
    token, main = "a-wrong-token", source_main()
    for arguments, cause in (({"api_key": token}, "401"), ({"namspace": "shop"}, "Unsupported parameters")):
        with pytest.raises(FlotillaError, match=cause) as caught:
            await main(asyncio.Queue(), {"kubeconfig": fleet.hub.kubeconfig} | arguments)
        assert token not in str(caught.value)


@pytest.mark.slow
def test_it_tells_of_a_failover_a_residual_and_rollouts(hub, namespace, tmp_path):
    web, password = deployment(namespace, replicas=1), "correct-horse"
    secret = ref("v1", "Secret", "db", namespace) | {"stringData": {"password": password}}
    api = deployment(namespace, "api", 1)
    staged = {"rollout": {"stages": STAGES, "progressDeadlineSeconds": 1}}
    tasks, placement = Tasks(hub, tmp_path), {"clusters": MEMBERS[1:], "rollout": {"stages": STAGES}}
    hub.apply(policy([web, secret], in_turn("member1", "member2"), failover={"cluster": {"purgeMode": "Gracefully"}}))
    hub.apply(web, secret, policy(api, on(*MEMBERS[1:]), "staged", flotilla=staged), api)
    residual = leave_residual(hub, "member1")

    with Source(kubeconfig=hub.kubeconfig) as source:
        with hub.reconciler():
            until(lambda: hub.is_healthy(web) and hub.is_healthy(api), "both are healthy")
            with hub.outage("member1"):
                source.wait_for("ClusterNotReady", cluster="member1")
                source.wait_for("Evicted", kind="Secret")
                evicted = source.wait_for("Evicted", cluster="member1", kind="Deployment", name="web", initial=False)
                assert evicted["targets"] == ["member2"]
            source.wait_for("ClusterRecovered", cluster="member1")
            source.wait_for("EvictionEnded", name="web")
            source.wait_for("Residual", cluster="member1", kind="ConfigMap", namespace=namespace, name="left")

            hub.apply(deployment(namespace, "api", 1, image="bad", pod_annotations=NEVER_READY))
            assert "member2" in source.wait_for("RolloutFailed", name="api", reason="Halted", revision=2)["message"]
            first, second = (deployment(namespace, "cart", 1, image=image) for image in ("1", "2"))
            tasks.run(
                tasks.release(first, placement=placement), tasks.release(second, placement=placement, wait=False)
            ).succeeded()
            waiting = source.wait_for("RolloutWaiting", kind="Application", name="shop", reason="AwaitingApproval")
            assert (waiting["revision"], waiting["message"]) == (2, "stage rest waits for approval")

        with Source(kubeconfig=hub.kubeconfig, namespace=namespace) as late:
            late.wait_for("Synced")
        standing = {(event["type"], event["name"]) for event in late.events if event["kind"] not in ("", "Cluster")}
        assert standing == {("Residual", "left"), ("RolloutFailed", "api"), ("RolloutWaiting", "shop")}

        hub["member1"].delete(residual)
        hub.converge()
        source.wait_for("ResidualResolved", name="left")

    once = ("ClusterNotReady", "ClusterRecovered", "Residual", "RolloutFailed", "RolloutWaiting")
    assert [len(source.matching(each)) for each in once] == [1] * len(once), source.events
    assert [each for each in (password, Api(hub.kubeconfig).token) if each in json.dumps(source.events)] == []


@pytest.mark.slow
def test_the_example_rulebook_audits_a_member_when_it_recovers(hub, tmp_path):
    if java_home() is None:
        pytest.skip("ansible-rulebook needs Java 17")
    leave_residual(hub, "member1")
    with running_rulebook("flotilla.kube.audit_on_recovery", tmp_path, K8S_AUTH_KUBECONFIG=hub.kubeconfig) as output:
        until(lambda: "Synced" in output(), output, seconds=120)
        with hub.outage("member1"):
            hub.converge()
        until(lambda: "ClusterNotReady" in output(), output)
        assert "PLAY" not in output()
        hub.converge()
        until(lambda: "PLAY RECAP" in output(), output, seconds=120)
        text = output()

    assert "Members read: 1 of 1" in text and f"Residual: ConfigMap {hub.namespace}/left on member1" in text, text
    assert "failed=0" in text and Api(hub.kubeconfig).token not in text
