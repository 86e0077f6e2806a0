"""Quotas, deletion protection and Remedies."""

from __future__ import annotations

import json

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.ownership import with_metadata
from support.api import ApiError, ref
from support.applications import Tasks, changes
from support.examples import condition, config_map, deployment, on, policy, quota, requesting
from support.guides import yaml_in
from support.playbooks import run_tasks
from support.teams import EDIT, User, has_published
from support.waiting import until

[[LIMIT]] = yaml_in("quotas.md", "Limit a namespace")
[REMEDY] = yaml_in("clusters.md", "Remedies")
LABEL = "resourcetemplate.karmada.io/deletion-protected"


@pytest.mark.slow
def test_a_quota_reaches_its_member_holds_back_growth_and_takes_its_resource_quota_along(hub, namespace, tmp_path):
    tasks, limit = Tasks(hub, tmp_path), json.loads(json.dumps(LIMIT).replace('"shop"', f'"{namespace}"'))
    stored, local = limit["flotilla.kube.workload"]["definition"], ref("v1", "ResourceQuota", "compute", namespace)
    foreseen, _done, again = tasks.run(limit | {"check_mode": True}, limit, limit).succeeded()
    assert ("create", "compute", "member1") in changes(foreseen) and not again["changed"]
    assert {name: each["spec"]["hard"] for name, each in hub.copies(local).items()} == {
        "member1": {"cpu": "600m", "pods": "10"}
    }

    big, small = (
        requesting(deployment(namespace, name, count), cpu="250m") for name, count in (("big", 3), ("small", 2))
    )
    hub.apply(policy([big, small], on("member2")), big)
    hub.converge()
    with hub.reconciler():
        hub.apply(small)
        until(lambda: condition(hub.binding(small), "Scheduled").get("reason") == "QuotaExceeded", "it is held back")
        assert hub.copies(small) == {}
        hub.server.merge(big, {"spec": {"replicas": 1}})
        until(lambda: hub.replicas(small) == {"member2": 2}, "it follows when there is room")
        until(lambda: hub.real.get(stored)["status"]["overallUsed"] == {"cpu": "750m", "pods": "3"}, "it is counted")

    removal = {"flotilla.kube.workload": {"definition": stored, "state": "absent", "wait": True}}
    foreseen, _done = tasks.run(removal | {"check_mode": True}, removal).succeeded()
    assert ("delete", "compute", "member1") in changes(foreseen)
    assert hub.real.get(stored) is None and hub.copies(local) == {}


@pytest.mark.slow
def test_a_wait_for_a_quota_ends_only_when_its_members_have_answered(hub, namespace, tmp_path):
    def task(member, **options):
        limits = quota(namespace, {member: {"pods": "5"}})
        return {"flotilla.kube.workload": {"definition": limits, "wait": True, "wait_timeout": 60, **options}}

    tasks, local = Tasks(hub, tmp_path), ref("v1", "ResourceQuota", "compute", namespace)
    hub["member2"].create_namespace(namespace)
    hub["member2"].create(local | {"spec": {"hard": {"pods": "9"}}})
    with hub.reconciler():
        refused, applied = tasks.run(task("member2"), task("member1"))
    assert refused["failed"] and "it already exists" in refused["msg"] and not applied.get("failed")

    with hub.outage("member1"):
        hub.converge_until(lambda: not hub.is_ready("member1"), "member1 is known to be down")
        for each in tasks.run(task("member1", wait_timeout=3), task("member1", wait_timeout=3, state="absent")):
            assert each["failed"] and "after 3 s" in each["msg"]


@pytest.mark.slow
def test_a_teams_check_mode_heeds_its_quota_and_foresees_no_resource_quota(hub, namespace, tmp_path):
    hub.apply(quota(namespace, {"member1": {"pods": "5"}}, pods="1"))
    release = Tasks(hub, tmp_path).release(deployment(namespace, replicas=2), name=None, check_mode=True)
    with hub.reconciler(publishes=True):
        until(lambda: has_published(hub), "the hub is published")
        [foreseen] = run_tasks([release], tmp_path, hub=User(hub, tmp_path).bind(EDIT).kubeconfig)
    assert [each["reason"] for each in foreseen["pending"]] == ["QuotaExceeded"] and not foreseen["changes"]


def test_a_members_own_resource_quota_is_left_alone_and_a_lost_quota_deletes_none(hub, namespace):
    limits, local = (
        quota(namespace, {name: {"pods": "5"} for name in ("member1", "member2", "gone")}),
        ref("v1", "ResourceQuota", "compute", namespace),
    )
    hub["member2"].create_namespace(namespace)
    hub["member2"].create(local | {"spec": {"hard": {"pods": "9"}}})
    hub.apply(limits)
    with hub.reconciler():
        until(lambda: "it already exists" in str(hub.real.get(limits).get("status")), "the conflict is named")
        until(lambda: hub["member1"].get(local), "member1 has it")
    assert "gone: the cluster is not a member" in condition(hub.real.get(limits), "FullyApplied")["message"]

    hub.force_away(hub.real.get(limits))
    hub.converge()
    assert {name: each["spec"]["hard"]["pods"] for name, each in hub.copies(local).items()} == {
        "member1": "5",
        "member2": "9",
    }


@pytest.mark.slow
def test_a_protected_template_is_neither_deleted_nor_pruned_until_its_label_is_gone(hub, namespace, tmp_path):
    tasks, plain, other = Tasks(hub, tmp_path), config_map(namespace), config_map(namespace, "other")
    protected = with_metadata(plain, labels={LABEL: "Always"})
    tasks.run(tasks.release(protected, other)).succeeded()
    try:
        with pytest.raises(ApiError, match="This resource is protected"):
            hub.server.delete(plain)
        for attempt in tasks.run(
            tasks.release(other, check_mode=True),
            tasks.release(other),
            tasks.release(state="absent", placement=None),
            tasks.release(other, plain, state="absent", name=None, placement=None),
        ):
            assert attempt["failed"] and f"ConfigMap {namespace}/settings: This resource is protected" in attempt["msg"]
        assert len(hub.copies(plain)) == len(hub.copies(other)) == 2
    finally:
        tasks.run(tasks.release(plain, other), tasks.release(other)).succeeded()
    assert hub.copies(plain) == {}


@pytest.mark.slow
def test_a_protected_template_can_be_recreated_and_stays_protected(hub, namespace, tmp_path):
    tasks, plain = Tasks(hub, tmp_path), config_map(namespace) | {"immutable": True}
    first, edited = with_metadata(plain, labels={LABEL: "Always"}), {"data": {"version": "2"}}
    try:
        tasks.run(*(tasks.release(each, name=None, recreate=True) for each in (first, first | edited))).succeeded()
        assert [each["data"] for each in hub.copies(plain).values()] == [edited["data"]] * 2
        [removal] = tasks.run(tasks.release(plain, name=None, placement=None, state="absent"))
        assert "This resource is protected" in removal["msg"]
    finally:
        tasks.run(tasks.release(plain | edited, name=None, recreate=True)).succeeded()


@pytest.mark.slow
def test_check_mode_knows_that_a_protected_member_is_not_removed(hub, tmp_path):
    hub.real.merge(hub.cluster("member1"), {"metadata": {"labels": {LABEL: "Always"}}})
    try:
        removal = {"flotilla.kube.cluster": {"name": "member1", "state": "absent"}, "check_mode": True}
        [refused] = Tasks(hub, tmp_path).run(removal)
    finally:
        hub.real.merge(hub.cluster("member1"), {"metadata": {"labels": {LABEL: None}}})
    assert refused["failed"] and "Cluster member1: This resource is protected" in refused["msg"]


def test_the_hub_protects_a_wrapped_template_and_no_other(hub, namespace):
    def wrapper(name, **metadata):
        template = ref("v1", "ConfigMap", name, namespace)
        template["metadata"] |= metadata
        return ref("flotilla.kube/v1alpha1", "ResourceTemplate", f"{name}.configmap", namespace) | {
            "spec": {"template": template}
        }

    protected = hub.real.create(wrapper("protected", labels={LABEL: "Always"}))
    try:
        with pytest.raises(ApiError, match="This resource is protected"):
            until(
                lambda: hub.real.request("DELETE", f"{hub.real.path(protected)}?dryRun=All") and False, "it is refused"
            )
    finally:
        hub.real.merge(protected, {"spec": {"template": {"metadata": {"labels": {LABEL: "Never"}}}}})
    for each in (protected, hub.real.create(wrapper("bare")), hub.real.create(wrapper("null", labels={"a": "b"}))):
        hub.real.delete(each)
        assert hub.real.get(each) is None


def test_a_remedy_follows_its_condition_and_goes_with_its_object(hub):
    def set_dns(status):
        conditions = [condition(hub.cluster("member1"), "Ready")]
        conditions += [{"type": "ServiceDomainNameResolutionReady", "status": status}] if status else []
        hub.real.merge(hub.cluster("member1"), {"status": {"conditions": conditions}}, "status")

    def actions():
        hub.converge()
        return {name: found for name in hub.members if (found := hub.cluster(name)["status"].get("remedyActions"))}

    hub.apply(REMEDY)
    try:
        set_dns("False")
        assert actions() == {"member1": ["TrafficControl"]}
        hub.real.delete(REMEDY)
        assert actions() == {}
    finally:
        set_dns(None)
