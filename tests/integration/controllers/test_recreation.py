"""Changes that a member refuses as immutable, and Jobs that were meant to go."""

from __future__ import annotations

import pytest
from support.api import ref
from support.edits import APP, changed
from support.examples import deployment
from support.placements import job, uids
from support.playbooks import run_tasks
from support.waiting import until

pytestmark = pytest.mark.slow

RESELECTED = {"spec.selector.matchLabels.app": "b", "spec.template.metadata.labels.app": "b"}


@pytest.fixture
def deploy(hub, tmp_path):
    def task(*objects, check_mode=False, **options):
        options = {"definition": list(objects), "placement": {"clusters": ["member1"]}, "wait": True, **options}
        return {"flotilla.kube.workload": options | {"wait_timeout": 90}, "check_mode": check_mode}

    task.run = lambda *tasks: run_tasks(list(tasks), tmp_path, hub=hub.kubeconfig)
    return task


def actions(result):
    return {(change["object"]["kind"], change["action"]) for change in result["changes"]}


def test_only_a_valid_change_is_recreated_and_only_on_request(hub, namespace, deploy):
    web = deployment(namespace, replicas=1)
    service = ref("v1", "Service", "web", namespace) | {"spec": {"type": "NodePort", "ports": [{"port": 80}]}}
    other, headless = changed(web, RESELECTED), changed(service, {"spec": {"clusterIP": "None"}})
    deploy.run(deploy(web, service)).succeeded()
    before = uids(hub, web, service)

    refused, invalid, foreseen = deploy.run(
        deploy(other, check_mode=True),
        deploy(changed(other, {"spec.minReadySeconds": -1}), recreate=True),
        deploy(other, headless, recreate=True, check_mode=True),
    )
    assert refused["failed"] and "spec.selector: field is immutable" in refused["msg"] and "recreate" in refused["msg"]
    assert invalid["failed"] and "minReadySeconds" in invalid["msg"]
    assert (foreseen["failed"], actions(foreseen)) == (False, {("Deployment", "replace"), ("Service", "replace")})
    assert uids(hub, web, service) == before

    _done, again = deploy.run(*[deploy(other, headless, recreate=True)] * 2).succeeded()
    assert not again["changed"] and not uids(hub, web, service).items() & before.items()
    assert hub["member1"].get(web)["spec"]["selector"]["matchLabels"] == {"app": "b"}


def test_a_statefulset_keeps_its_pods_and_never_takes_its_claims_along(hub, namespace, deploy):
    member = hub["member1"]
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    plain = deployment(namespace, "plain", replicas=1) | {"kind": "StatefulSet"}
    owner = changed(
        deployment(namespace, "owner", replicas=1) | {"kind": "StatefulSet"},
        {
            "spec.volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
            "spec.persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
        },
    )
    deploy.run(deploy(owner, wait=False), deploy(plain)).succeeded()
    pod, data = ref("v1", "Pod", "plain-0", namespace), ref("v1", "PersistentVolumeClaim", "data-owner-0", namespace)
    until(lambda: member.get(data), "it has a claim")
    before = uids(hub, plain, owner, pod, data)

    kept, refused = deploy.run(
        deploy(changed(plain, {"spec.podManagementPolicy": "Parallel"}), recreate=True),
        deploy(changed(owner, RESELECTED), recreate=True),
    )
    assert not kept["failed"], kept["msg"]
    assert "would also delete PersistentVolumeClaim" in refused["msg"]
    assert [name for (_cluster, _kind, name), _uid in before.items() - uids(hub, plain, owner, pod, data).items()] == [
        "plain"
    ]


def test_a_job_with_a_ttl_is_cleaned_up_and_runs_again_only_when_it_changes(hub, namespace, deploy):
    brief, lasting = (
        job(namespace, name, ttlSecondsAfterFinished=ttl) for name, ttl in (("brief", 0), ("lasting", 3600))
    )
    [first] = deploy.run(deploy(brief, lasting)).succeeded()
    assert not first.get("warnings")
    until(lambda: not hub.copies(brief), "the member cleans it up")
    assert hub["member1"].get(lasting)["spec"]["ttlSecondsAfterFinished"] == 3600

    [again] = deploy.run(deploy(brief, lasting)).succeeded()
    assert (again["changed"], hub.copies(brief), hub.is_healthy(brief)) == (False, {}, True)

    [upgrade] = deploy.run(
        deploy(*(changed(each, {f"{APP}.image": "batch:2"}) for each in (brief, lasting)))
    ).succeeded()
    assert (upgrade["counts"]["deleted"], upgrade["counts"]["applied"]) == (1, 4)
    assert hub["member1"].get(lasting)["spec"]["template"]["spec"]["containers"][0]["image"] == "batch:2"
