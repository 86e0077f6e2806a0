"""Which policy governs a template, and what it makes members hold, through the engine."""

from __future__ import annotations

from support.examples import condition, config_map, deployment, on, policy, weighted
from support.placements import override, shares, told, uids
from support.waiting import until_a_later_second


def values(hub, settings):
    return {name: copy["data"]["a"] for name, copy in hub.copies(settings).items()}


def test_a_claim_stays_until_it_is_preempted_or_its_policy_goes(hub, namespace, live):
    settings = config_map(namespace)
    hub.apply(policy(settings, on("member1"), "first", by_name=False), settings)
    live(lambda: hub.copies(settings), "the first policy places it")

    hub.apply(policy(settings, on("member2"), "closer", priority=5), config_map(namespace, a="2"))
    live(lambda: "2" in values(hub, settings).values(), "an edit made after the closer policy arrives")
    assert values(hub, settings) == {"member1": "2"}

    urgent = policy(settings, on("member3"), "urgent", priority=9, preemption="Always")
    hub.apply(urgent)
    live(lambda: set(hub.copies(settings)) == {"member3"}, "it is preempted")

    hub.server.delete(urgent)
    live(lambda: set(hub.copies(settings)) == {"member2"}, "the best of the others takes it")


def test_a_lazy_policy_takes_effect_when_the_template_next_changes(hub, namespace, live):
    settings = config_map(namespace)
    hub.apply(settings)
    until_a_later_second(hub.real.get(hub.stored(settings)))
    hub.apply(policy(settings, on("member1"), activationPreference="Lazy"))
    live(lambda: told(hub, settings, "Claimed").get("reason") == "AwaitingChange", "it waits")
    assert hub.copies(settings) == {}

    hub.apply(config_map(namespace, a="2"))
    live(lambda: values(hub, settings) == {"member1": "2"}, "the edit activates the policy")

    newcomer = config_map(namespace, "newcomer")
    hub.apply(policy([settings, newcomer], on("member2"), activationPreference="Lazy"), newcomer)
    live(lambda: set(hub.copies(newcomer)) == {"member2"}, "a new template follows the changed policy")
    assert values(hub, settings) == {"member1": "2"}

    hub.apply(config_map(namespace, a="3"))
    live(lambda: values(hub, settings) == {"member2": "3"}, "the next edit moves it")


def test_nothing_is_sent_before_its_dependent_overrides_exist(hub, namespace, live):
    settings = config_map(namespace)
    on_member = hub["member1"].record()
    hub.apply(policy(settings, on("member1"), dependentOverrides=["override"]), settings)
    live(lambda: told(hub, settings, "Claimed").get("reason") == "MissingOverrides", "it waits")
    assert on_member.writes(resource="configmaps", namespace=namespace) == []

    hub.apply(override(settings, "/data/a", "overridden", "member1"))
    live(lambda: values(hub, settings) == {"member1": "overridden"}, "it is sent")


def test_a_suspended_member_keeps_its_copy_as_it_is_until_dispatching_resumes(hub, namespace, live):
    settings, both = config_map(namespace), on("member1", "member2")
    hub.apply(policy(settings, both), settings)
    live(lambda: len(hub.copies(settings)) == 2, "it is placed")

    hub.apply(policy(settings, both, suspension={"dispatchingOnClusters": {"clusterNames": ["member2"]}}))
    live(lambda: hub.works(settings)["member2"]["spec"].get("suspendDispatching"), "it is suspended")
    hub.apply(config_map(namespace, a="2"))
    live(lambda: "suspended" in told(hub, settings, "FullyApplied")["message"], "the edit is held back")
    assert values(hub, settings) == {"member1": "2", "member2": "1"}

    hub.apply(policy(settings, both))
    live(lambda: values(hub, settings) == {"member1": "2", "member2": "2"}, "it resumes")


def test_another_scheduler_chooses_the_clusters_and_the_engine_carries_that_out(hub, namespace, live):
    web = deployment(namespace, replicas=3)
    hub.apply(policy(web, on("member1"), schedulerName="theirs"), web)
    live(lambda: told(hub, web, "Scheduled").get("reason") == "OtherScheduler", "it abstains")
    assert hub.copies(web) == {}

    hub.server.merge(hub.binding(web), {"spec": {"clusters": [{"name": "member3", "replicas": 3}]}})
    live(lambda: hub.replicas(web) == {"member3": 3}, "the other's choice is applied")


def test_an_unclaimed_template_keeps_its_last_rendering_though_its_override_went_with_its_policy(
    hub, namespace, eventually
):
    web = deployment(namespace)
    rules = [override(web, "/spec/replicas", 0, "member1"), policy(web, on("member1"))]
    hub.apply(*rules, web)
    eventually(lambda: hub.replicas(web) == {"member1": 0}, "it is held at 0")
    on_member = hub["member1"].record()

    for rule in rules:
        hub.server.delete(rule)
    eventually(lambda: told(hub, web, "Claimed").get("reason") == "Unclaimed", "it is reported")
    hub.apply(deployment(namespace, image="web:2"))
    eventually(lambda: hub.binding(web)["status"]["flotilla"]["templateGeneration"] == 2, "the edit is seen")
    assert on_member.writes(resource="deployments", user="engine") == []
    assert hub.replicas(web) == {"member1": 0}


def test_an_override_comes_after_division_and_holds_only_while_it_exists(hub, namespace, live):
    web = deployment(namespace, replicas=2)
    hub.apply(policy(web, weighted(member1=1, member2=1)), web)
    live(lambda: hub.replicas(web) == {"member1": 1, "member2": 1}, "it is divided")

    late = override(web, "/spec/replicas", 0, "member2")
    hub.apply(late)
    live(lambda: hub.replicas(web) == {"member1": 1, "member2": 0}, "an override made late takes effect")
    hub.server.delete(late)
    live(lambda: hub.replicas(web) == {"member1": 1, "member2": 1}, "its effect goes with it")


def test_a_failing_override_leaves_the_last_good_object_and_says_why(hub, namespace, live):
    settings = config_map(namespace)
    hub.apply(policy(settings, on("member1", "member2")), settings)
    live(lambda: len(hub.copies(settings)) == 2, "it is placed")
    before = uids(hub, settings)

    hub.apply(override(settings, "/data/absent", "x", "member2", operator="replace"))
    live(lambda: "/data/absent" in told(hub, settings, "FullyApplied")["message"], "the path is named")
    hub.apply(config_map(namespace, a="2"))
    live(lambda: values(hub, settings)["member1"] == "2", "the other member follows the template")
    assert values(hub, settings)["member2"] == "1"

    hub.apply(override(settings, "/metadata/namespace", "default", "member2"))
    live(lambda: "/metadata/namespace" in told(hub, settings, "FullyApplied")["message"], "a new identity is refused")
    assert uids(hub, settings) == before
    assert hub["member2"].get(config_map("default")) is None


def test_a_workload_that_fits_nowhere_keeps_running_and_moves_when_a_cluster_fits(hub, namespace, live):
    web = deployment(namespace)
    hub.apply(policy(web, on("member1")), web)
    live(lambda: hub.copies(web), "it is placed")
    before = uids(hub, web)

    hub.server.merge(hub.cluster("member2"), {"spec": {"taints": [{"key": "new", "effect": "NoSchedule"}]}})
    hub.apply(policy(web, on("member2")))
    live(lambda: told(hub, web, "Scheduled")["status"] == "False", "it cannot be placed")
    counted = "0 of 3 clusters fit: 2 excluded by clusterAffinity, 1 has an untolerated taint"
    assert (told(hub, web, "Scheduled")["message"], uids(hub, web)) == (counted, before)

    hub.server.merge(hub.cluster("member2"), {"spec": {"taints": None}})
    live(lambda: hub.replicas(web) == {"member2": 2}, "it moves")


def test_a_workload_scaled_to_zero_stays_where_it_is(hub, namespace, live):
    web = deployment(namespace, replicas=2)
    hub.apply(policy(web, weighted(member1=1, member2=1)), web)
    live(lambda: len(hub.copies(web)) == 2, "it is placed")
    before = uids(hub, web)

    for total in (0, 2):
        hub.server.merge(web, {"spec": {"replicas": total}})
        wanted = dict.fromkeys(("member1", "member2"), total // 2)
        live(lambda wanted=wanted: hub.replicas(web) == wanted, f"it is scaled to {total}")
        assert (uids(hub, web), shares(hub, web)) == (before, wanted)


def test_fields_that_have_no_effect_are_named_in_warnings(hub, namespace):
    web = deployment(namespace, replicas=1)
    placement = {"replicaScheduling": {}, "spreadConstraints": [{"maxGroups": 1}]}
    secret = {"namespace": "karmada-cluster", "name": "proxy"}
    hub.apply(policy(web, placement), web)
    hub.server.merge(hub.cluster("member1"), {"spec": {"impersonatorSecretRef": secret}})
    try:
        warnings = " ".join(hub.converge().warnings)
    finally:
        hub.server.merge(hub.cluster("member1"), {"spec": {"impersonatorSecretRef": None}})
    assert all(field in warnings for field in ("spreadConstraints", "impersonatorSecretRef"))
    assert "spreadConstraints" in condition(hub.binding(web), "FieldsIgnored")["message"]
