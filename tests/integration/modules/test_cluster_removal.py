"""Draining and removing members with the module `cluster`, through ansible-playbook."""

from __future__ import annotations

import asyncio

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.core.options import EngineOptions
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.manager import running
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.run.runner import Runner
from support.api import ref
from support.clients import client_for, eventually
from support.examples import quota
from support.fleet import extra_server, unique_name
from support.playbooks import run_tasks
from support.waiting import until

pytestmark = pytest.mark.slow

CLUSTERS = ("cluster.karmada.io/v1alpha1", "Cluster")
WORKS = ("work.karmada.io/v1alpha1", "Work")


def cluster(name, **options):
    return {"flotilla.kube.cluster": {"name": name, "failure_threshold": 0, "timeout": 90, **options}}


def deployment(name, namespace):
    labels = {"app": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": pod}
    return ref("apps/v1", "Deployment", name, namespace) | {"spec": spec}


def is_marked(obj):
    return names.HUB_LABEL in obj["metadata"].get("labels", {})


class Scene:
    """A hub with two members, under names of this test's own: `leaver` and `stayer`."""

    def __init__(self, hub, fleet, namespace, directory):
        self.hub, self.namespace, self.directory = hub, namespace, directory
        self.leaver, self.stayer = unique_name("leaver"), unique_name("stayer")
        self.members = {self.leaver: fleet["member1"], self.stayer: fleet["member2"]}
        hub.create_namespace(namespace)
        self.run(*(cluster(name, member_kubeconfig=self.members[name].kubeconfig) for name in self.members)).succeeded()
        hub_id = hub.get(ref("v1", "ConfigMap", "flotilla-hub", "karmada-system"))["data"]["id"]
        self.account = ref("v1", "ServiceAccount", f"flotilla-{hub_id}", "karmada-cluster")

    def run(self, *tasks, flags=()):
        return run_tasks(tasks, self.directory, *flags, hub=self.hub.engine_kubeconfig)

    def deploy(self, name, *clusters):
        placement = {
            "clusterAffinity": {"clusterNames": clusters},
            "replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"},
        }
        selector = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
        policy = ref("policy.karmada.io/v1alpha1", "PropagationPolicy", name, self.namespace)
        self.hub.create(policy | {"spec": {"resourceSelectors": [selector], "placement": placement}})
        return self.hub.create(deployment(name, self.namespace))

    def place_by_hand(self):
        obj = ref("v1", "ConfigMap", "by-hand", self.namespace)
        work = ref(*WORKS, "by-hand", f"karmada-es-{self.leaver}")
        self.hub.create(work | {"spec": {"workload": {"manifests": [obj]}}})
        return obj

    def converge(self):
        async def run():
            async with client_for(self.hub.kubeconfig) as client:
                return await Runner(client, EngineOptions(), print, 90).converge()

        assert asyncio.run(run()).reached


@pytest.fixture(scope="module")
def hub(sandbox, tmp_path_factory):
    with extra_server(sandbox, "hub") as server:
        run_tasks([{"flotilla.kube.hub": {}}], tmp_path_factory.mktemp("hub"), hub=server.kubeconfig).succeeded()
        yield server


@pytest.fixture
def scene(hub, fleet, namespace, tmp_path):
    yield Scene(hub, fleet, namespace, tmp_path)
    for joined in hub.list(*CLUSTERS):
        hub.merge(joined, {"metadata": {"finalizers": None}})
        hub.delete(joined)
    for member in fleet.members:
        member.delete(ref("v1", "Namespace", namespace))


def test_a_drain_moves_what_can_move_and_names_what_cannot(scene):
    free = scene.deploy("free", scene.leaver, scene.stayer)
    pinned = scene.deploy("pinned", scene.leaver)
    scene.converge()
    leaver, stayer = scene.members.values()
    assert leaver.get(free)

    (drained,) = scene.run(cluster(scene.leaver, state="drained"))
    assert drained["failed"] and drained["changed"] and "nowhere to go" in drained["msg"]
    assert [each["name"] for each in drained["remaining"]] == ["pinned"]
    assert stayer.get(free)["status"]["readyReplicas"] == 2
    assert leaver.get(free) is None and leaver.get(pinned)


def test_a_quota_stays_through_a_drain_and_does_not_keep_its_member_from_leaving(scene):
    limits = scene.hub.create(quota(scene.namespace, {scene.leaver: {"pods": "5"}}))
    scene.converge()
    tasks = cluster(scene.leaver, state="drained"), cluster(scene.leaver, state="absent", workloads="remove")
    drained, _removed = scene.run(*tasks).succeeded()
    assert [each["kind"] for each in drained["staying"]] == ["ResourceQuota"]
    assert scene.members[scene.leaver].get(ref("v1", "ResourceQuota", "compute", scene.namespace)) is None

    scene.hub.delete(limits)
    scene.converge()
    assert scene.hub.get(limits) is None


@pytest.mark.parametrize("choice", [{}, {"workloads": "remove"}], ids=["default", "remove"])
def test_a_member_that_leaves_keeps_its_copies_unless_told_to_remove_them(scene, choice):
    web, by_hand = scene.deploy("web", scene.leaver, scene.stayer), scene.place_by_hand()
    scene.converge()
    leaver, stayer = scene.members.values()
    remove = cluster(scene.leaver, state="absent", **choice)
    recording = scene.hub.record()
    (predicted,) = scene.run(remove, flags=["--check", "--diff"]).succeeded()
    assert predicted["changed"] and recording.writes(user="engine") == []

    removed, again = scene.run(remove, remove).succeeded()
    assert (removed["changed"], removed["left_behind"], again["changed"]) == (True, [], False)
    copies = [leaver.get(web), leaver.get(by_hand)]
    if choice:
        assert copies == [None, None]
    else:
        assert all(copy and not is_marked(copy) for copy in copies)
    assert stayer.get(web)["spec"]["replicas"] == 2
    assert scene.hub.get(ref(*CLUSTERS, scene.leaver)) is None
    assert scene.hub.get(ref("v1", "Secret", scene.leaver, "karmada-cluster")) is None
    until(lambda: leaver.get(scene.account) is None, "the ServiceAccount is gone")


def test_a_member_that_cannot_be_reached_leaves_only_by_force(scene):
    web = scene.deploy("web", scene.leaver, scene.stayer)
    scene.converge()
    leaver, stayer = scene.members.values()
    scene.hub.delete(ref("v1", "Secret", scene.leaver, "karmada-cluster"))

    refused, listed, forced = scene.run(
        cluster(scene.leaver, state="absent", workloads="remove"),
        {"flotilla.kube.cluster_info": {"name": scene.leaver}},
        cluster(scene.leaver, state="absent", workloads="remove", force=True),
    )
    assert refused["failed"] and not refused["changed"] and "force: true" in refused["msg"]
    assert listed["clusters"][0]["state"] == "present"
    assert [each["kind"] for each in forced["left_behind"]] == ["Deployment", "ClusterRoleBinding", "ServiceAccount"]
    assert leaver.get(web) and stayer.get(web)["spec"]["replicas"] == 2
    assert scene.hub.list(*WORKS, f"karmada-es-{scene.leaver}") == []


def test_a_removal_that_was_killed_after_revoking_its_own_token_is_finished(scene):
    leaver = scene.members[scene.leaver]
    leaving = scene.hub.merge(ref(*CLUSTERS, scene.leaver), {"metadata": {"finalizers": ["flotilla.kube/cluster"]}})
    scene.hub.delete(leaving)
    leaver.delete(ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", scene.account["metadata"]["name"]))
    until(lambda: leaver.get(scene.account) is None, "the ServiceAccount is gone")

    rejoined, finished = scene.run(cluster(scene.leaver), cluster(scene.leaver, state="absent"))
    assert "is being removed" in rejoined["msg"]
    assert not finished["failed"] and scene.hub.get(leaving) is None


async def test_beside_a_running_reconciler_a_member_can_leave_but_the_hub_cannot(scene):
    web = scene.deploy("web", scene.leaver, scene.stayer)
    leaver, stayer = scene.members.values()
    tasks = [
        {"flotilla.kube.hub": {"state": "absent"}},
        cluster(scene.leaver, state="drained"),
        cluster(scene.leaver, state="absent"),
    ]
    async with client_for(scene.hub.kubeconfig) as client, running(client, EngineOptions(), print):
        await eventually(lambda: leaver.get(web), "the workload is placed")
        refused, drained, removed = await asyncio.to_thread(scene.run, *tasks)
    assert "The hub is in use" in refused["msg"]
    assert (drained["failed"], drained["remaining"], removed["failed"]) == (False, [], False)
    assert leaver.get(web) is None and stayer.get(web)["spec"]["replicas"] == 2
