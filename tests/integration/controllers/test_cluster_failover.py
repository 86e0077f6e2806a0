"""What becomes of workloads when a member cannot be reached, and when it is back."""

from __future__ import annotations

from support.api import ref
from support.examples import POLICY_API, condition, config_map, deployment, on, policy, weighted
from support.placements import NOT_READY, in_turn, job, mounting, shares, told, tolerating, uids
from support.playbooks import run_tasks

GRACEFULLY = {"cluster": {"purgeMode": "Gracefully"}}


def taints(hub, name):
    return {(taint["key"], taint["effect"]) for taint in hub.cluster(name)["spec"].get("taints", ())}


def entry(hub, template, cluster):
    entries = hub.binding(template)["status"].get("aggregatedStatus", ())
    return next((found for found in entries if found["clusterName"] == cluster), {})


def test_a_member_that_is_down_is_tainted_and_unknown_and_keeps_its_share(hub, namespace, eventually):
    web = deployment(namespace)
    hub.apply(policy(web, weighted(member1=1, member2=1)), web)
    eventually(lambda: hub.is_healthy(web), "it is healthy")
    before = uids(hub, web)

    with hub.outage("member1"):
        eventually(
            lambda: taints(hub, "member1") and entry(hub, web, "member1")["health"] == "Unknown", "it is noticed"
        )
        assert taints(hub, "member1") == {(NOT_READY, "NoSchedule"), (NOT_READY, "NoExecute")}
        assert entry(hub, web, "member1")["flotilla"]["lastSeenTime"]
        assert hub.server.get(web)["status"]["readyReplicas"] == 1
        assert told(hub, web, "Healthy")["status"] == "Unknown"
        assert shares(hub, web) == {"member1": 1, "member2": 1}

    eventually(lambda: hub.is_healthy(web) and not taints(hub, "member1"), "it is back")
    assert uids(hub, web) == before


def test_a_workload_fails_over_with_its_dependencies_and_the_old_copy_goes_on_recovery(hub, namespace, eventually):
    settings = config_map(namespace)
    web = deployment(namespace, replicas=1, volumes=mounting(settings))
    hub.apply(policy(web, in_turn("member1", "member2"), failover=GRACEFULLY, propagateDeps=True), settings, web)
    eventually(lambda: hub.is_healthy(web), "it is healthy")

    with hub.outage("member1"):
        eventually(lambda: "may still be running" in told(hub, web, "CleanedUp").get("message", ""), "it has moved")
        assert (shares(hub, web), hub.is_healthy(web)) == ({"member2": 1}, True)
        assert hub.server.get(web)["status"]["readyReplicas"] == 1
        assert set(hub.copies(web)) == set(hub.copies(settings)) == {"member1", "member2"}

    eventually(lambda: set(hub.copies(web)) == set(hub.copies(settings)) == {"member2"}, "the old copies go")
    assert not told(hub, web, "CleanedUp")


def test_a_wait_succeeds_after_a_failover_while_the_member_is_still_down(hub, namespace, tmp_path):
    settings = config_map(namespace)
    web = deployment(namespace, replicas=1, volumes=mounting(settings))
    objects = [policy(web, in_turn("member1", "member2"), failover=GRACEFULLY, propagateDeps=True), settings, web]
    hub.apply(*objects)
    hub.converge()
    task = {"definition": objects, "wait": True, "wait_timeout": 90, "failure_threshold": 0, "probe_interval": 1}
    with hub.outage("member1"):
        run_tasks([{"flotilla.kube.workload": task}], tmp_path, hub=hub.kubeconfig).succeeded()
    assert shares(hub, web) == {"member2": 1}


def test_when_the_backup_fails_too_the_workload_returns_to_the_primary(hub, namespace, live):
    settings = config_map(namespace)
    hub.apply(policy(settings, in_turn("member1", "member2") | tolerating(1)), settings)
    live(lambda: hub.copies(settings), "it is placed")

    for down, other in [("member1", "member2"), ("member2", "member1")]:
        with hub.outage(down):
            live(lambda other=other: hub[other].get(settings), f"it moves to {other}")
        live(lambda other=other: set(hub.works(settings)) == {other}, f"it leaves {down}")
        assert set(hub.copies(settings)) == {other}


def test_a_toleration_counts_across_short_runs_but_evicts_only_a_member_that_is_still_down(hub, namespace):
    settings = config_map(namespace)
    # A policy's taint must be as careful as the built-in one.
    down = {"conditionType": "Ready", "operator": "NotIn", "statusValues": ["True"]}
    tainting = ref(POLICY_API, "ClusterTaintPolicy", namespace) | {
        "spec": {
            "targetClusters": {"clusterNames": ["member1"]},
            "addOnConditions": [down],
            "removeOnConditions": [down | {"operator": "In"}],
            "taints": [{"key": "example.com/down", "effect": "NoExecute"}],
        }
    }
    hub.apply(tainting, policy(settings, in_turn("member1", "member2") | tolerating(300, key="")), settings)
    hub.converge()

    with hub.outage("member1"):
        timers = [pending.message for pending in hub.converge().pending if pending.reason == "Timer"]
        assert any(message.startswith("its eviction from member1 is due at 20") for message in timers)
    assert ("example.com/down", "NoExecute") in taints(hub, "member1")
    hub.clock.skip(400)
    hub.converge(failure_threshold=1)
    assert (set(hub.copies(settings)), taints(hub, "member1")) == ({"member1"}, set())

    with hub.outage("member1"):
        hub.converge()
        assert set(shares(hub, settings)) == {"member1"}
        hub.clock.skip(400)
        hub.converge()
    assert hub["member2"].get(settings)


def test_what_has_nowhere_to_go_or_has_finished_is_not_evicted(hub, namespace, live):
    pinned, everywhere, done = config_map(namespace, "pinned"), config_map(namespace, "everywhere"), job(namespace)
    hub.apply(
        policy(pinned, on("member1"), "pinned", failover=GRACEFULLY),
        policy(everywhere, on("member1", "member2"), "everywhere", failover=GRACEFULLY),
        policy(done, in_turn("member1", "member2"), "done", failover=GRACEFULLY),
        *(pinned, everywhere, done),
    )
    live(lambda: condition(hub.server.get(done), "Complete"), "the Job completes")
    before = uids(hub, pinned, everywhere, done)

    with hub.outage("member1"):
        live(lambda: told(hub, pinned, "FailoverBlocked") and told(hub, everywhere, "FailoverBlocked"), "both say why")
        assert told(hub, pinned, "FailoverBlocked")["reason"] == "NoDestination"
        assert condition(hub.server.get(done), "Complete")["status"] == "True"
    live(lambda: hub.is_ready("member1") and not told(hub, pinned, "FailoverBlocked"), "it is back")
    assert uids(hub, pinned, everywhere, done) == before


def test_nothing_is_evicted_while_most_members_look_down(hub, namespace, eventually):
    settings = config_map(namespace)
    hub.apply(policy(settings, in_turn("member1", "member3"), failover=GRACEFULLY), settings)
    eventually(lambda: hub.copies(settings), "it is placed")

    with hub.outage("member2", "member1"):
        eventually(lambda: told(hub, settings, "FailoverBlocked").get("reason") == "MostMembersDown", "it is held")
        assert set(hub.copies(settings)) == {"member1"}
        hub.proxies["member2"].resume()
        eventually(lambda: hub["member3"].get(settings), "it moves when most members are up again")


def test_under_direct_purging_a_job_never_runs_in_two_places(hub, namespace, eventually):
    running = job(namespace, pod_annotations={"sandbox.flotilla.kube/phase": "Running"})
    hub.apply(policy(running, in_turn("member1", "member2"), failover={"cluster": {"purgeMode": "Directly"}}), running)
    eventually(lambda: hub["member1"].list("v1", "Pod", namespace), "it runs")

    with hub.outage("member1"):
        eventually(
            lambda: "may still be running" in told(hub, running, "CleanedUp").get("message", ""), "it is evicted"
        )
        assert "waits until the old copy on member1 is gone" in told(hub, running, "FullyApplied")["message"]
        assert set(hub.copies(running)) == {"member1"}

    def has_moved():
        started = hub["member2"].get(running)
        assert not (started and hub["member1"].list("v1", "Pod", namespace))
        return started

    eventually(has_moved, "it starts once the old pods are gone")
