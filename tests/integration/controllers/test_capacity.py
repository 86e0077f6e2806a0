"""Placement that depends on what else runs: members' real room, and other workloads."""

from __future__ import annotations

import asyncio

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from support.api import ref
from support.examples import condition, config_map, deployment, on, policy, prioritized, priority_class, weighted
from support.placements import BY_ROOM, in_turn, job, shares, told
from support.waiting import until
from support.widgets import served_widgets

SEAT = "example.com/seat"
SCALE = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}


@pytest.fixture
def seats(hub):
    """`seats(member1=3)` has a member's first Node offer a resource that no other test asks for."""

    def offer(**counts):
        for name, count in counts.items():
            offered = {SEAT: None if count is None else str(count)}
            node = hub[name].list("v1", "Node")[0]
            hub[name].merge(node, {"status": {"capacity": offered, "allocatable": offered}}, "status")

    yield offer
    offer(**dict.fromkeys(hub.members))


def seated(namespace, name, replicas=1):
    """Its pods ask for a resource that only `seats` provides."""
    workload = deployment(namespace, name, replicas)
    workload["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {SEAT: "1"}}
    return workload


def vacate(hub):
    """Pods would hold their seats into the next test, until their namespace has gone."""
    for workload in hub.server.list("apps/v1", "Deployment", hub.namespace):
        hub.server.delete(workload)
    hub.converge(confirm_deletions=True)
    until(lambda: not any(member.list("v1", "Pod", hub.namespace) for member in hub.members.values()), "pods go")


def test_each_decision_counts_against_real_capacity_from_one_short_run_to_the_next(hub, namespace, seats):
    hub.converge()
    seats(member1=4)
    hub["member1"].create_namespace(namespace)
    hub["member1"].apply(seated(namespace, "theirs"))
    until(lambda: hub["member1"].list("v1", "Pod", namespace), "an unmanaged pod takes a seat")
    workloads = [seated(namespace, f"web-{number}") for number in range(5)]
    hub.apply(policy(workloads, BY_ROOM))

    for batch in (workloads[:2], workloads[2:]):
        hub.apply(*batch)
        hub.converge()
    unplaced = [workload for workload in workloads if not shares(hub, workload)]
    assert len(unplaced) == 2
    assert all("no room for 1 replica" in told(hub, workload, "Scheduled")["message"] for workload in unplaced)

    seats(member2=2)
    hub.converge()
    assert [hub.replicas(workload) for workload in unplaced] == [{"member2": 1}] * 2
    hub["member1"].delete(seated(namespace, "theirs"))
    vacate(hub)


def test_a_short_run_does_not_place_by_the_room_that_the_last_run_saw(hub, namespace, seats):
    seats(member1=5)
    hub.converge()
    seats(member1=0, member2=5)
    web = seated(namespace, "web", 2)
    hub.apply(policy(web, BY_ROOM), web)
    hub.converge()
    assert hub.replicas(web) == {"member2": 2}
    vacate(hub)


@pytest.mark.slow
def test_a_quota_counts_as_soon_as_it_is_sent_to_a_member(hub, namespace, live):
    quota = ref("v1", "ResourceQuota", "few", namespace) | {"spec": {"hard": {"pods": "2"}}}
    web = deployment(namespace, replicas=3)
    live(lambda: "room" in hub.cluster("member1")["status"]["flotilla"], "it is measured")
    hub.apply(policy([quota, web], on("member1") | BY_ROOM), quota)
    live(lambda: hub.works(quota) and condition(hub.binding(quota), "FullyApplied").get("status") == "True", "sent")
    hub.apply(web)
    live(lambda: condition(hub.binding(web), "Scheduled"), "it is decided")
    scheduled = condition(hub.binding(web), "Scheduled")
    assert (scheduled["reason"], "ResourceQuota few" in scheduled["message"]) == ("Unschedulable", True)


@pytest.mark.slow
def test_a_workload_waits_for_its_priority_class_and_then_gets_the_room_first(hub, namespace, seats):
    seats(member1=1)
    urgent, others = seated(namespace, "urgent"), [seated(namespace, f"other-{number}") for number in range(4)]
    hub.apply(policy(urgent, BY_ROOM, "urgent", **prioritized(namespace)), urgent)
    assert [each.reason for each in hub.converge().pending] == ["MissingPriorityClass"]
    assert hub.binding(urgent) is None

    high = priority_class(namespace, 1000)
    hub.apply(policy(others, BY_ROOM), *others, high)
    hub.converge()
    assert [shares(hub, each) for each in (urgent, *others)] == [{"member1": 1}, {}, {}, {}, {}]
    assert hub.binding(urgent)["spec"]["schedulePriority"] == {"priority": 1000}
    hub.server.delete(high)
    vacate(hub)


@pytest.mark.slow
def test_replicas_that_stay_unschedulable_move_from_one_short_run_to_the_next(hub, namespace, seats):
    seats(member1=9)
    rival = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname"}
    web = seated(namespace, "web", 2)
    web["spec"]["template"]["spec"]["affinity"] = {
        "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [rival]}
    }
    hub.apply(policy(web, BY_ROOM, flotilla={"descheduling": {"afterSeconds": 1}}), web)
    hub.converge()
    assert hub.replicas(web) == {"member1": 2}

    seats(member2=1)
    hub.converge_until(lambda: hub.replicas(web) == {"member1": 1, "member2": 1}, "the pod without a node moves")
    assert hub.binding(web)["spec"]["flotilla"]["ceilings"] == {"member1": 1}
    vacate(hub)


def test_a_member_whose_nodes_scale_gets_the_pods_that_make_it_grow(hub, namespace):
    def grows_to(server, obj, seats):
        most = seats and f"cpu=64,memory=256Gi,pods=500,{SEAT}={seats}"
        server.merge(obj, {"metadata": {"annotations": {"flotilla.kube/max-capacity": most}}})

    kube_system, web = ref("v1", "Namespace", "kube-system"), seated(namespace, "web", 4)
    hub.apply(policy(web, BY_ROOM), web)
    try:
        grows_to(hub.server, hub.cluster("member1"), 1)
        hub.converge()
        assert "no room" in told(hub, web, "Scheduled")["message"]
        grows_to(hub["member2"], kube_system, 3)
        hub.converge()
        assert hub.replicas(web) == {"member1": 1, "member2": 3}
    finally:
        grows_to(hub.server, hub.cluster("member1"), None)
        grows_to(hub["member2"], kube_system, None)
    vacate(hub)
    assert "maxCapacity" not in hub.cluster("member2")["status"]["flotilla"]


def test_a_short_run_does_not_place_by_the_kinds_that_the_last_run_saw(hub, monkeypatch):
    write, held, marker = Client.write, [], config_map(hub.namespace, "marker")

    def wait_until_member1s_kinds_are_acted_on():
        until(lambda: hub.namespace in str(hub.cluster("member1")["status"]["apiEnablements"]), "member1 has the kind")
        hub.apply(policy(marker, on("member1"), "marker"), marker)
        until(lambda: hub.works(marker), "a later template is placed")

    async def write_member2s_kinds_last(client, request):
        if "/clusters/member2/" in request.path and "apiEnablements" in str(request.body) and not held:
            held.append(request)
            await asyncio.to_thread(wait_until_member1s_kinds_are_acted_on)
        return await write(client, request)

    hub.converge()
    monkeypatch.setattr(Client, "write", write_member2s_kinds_last)
    with served_widgets(hub, "member1", "member2", scale=SCALE) as widgets:
        widget = widgets.new(replicas=4)
        hub.apply(policy(widget, weighted(member1=1, member2=1)), widget)
        hub.converge()
        assert held and shares(hub, widget) == {"member1": 2, "member2": 2}


def test_evicted_workloads_leave_at_the_set_rate_and_do_not_overfill_their_destination(hub, namespace, seats):
    seats(member1=6, member2=4)
    workloads = [seated(namespace, f"web-{number}") for number in range(6)]
    hub.apply(policy(workloads, in_turn("member1", "member2") | BY_ROOM, failover={"cluster": {}}), *workloads)
    hub.converge()
    assert all(shares(hub, workload) == {"member1": 1} for workload in workloads)

    with hub.outage("member1"):
        run = hub.converge(eviction_rate=1)
    moved = [workload for workload in workloads if shares(hub, workload) == {"member2": 1}]
    assert len(moved) == run.counts["evictions"] == 4
    stayed = [workload for workload in workloads if workload not in moved]
    assert [told(hub, workload, "FailoverBlocked")["reason"] for workload in stayed] == ["NoDestination"] * 2
    decided = sorted(hub.binding(workload)["spec"]["flotilla"]["reservedAt"] for workload in moved)
    assert len(set(decided)) >= 3, "four evictions at one a second span three seconds"
    vacate(hub)


def test_workloads_of_one_group_are_placed_together_or_apart(hub, namespace):
    one_cluster = {"spreadConstraints": [{"spreadByField": "cluster", "maxGroups": 1}]}
    friends = [deployment(namespace, f"friend-{number}", 0, labels={"team": "a"}) for number in range(4)]
    rivals = [deployment(namespace, f"rival-{number}", 0, labels={"shard": "a"}) for number in range(4)]
    together = one_cluster | {"workloadAffinity": {"affinity": {"groupByLabelKey": "team"}}}
    apart = one_cluster | {"workloadAffinity": {"antiAffinity": {"groupByLabelKey": "shard"}}}
    hub.apply(policy(friends, together, "together"), policy(rivals, apart, "apart"), *friends, *rivals)

    with hub.reconciler() as reconciler:
        reconciler.settle()
        homes = [tuple(hub.copies(friend)) for friend in friends]
        assert len(set(homes)) == len(homes[0]) == 1
        namespace_missing, *housed = sorted(rivals, key=lambda rival: list(shares(hub, rival)))
        assert [list(hub.copies(rival)) for rival in housed] == [["member1"], ["member2"], ["member3"]]
        assert "3 excluded by workload anti-affinity" in told(hub, namespace_missing, "Scheduled")["message"]

        hub.server.delete(housed[1])
        until(lambda: list(hub.copies(namespace_missing)) == ["member2"], "the place that came free is taken")


def test_a_jobs_completions_are_divided_and_add_up_on_the_hub(hub, namespace, live):
    divided, whole = job(namespace, parallelism=3, completions=6), job(namespace, "whole", completions=2)
    hub.apply(policy(divided, weighted(member1=2, member2=1)), policy(whole, on("member3"), "whole"), divided, whole)
    live(lambda: all(condition(hub.server.get(each), "Complete") for each in (divided, whole)), "both complete")

    split = {
        name: (copy["spec"]["parallelism"], copy["spec"]["completions"]) for name, copy in hub.copies(divided).items()
    }
    assert split == {"member1": (2, 4), "member2": (1, 2)}
    assert [hub.server.get(each)["status"]["succeeded"] for each in (divided, whole)] == [6, 2]
