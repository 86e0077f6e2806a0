"""The service as a process: its probes, metrics, log and Events, a hub that is down, and its end."""

from __future__ import annotations

import base64
import json
import subprocess
from pathlib import Path

import pytest
from support.api import ref
from support.examples import config_map, deployment, on, policy
from support.fleet import MEMBERS
from support.proxy import Proxy
from support.services import COMMAND, Service, holder_of, isolated_environment
from support.waiting import until

MARKER = "marker-5ecret-7f3a"
LEASES = ["flotilla-hub", *(f"flotilla-member-{name}" for name in MEMBERS)]


def events(hub, namespace, name=None):
    found = hub.server.list("v1", "Event", namespace)
    return [event for event in found if name in (None, event["involvedObject"]["name"])]


def reasons(hub, namespace, name=None):
    return sorted(event["reason"] for event in events(hub, namespace, name))


def test_it_outlives_a_hub_that_is_down_reports_its_state_and_keeps_secrets(hub, namespace, tmp_path):
    settings = config_map(namespace)
    secret = ref("v1", "Secret", "key", namespace) | {"stringData": {"key": MARKER}}
    hub["member1"].create_namespace(namespace)
    hub["member1"].apply(secret | {"stringData": {"key": "theirs"}})
    hub.apply(policy([settings, secret], on("member1")), settings, secret)

    with Proxy(hub.server) as proxy:
        kubeconfig = tmp_path / "hub.kubeconfig"
        kubeconfig.write_text(json.dumps(proxy.kubeconfig()))
        proxy.refuse()
        # An import of ansible would fail.
        (tmp_path / "ansible.py").write_text("raise ImportError")
        path = f"{tmp_path}:{isolated_environment(tmp_path)['PYTHONPATH']}"
        with Service(tmp_path, environment={"K8S_AUTH_KUBECONFIG": kubeconfig, "PYTHONPATH": path}) as service:
            assert "hub:" in service.logged(level="error")["error"]
            assert (service.get("/healthz")[0], service.get("/readyz")[0]) == (200, 503)

            proxy.resume()
            wanted = {
                ("flotilla_ready",): 1,
                ("flotilla_writes_total", "applied"): 1,
                ("flotilla_leases_held", "hub"): 1,
                ("flotilla_leases_held", "member"): 3,
                ("flotilla_members", "true"): 3,
                ("flotilla_workloads", "healthy"): 1,
                ("flotilla_pending", "NotApplied"): 1,
                ("flotilla_queue_depth", "hub"): 0,
            }
            until(lambda: wanted.items() <= service.metrics().items(), service.metrics)
            assert service.get("/readyz")[0] == 200
            assert service.logged(reason="ApplyFailed")["level"] == "warning"
            work = hub.works(secret)["member1"]["metadata"]
            told = until(lambda: events(hub, work["namespace"], work["name"]), "the failure is an Event")

            proxy.refuse()
            service.logged(message="the hub cannot be read")
            assert (service.get("/healthz")[0], service.get("/readyz")[0]) == (200, 503)
            assert ("flotilla_members", "true") not in service.metrics()
            hub.apply(config_map(namespace, a="2"))
            proxy.resume()
            until(lambda: hub["member1"].get(settings)["data"] == {"a": "2"}, "it carries on")

            shown = json.dumps(told) + service.get("/metrics")[1]
            assert service.stop() == 0
    assert {holder_of(hub.server, name) for name in LEASES} == {None}
    assert service.entries[-1]["message"] == "stopped"
    logins = (
        json.loads(Path(server.engine_kubeconfig).read_text())["users"][0]["user"]["token"]
        for server in (hub.server, hub["member1"])
    )
    for hidden in (MARKER, base64.b64encode(MARKER.encode()).decode(), hub.server.token, *logins):
        assert hidden not in shown + service.output


@pytest.mark.parametrize(
    ("flags", "message"), [(["--probe-interval=0"], "must be more than 0"), ([], "no kubeconfig was found")]
)
def test_it_refuses_to_start_with_what_cannot_work(tmp_path, flags, message):
    run = subprocess.run([*COMMAND, *flags], env=isolated_environment(tmp_path), capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (2, "")
    assert message in json.loads(run.stdout)["message"]


def test_failures_evictions_and_recoveries_are_events_and_routine_work_is_not(hub, namespace):
    web, stranded = deployment(namespace), config_map(namespace)
    toleration = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}
    groups = [{"affinityName": name, "clusterNames": [name]} for name in ("member1", "member2")]
    hub.apply(policy(web, {"clusterAffinities": groups, "clusterTolerations": [toleration]}), web)
    earlier = {event["metadata"]["uid"] for event in events(hub, "default")}
    hub.converge_until(lambda: hub.is_healthy(web), "it is healthy")
    assert events(hub, namespace) == []

    hub.apply(policy(stranded, on("nowhere"), "stranded"), stranded)
    with hub.outage("member1"):
        hub.converge()
        recording = hub.server.record()
        hub.converge()
        assert recording.writes(resource="events") == []
    hub.apply(policy(stranded, on("member3"), "stranded"))
    hub.converge()

    (eviction,) = events(hub, namespace, "web-deployment")
    assert (eviction["reason"], eviction["type"]) == ("Evicted", "Warning")
    assert eviction["message"].startswith("it leaves member1 for member2")
    assert reasons(hub, namespace, "settings-configmap") == ["ScheduleFailed", "ScheduleRecovered"]
    of_member = [event for event in events(hub, "default", "member1") if event["metadata"]["uid"] not in earlier]
    assert sorted(event["reason"] for event in of_member) == ["ClusterNotReady", "ClusterRecovered"]
