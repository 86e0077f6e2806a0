"""The requests of karmadactl and of Karmada's typed Go clients, sent to our hub."""

from __future__ import annotations

import asyncio
import base64
import contextlib
from pathlib import Path

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import CLUSTER, CRD, WORK
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import MemberCredentials
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.cluster.join import Membership, join
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.cluster.spec import ClusterSpecUpdate
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.cluster.unjoin import Unjoin
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.run.runner import Runner
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.manifests import ServiceSpec
from support.api import ApiError, ref
from support.clients import client_for
from support.examples import POLICY_API, condition, config_map, deployment, on, policy, weighted
from support.services import kubeconfig_of
from support.waiting import until

LEAVER = "member3"
SECRET = ref("v1", "Secret", LEAVER, "karmada-cluster")
IMPERSONATOR = ref("v1", "Secret", f"{LEAVER}-impersonator", "karmada-cluster")
EXECUTION_NAMESPACE = ref("v1", "Namespace", f"karmada-es-{LEAVER}")
ROLLOUT = {"rollout": {"stages": [{"name": "canary", "clusters": {"clusterNames": ["member1"]}}]}}


def as_go_sees(value):
    if isinstance(value, dict):
        return {key: as_go_sees(inner) for key, inner in value.items() if key != "flotilla"}
    return [as_go_sees(inner) for inner in value] if isinstance(value, list) else value


def typed_update(hub, obj, subresource=""):
    """Gets the object into a Go struct, and puts it back."""
    sent = as_go_sees(hub.real.get(obj))
    if "OverridePolicy" in sent["kind"]:
        sent["spec"].setdefault("overriders", {})
    return hub.real.request("PUT", hub.real.path(obj) + subresource, sent)


def operate(hub, operation):
    async def run():
        async with client_for(hub.kubeconfig) as client:
            recorder = ChangeRecorder()
            await operation(client, recorder)
            return [change.summary for change in recorder.changes]

    return asyncio.run(run())


def join_leaver(hub, credentials):
    membership = Membership(LEAVER, access=MemberCredentials(hub.proxies[LEAVER].kubeconfig()), credentials=credentials)
    return operate(hub, lambda client, recorder: join(client, membership, recorder))


def remove_leaver(hub, workloads=None, force=False):
    def remove(client, recorder):
        unjoin = Unjoin(client, recorder, LEAVER, MemberCredentials(), force)
        return unjoin.run(Runner(client, hub.settings(), print, 90), workloads)

    return operate(hub, remove)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def is_gone(hub, obj):
    found = hub.real.get(obj)
    return found is None or "deletionTimestamp" in found["metadata"]


def is_released(copy):
    return copy is not None and names.HUB_LABEL not in copy["metadata"].get("labels", {})


@pytest.fixture
def leaver(hub):
    """The member that a test may remove from the shared fleet. It is joined again afterwards."""
    yield hub[LEAVER]
    hub.proxies[LEAVER].resume()
    if (cluster := hub.cluster(LEAVER)) and "deletionTimestamp" in cluster["metadata"]:
        hub.force_away(cluster)
    with contextlib.suppress(ApiError):  # The namespace controller would take five seconds.
        if (left := hub.real.get(EXECUTION_NAMESPACE)) and "deletionTimestamp" in left["metadata"]:
            hub.real.request("PUT", f"{hub.real.path(left)}/finalize", left | {"spec": {}})
    join_leaver(hub, "copy")


@pytest.fixture
def web(hub, namespace):
    template = deployment(namespace)
    hub.apply(policy(template, weighted(member1=1, member3=1)), template)
    hub.converge()
    return template


def test_unjoin_is_finished_by_the_next_run_and_releases_the_copies(hub, leaver, web, namespace):
    join_leaver(hub, "service_account")
    data = {key: base64.b64decode(value).decode() for key, value in hub.real.get(SECRET)["data"].items()}
    assert data["caBundle"] == Path(leaver.ca_file).read_text()
    assert leaver.request("GET", "/api/v1/namespaces", token=data["token"]) and join_leaver(hub, None) == []

    by_hand = config_map(namespace, "by-hand")
    work = ref(WORK.api_version, "Work", "by-hand", f"karmada-es-{LEAVER}")
    hub.real.create(work | {"spec": {"workload": {"manifests": [by_hand]}}})
    with hub.reconciler(resync_interval=3600) as reconciler:
        reconciler.settle()
        # As a removal leaves it that was killed before it deleted the Cluster.
        hub.real.merge(hub.cluster(LEAVER), {"spec": {"flotilla": {"workloads": "remove"}}})
        until(lambda: "workloads" not in hub.cluster(LEAVER)["spec"]["flotilla"], "the choice is taken back")
        reconciler.settle()

    hub.real.delete(typed_update(hub, hub.cluster(LEAVER)))
    hub.converge()
    assert hub.cluster(LEAVER) is None and hub.real.get(SECRET) is None and is_gone(hub, EXECUTION_NAMESPACE)
    assert hub.real.get(work) is None and list(hub.works(web)) == ["member1"]
    assert is_released(leaver.get(web)) and is_released(leaver.get(by_hand))
    assert hub.replicas(web) == {"member1": 2, LEAVER: 1}
    assert condition(hub.binding(web), "Scheduled")["status"] == "True"
    assert leaver.get(ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", f"flotilla-{hub.id}")) is None


@pytest.mark.slow
def test_a_member_that_is_down_stays_terminating_and_older_rights_do_not_hold_it(
    hub, leaver, web, namespace, tmp_path, caplog
):
    with hub.outage(LEAVER):
        hub.real.delete(hub.cluster(LEAVER))
        (leaving,) = (entry for entry in hub.converge().pending if entry.reason == "ClusterLeaving")
        assert leaving.cluster == LEAVER and "force: true" in leaving.message
        assert hub.cluster(LEAVER) and hub.real.get(SECRET) and LEAVER in hub.works(web)

    hub.apply(policy(config_map(namespace), on("member1"), "not-among-its-kinds"))
    objects = ServiceSpec(namespace, namespace, template_kinds=["deployments.apps"]).hub_objects()
    for rule in (rule for obj in objects for rule in obj.get("rules", ())):
        if rule["resources"] == ["secrets"]:  # As release 0.1.0 granted it.
            rule["verbs"].remove("delete")
    account = next(obj for obj in [hub.real.apply(each) for each in objects] if obj["kind"] == "ServiceAccount")
    hub.kubeconfig = str(kubeconfig_of(hub.real, account, tmp_path / "kubeconfig"))
    try:
        with hub.reconciler() as reconciler:
            until(lambda: hub.cluster(LEAVER) is None, "the Cluster is gone")
            if hub.templates == "native":
                advice = "add configmaps to reconcile_kubernetes_template_kinds"
                until(lambda: advice in reconciler.ask(lambda status: str(status.pending())), "the cure is named")
    finally:
        hub.use(hub.real)
        for obj in objects:
            hub.real.delete(obj)
    assert is_released(leaver.get(web))
    (warning,) = {line for line in (*caplog.messages, *reconciler.lines) if "leaves its" in line}
    assert f"its Namespace karmada-es-{LEAVER} and its Secret {LEAVER}" in warning
    remove_leaver(hub)
    assert hub.real.get(SECRET) is None and is_gone(hub, EXECUTION_NAMESPACE)


def test_a_missing_cluster_moves_nothing_and_can_be_joined_by_karmadactl(hub, leaver, web):
    spec = hub.cluster(LEAVER)["spec"]
    hub.force_away(hub.cluster(LEAVER))
    hub.converge()
    assert hub.replicas(web) == {"member1": 1, LEAVER: 1} and LEAVER in hub.works(web) and hub.real.get(SECRET)

    authority = hub.real.get(SECRET)["data"]["caBundle"]
    hub.real.delete(SECRET)
    hub.real.create(SECRET | {"data": {"caBundle": authority, "token": encoded(leaver.token)}})
    hub.real.create(IMPERSONATOR | {"data": {"token": encoded("unused")}})
    spec = as_go_sees(spec) | {"impersonatorSecretRef": IMPERSONATOR["metadata"]}
    hub.real.create(ref(CLUSTER.api_version, "Cluster", LEAVER) | {"spec": spec})
    hub.converge()
    assert hub.is_ready(LEAVER) and hub.cluster(LEAVER)["metadata"]["finalizers"] == ["flotilla.kube/cluster"]

    change = Membership(LEAVER, ClusterSpecUpdate(region="eu"))
    operate(hub, lambda client, recorder: join(client, change, recorder))
    assert hub.cluster(LEAVER)["spec"] == spec | {"region": "eu"}
    remove_leaver(hub, "remove")
    assert hub.replicas(web) == {"member1": 2}
    assert [hub.cluster(LEAVER), hub.real.get(SECRET), hub.real.get(IMPERSONATOR)] == [None] * 3


@pytest.mark.slow
def test_the_works_of_a_missing_cluster_go_only_by_force(hub, leaver, web):
    hub.force_away(hub.cluster(LEAVER))
    remove_leaver(hub)
    assert LEAVER in hub.works(web)
    remove_leaver(hub, force=True)
    hub.converge()
    assert list(hub.works(web)) == ["member1"] and hub.replicas(web) == {"member1": 2, LEAVER: 1}
    leaver.delete(web)


@pytest.mark.slow
def test_deleting_the_crd_of_clusters_removes_no_member(hub, web):
    definition = ref(CRD.api_version, CRD.kind, CLUSTER.crd_name)
    recording = hub.real.record()
    try:
        hub.real.delete(definition)
        until(lambda: all(is_gone(hub, hub.cluster(name)) for name in hub.members), "the Clusters are being deleted")
        with hub.reconciler():
            until(lambda: hub.real.get(definition) is None, "the CRD is gone")
        written = {write.resource for write in recording.writes(user="engine", subresource=None)}
    finally:
        asyncio.run(hub.set_up())
    assert written <= {"clusters", "leases", "events"}
    assert hub.replicas(web) == {"member1": 1, LEAVER: 1} and not any(map(is_released, hub.copies(web).values()))


def test_typed_updates_that_are_let_through_disturb_nothing(hub, namespace):
    web = deployment(namespace)
    pod = {"restartPolicy": "Never", "containers": [{"name": "job", "image": "job"}]}
    job = ref("batch/v1", "Job", "once", namespace) | {"spec": {"template": {"spec": pod}}}
    groups = [
        {"affinityName": "first", "labelSelector": {"matchLabels": {"first": "true"}}},
        {"affinityName": "second", "clusterNames": ["member2"]},
    ]
    placed = policy([web, job], {"clusterAffinities": groups})
    hub.apply(placed, web, job)
    hub.converge_until(lambda: hub.binding(job)["spec"]["flotilla"].get("finished"), "the Job has finished")
    hub.real.merge(hub.cluster("member1"), {"metadata": {"labels": {"first": "true"}}})
    hub.converge_until(lambda: hub.is_healthy(web), "web is healthy")
    cluster, state = hub.cluster("member2"), hub.binding(web)["spec"]["flotilla"]
    recordings = [member.record() for member in hub.members.values()]

    for obj in (cluster, placed, hub.binding(web)):
        assert "flotilla" not in typed_update(hub, obj)["spec"]
    for obj in (cluster, *(each for one in (web, job) for each in (hub.binding(one), *hub.works(one).values()))):
        typed_update(hub, obj, "/status")
    copies = [hub.copies(web), hub.copies(job)]
    hub.converge()
    assert [hub.copies(web), hub.copies(job)] == copies and hub.is_healthy(web) and hub.is_healthy(job)
    assert [write for each in recordings for write in each.writes(user="engine") if write.verb != "patch"] == []
    assert hub.cluster("member2")["spec"] == cluster["spec"]
    for name in ("placedFor", "affinityName"):
        assert hub.binding(web)["spec"]["flotilla"][name] == state[name]

    for obj in (hub.binding(job), hub.works(web)["member2"]):
        with pytest.raises(ApiError, match=r"spec\.flotilla.*would be lost.*Send a patch"):
            typed_update(hub, obj)


def test_a_binding_keeps_its_dependencies_and_its_rollout(hub, namespace):
    settings = config_map(namespace)
    web = deployment(namespace, volumes=[{"name": "settings", "configMap": {"name": "settings"}}])
    staged = deployment(namespace, "staged")
    hub.apply(policy(web, on("member1"), propagateDeps=True), policy(staged, on("member1"), "staged", flotilla=ROLLOUT))
    hub.apply(settings, web, staged)
    hub.converge()
    for template in (web, staged):
        with pytest.raises(ApiError, match="would be lost"):
            typed_update(hub, hub.binding(template))
    typed_update(hub, hub.binding(settings))


def test_the_settings_of_a_policy_can_be_removed_by_any_client(hub, namespace):
    selectors = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "none"}]
    obj = ref(POLICY_API, "PropagationPolicy", "policy", namespace)
    hub.real.apply(obj | {"spec": {"resourceSelectors": selectors, "flotilla": ROLLOUT}})
    typed_update(hub, obj)
    assert "flotilla" not in hub.real.get(obj)["spec"]
