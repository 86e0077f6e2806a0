"""The main job: a template reaches its members, follows its edits, reports back, and goes when it is deleted."""

from __future__ import annotations

import pytest
from support.api import ref
from support.examples import condition, config_map, deployment, on, policy, weighted
from support.waiting import until


def test_a_deployment_is_divided_scaled_and_deleted(hub, namespace):
    web = deployment(namespace, replicas=4)
    hub.apply(policy(web, weighted(member1=3, member2=1)), web)
    hub.converge()
    assert hub.replicas(web) == {"member1": 3, "member2": 1}

    hub.server.merge(web, {"spec": {"replicas": 8}})
    hub.converge()
    assert hub.replicas(web) == {"member1": 6, "member2": 2}

    hub.server.delete(web)
    run = hub.converge()
    assert (hub.copies(web), hub.works(web), hub.binding(web), run.pending) == ({}, {}, None, [])


def test_status_comes_back_to_the_work_the_binding_and_the_template(hub, namespace):
    web = deployment(namespace, replicas=3)
    with hub.reconciler():
        hub.apply(policy(web, weighted(member1=2, member2=1)), web)
        until(lambda: hub.is_healthy(web), "the binding is healthy")

    stored = hub.server.get(web)
    assert stored["status"]["readyReplicas"] == 3
    assert stored["status"]["observedGeneration"] == stored["metadata"]["generation"]
    entries = hub.binding(web)["status"]["aggregatedStatus"]
    assert {entry["clusterName"]: entry["status"]["readyReplicas"] for entry in entries} == {"member1": 2, "member2": 1}
    work = hub.works(web)["member1"]
    assert condition(work, "Applied")["status"] == "True"
    assert work["status"]["manifestStatuses"][0]["health"] == "Healthy"


def test_a_cluster_scoped_template_is_propagated(hub, namespace):
    role = ref("rbac.authorization.k8s.io/v1", "ClusterRole", f"{namespace}:reader") | {"rules": []}
    hub.apply(policy(role, on("member2", "member3")), role)
    hub.converge()
    assert set(hub.copies(role)) == {"member2", "member3"}
    assert hub.binding(role)["kind"] == "ClusterResourceBinding"

    hub.server.delete(role)
    hub.converge()
    assert hub.copies(role) == {}


def test_a_changed_policy_moves_the_workload(hub, namespace):
    settings = config_map(namespace)
    hub.apply(policy(settings, on("member1")), settings)
    hub.converge()
    hub.apply(policy(settings, on("member2")))
    hub.converge()
    assert set(hub.copies(settings)) == set(hub.works(settings)) == {"member2"}


def test_drift_is_repaired_and_a_members_own_field_stays(hub, namespace):
    web = deployment(namespace)
    hub.apply(policy(web, on("member1")), web)
    with hub.reconciler():
        until(lambda: hub.copies(web), "the copy arrives")
        hub["member1"].merge(web, {"spec": {"replicas": 9, "minReadySeconds": 1}})
        until(lambda: hub.replicas(web) == {"member1": 2}, "the edit is undone")
        repaired = hub["member1"].get(web)
        assert repaired["spec"]["minReadySeconds"] == 1

        hub["member1"].delete(web)
        uid = repaired["metadata"]["uid"]
        until(lambda: (copy := hub["member1"].get(web)) and copy["metadata"]["uid"] != uid, "the copy is made again")


def test_an_unmanaged_object_is_neither_changed_nor_deleted(hub, namespace):
    settings = config_map(namespace, a="ours")
    hub["member1"].create_namespace(namespace)
    theirs = hub["member1"].apply(config_map(namespace, a="theirs"))
    hub.apply(policy(settings, on("member1", "member2")), settings)

    run = hub.converge()
    assert [(entry.cluster, "Overwrite" in entry.message) for entry in run.pending] == [("member1", True)]
    assert hub["member2"].get(settings)["data"] == {"a": "ours"}

    hub.server.delete(settings)
    hub.converge()
    assert hub.copies(settings) == {"member1": theirs}


def test_overwrite_adopts_and_a_field_removed_from_the_template_then_goes(hub, namespace):
    hub["member1"].create_namespace(namespace)
    theirs = config_map(namespace, a="1", b="2", c="3")
    theirs["metadata"]["labels"] = {"team": "theirs"}
    uid = hub["member1"].create(theirs)["metadata"]["uid"]
    settings = config_map(namespace, a="1", b="2")
    hub.apply(policy(settings, on("member1"), conflictResolution="Overwrite"), settings)
    hub.converge()
    assert hub["member1"].get(settings)["data"] == {"a": "1", "b": "2"}

    hub.apply(config_map(namespace, a="1"))
    hub.converge()
    copy = hub["member1"].get(settings)
    assert (copy["data"], copy["metadata"]["uid"], copy["metadata"]["labels"]["team"]) == ({"a": "1"}, uid, "theirs")


@pytest.mark.parametrize("manager", ["k3s", "a-distribution-that-we-do-not-know"])
def test_a_bound_claim_is_adopted_whatever_the_members_controllers_are_called(hub, namespace, manager):
    member, claim = hub["member1"], ref("v1", "PersistentVolumeClaim", "data", namespace)
    claim["spec"] = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    member.create_namespace(namespace)
    member.create(claim)
    binding = {"spec": {"volumeName": "pvc-1"}}
    member.request("PATCH", f"{member.path(claim)}?fieldManager={manager}", binding, "application/merge-patch+json")

    hub.apply(policy(claim, on("member1"), conflictResolution="Overwrite"), claim)
    hub.converge()
    hub.apply(claim | {"metadata": claim["metadata"] | {"labels": {"team": "shop"}}})
    hub.converge()

    copy = member.get(claim)
    assert (copy["spec"]["volumeName"], copy["metadata"]["labels"].get("team")) == ("pvc-1", "shop")
