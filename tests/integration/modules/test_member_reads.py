"""`resource_info`, `log_info` and the lookup `member_kubeconfig`, with the examples of docs/fleet.md."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import threading
from pathlib import Path

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.redaction import MASK
from support import kubernetes_core
from support.api import Api, ref
from support.examples import NEVER_READY, config_map, deployment
from support.guides import yaml_in
from support.kubelet import kubelet
from support.playbooks import run_tasks
from support.tokens import claims_of, lifetime_of
from support.waiting import until

PASSWORD = "correct-horse"


def example(heading, namespace):
    [[task]] = yaml_in("fleet.md", heading)
    return {key: value | {"namespace": namespace} if "." in key else value for key, value in task.items()}


@contextlib.contextmanager
def extra_cluster(hub, name, spec, token=None):
    """With `token`, it is member1 under another name and with that credential."""
    cluster = ref("cluster.karmada.io/v1alpha1", "Cluster", name) | {"spec": spec}
    secret = ref("v1", "Secret", name, "karmada-cluster")
    if token:
        kubeconfig = json.loads(Path(hub["member1"].kubeconfig).read_text())
        kubeconfig["users"][0]["user"] = {"token": token}
        hub.real.create(secret | {"stringData": {"kubeconfig": json.dumps(kubeconfig)}})
        cluster["spec"] = {"syncMode": "Push", "secretRef": secret["metadata"], **spec}
    hub.real.create(cluster)
    try:
        yield
    finally:
        hub.force_away(cluster)
        hub.real.delete(secret)


@contextlib.contextmanager
def namespace_on(hub, *names):
    for name in names:
        hub[name].create_namespace(hub.namespace)
    try:
        yield
    finally:
        for name in names:
            hub[name].delete(ref("v1", "Namespace", hub.namespace))


def token_for(member, namespace, name):
    path = member.path(member.apply(ref("v1", "ServiceAccount", name, namespace)))
    request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
    return member.request("POST", f"{path}/token", request)["status"]["token"]


def running_pods(member, namespace, count):
    def found():
        pods = [pod for pod in member.list("v1", "Pod", namespace) if pod["status"]["phase"] == "Running"]
        return len(pods) == count and pods

    return until(found, f"{count} pods run on {member.name}")


def names_in(result):
    return [(each["cluster"], each["object"]["metadata"]["name"]) for each in result["resources"]]


def test_objects_come_from_every_member_and_one_that_cannot_be_read_is_named(hub, tmp_path):
    namespace, first, second = hub.namespace, hub["member1"], hub["member2"]
    secret = ref("v1", "Secret", "db", namespace) | {"stringData": {"password": PASSWORD}}
    copies = ("kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original")
    secret["metadata"]["annotations"] = dict.fromkeys(copies, json.dumps(secret))
    maps = {"kind": "ConfigMap", "namespace": namespace, "field_selectors": ["metadata.name!=kube-root-ca.crt"]}
    both = {"clusters": ["member1", "member2"]}
    queries = [
        maps | {"fields": ["data.a"]},
        maps | both | {"max_bytes": 5000},
        {"kind": "Secret", "name": "db", "namespace": namespace} | both,
        {"kind": "Deploymnet"} | both,
        {"kind": "Pod", "field_selectors": ["spec.colour=red"]} | both,
        {"kind": "Pod", "clusters": ["menber1"]},
    ]

    with contextlib.ExitStack() as stack:
        stack.enter_context(namespace_on(hub, "member1", "member2"))
        for number in range(110):
            first.create(config_map(namespace, f"many-{number:03}"))
        second.create(config_map(namespace, "few"))
        second.create(secret)
        stack.enter_context(extra_cluster(hub, "pulled", {"syncMode": "Pull"}))
        stack.enter_context(extra_cluster(hub, "refusing", {}, token_for(first, namespace, "nobody")))
        stack.enter_context(extra_cluster(hub, "other", {"id": "another-uid"}, first.token))
        stack.enter_context(hub.outage("member3"))
        run = run_tasks([{"flotilla.kube.resource_info": query} for query in queries], tmp_path, hub=hub.kubeconfig)

    everything, cut, masked, *mistakes = run
    assert names_in(everything) == [*(("member1", f"many-{number:03}") for number in range(110)), ("member2", "few")]
    assert everything["resources"][-1]["object"] == config_map(namespace, "few")
    assert (everything["clusters"], everything["truncated"]) == (["member1", "member2"], [])
    reasons = {"member3": "failed", "other": "another-uid", "pulled": "pull member", "refusing": "403 Forbidden"}
    assert {name: reasons[name] for name, why in everything["unreadable"].items() if reasons[name] in why} == reasons
    assert "The result is incomplete for member3" in run.output

    assert cut["truncated"] == ["member1"] and names_in(cut)[-1] == ("member2", "few")
    assert 4000 < len(json.dumps(cut["resources"], separators=(",", ":"))) < 5100
    assert "The result is truncated for member1" in run.output

    [found] = masked["resources"]
    assert found["object"]["data"] == {"password": MASK} and "managedFields" not in found["object"]["metadata"]
    assert PASSWORD not in json.dumps(masked)

    causes = ["serves no Deploymnet; did you mean Deployment?", "spec.colour", "did you mean member1?"]
    assert [cause for cause, result in zip(causes, mistakes, strict=True) if cause not in result["msg"]] == []


@pytest.mark.slow
def test_logs_come_by_cluster_masked_and_bounded_and_a_dead_node_costs_only_its_own(hub, tmp_path):
    namespace, first, second = hub.namespace, hub["member1"], hub["member2"]
    containers = [{"name": "app", "image": "web:1", "envFrom": [{"secretRef": {"name": "db"}}]}]
    web = deployment(namespace, containers=[*containers, {"name": "proxy", "image": "proxy:1"}])
    over = threading.Event()

    def answer(pod, container, query):
        if "previous" in query:
            return 400, f'previous terminated container "{container}" in pod "{pod}" not found'
        if "sinceSeconds" in query and container == "proxy":
            over.wait()
        lines = [f"{number} {container} logs in with {PASSWORD}\n" for number in range(5000)]
        return 200, "".join(lines[-int(query["tailLines"]) :])

    named = {"kind": "Deployment", "namespace": namespace, "name": "web", "clusters": ["member1"]}
    queries = [
        named | {"max_pods": 1, "container": "app", "tail_lines": 5000, "max_bytes": 2000},
        named | {"previous": True},
        named | {"since_seconds": 60, "timeout": 8},
        {"namespace": namespace, "labels": {"app": "web"}, "clusters": ["member1"], "mask_secrets": False},
        named | {"name": "wbe"},
        named | {"container": "ap"},
        named | {"kind": "Secret", "name": "db"},
    ]
    with namespace_on(hub, "member1", "member2"), kubelet(first, answer):
        first.create(ref("v1", "Secret", "db", namespace) | {"stringData": {"password": PASSWORD}})
        first.create(web)
        second.create(deployment(namespace, replicas=1))
        running_pods(second, namespace, 1)
        well, ill = running_pods(first, namespace, 2)
        first.merge(ill, {"metadata": {"annotations": NEVER_READY}})
        until(lambda: not first.get(ill)["status"]["containerStatuses"][0]["ready"], "one pod is not ready")
        tasks = [example("Objects", namespace), example("Logs", namespace)]
        tasks += [{"flotilla.kube.log_info": each} for each in queries]
        try:
            pods, shop, cut, previous, dead_node, plain, *mistakes = run_tasks(tasks, tmp_path, hub=hub.kubeconfig)
        finally:
            over.set()

    placed = [(each["cluster"], each["object"]["status"]) for each in pods["resources"]]
    assert placed == [(name, {"phase": "Running"}) for name in ("member1", "member1", "member2")]

    well, ill = (pod["metadata"]["name"] for pod in (well, ill))
    *readable, unreachable = shop["logs"]
    assert [(log["pod"], log["container"]) for log in readable] == [
        (p, c) for p in (ill, well) for c in ("app", "proxy")
    ]
    assert readable[0]["log"] == "".join(f"{number} app logs in with {MASK}\n" for number in range(4980, 5000))
    assert (unreachable["cluster"], unreachable["log"]) == ("member2", None)
    assert (shop["clusters"], list(shop["unreadable"]), shop["truncated"]) == (["member1", "member3"], ["member2"], [])

    [log] = cut["logs"]
    assert (log["pod"], log["truncated"], cut["truncated"]) == (ill, True, ["member1"])
    assert log["log"].startswith("49") and log["log"].endswith(f"4999 app logs in with {MASK}\n")
    assert 1500 < len(json.dumps(log)) < 2000

    assert previous["unreadable"] == {} and len(previous["logs"]) == 4
    assert all(log["log"] is None and "previous terminated" in log["message"] for log in previous["logs"])
    assert [bool(log["log"]) for log in dead_node["logs"]] == [True, False, True, False]
    assert "2 of 4 logs could not be read: no answer within 4 s" in dead_node["unreadable"]["member1"]
    assert PASSWORD in plain["logs"][0]["log"]

    causes = [f"member1 has no Deployment {namespace}/wbe", "but app, proxy", "has no selector of pods"]
    assert [cause for cause, result in zip(causes, mistakes, strict=True) if cause not in result["msg"]] == []


def looked_up(arguments):
    return {"ansible.builtin.set_fact": {"found": f"{{{{ lookup('flotilla.kube.member_kubeconfig', {arguments}) }}}}"}}


@contextlib.contextmanager
def joined_as_service_account(hub, name):
    """Yields the token that the hub stores."""
    member, rbac = hub["member1"], "rbac.authorization.k8s.io"
    binding = ref(f"{rbac}/v1", "ClusterRoleBinding", hub.namespace) | {
        "subjects": [{"kind": "ServiceAccount", "namespace": hub.namespace, "name": "hub"}],
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"},
    }
    with namespace_on(hub, "member1"), extra_cluster(hub, name, {}, stored := token_for(member, hub.namespace, "hub")):
        member.apply(binding)
        try:
            yield stored
        finally:
            member.delete(binding)


def test_the_lookup_gives_a_short_lived_token_and_never_the_stored_one(hub, tmp_path):
    namespace = hub.namespace
    lookups = [
        "'east'",
        f"'member1', service_account='{namespace}/debugger', expiration_seconds=900",
        "'member1'",
        "'east', expiration_seconds=5",
        f"'east', api_key='{PASSWORD}'",
    ]
    with joined_as_service_account(hub, "east") as stored:
        hub["member1"].apply(ref("v1", "ServiceAccount", "debugger", namespace))
        own, narrow, *refusals = run_tasks(map(looked_up, lookups), tmp_path, hub=hub.kubeconfig)
        (tmp_path / "issued").write_text(json.dumps(own["ansible_facts"]["found"]))
        issued = Api(tmp_path / "issued")
        assert issued.list("v1", "Node")

    assert stored not in json.dumps(own) and base64.b64encode(stored.encode()).decode() not in json.dumps(own)
    assert (claims_of(issued.token)["sub"], lifetime_of(issued.token)) == (claims_of(stored)["sub"], 600)
    token = narrow["ansible_facts"]["found"]["users"][0]["user"]["token"]
    assert (claims_of(token)["sub"], lifetime_of(token)) == (f"system:serviceaccount:{namespace}:debugger", 900)
    causes = ["Name one in service_account", "must be from 600 to 86,400", "401"]
    assert [cause for cause, result in zip(causes, refusals, strict=True) if cause not in result["msg"]] == []
    assert PASSWORD not in json.dumps(refusals)


@pytest.mark.slow
def test_kubernetes_core_reaches_the_member_and_never_the_hub(hub, tmp_path):
    paths = os.pathsep.join([os.environ["ANSIBLE_COLLECTIONS_PATH"], str(kubernetes_core.collections_path())])
    environment = {"ANSIBLE_COLLECTIONS_PATH": paths, "TMPDIR": tmp_path}
    as_awx = {
        "K8S_AUTH_HOST": hub.real.url,
        "K8S_AUTH_API_KEY": hub.real.token,
        "K8S_AUTH_SSL_CA_CERT": hub.real.ca_file,
    }
    [[by_kubeconfig]], [[by_options]] = (yaml_in("fleet.md", each) for each in ("Other modules on a member", "In AWX"))

    with joined_as_service_account(hub, "ams-1"):
        [plain] = run_tasks([by_kubeconfig], tmp_path, hub=hub.kubeconfig, environment=environment).succeeded()
        refused, in_awx = run_tasks([by_kubeconfig, by_options], tmp_path, environment=environment | as_awx)

    for result in (plain, in_awx):
        assert result["resources"][0]["metadata"]["name"] == "member1-node-1"
    assert refused["failed"] and "would act on the hub" in refused["msg"]
