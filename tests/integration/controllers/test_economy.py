"""What speed rests on, as far as it can be counted."""

from __future__ import annotations

from collections import Counter

from support.api import ref
from support.examples import config_map, deployment, on, policy, weighted
from support.waiting import until
from support.widgets import served_widgets

SCALE = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
BY_THE_CLOCK = ("leases", "clusters")


def test_a_workload_on_three_members_costs_at_most_eighteen_writes_and_no_conflict(hub):
    with served_widgets(hub, *hub.members, scale=SCALE) as widgets:
        templates = [widgets.new(f"web-{number}", replicas=6) for number in range(24)]
        hub.apply(policy(templates[0], weighted(member1=1, member2=1, member3=1), by_name=False), *templates)
        for member in hub.members.values():
            member.create_namespace(hub.namespace)
        recordings = [server.record() for server in (hub.server, *hub.members.values())]
        hub.converge()
        assert hub.replicas(templates[-1]) == dict.fromkeys(hub.members, 2)

    writes = [
        write for each in recordings for write in each.writes(user="engine") if write.resource not in BY_THE_CLOCK
    ]
    assert {write.code for write in writes} == {200, 201}
    assert len(writes) <= 18 * len(templates)
    of_specs = Counter(write.resource for write in writes if not write.subresource)
    assert of_specs == {"resourcebindings": 24, "works": 3 * 24, "widgets": 3 * 24}


def test_a_second_run_writes_only_leases_and_probe_times(hub, namespace):
    web = deployment(namespace)
    secret = ref("v1", "Secret", "key", namespace) | {"stringData": {"key": "value"}}
    service = ref("v1", "Service", "web", namespace) | {"spec": {"ports": [{"port": 80}]}}
    hub.apply(policy([web, secret, service], on("member1", "member2")), web, secret, service)
    hub.converge_until(lambda: hub.is_healthy(web), "the binding is healthy")
    hub.converge()

    on_hub, on_member = hub.server.record(), hub["member1"].record()
    run = hub.converge()

    assert not run.changed
    assert {(write.resource, write.subresource) for write in on_hub.writes(user="engine")} == {
        ("leases", None),
        ("clusters", "status"),
    }
    assert on_member.writes(user="engine") == []


def test_a_work_sheds_its_managed_fields_with_its_first_edit(hub, namespace):
    settings = config_map(namespace)
    hub.apply(policy(settings, on("member1")), settings)
    hub.converge()
    assert hub.works(settings)["member1"]["metadata"]["managedFields"]

    hub.apply(settings | {"data": {"colour": "green"}})
    hub.converge()

    assert hub.copies(settings)["member1"]["data"] == {"colour": "green"}
    assert hub.is_healthy(settings)
    assert "managedFields" not in hub.works(settings)["member1"]["metadata"]


def test_probes_and_a_change_of_capacity_plan_nothing_again(hub, namespace):
    def observed(what):
        return hub.cluster("member1")["status"]["flotilla"][what]

    def plans(status):
        return list(status.plans.values())

    settings = config_map(namespace)
    hub.apply(policy(settings, on("member1", "member2")), settings)
    hub.converge()
    with hub.reconciler() as reconciler:
        reconciler.settle()
        (before,) = reconciler.ask(plans)
        summary = {"resourceSummary": {"allocatable": {"cpu": "1234"}}}
        hub.server.merge(hub.cluster("member1"), {"status": summary}, "status")
        for _ in range(2):
            last = observed("lastProbeTime")
            until(lambda last=last: observed("lastProbeTime") != last, "the member is probed again")
        reconciler.settle()
        assert reconciler.ask(plans)[0] is before


def test_our_own_status_costs_no_further_reconcile_and_anothers_is_put_right(hub, namespace):
    def planned_from(status):
        (plan,) = status.plans.values()
        return plan.workload.binding.stored

    settings, false = config_map(namespace), {"status": {"conditions": [{"type": "Forged", "status": "True"}]}}
    hub.apply(policy(settings, on("member1")), settings)
    hub.converge()
    with hub.reconciler() as reconciler:
        for read in (lambda: hub.works(settings)["member1"], lambda: hub.binding(settings)):
            reconciler.settle()
            forged = hub.server.merge(read(), false, "status")
            until(lambda read=read: "Forged" not in str(read()["status"]), "the status is put right")
        reconciler.settle()
        assert reconciler.ask(planned_from)["metadata"]["resourceVersion"] == forged["metadata"]["resourceVersion"]


def test_only_this_hubs_objects_are_watched_on_a_member(hub, namespace):
    settings = config_map(namespace)
    hub.apply(policy(settings, on("member1")), settings)
    recording = hub["member1"].record()
    with hub.reconciler():
        watches = until(lambda: recording.requests(user="engine", verb="watch"), "the member is watched")
    assert all("labelSelector=" in watch.uri and hub.id in watch.uri for watch in watches)
