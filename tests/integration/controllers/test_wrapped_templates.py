"""An ordinary cluster as the hub. It is the member `home` too; `away` has a kind that the hub lacks."""

from __future__ import annotations

import asyncio
import base64
import subprocess

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.field_errors import explain
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.core.options import EngineOptions
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.run.runner import Runner
from support.api import ref
from support.clients import client_for
from support.examples import condition, config_map, definition, deployment, on, policy
from support.fleet import extra_server
from support.playbooks import run_tasks
from support.waiting import until
from support.wrapping import WRAPPER, wrapped, wrapper_ref

pytestmark = pytest.mark.slow

MARKER = "a-marker-that-is-secret"


def task(module, **options):
    return {f"flotilla.kube.{module}": options}


def workload(*objects, on=None, **options):
    placement = {"placement": {"clusters": on}} if on else {}
    return task("workload", definition=objects, **placement, **options)


def run_engine(hub):
    async def run():
        async with client_for(hub.kubeconfig) as client:
            return await Runner(client, EngineOptions(probe_interval=1, failure_threshold=0), print, 90).converge()

    result = asyncio.run(run())
    assert result.reached, explain(result.pending)
    return result


def ready(hub, wrapper):
    return condition(hub.get(wrapper), "Ready")


@pytest.fixture(scope="module")
def away(bare_server):
    return bare_server


@pytest.fixture(scope="module")
def home(sandbox, away, tmp_path_factory):
    with extra_server(sandbox, "member") as server:
        tasks = [
            task("hub"),
            task("hub", templates="native"),
            task("cluster", name="home", member_kubeconfig=server.kubeconfig),
            task("cluster", name="away", member_kubeconfig=away.kubeconfig, credentials="copy"),
        ]
        installed, changed, *joined = run_tasks(tasks, tmp_path_factory.mktemp("hub"), hub=server.kubeconfig)
        assert installed["templates"] == "wrapped"
        assert "cannot be changed" in changed["msg"]
        assert [result.get("msg") for result in joined if result["failed"]] == []
        yield server


def test_a_hub_that_is_a_member_runs_only_what_is_placed_on_it(home, away, namespace, tmp_path):
    space, web = ref("v1", "Namespace", namespace), deployment(namespace)
    service = ref("v1", "Service", "web", namespace)
    service["spec"] = {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]}
    secret = ref("v1", "Secret", "key", namespace) | {"stringData": {"key": MARKER}}
    deploy = workload(space, web, service, on=["home"], wait=True)
    tasks = [deploy | {"check_mode": True}, deploy, deploy, workload(secret, on=["away"]), task("audit")]
    run = run_tasks(tasks, tmp_path, "--diff", "-vvv", hub=home.kubeconfig).succeeded()

    previewed, first, second, _secret, audit = run
    assert sorted(previewed["hub_changes"]) == sorted(first["hub_changes"])
    assert first["hub_changes"].count(f"create Namespace {namespace} on hub") == 1
    assert previewed["change_count"] == 3
    assert not second["changed"]
    assert audit["findings"] == []
    assert MARKER not in run.output and base64.b64encode(MARKER.encode()).decode() not in run.output
    assert home.get(secret) is None and away.get(secret)
    assert home.get(service)["spec"]["ports"][0]["nodePort"] == 30080
    wrapper = home.get(wrapper_ref(web))
    assert wrapper["spec"]["template"] == web
    assert wrapper["status"]["template"]["readyReplicas"] == 2
    command = [home.kubectl, "--kubeconfig", home.kubeconfig, "--cache-dir", tmp_path, "-n", namespace]
    table = subprocess.run([*command, "get", "resourcetemplates"], capture_output=True, text=True, check=True).stdout
    assert ["web.deployment.apps", "Deployment", "True"] in [line.split()[:3] for line in table.splitlines()]

    tasks = [workload(space, web, state="absent"), workload(space, service, secret, state="absent", wait=True)]
    partly, _wholly = run_tasks(tasks, tmp_path, hub=home.kubeconfig).succeeded()
    assert [entry["reason"] for entry in partly["pending"]] == ["Occupied"]
    assert (home.get(web), home.get(space), away.get(secret)) == (None, None, None)


def test_a_template_is_checked_by_whoever_has_its_kind(home, away, namespace, tmp_path):
    theirs, ours = definition(f"{namespace}.example.com"), definition(f"{namespace}.example.org")
    for crd in (theirs, ours):
        spec = {"type": "object", "properties": {"size": {"type": "integer", "minimum": 1}}}
        crd["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    away.apply(theirs)
    run_engine(home)

    def widget(crd, **spec):
        return ref(f"{crd['spec']['group']}/v1", "Widget", "web", namespace) | {"spec": spec}

    misspelt = deployment(namespace)
    misspelt["spec"]["replics"] = 1
    tasks = [
        workload(misspelt, widget(theirs, size=0), ours, widget(ours, sise=1), on=["away"]),
        workload(ours, widget(ours, size=1), widget(theirs, size=2), on=["away"], wait=True),
    ]
    refused, accepted = run_tasks(tasks, tmp_path, hub=home.kubeconfig)
    assert all(fault in refused["msg"] for fault in ("replics", "greater than or equal to 1", "sise")), refused["msg"]
    assert not accepted["failed"], accepted["msg"]
    assert [away.get(widget(crd))["spec"]["size"] for crd in (ours, theirs)] == [1, 2]
    assert home.get(ours) is None


def test_a_damaged_wrapper_says_why_and_deletes_nothing(home, away, namespace):
    home.create_namespace(namespace)
    settings = config_map(namespace)
    misnamed = wrapped(config_map(namespace, "other")) | ref(*WRAPPER, "misnamed", namespace)
    for obj in (policy(settings, on("away"), by_name=False), wrapped(settings), misnamed):
        home.apply(obj)
    run_engine(home)
    assert "must be named other.configmap" in ready(home, misnamed)["message"]

    home.merge(wrapper_ref(settings), {"spec": {"template": {"kind": None}}})
    run = run_engine(home)
    assert ready(home, wrapper_ref(settings))["reason"] == "Ignored"
    assert "TemplateUnreadable" in [entry.reason for entry in run.pending]
    assert [copy["metadata"]["name"] for copy in away.list("v1", "ConfigMap", namespace)] == ["settings"]

    home.delete(wrapper_ref(settings))
    run_engine(home)
    assert away.get(settings) is None


def test_a_wrapper_in_a_namespace_cannot_make_a_cluster_scoped_object(home, away, namespace):
    home.create_namespace(namespace)
    crd = definition(f"{namespace}.example.com")
    crd["spec"]["scope"] = "Cluster"
    away.apply(crd)
    role = ref("rbac.authorization.k8s.io/v1", "ClusterRole", namespace, namespace)
    widget = ref(f"{namespace}.example.com/v1", "Widget", namespace, namespace)
    run_engine(home)
    for obj in (policy([role, widget], on("away")), wrapped(role), wrapped(widget)):
        home.apply(obj)
    run_engine(home)
    assert (away.get(role), away.get(widget)) == (None, None)
    assert "has no namespace" in ready(home, wrapper_ref(role))["message"]
    assert "is cluster-scoped on this member" in ready(home, wrapper_ref(widget))["message"]


def test_deleting_the_crd_of_the_wrappers_deletes_no_copy(home, away, namespace):
    """This ends the hub, so it comes last."""
    home.create_namespace(namespace)
    settings, anchor = config_map(namespace), wrapped(config_map(namespace, "anchor"))
    anchor["metadata"]["finalizers"] = ["example.com/keeps-the-crd-terminating"]
    for obj in (policy(settings, on("away")), wrapped(settings), anchor):
        home.apply(obj)
    run_engine(home)

    home.delete(ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "resourcetemplates.flotilla.kube"))
    until(lambda: home.get(wrapper_ref(settings)) is None, "the wrapper goes with its CRD")
    run = run_engine(home)
    assert {"KindWithdrawn"} == {entry.reason for entry in run.pending if entry.subject == reference(settings)}
    assert away.get(settings)


def reference(obj):
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **obj["metadata"]}
