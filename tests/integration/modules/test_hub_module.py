"""The module `hub`, through ansible-playbook."""

from __future__ import annotations

import time

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.hubs import UnusableHub
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import OWN_RESOURCES
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_micro_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.hub.install import install
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from support.api import ref
from support.clients import client_for
from support.fleet import extra_server
from support.hubs import Hub
from support.playbooks import run_tasks

IDENTITY = ref("v1", "ConfigMap", "flotilla-hub", "karmada-system")
WORKS_CRD = ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "works.work.karmada.io")


def hub(**options):
    return {"flotilla.kube.hub": options}


@pytest.fixture(scope="module")
def shared_server(sandbox):
    with extra_server(sandbox, "hub") as server:
        yield server


@pytest.fixture
def installed(shared_server):
    if shared_server.get(IDENTITY) is None:
        Hub(shared_server, members=[], proxies={}, templates="native")
    return shared_server


def test_install_is_predicted_then_made_and_then_writes_nothing(new_server, tmp_path):
    server = new_server()
    recording = server.record()
    (predicted,) = run_tasks([hub()], tmp_path, "--check", "--diff", hub=server.engine_kubeconfig).succeeded()
    assert predicted["changed"] and len(predicted["diff"]) == len(predicted["changes"])
    assert recording.writes() == []

    first, second = run_tasks([hub(), hub()], tmp_path, hub=server.engine_kubeconfig).succeeded()
    assert first["changes"] == predicted["changes"]
    assert len(recording.writes()) == len(first["changes"])
    assert (second["changed"], second["id"]) == (False, first["id"])
    assert server.get(IDENTITY)["data"] == {"id": first["id"], "templates": "native", "format": "1"}
    assert all(server.serves(resource.api_version, resource.kind) for resource in OWN_RESOURCES)


def test_an_older_crd_is_upgraded(installed, tmp_path):
    older = {"metadata": {"annotations": {names.DIGEST_ANNOTATION: "old"}}, "spec": {"names": {"shortNames": ["old"]}}}
    installed.merge(WORKS_CRD, older)
    (result,) = run_tasks([hub()], tmp_path, hub=installed.kubeconfig).succeeded()
    assert result["changes"] == ["update CustomResourceDefinition works.work.karmada.io on hub"]
    assert installed.get(WORKS_CRD)["spec"]["names"]["shortNames"] == ["wk"]


@pytest.mark.slow
def test_a_server_with_nodes_is_no_native_hub_and_loses_nothing(fleet, tmp_path):
    member = fleet["member1"]
    recording = member.record()
    tasks = [hub() | {"check_mode": True}, hub(templates="native"), hub(state="absent")]
    auto, native, absent = run_tasks(tasks, tmp_path, hub=member.engine_kubeconfig)
    assert auto["templates"] == "wrapped"
    assert "has Nodes" in native["msg"]
    assert not absent["changed"] and not absent["failed"]
    assert recording.writes(user="engine") == []


async def test_a_cluster_that_has_scaled_to_no_nodes_is_no_native_hub(bare_server):
    account = bare_server.create(ref("v1", "ServiceAccount", "deployment-controller", "kube-system"))
    try:
        async with client_for(bare_server.kubeconfig) as client:
            assert (await install(client, ChangeRecorder(check_mode=True))).templates == "wrapped"
            with pytest.raises(UnusableHub, match="Deployment controller"):
                await install(client, ChangeRecorder(check_mode=True), "native")
    finally:
        bare_server.delete(account)


def test_crds_of_karmada_are_neither_overwritten_nor_removed(installed, tmp_path):
    installed.merge(WORKS_CRD, {"metadata": {"labels": {"flotilla.kube/crd": None}}})
    recording = installed.record()
    try:
        results = run_tasks([hub(), hub(state="absent")], tmp_path, hub=installed.engine_kubeconfig)
    finally:
        installed.merge(WORKS_CRD, {"metadata": {"labels": {"flotilla.kube/crd": "true"}}})
    assert all(result["failed"] and "works.work.karmada.io" in result["msg"] for result in results)
    assert recording.writes(user="engine") == []


@pytest.mark.slow
def test_the_aggregated_cluster_api_of_karmada_is_refused(new_server, tmp_path):
    server = new_server()
    service = {"namespace": "karmada-system", "name": "karmada-aggregated-apiserver"}
    spec = {"group": "cluster.karmada.io", "version": "v1alpha1", "groupPriorityMinimum": 1, "versionPriority": 1}
    server.create(
        ref("apiregistration.k8s.io/v1", "APIService", "v1alpha1.cluster.karmada.io")
        | {"spec": spec | {"service": service}}
    )
    (result,) = run_tasks([hub()], tmp_path, hub=server.kubeconfig)
    assert result["failed"] and "aggregated" in result["msg"] and not result["changed"]


def test_a_partly_restored_hub_gets_no_new_id(installed, tmp_path):
    old_id = installed.get(IDENTITY)["data"]["id"]
    cluster = installed.create(ref("cluster.karmada.io/v1alpha1", "Cluster", "restored") | {"spec": {}})
    installed.delete(IDENTITY)
    tasks = [hub(), {"flotilla.kube.cluster_info": {}}, hub(id="Not valid"), hub(id=old_id), hub(id="another")]
    refused, info, invalid, restored, changed = run_tasks(tasks, tmp_path, hub=installed.kubeconfig)
    installed.delete(cluster)
    assert refused["failed"] and names.HUB_LABEL in refused["msg"]
    assert "not installed" in info["msg"]
    assert "not valid" in invalid["msg"]
    assert restored["id"] == old_id
    assert "cannot be changed" in changed["msg"]


def test_a_hub_of_a_later_format_is_left_alone(installed, tmp_path):
    installed.merge(IDENTITY, {"data": {"format": "2"}})
    results = run_tasks([hub(), hub(state="absent")], tmp_path, hub=installed.kubeconfig)
    installed.merge(IDENTITY, {"data": {"format": "1"}})
    assert all("Upgrade the collection" in result["msg"] for result in results)


@pytest.mark.slow
def test_removal_waits_for_reconcilers_and_keeps_templates_and_members(installed, fleet, tmp_path):
    member = fleet["member1"]
    join = {
        "flotilla.kube.cluster": {"name": "one", "member_kubeconfig": member.engine_kubeconfig, "credentials": "copy"}
    }
    run_tasks([join], tmp_path, hub=installed.kubeconfig).succeeded()
    template = installed.create(ref("v1", "ConfigMap", "template", "default"))
    work = ref("work.karmada.io/v1alpha1", "Work", "held", "karmada-es-one") | {"spec": {}}
    work["metadata"]["finalizers"] = [names.WORK_FINALIZER]
    installed.create(work)
    held = {"holderIdentity": "reconciler-7", "leaseDurationSeconds": 600, "renewTime": format_micro_time(time.time())}
    lease = installed.create(
        ref("coordination.k8s.io/v1", "Lease", names.member_lease("one"), "karmada-system") | {"spec": held}
    )
    on_hub, on_member = installed.record(), member.record()

    (refused,) = run_tasks([hub(state="absent")], tmp_path, hub=installed.engine_kubeconfig)
    assert "reconciler-7" in refused["msg"]
    installed.merge(lease, {"spec": {"leaseDurationSeconds": 1}})
    (predicted,) = run_tasks([hub(state="absent")], tmp_path, "--check", hub=installed.engine_kubeconfig).succeeded()
    assert predicted["changed"] and on_hub.writes(user="engine") == []

    theirs = installed.create(ref("v1", "ServiceAccount", "of-another-hub", "karmada-cluster"))
    run = run_tasks([hub(state="absent")], tmp_path, hub=installed.kubeconfig).succeeded()
    assert "of-another-hub" in run.output and installed.get(theirs)
    installed.delete(theirs)
    removed, again = run_tasks([hub(state="absent")] * 2, tmp_path, hub=installed.kubeconfig).succeeded()
    assert removed["changed"] and not again["changed"]
    assert installed.get(WORKS_CRD) is None
    assert [each for each in installed.list("v1", "Namespace") if "karmada" in each["metadata"]["name"]] == []
    assert installed.get(template)
    assert on_member.writes(user="engine") == []
