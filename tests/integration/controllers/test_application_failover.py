"""A workload that stays unhealthy on a member moves, if there is a better place for it."""

from __future__ import annotations

from support.examples import NEVER_READY, config_map, deployment, policy, weighted
from support.placements import application_failover, in_turn, mounting, override, shares, told, tolerating, uids
from support.waiting import until

# Long enough for a healthy pod to start on a busy machine, since starting counts as unhealthy.
AGES = 3600


def unhealthy_on(template, cluster):
    return override(template, "/spec/template/metadata/annotations", NEVER_READY, cluster)


def tasks(hub, template):
    return hub.binding(template)["spec"].get("gracefulEvictionTasks", [])


def test_a_release_that_is_bad_everywhere_is_not_evicted_and_its_fix_is_healthy(hub, namespace, eventually):
    def release(image, **pod):
        return deployment(namespace, image=image, volumes=mounting(settings), **pod)

    settings = config_map(namespace)
    web = release("web:bad", pod_annotations=NEVER_READY)
    policy_spec = application_failover(1, purgeMode="Graciously") | {"conflictResolution": "Overwrite"}
    hub.apply(policy(web, weighted(member1=1, member2=1) | tolerating(30), **policy_spec), settings, web)
    eventually(lambda: "nowhere to go" in told(hub, web, "FailoverBlocked").get("message", ""), "it says why it stays")
    before = uids(hub, web, settings)
    assert (hub.replicas(web), tasks(hub, web)) == ({"member1": 1, "member2": 1}, [])
    assert (told(hub, web, "Scheduled")["status"], told(hub, web, "Healthy")["status"]) == ("True", "False")

    policy_spec["failover"]["application"]["decisionConditions"]["tolerationSeconds"] = AGES
    hub.apply(release("web:fixed"), policy(web, weighted(member1=1, member2=1) | tolerating(30), **policy_spec))
    eventually(lambda: hub.is_healthy(web), "the fix is healthy")
    assert (told(hub, web, "Scheduled")["status"], told(hub, web, "FailoverBlocked")) == ("True", {})
    assert uids(hub, web, settings) == before


def test_an_unhealthy_copy_is_replaced_with_its_dependencies_and_its_state(hub, namespace, eventually):
    settings = config_map(namespace)
    web = deployment(namespace, replicas=1, volumes=mounting(settings))
    state = {"rules": [{"aliasLabelName": "example.com/was", "jsonPath": "{.replicas}"}]}
    policy_spec = application_failover(1, statePreservation=state)
    hub.apply(unhealthy_on(web, "member1"), policy(web, in_turn("member1", "member2"), **policy_spec), settings, web)

    eventually(lambda: set(hub.copies(web)) == set(hub.copies(settings)) == {"member2"}, "it has moved")
    assert hub.is_healthy(web)
    assert hub["member2"].get(web)["metadata"]["labels"]["example.com/was"] == "1"
    assert tasks(hub, web) == []


def test_a_bad_release_moves_once_and_does_not_come_back(hub, namespace):
    web = deployment(namespace, replicas=1, pod_annotations=NEVER_READY)
    hub.apply(policy(web, in_turn("member1", "member2"), **application_failover(100, gracePeriodSeconds=300)), web)
    assert hub.converge().counts["evictions"] == 0

    hub.clock.skip(110)
    hub.converge()
    assert (shares(hub, web), set(hub.copies(web))) == ({"member2": 1}, {"member1", "member2"})

    hub.clock.skip(310)
    assert hub.converge().counts["evictions"] == 0
    assert hub.replicas(web) == {"member2": 1}, "the grace period is over, and the old copy is no better"
    assert told(hub, web, "FailoverBlocked")["reason"] == "NoDestination"


def test_a_copy_that_recovered_between_two_runs_is_not_evicted_on_its_old_health(hub, namespace):
    web = deployment(namespace, replicas=1, pod_annotations=NEVER_READY)
    hub.apply(policy(web, in_turn("member1", "member2"), **application_failover(100)), web)
    hub.converge_until(lambda: hub["member1"].list("v1", "Pod", namespace), "its pod starts")
    [pod] = hub["member1"].list("v1", "Pod", namespace)
    hub["member1"].merge(pod, {"metadata": {"annotations": dict.fromkeys(NEVER_READY)}})
    until(lambda: hub["member1"].get(web)["status"].get("availableReplicas"), "it recovers")

    hub.clock.skip(110)
    hub.converge()
    assert (hub.replicas(web), hub.is_healthy(web)) == ({"member1": 1}, True)


def test_the_purge_mode_says_when_the_old_copy_goes(hub, namespace, live):
    at_once, never = deployment(namespace, "at-once", 1), deployment(namespace, "never", 1)
    for web, mode in [(at_once, "Immediately"), (never, "Never")]:
        name = web["metadata"]["name"]
        unhealthy = unhealthy_on(web, "member1")
        unhealthy["metadata"]["name"] = name
        hub.apply(
            unhealthy, policy(web, in_turn("member1", "member2"), name, **application_failover(1, purgeMode=mode)), web
        )

    def have_moved():
        assert not (hub["member2"].get(at_once) and hub["member1"].get(at_once))
        return all(shares(hub, web) == {"member2": 1} and hub.is_healthy(web) for web in (at_once, never))

    live(have_moved, "both are healthy on the backup")
    assert (set(hub.copies(at_once)), set(hub.copies(never))) == ({"member2"}, {"member1", "member2"})

    released = [task | {"suppressDeletion": False} for task in tasks(hub, never)]
    hub.server.merge(hub.binding(never), {"spec": {"gracefulEvictionTasks": released}})
    live(lambda: set(hub.copies(never)) == {"member2"}, "a person lets the old copy go")
