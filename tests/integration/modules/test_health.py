"""The three states of health, from a member's object to a task's result."""

from __future__ import annotations

import pytest
from support.api import ref
from support.examples import NEVER_READY, condition, config_map, deployment, on, policy
from support.placements import override
from support.playbooks import run_tasks
from support.waiting import until
from support.widgets import served_widgets

ONE = {"clusters": ["member1"]}
CUSTOMIZATIONS = ("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization")


def waiting_for(*objects, placement=ONE, seconds=60):
    options = {"definition": list(objects), "placement": placement, "wait": True, "wait_timeout": seconds}
    return {"flotilla.kube.workload": options}


def hopeless(namespace, name="web", **options):
    web = deployment(namespace, name, replicas=1, pod_annotations=NEVER_READY, **options)
    web["spec"]["progressDeadlineSeconds"] = 1
    return web


@pytest.mark.slow
def test_a_final_failure_ends_waits_and_rollouts_and_every_report_says_why(hub, namespace, tmp_path):
    rollout = {"stages": [{"name": "canary", "clusters": {"clusterNames": ["member1"]}}], "onFailure": "Rollback"}
    staged = {"clusters": ["member1", "member2"], "spec": {"flotilla": {"rollout": rollout}}}
    slow, shop = deployment(namespace, "slow", pod_annotations=NEVER_READY), deployment(namespace, "shop", replicas=1)
    by_hand = {"cluster": "member1", "name": namespace, "manifests": [hopeless(namespace, "by-hand")]}

    relabelled = deployment(namespace, replicas=1)
    relabelled["spec"]["selector"]["matchLabels"] = relabelled["spec"]["template"]["metadata"]["labels"] = {"a": "b"}
    # The hub would refuse the change itself, so it reaches the member through an override.
    immutable = override(relabelled, "/spec", relabelled["spec"], "member1")

    failed, supplied, info, works, audit, mended, refused, _first, canary, work = run_tasks(
        [
            waiting_for(slow, hopeless(namespace)),
            waiting_for(hopeless(namespace), config_map(namespace, "late"), seconds=4),
            {"flotilla.kube.workload_info": {"namespace": namespace, "name": "web"}},
            {"flotilla.kube.work_info": {"namespace": namespace}},
            {"flotilla.kube.audit": {"recheck_after": 0}},
            waiting_for(deployment(namespace, replicas=1)),
            waiting_for(deployment(namespace, replicas=1), immutable),
            waiting_for(shop, placement=staged),
            waiting_for(hopeless(namespace, "shop", image="bad"), placement=staged),
            {"flotilla.kube.work": by_hand | {"wait": True, "wait_timeout": 60}},
        ],
        tmp_path,
        hub=hub.kubeconfig,
    )

    for result in (failed, canary, work):
        assert result["failed"] and "wait_timeout" not in result["msg"]
        assert "it has failed: ProgressDeadlineExceeded" in result["msg"].splitlines()[1]
    assert "slow on member1: it is progressing: 0 of 2 replicas are available" in failed["msg"]
    assert "wait_timeout" in supplied["msg"], "the ConfigMap may be what the pods lacked"
    [web] = info["workloads"]
    [cell] = (row["clusters"]["member1"] for row in audit["grid"]["workloads"] if row["object"]["name"] == "web")
    for copy in (web["clusters"]["member1"], cell):
        assert copy["health_state"] == "Failed" and copy["health_reason"].startswith("ProgressDeadlineExceeded")
    assert (web["health_state"], web["clusters"]["member1"]["health"], cell["state"]) == ("Failed", *["Unhealthy"] * 2)
    assert sorted(each["health_state"] for each in works["works"]) == ["Failed", "Healthy", "Progressing"]
    assert not mended["failed"]
    assert refused["failed"] and "immutable" in refused["msg"] and "wait_timeout" not in refused["msg"]
    assert refused["workloads"][0]["health_state"] == "Failed"
    assert "rolled back: stage canary failed" in canary["msg"]
    assert {copy["spec"]["template"]["spec"]["containers"][0]["image"] for copy in hub.copies(shop).values()} == {
        "web:1"
    }


@pytest.mark.slow
def test_argo_cds_scripts_are_stored_followed_by_a_running_reconciler_and_removed(hub, tmp_path):
    def script(place, source):
        (tmp_path / "scripts" / place).mkdir(parents=True, exist_ok=True)
        (tmp_path / "scripts" / place / "health.lua").write_text(source)

    def task(check_mode=False, **options):
        return {"flotilla.kube.health_scripts": {"src": "scripts", **options}, "check_mode": check_mode}

    def play(*tasks):
        return run_tasks(tasks, tmp_path, hub=hub.kubeconfig).succeeded()

    script("_.example.com/_", "return {status = 'Degraded', message = obj.spec.note}")
    script("other.io/Gadget", "return {status = 'Healthy'}")
    with served_widgets(hub, "member1") as widgets, hub.reconciler():
        widget = widgets.new(note="no luck")
        hub.apply(policy(widget, on("member1")), widget)
        until(lambda: hub.is_healthy(widget), "the defaults call it healthy")

        trial = {"health_scripts": "scripts", "operation": "InterpretHealth", "observed": widget}
        tried, checked, stored, again = play({"flotilla.kube.interpret": trial}, task(True), task(), task())
        assert (tried["scripted"], tried["health_state"]) == (True, "Failed")
        assert sorted(checked["changes"]) == sorted(stored["changes"]) and len(stored["changes"]) == 2
        assert (again["changed"], again["kinds"]) == (False, ["*.*.example.com", "Gadget.other.io"])
        said = "member1: it has failed: Degraded: no luck"
        until(lambda: condition(hub.binding(widget), "Healthy")["message"] == said, "the script is applied")

        script("_.example.com/_", "return {status = 'Progressing'}")
        (tmp_path / "scripts/other.io/Gadget/health.lua").unlink()
        edited, of_another_set, removed = play(task(), task(name="other", state="absent"), task(state="absent"))
        assert [change.split()[0] for change in edited["changes"]] == ["update", "delete"]
        assert removed["changed"] and not of_another_set["changed"] and not hub.server.list(*CUSTOMIZATIONS)
        until(lambda: hub.is_healthy(widget), "the defaults return")


def test_a_pending_claim_is_healthy_once_its_class_is_seen_to_wait_for_a_pod(hub, namespace):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = ref("v1", "PersistentVolumeClaim", "data", namespace) | {"spec": spec | {"storageClassName": namespace}}
    late = {"provisioner": "example.com/none", "volumeBindingMode": "WaitForFirstConsumer"}
    storage_class = ref("storage.k8s.io/v1", "StorageClass", namespace) | late
    hub.apply(policy(claim, on("member1")), claim)
    with hub.reconciler():
        until(lambda: "no provisioner" in str(hub.binding(claim)), "without its class it is progressing")
        try:
            hub["member1"].create(storage_class)
            until(lambda: hub.is_healthy(claim), "it waits for its first consumer")
        finally:
            hub["member1"].delete(storage_class)
