"""A good and a bad release through three stages, on real members."""

from __future__ import annotations

import pytest
from support.examples import NEVER_READY, deployment, on, policy
from support.placements import in_turn, shares, told
from support.playbooks import run_tasks, start_tasks
from support.waiting import until

MEMBERS = ("member1", "member2", "member3")
REVISIONS = ("flotilla.kube/v1alpha1", "WorkloadRevision")


def staged(web, deadline=600, **second):
    stages = [
        {"name": "canary", "clusters": {"clusterNames": ["member1"]}},
        {"name": "second", "clusters": {"clusterNames": ["member2"]}, **second},
    ]
    rollout = {"stages": stages, "progressDeadlineSeconds": deadline, "onFailure": "Rollback"}
    return policy(web, on(*MEMBERS), flotilla={"rollout": rollout})


def images(hub, web):
    return [copy["spec"]["template"]["spec"]["containers"][0]["image"] for copy in hub.copies(web).values()]


def phase(hub, web):
    return told(hub, web, "RolledOut").get("reason")


def test_a_good_release_goes_stage_by_stage_and_a_bad_one_is_rolled_back(hub, namespace, eventually):
    web = deployment(namespace, replicas=1, image="1")
    hub.apply(staged(web), web)
    eventually(lambda: hub.is_healthy(web), "the first release is healthy")

    hub.apply(deployment(namespace, replicas=1, image="2"))
    eventually(lambda: images(hub, web) == ["2"] * 3, "the good release is everywhere")
    eventually(lambda: phase(hub, web) == "Complete", "the rollout is complete")

    later = [hub[name].record() for name in MEMBERS[1:]]
    hub.apply(staged(web, deadline=2))
    hub.apply(deployment(namespace, replicas=1, image="bad", pod_annotations=NEVER_READY))
    eventually(lambda: phase(hub, web) == "RolledBack", "the bad release is rolled back")
    assert images(hub, web) == ["2"] * 3
    assert [recording.writes(user="engine") for recording in later] == [[], []]
    assert "member1" in told(hub, web, "RolledOut")["message"]

    hub.server.delete(web)
    eventually(lambda: hub.binding(web) is None, "the workload is gone")
    assert hub.server.list(*REVISIONS) == []


@pytest.mark.slow
def test_a_rollout_goes_on_after_the_engine_is_killed_in_the_middle(hub, namespace, tmp_path):
    web = deployment(namespace, replicas=1, image="1")
    hub.apply(staged(web, soakSeconds=1000), web)
    hub.converge()
    hub.apply(deployment(namespace, replicas=1, image="2"))
    task = {"flotilla.kube.reconcile": {"duration": 600, "probe_interval": 1}}
    with start_tasks([task], tmp_path, hub=hub.kubeconfig) as playbook:
        until(lambda: "second soaks" in told(hub, web, "RolledOut").get("message", ""), "the second stage soaks")
        playbook.process.kill()
    hub.converge()
    assert images(hub, web) == ["2", "2", "1"]

    hub.clock.skip(1000)
    hub.converge_until(lambda: phase(hub, web) == "Complete", "the rollout is complete")
    assert images(hub, web) == ["2"] * 3


@pytest.mark.slow
def test_a_bad_release_is_rolled_back_after_the_engine_is_killed_in_the_middle(hub, namespace, tmp_path):
    web = deployment(namespace, replicas=1, image="1")
    hub.apply(staged(web), web)
    hub.converge()
    hub.apply(deployment(namespace, replicas=1, image="bad", pod_annotations=NEVER_READY))
    with start_tasks([{"flotilla.kube.reconcile": {"duration": 600}}], tmp_path, hub=hub.kubeconfig) as playbook:
        until(lambda: images(hub, web)[0] == "bad", "the canary has it")
        playbook.process.kill()
    hub.converge()
    assert images(hub, web) == ["bad", "1", "1"]

    hub.clock.skip(600)
    hub.converge()
    assert (phase(hub, web), images(hub, web)) == ("RolledBack", ["1"] * 3)


def test_playbooks_approve_follow_and_roll_back(hub, namespace, tmp_path):
    web = deployment(namespace, replicas=1, image="1")

    def release(image, deadline=600, wait=True, **pod):
        definition = [staged(web, deadline, approval="Manual"), deployment(namespace, replicas=1, image=image, **pod)]
        return {"flotilla.kube.workload": {"definition": definition, "wait": wait}}

    def rollout(check_mode=False, **options):
        return {"flotilla.kube.rollout": {"namespace": namespace, "name": "web", **options}, "check_mode": check_mode}

    run = run_tasks(
        [
            release("1"),
            release("2", wait=False),
            rollout(wait=True),
            rollout(),
            {"flotilla.kube.rollout_info": {"namespace": namespace, "name": "web"}},
            rollout(operation="approve", stage="secnod"),
            rollout(check_mode=True, operation="approve", stage="second"),
            rollout(operation="approve", stage="second", wait=True),
            release("bad", deadline=2, pod_annotations=NEVER_READY),
            rollout(operation="approve", stage="second"),
            rollout(operation="rollback", revision=1, wait=True),
            rollout(operation="rollback", revision=1),
        ],
        tmp_path,
        hub=hub.kubeconfig,
    )
    _first, _second, waiting, status, info, misspelt, previewed, approved, bad, too_late, back, again = run

    assert (waiting["phase"], waiting["changed"]) == ("AwaitingApproval", False)
    assert {name: copy["revision"] for name, copy in waiting["clusters"].items()} == dict(
        zip(MEMBERS, (2, 1, 1), strict=True)
    )
    for report in (status, info):
        assert (report["phase"], report["changed"], report["warnings"]) == ("AwaitingApproval", False, [])
        assert (report["stages"], report["history"]) == (waiting["stages"], waiting["history"])
        assert "reconciler" in report["clusters"]["member1"] and not report.get("deprecations")
    assert misspelt["failed"] and "did you mean second" in misspelt["msg"].lower()
    assert previewed["changed"] and [change["cluster"] for change in previewed["changes"]] == ["member2", "member3"]
    assert (approved["changed"], approved["phase"]) == (True, "Complete")
    assert bad["failed"] and "stage canary was not healthy within 2 s" in bad["msg"]
    assert not too_late["changed"] and "so no approval counts" in run.output
    assert "rollout: Progressing. stage canary waits for member1" in run.output
    assert [entry["outcome"] for entry in back["history"]] == ["Complete", "Complete", "RolledBack"]
    assert (back["changed"], back["failed"], again["changed"], images(hub, web)) == (True, False, False, ["1"] * 3)


def test_a_rollout_that_times_out_says_why_its_stage_does_not_pass(hub, namespace, tmp_path):
    web = deployment(namespace, replicas=1, image="1")
    hub.apply(staged(web), web)
    hub.converge()
    hub.apply(deployment(namespace, replicas=1, image="bad", pod_annotations=NEVER_READY))
    hub.converge()

    task = {"flotilla.kube.rollout": {"namespace": namespace, "name": "web", "wait": True, "wait_timeout": 5}}
    (result,) = run_tasks([task], tmp_path, hub=hub.kubeconfig)

    assert result["msg"].startswith("The rollout is not done after 5 s (wait_timeout).")
    assert "the deadline of stage canary passes at " in result["msg"]
    assert f"Deployment {namespace}/web on member1: it" in result["msg"]


def test_a_workload_fails_back_once_its_primary_has_been_ready_for_long_enough(hub, namespace):
    web = deployment(namespace, replicas=1)
    policy_spec = {"failover": {"cluster": {}}, "flotilla": {"failback": {"afterSeconds": 1000}}}
    hub.apply(policy(web, in_turn("member1", "member2"), **policy_spec), web)
    hub.converge()
    with hub.outage("member1"):
        hub.converge_until(lambda: shares(hub, web) == {"member2": 1} and hub.is_healthy(web), "it fails over")
    hub.converge_until(lambda: hub.replicas(web) == {"member2": 1}, "the old copy goes")

    hub.clock.skip(1000)
    hub.converge_until(lambda: hub.replicas(web) == {"member1": 1}, "it is back, and only there")
