"""What an audit and its report say during an outage."""

from __future__ import annotations

import json

import pytest
from support.applications import Tasks
from support.auditing import of_test
from support.examples import NEVER_READY, config_map, deployment, on, policy, weighted
from support.placements import in_turn, mounting
from support.playbooks import run_tasks
from support.pods import afflict, waiting

GRACEFULLY = {"failover": {"cluster": {"purgeMode": "Gracefully"}}}
MARKUP = "<b id=x>{{ 6 * 7 }}</b>"


@pytest.mark.slow
def test_what_has_failed_over_is_told_from_what_is_in_trouble(hub, namespace, tmp_path):
    settings, front = config_map(namespace), deployment(namespace, "front", 1)
    moving = deployment(namespace, "moving", 1, volumes=mounting(settings))
    for template, placement, spec in (
        (moving, in_turn("member1", "member3"), GRACEFULLY),
        (deployment(namespace, "pinned", 1), on("member1"), GRACEFULLY),
        (deployment(namespace, "halved", 2), weighted(member1=1, member2=1), {}),
        (deployment(namespace, "copied", 1), on("member1", "member2"), GRACEFULLY),
        (deployment(namespace, "broken", 1, pod_annotations=NEVER_READY), on("member2", "member3"), {}),
        (deployment(namespace, "apart", 1), on("member2"), {}),
    ):
        hub.apply(policy(template, placement, template["metadata"]["name"], propagateDeps=True, **spec), template)
    hub.apply(settings)
    tasks, failing_over = Tasks(hub, tmp_path), {"spec": {"placement": in_turn("member1", "member2"), **GRACEFULLY}}
    tasks.run(tasks.release(front, config_map(namespace, "prices"), placement=failing_over)).succeeded()
    hub.converge()
    for name in ("member2", "member3"):
        afflict(hub[name], namespace, "broken", waiting("ErrImagePull", MARKUP))
    files = {"audit_html_report": tmp_path / "audit.html", "audit_json_report": tmp_path / "audit.json"}
    role = {"ansible.builtin.import_role": {"name": "flotilla.kube.audit"}}

    def has_moved(template):
        return len(hub.works(template)) == 2 and hub.is_healthy(template)

    with hub.outage("member1"):
        hub.converge_until(lambda: has_moved(moving) and has_moved(front), "they have failed over")
        hub.converge()
        run = run_tasks([role], tmp_path, hub=hub.kubeconfig, variables=files).succeeded()

    result, page = json.loads(files["audit_json_report"].read_text()), files["audit_html_report"].read_text()
    rows = {row["object"]["name"]: row for row in of_test(hub, result["grid"]["workloads"])}
    assert [(name, row["verdict"]) for name, row in rows.items()] == [
        ("broken", "InTrouble"),
        ("halved", "Stranded"),
        ("pinned", "Stranded"),
        ("copied", "Degraded"),
        *((name, "FailedOver") for name in ("front", "moving", "prices", "settings")),
        ("apart", "Sound"),
    ], run.output
    assert rows["moving"]["message"] == "it is healthy on member3, and has left member1, which is down"
    assert f"Stranded: Deployment {namespace}/pinned: it is only on member1, which is down" in run.output
    (shop,) = result["applications"]
    assert (shop["name"], shop["verdict"], shop["workload_count"]) == ("shop", "FailedOver", 2)
    (cause,) = result["causes"]
    assert (cause["reason"], cause["clusters"], cause["pods"]) == ("ImagePullBackOff", ["member2", "member3"], 2)
    outages = {outage["name"]: outage for outage in result["drills"]["outages"]}
    assert f"Deployment {namespace}/apart" in json.dumps(outages["member2"]["reasons"])
    for shown in (f"{namespace}/shop", "ImagePullBackOff", "NoFailover", "&lt;b id=x&gt;{{ 6 * 7 }}&lt;/b&gt;"):
        assert shown in page
    assert "<b id=x>" not in page
