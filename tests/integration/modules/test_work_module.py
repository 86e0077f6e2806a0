"""The module `work`, through ansible-playbook on the shared fleet."""

from __future__ import annotations

import base64
import json

from support.api import ref
from support.examples import NEVER_READY, config_map, deployment, on, policy
from support.placements import job
from support.playbooks import run_tasks

MARKER = "hunter2-marker"


def work(*manifests, check_mode=False, **options):
    given = {"manifests": list(manifests)} if manifests else {}
    defaults = {"cluster": "member1", "name": "by-hand", "wait_timeout": 60}
    return {"flotilla.kube.work": {**defaults, **given, **options}, "check_mode": check_mode}


def stored(hub):
    return hub.server.get(ref("work.karmada.io/v1alpha1", "Work", "by-hand", "karmada-es-member1"))


def test_a_work_is_applied_edited_and_removed_and_no_secret_shows(hub, tmp_path):
    web, settings = deployment(hub.namespace), config_map(hub.namespace)
    login = ref("v1", "Secret", "login", hub.namespace) | {"stringData": {"password": MARKER}}
    whole = work(web, settings, login, wait=True)
    others = hub["member2"].record()

    tasks = [work(web, check_mode=True), whole, whole, work(web, login, wait=True)]
    run = run_tasks(tasks, tmp_path, "-vvvv", "--diff", hub=hub.kubeconfig).succeeded()

    assert [result["changed"] for result in run] == [True, True, False, True]
    assert run[1]["hub_changes"] == ["create Work karmada-es-member1/by-hand on hub"]
    assert hub.copies(web)["member1"]["status"]["readyReplicas"] == 2 and not hub.copies(settings)
    assert base64.b64decode(hub.copies(login)["member1"]["data"]["password"]).decode() == MARKER
    shown = run.output + json.dumps(run.results)
    assert MARKER not in shown and base64.b64encode(MARKER[:12].encode()).decode() not in shown
    assert others.requests(user="engine") == []

    gone, again = run_tasks([work(state="absent", wait=True)] * 2, tmp_path, hub=hub.kubeconfig).succeeded()
    assert (gone["changed"], again["changed"]) == (True, False)
    assert not (stored(hub) or hub.copies(web) or hub.copies(login))


def test_bad_input_is_refused_before_anything_is_written(hub, tmp_path):
    settings = config_map(hub.namespace)
    hub.apply(settings, policy(settings, on("member1")))
    hub.converge()
    bound = hub.works(settings)["member1"]["metadata"]["name"]
    refusals = {
        "no member is named membr1": work(settings, cluster="membr1"),
        "belongs to a binding": work(name=bound, state="absent"),
        "dta: unknown field": work(config_map(hub.namespace, "other") | {"dta": {}}),
        "metadata.namespace: is required": work(config_map(None)),
        "member1 does not serve it": work(ref("example.com/v1", "Gadget", "a")),
        "no Kubernetes object": work(manifests=[]),
    }

    recording = hub.server.record()
    run = run_tasks(refusals.values(), tmp_path, hub=hub.kubeconfig)

    for expected, result in zip(refusals, run, strict=True):
        assert result["failed"] and expected in result["msg"]
    assert recording.writes() == []


def test_suspension_adoption_ill_health_and_preservation(hub, tmp_path):
    stuck = deployment(hub.namespace, pod_annotations=NEVER_READY)
    hub["member1"].create_namespace(hub.namespace)
    hub["member1"].create(stuck)

    suspended, conflicting, unhealthy, released, with_ttl = run_tasks(
        [
            work(stuck, suspend=True),
            work(stuck),
            work(stuck, conflict_resolution="overwrite", wait=True, wait_timeout=4),
            work(state="absent", preserve_on_deletion=True, wait=True),
            work(job(hub.namespace, ttlSecondsAfterFinished=0), check_mode=True),
        ],
        tmp_path,
        hub=hub.kubeconfig,
    )

    assert "suspended" in suspended["pending"][0]["message"]
    assert not conflicting["failed"] and "this hub did not make it" in conflicting["pending"][0]["message"]
    assert unhealthy["failed"] and "0 of 2 replicas are available" in unhealthy["msg"]
    assert "batch: a standalone Work sends no ttlSecondsAfterFinished" in with_ttl["warnings"][0]
    assert not released["failed"] and stored(hub) is None
    assert "flotilla.kube/hub" not in hub.copies(stuck)["member1"]["metadata"]["labels"]


def test_a_work_for_an_unreachable_member_is_stored_and_a_reconciler_delivers_it(hub, tmp_path):
    settings = config_map(hub.namespace)
    with hub.outage("member1"):
        run = run_tasks([work(settings, failure_threshold=0)], tmp_path, hub=hub.kubeconfig).succeeded()
    assert "could not be checked on member1" in run.output
    assert [entry["reason"] for entry in run[0]["pending"]] == ["ClusterNotReady", "NotApplied"]

    with hub.reconciler() as reconciler:
        reconciler.settle()
        (watched,) = run_tasks([work(settings, wait=True)], tmp_path, hub=hub.kubeconfig).succeeded()
    assert watched["lease_holder"] and not watched["changed"]
    assert set(hub.copies(settings)) == {"member1"}
