"""A member that returns is put right, whatever it missed or lost."""

from __future__ import annotations

import asyncio
import time

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.ownership import with_metadata
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import CLUSTER
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import parse_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.member import residual_scan
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import MemberCredentials
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.residuals import residuals_among
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.cluster.join import Membership, join
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.state.view import View
from support.api import ref
from support.clients import client_for
from support.engines import settling
from support.examples import condition, config_map, deployment, on, policy, weighted
from support.fleet import extra_server
from support.placements import told
from support.waiting import until


def values(server, namespace):
    found = server.list("v1", "ConfigMap", namespace)
    return {each["metadata"]["name"]: each["data"]["a"] for each in found if "a" in each["data"]}


def test_what_a_member_missed_is_made_up_for_when_it_returns(hub, namespace, eventually):
    deleted, moved, edited, created, damaged = (
        config_map(namespace, name) for name in ("deleted", "moved", "edited", "created", "damaged")
    )
    pinned = policy([deleted, edited, created, damaged], on("member1"))
    hub.apply(pinned, policy(moved, on("member1"), "moved"), deleted, moved, edited, damaged)
    eventually(lambda: len(values(hub["member1"], namespace)) == 4, "all are placed")

    with hub.outage("member1"):
        eventually(lambda: not hub.is_ready("member1"), "it is down")
        hub.server.delete(deleted)
        hub.apply(policy(moved, on("member2"), "moved"), config_map(namespace, "edited", a="2"), created)
        hub["member1"].merge(damaged, {"data": {"a": "by hand"}})
        owed = "may still be running"
        eventually(
            lambda: all(owed in told(hub, each, "CleanedUp").get("message", "") for each in (deleted, moved)), owed
        )

    wanted = {"edited": "2", "created": "1", "damaged": "1"}
    eventually(lambda: values(hub["member1"], namespace) == wanted and not hub.binding(deleted), "it has caught up")
    hub["member1"].merge(damaged, {"data": {"a": "again"}})
    eventually(lambda: values(hub["member1"], namespace) == wanted, "edits are noticed after the outage too")


def test_one_run_carries_out_the_deletions_of_an_outage_that_no_engine_saw_end(hub, namespace):
    settings = config_map(namespace)
    hub.apply(policy(settings, on("member1")), settings)
    hub.converge()
    with hub.outage("member1"):
        hub.server.delete(settings)
        hub.converge()
    hub.clock.skip(30 * 24 * 3600)

    run = hub.converge(failure_threshold=1, resync_interval=3600)
    assert (hub.copies(settings), hub.binding(settings), run.pending) == ({}, None, [])


def test_a_member_that_is_no_target_any_more_does_not_count(hub, namespace, live):
    web = deployment(namespace, replicas=3)
    hub.apply(policy(web, on("member1", "member2")), web)
    live(lambda: hub.server.get(web)["status"].get("readyReplicas") == 6, "both count")

    with hub.outage("member2"):
        hub.apply(policy(web, weighted(member1=1)))
        live(lambda: hub.server.get(web)["status"].get("readyReplicas") == 3 and hub.is_healthy(web), "one counts")
        assert [entry["clusterName"] for entry in hub.binding(web)["status"]["aggregatedStatus"]] == ["member1"]


@pytest.fixture(scope="module")
def spare_server(sandbox):
    with extra_server(sandbox) as server:
        yield server


@pytest.fixture
def spare(hub, spare_server):
    """A fourth member, whose data a test may destroy."""

    async def enrol():
        async with client_for(hub.kubeconfig) as client:
            access = MemberCredentials(spare_server.engine_kubeconfig)
            await join(client, Membership("spare", access=access, credentials="copy"), ChangeRecorder())

    asyncio.run(enrol())
    yield spare_server
    hub.force_away(ref(CLUSTER.api_version, CLUSTER.kind, "spare"))
    hub.server.delete(ref("v1", "Secret", "spare", "karmada-cluster"))


def identity(server):
    return server.get(ref("v1", "Namespace", "kube-system"))["metadata"]["uid"]


@pytest.mark.slow
def test_a_member_that_is_restored_or_comes_back_empty_gets_its_objects_again(hub, namespace, spare):
    early, late = config_map(namespace, "early"), config_map(namespace, "late")
    hub.apply(policy([early, late], on("spare")), early)
    with hub.reconciler() as reconciler:
        eventually = settling(reconciler)
        eventually(lambda: values(spare, namespace) == {"early": "1"}, "it is placed")
        snapshot = spare.snapshot()
        hub.apply(config_map(namespace, "early", a="2"), late)
        wanted = {"early": "2", "late": "1"}
        eventually(lambda: values(spare, namespace) == wanted, "it moves on")

        spare.restore(snapshot)
        eventually(lambda: values(spare, namespace) == wanted, "the restored member catches up")
        spare.delete(late)
        eventually(lambda: values(spare, namespace) == wanted, "it is watched as before")

        spare.wipe()
        eventually(lambda: values(spare, namespace) == wanted and hub.is_ready("spare"), "the empty member is filled")
        assert hub.cluster("spare")["spec"]["id"] == identity(spare)
        assert any("spare came back empty" in line for line in reconciler.lines)


@pytest.mark.slow
def test_a_run_for_one_namespace_that_finds_a_member_empty_fills_it_for_all(hub, namespace, spare):
    settings = config_map(namespace)
    hub.apply(policy(settings, on("spare")), settings)
    hub.converge()
    spare.wipe()

    hub.converge(view=View("another"), narrow_for=600)

    assert hub.cluster("spare")["spec"]["id"] == identity(spare) and values(spare, namespace) == {"settings": "1"}


@pytest.mark.slow
def test_an_older_cluster_at_a_members_address_is_sent_nothing(hub, namespace, spare):
    made = spare.get(ref("v1", "Namespace", "kube-system"))["metadata"]["creationTimestamp"]
    until(lambda: time.time() > parse_time(made) + 1, "it is older than its next probe")
    hub.converge()
    hub.server.merge(hub.cluster("spare"), {"spec": {"id": "the-one-that-was-joined"}})
    settings = config_map(namespace)
    hub.apply(policy(settings, on("spare")), settings)

    hub.converge()

    ready = condition(hub.cluster("spare"), "Ready")
    assert (ready["reason"], spare.get(settings)) == ("WrongCluster", None)
    assert "not made after the member was last seen" in ready["message"] and "rebuilt: true" in ready["message"]


def test_a_copy_that_is_removed_while_its_member_is_scanned_is_no_residual(hub, namespace, monkeypatch):
    marks = {"labels": {"flotilla.kube/hub": hub.id}, "annotations": {"flotilla.kube/owner": f"{hub.id}/lost"}}
    going, staying = (with_metadata(config_map(namespace, name), **marks) for name in ("going", "staying"))
    hub["member1"].create_namespace(namespace)
    for copy in (going, staying):
        hub["member1"].apply(copy, "flotilla")

    async def after_a_removal(*arguments):
        hub["member1"].delete(going)
        return await residuals_among(*arguments)

    monkeypatch.setattr(residual_scan, "residuals_among", after_a_removal)
    with hub.outage("member1"):
        hub.converge()
    assert [entry.subject["name"] for entry in hub.converge().pending if entry.reason == "Residual"] == ["staying"]
