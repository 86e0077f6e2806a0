"""The examples of docs/on-call.md, and how much a task prints."""

from __future__ import annotations

import json
import re

import pytest
from support.api import ref
from support.edits import APP, changed
from support.examples import NEVER_READY, config_map, deployment, on, policy
from support.guides import section, yaml_in
from support.placements import job
from support.playbooks import run_tasks
from support.pods import afflict, waiting

PAGE = "on-call.md"
PULL = "ImagePullBackOff: container app cannot pull web:2: ErrImagePull: not found"


def here(text, namespace):
    text = text.replace("ams-1", "member1").replace("fra-1", "member2")
    return re.sub(r'(?<="namespace": ")shop|shop(?=/)', namespace, text)


def example(heading, namespace, **options):
    first, *rest = json.loads(here(json.dumps(yaml_in(PAGE, heading)[0]), namespace))
    module = next(iter(first))
    return [first | {module: (first[module] or {}) | options}, *rest]


def shown(heading, language, namespace):
    return here(re.search(f"```{language}\n(.*?)\n```", section(PAGE, heading), re.DOTALL)[1], namespace)


def without_particulars(text):
    return re.sub(r"after \d+ s|such as \S+|since \S+Z", "", text)


@pytest.mark.slow
def test_the_cause_is_in_a_failed_wait_the_info_and_the_audit_and_the_fix_is_one_entry(hub, namespace, tmp_path):
    def play(*tasks):
        return run_tasks(tasks, tmp_path, hub=hub.kubeconfig)

    web = deployment(namespace, image="web:2", pod_annotations=NEVER_READY)
    others = [config_map(namespace, f"settings-{number}") for number in range(19)]
    (tmp_path / "shop.yml").write_text(json.dumps([web, *others]))
    play(*example("A failed task", namespace, wait=False)).succeeded()
    for name in ("member1", "member2"):
        pods = afflict(hub[name], namespace, "web", waiting("ErrImagePull", "not found"), count=2)

    run = play(
        *example("When the hub may be wrong", namespace),
        *example("A failed task", namespace, wait_timeout=8),
        *example("What is unhealthy", namespace),
    )
    audit, audit_shown, failed, info, info_shown = run
    print(run.output)
    assert PULL in audit["grid"]["workloads"][0]["clusters"]["member1"]["health_reason"]
    assert without_particulars(failed["msg"]) == without_particulars(shown("A failed task", "text", namespace))
    assert len(json.dumps(failed)) < 10_000
    assert (failed["workloads"][0]["template"]["name"], failed["workload_count"]) == ("web", 20)
    assert re.search(
        rf"20 workloads, 19 healthy;.* pending: Deployment {namespace}/web on member1, member2", run.output
    )
    for printed in (audit_shown, info_shown):
        assert [PULL in str(item["msg"]) for item in printed["results"]] == [True]
    [cause] = info["workloads"][-1]["clusters"]["member2"]["causes"]
    assert (cause["reason"], cause["pods"], cause["pod"]) == ("ImagePullBackOff", 2, pods[0])

    (tmp_path / "shop.yml").write_text(json.dumps([changed(web, {f"{APP}.image": "web:1"}), *others]))
    assert (
        f"***\n{shown('Before a fix', 'diff', namespace)}\n\nchanged"
        in play(*example("Before a fix", namespace)).output
    )


@pytest.mark.slow
def test_a_quota_a_missing_node_and_a_failed_job_are_named_also_by_a_rollout(hub, namespace, tmp_path):
    def wait_for(*objects, seconds=60, **options):
        defaults = {"namespace": namespace, "placement": {"clusters": ["member1"]}, "wait": True}
        return {"flotilla.kube.workload": defaults | {"definition": objects, "wait_timeout": seconds} | options}

    full = hub["member2"]
    full.create_namespace(namespace)
    quota = full.create(ref("v1", "ResourceQuota", "none", namespace) | {"spec": {"hard": {"pods": "0"}}})
    full.merge(quota, {"status": {"hard": {"pods": "0"}, "used": {"pods": "0"}}}, "status")
    db = deployment(namespace, "db", replicas=1) | {"kind": "StatefulSet"}
    refused = [db, deployment(namespace, "api", replicas=1), job(namespace, "report")]
    lost = deployment(namespace, replicas=1, nodeSelector={"no": "node"})
    stages = {"stages": [{"name": "canary", "clusters": {"clusterNames": ["member1"]}}]}
    hub.apply(policy(lost, on("member1"), flotilla={"rollout": stages}), deployment(namespace, replicas=1))
    hub.converge_until(lambda: hub.is_healthy(lost), "the first revision runs")
    hub.apply(lost)
    crashing = job(namespace, pod_annotations={"sandbox.flotilla.kube/phase": "Failed"}, backoffLimit=0)

    run = run_tasks(
        [
            wait_for(*refused, seconds=9, placement={"clusters": ["member2"]}),
            {"flotilla.kube.rollout_info": {"namespace": namespace, "name": "web"}},
            wait_for(crashing),
        ],
        tmp_path,
        hub=hub.kubeconfig,
    )
    over_quota, rollout, crashed = run
    print(run.output)
    [cause] = over_quota["msg"].partition("Causes:\n")[2].splitlines()
    assert cause.startswith("- FailedCreate: pods cannot be created: exceeded quota: none")
    assert all(f"{namespace}/{name}" in cause for name in ("db", "api", "report"))
    assert "Unschedulable" in rollout["message"] and "node affinity/selector" in rollout["message"]
    assert "Error: container" in crashed["msg"] and "exited with code 1" in crashed["msg"]
    assert "wait_timeout" not in crashed["msg"]


@pytest.mark.slow
def test_a_one_label_upgrade_of_twenty_objects_on_three_members_prints_under_200_lines(hub, namespace, tmp_path):
    def release(version, **flags):
        label = {"metadata.labels": {"version": version}}
        in_pods = label | {"spec.template.metadata.labels.version": version}
        objects = [changed(deployment(namespace, f"web-{number}", 0), in_pods) for number in range(10)]
        objects += [changed(config_map(namespace, f"web-{number}"), label) for number in range(10)]
        options = {"name": "shop", "namespace": namespace, "placement": {"clusters": list(hub.members)}}
        return {"flotilla.kube.workload": options | {"definition": objects}, **flags}

    run = run_tasks([release("1"), release("2", diff=True, name="upgrade")], tmp_path, hub=hub.kubeconfig).succeeded()
    lines = run.output.partition("TASK [upgrade]")[2].partition("PLAY RECAP")[0].splitlines()
    print("\n".join(lines), len(lines))
    assert run[1]["change_count"] == 60 and len(lines) < 200
