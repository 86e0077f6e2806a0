"""A template that is deleted and made again is a new object, and a Job that has finished stays finished."""

from __future__ import annotations

import pytest
from support.api import ref
from support.examples import condition, config_map, deployment, on, policy
from support.placements import job, told, uids
from support.playbooks import run_tasks
from support.waiting import until

RUNNING = {"sandbox.flotilla.kube/phase": "Running"}


def make_again(hub, template):
    hub.server.delete(template)
    until(lambda: hub.server.get(template) is None, "the template is gone")
    hub.apply(template)


def is_complete(hub, template):
    return condition(hub.server.get(template), "Complete").get("status") == "True"


def run_to_completion(hub, batch):
    hub.apply(policy(batch, on("member1")), batch)
    hub.converge_until(lambda: is_complete(hub, batch), "it completes")


@pytest.mark.parametrize("cleaned_up", [False, True], ids=["its copy is there", "its copy is cleaned up"])
def test_a_job_that_is_made_again_is_not_complete_before_it_has_run(hub, namespace, cleaned_up):
    run_to_completion(hub, job(namespace))
    if cleaned_up:
        hub["member1"].delete(job(namespace))
    second = job(namespace, pod_annotations=RUNNING)
    make_again(hub, second)
    hub.converge()
    assert hub["member1"].get(second)["spec"]["template"]["metadata"]["annotations"] == RUNNING
    assert not is_complete(hub, second)


def test_the_same_job_runs_again_when_it_is_made_again(hub, namespace):
    batch = job(namespace)
    run_to_completion(hub, batch)
    before = uids(hub, batch)
    make_again(hub, batch)
    hub.converge_until(lambda: is_complete(hub, batch), "it completes again")
    assert uids(hub, batch) != before


@pytest.mark.parametrize("lost", ["status", "Work", "binding", "Work and binding"])
def test_a_job_that_was_cleaned_up_does_not_run_again_whichever_record_is_lost(hub, namespace, lost):
    batch = job(namespace)
    run_to_completion(hub, batch)
    hub["member1"].delete(batch)
    work = hub.works(batch)["member1"]
    if lost == "status":
        hub.server.merge(work, {"status": None}, subresource="status")
    for name, record in {"Work": work, "binding": hub.binding(batch)}.items():
        if name in lost:
            hub.force_away(record)
    hub.converge()
    assert (hub.copies(batch), hub.is_healthy(batch), is_complete(hub, batch)) == ({}, True, True)


def test_a_copy_is_changed_in_place_if_it_can_be_replaced_if_not_and_never_if_it_holds_data(hub, namespace):
    web, frozen = deployment(namespace), config_map(namespace) | {"immutable": True}
    claim = ref("v1", "PersistentVolumeClaim", "data", namespace)
    claim["spec"] = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    hub.apply(policy([web, frozen, claim], on("member1")), web, frozen, claim)
    hub.converge()
    before = uids(hub, web, frozen, claim)

    hub.force_away(hub.server.get(claim))
    claim["spec"]["accessModes"] = ["ReadWriteMany"]
    for template in (deployment(namespace, image="web:2"), frozen | {"data": {"a": "2"}}, claim):
        make_again(hub, template)
    hub.converge()

    replaced = [kind for (_cluster, kind, _name), _uid in uids(hub, web, frozen, claim).items() - before.items()]
    assert (replaced, hub["member1"].get(frozen)["data"]) == (["ConfigMap"], {"a": "2"})
    assert hub["member1"].get(web)["spec"]["template"]["spec"]["containers"][0]["image"] == "web:2"
    assert "never replaced" in told(hub, claim, "FullyApplied")["message"]


def test_a_copy_is_not_replaced_by_an_object_that_the_member_would_refuse(hub, namespace):
    settings = config_map(namespace)
    hub.apply(policy(settings, on("member1")), settings)
    hub.converge()
    copy = hub["member1"].get(settings)
    make_again(hub, settings)
    rule = {"overriders": {"plaintext": [{"path": "/data", "operator": "replace", "value": {"no spaces": "1"}}]}}
    hub.apply(
        ref("policy.karmada.io/v1alpha1", "OverridePolicy", "bad", namespace) | {"spec": {"overrideRules": [rule]}}
    )
    hub.converge()
    assert hub["member1"].get(settings) == copy
    assert [entry["health"] for entry in hub.binding(settings)["status"]["aggregatedStatus"]] == ["Unknown"]


@pytest.mark.slow
def test_check_mode_reports_an_object_that_a_member_goes_on_refusing(hub, namespace, tmp_path):
    settings = config_map(namespace)
    hub["member1"].create_namespace(namespace)
    hub["member1"].create(settings)
    task = {"flotilla.kube.workload": {"definition": settings, "placement": {"clusters": ["member1"]}}}
    _real, checked = run_tasks([task, task | {"check_mode": True}], tmp_path, hub=hub.kubeconfig).succeeded()
    assert [(entry["cluster"], entry["reason"]) for entry in checked["pending"]] == [("member1", "NotApplied")]
    assert not checked["changed"]


@pytest.mark.slow
def test_a_wait_lasts_until_a_job_has_completed(hub, namespace, tmp_path):
    def deploy(name, phase, timeout):
        batch = job(namespace, name, {"sandbox.flotilla.kube/phase": phase}, backoffLimit=0)
        options = {"definition": batch, "placement": {"clusters": ["member1"]}, "wait": True, "wait_timeout": timeout}
        return {"flotilla.kube.workload": options}

    tasks = [deploy("done", "Succeeded", 90), deploy("broken", "Failed", 90), deploy("endless", "Running", 8)]
    done, broken, endless = run_tasks(tasks, tmp_path, hub=hub.kubeconfig)
    assert (done["failed"], broken["failed"], endless["failed"]) == (False, True, True)
    assert is_complete(hub, job(namespace, "done")) and "BackoffLimitExceeded" in broken["msg"]
