"""The role `reconcile` installs the service: as a Deployment under the least RBAC, and as a systemd unit."""

from __future__ import annotations

import base64
import configparser
import json
import os
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import SERVICE_ACCOUNT
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection, endpoint_of
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.accounts.rbac import blank, grant
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.accounts.tokens import request_token
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.deploying import Site, deploy, undeploy
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.manifests import ServiceSpec
from support.api import Api, ref
from support.clients import client_for
from support.examples import config_map, deployment, on, policy
from support.playbooks import run_tasks
from support.services import Service, holder_of
from support.waiting import until

pytestmark = pytest.mark.slow

KINDS = ["deployments.apps", "configmaps"]


def role(**variables):
    return {
        "ansible.builtin.include_role": {"name": "flotilla.kube.reconcile"},
        "vars": {f"reconcile_{name}": value for name, value in variables.items()},
    }


def test_the_deployment_is_accepted_and_the_engine_needs_no_more_than_its_account(hub, namespace, tmp_path):
    target, rendered = hub["member2"], tmp_path / "reconciler.yml"
    common = {"mode": "kubernetes", "kubernetes_image": "flotilla:1", "kubernetes_name": namespace}
    applied = common | {
        "kubeconfig": hub.server.kubeconfig,
        "kubernetes_target_kubeconfig": target.kubeconfig,
        "kubernetes_template_kinds": KINDS,
        "kubernetes_image_pull_secrets": ["registry"],
        "probe_interval": 1,
        "failure_threshold": 0,
    }
    tasks = [role(**applied), role(**applied), role(**common, kubernetes_state="rendered", kubernetes_dest=rendered)]
    run = run_tasks(tasks, tmp_path, "-vvvv", "--diff").succeeded()
    assert [result["changed"] for result in run if "changes" in result] == [True, False]

    restricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    target.merge(ref("v1", "Namespace", "karmada-system"), restricted)
    manifests = list(yaml.safe_load_all(rendered.read_text()))
    assert manifests[-1]["spec"]["template"]["spec"]["serviceAccountName"] == manifests[0]["metadata"]["name"]
    for manifest in manifests:
        path = f"{hub.server.path(manifest)}?fieldManager=tests&force=true&dryRun=All&fieldValidation=Strict"
        hub.server.request("PATCH", path, manifest, "application/apply-patch+yaml")
    stored = target.get(ref("apps/v1", "Deployment", namespace, "karmada-system"))
    pod = ref("v1", "Pod", "trial", "karmada-system") | {"spec": stored["spec"]["template"]["spec"]}
    target.request("POST", "/api/v1/namespaces/karmada-system/pods?dryRun=All", pod)

    secret = target.get(ref("v1", "Secret", f"{namespace}-hub", "karmada-system"))["data"]["kubeconfig"]
    (tmp_path / "kubeconfig").write_bytes(base64.b64decode(secret))
    assert secret not in run.output
    assert Api(tmp_path / "kubeconfig").token not in run.output
    (container,) = pod["spec"]["containers"]
    assert pod["spec"]["imagePullSecrets"] == [{"name": "registry"}]
    mount = container["volumeMounts"][0]["mountPath"]
    flags = [flag.replace(mount, str(tmp_path)) for flag in container["args"] if not flag.startswith("--listen")]

    web, settings, recording = deployment(namespace), config_map(namespace), hub.server.record()
    stages = {"rollout": {"stages": [{"name": "first", "clusters": {"clusterNames": ["member1"]}}]}}
    hub.apply(policy(web, on("member1"), flotilla=stages), web, policy(settings, on("member3"), "other"), settings)
    with Service(tmp_path, *flags, command=[sys.executable, *container["command"][1:]]) as service:
        until(lambda: hub.is_healthy(web) and hub.is_healthy(settings), "both are healthy")
        for probe in ("livenessProbe", "readinessProbe"):
            assert service.get(container[probe]["httpGet"]["path"])[0] == 200
        with hub.outage("member3"):
            until(lambda: hub.cluster("member3")["spec"].get("taints"), "the member is tainted")
        hub.server.delete(web)
        until(lambda: hub.binding(web) is None and not hub.copies(web), "the deletion is carried out")
    user = f"system:serviceaccount:karmada-system:{namespace}"
    written = {write.resource for write in recording.writes(user=user)}
    assert written >= {
        "works",
        "resourcebindings",
        hub.plural("deployments"),
        "clusters",
        "events",
        "workloadrevisions",
    }
    assert recording.requests(user=user, code=403) == []

    run_tasks([role(**applied, kubernetes_state="absent")], tmp_path).succeeded()
    assert target.get(stored) is None
    assert [manifest for manifest in manifests if hub.server.get(manifest)] == []


async def test_a_deployment_does_not_take_over_a_role_of_its_name(hub):
    spec, recorder = ServiceSpec("view", "default", "flotilla:1", on_hub=False), ChangeRecorder(check_mode=True)
    async with client_for(hub.server.kubeconfig) as client, client_for(hub["member1"].kubeconfig) as target:
        with pytest.raises(InvalidInput, match=r"ClusterRole view .* was not made by flotilla\.kube"):
            await deploy(Site(client, Connection(hub.server.kubeconfig), target), spec, recorder)
    assert recorder.changes == []


@pytest.mark.parametrize(("member", "home"), [("member1", "elsewhere"), ("member2", "default")])
async def test_a_reconciler_leaves_alone_the_rights_of_another_of_its_name(hub, namespace, member, home):
    first, second = (ServiceSpec(namespace, each, "flotilla:1", on_hub=False) for each in ("default", home))
    connection, recorder = Connection(hub.server.kubeconfig), ChangeRecorder(check_mode=False)
    async with (
        client_for(hub.server.kubeconfig) as client,
        client_for(hub["member1"].kubeconfig) as target,
        client_for(hub[member].kubeconfig) as other_target,
    ):
        await deploy(Site(client, connection, target), first, ChangeRecorder(check_mode=False))
        with pytest.raises(InvalidInput, match=r"another reconciler .* flotilla\.kube/pods"):
            await deploy(Site(client, connection, other_target), second, recorder)
        (warning,) = await undeploy(Site(client, connection, other_target), second, recorder)
        assert recorder.changes == [] and f"ClusterRoleBinding {namespace}" in warning
        await undeploy(Site(client, connection, target), first, recorder)
    assert len(recorder.changes) == len([*first.hub_objects(), *first.pod_objects(), first.secret])


async def test_a_reconciler_leaves_alone_the_pods_of_another_hubs(hub, namespace):
    spec, recorder = ServiceSpec(namespace, "default", "flotilla:1", on_hub=False), ChangeRecorder(check_mode=False)
    theirs = {"metadata": {"annotations": {"flotilla.kube/served-hub": "another"}}}
    async with client_for(hub.server.kubeconfig) as client, client_for(hub["member1"].kubeconfig) as target:
        site = Site(client, Connection(hub.server.kubeconfig), target)
        await deploy(site, spec, recorder)
        taken = [hub["member1"].merge(obj, theirs) for obj in (spec.secret, *spec.pod_objects())]
        with pytest.raises(InvalidInput, match=r"another reconciler .* flotilla\.kube/served-hub"):
            await deploy(site, spec, recorder)
        await undeploy(site, spec, recorder)
    assert all(hub["member1"].get(obj) for obj in taken)


async def test_a_hub_that_cannot_be_identified_is_known_by_its_address(hub, namespace):
    spec, recorder = ServiceSpec(namespace, "default", "flotilla:1", on_hub=False), ChangeRecorder(check_mode=False)
    pods, no_hub = spec.pod_objects()[0], hub["member2"].kubeconfig
    async with (
        client_for(hub.server.kubeconfig) as client,
        client_for(no_hub) as uninstalled,
        client_for(hub["member1"].kubeconfig) as target,
    ):
        await deploy(Site(client, Connection(hub.server.kubeconfig), target), spec, recorder)
        (warning,) = await undeploy(Site(uninstalled, Connection(no_hub), target), spec, recorder)
        assert hub["member1"].get(pods) and "flotilla.kube/served-hub" in warning
        assert await undeploy(Site(uninstalled, Connection(hub.server.kubeconfig), target), spec, recorder) == []
    assert hub["member1"].get(pods) is None


@pytest.mark.parametrize(("groups", "renews"), [(["*"], True), (["", "apps"], False)], ids=["admin", "no RBAC"])
async def test_a_target_needs_rights_only_in_the_namespace_of_the_pods(hub, namespace, groups, renews):
    member, spec = hub["member1"], ServiceSpec(namespace, namespace, "flotilla:1", on_hub=False)
    account = blank(SERVICE_ACCOUNT, "deployer", namespace)
    member.create_namespace(namespace)
    for obj in (
        account,
        *grant(account, "deployer", {namespace: [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]}),
    ):
        member.apply(obj)
    async with client_for(member.kubeconfig) as admin:
        narrow = (await request_token(admin, account)).kubeconfig(endpoint_of(Connection(member.kubeconfig)))
    async with client_for(hub.server.kubeconfig) as client, Client(Connection(narrow), name="target") as target:
        site, recorder = Site(client, Connection(hub.server.kubeconfig), target), ChangeRecorder(check_mode=False)
        await deploy(site, spec, recorder)
        assert member.get(spec.secret)
        assert ("FLOTILLA_TOKEN_SECRET" in str(member.get(spec.pod_objects()[0]))) == renews
        assert await undeploy(site, spec, recorder) == []
    assert member.get(spec.secret) is None


async def test_on_openshift_the_pods_ask_for_no_user_id(hub, namespace):
    member, spec = hub["member3"], ServiceSpec(namespace, "default", "flotilla:1", on_hub=False)
    names = {"kind": "SecurityContextConstraints", "plural": "securitycontextconstraints"}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    constraints = ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{names['plural']}.security.openshift.io")
    constraints["spec"] = {"group": "security.openshift.io", "scope": "Cluster", "names": names, "versions": [version]}

    async def deployed():
        async with client_for(hub.server.kubeconfig) as client, client_for(member.kubeconfig) as target:
            site = Site(client, Connection(hub.server.kubeconfig), target)
            await deploy(site, spec, ChangeRecorder())
            pod = member.get(spec.pod_objects()[0])["spec"]["template"]["spec"]
            await undeploy(site, spec, ChangeRecorder())
            return pod["securityContext"]

    assert "runAsUser" in await deployed()
    member.apply(constraints)
    try:
        until(lambda: "security.openshift.io" in str(member.request("GET", "/apis")), "it looks like OpenShift")
        assert await deployed() == {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    finally:
        member.delete(constraints)
        until(lambda: "security.openshift.io" not in str(member.request("GET", "/apis")), "it no longer does")


def test_a_unit_names_the_variable_whose_file_is_missing_and_not_its_value(tmp_path):
    folders = {"systemd_unit_dir": tmp_path, "systemd_credentials_dir": tmp_path}
    task = role(mode="systemd", kubeconfig="token: hunter2", systemd_state="installed", **folders)
    attempt = {"block": [task], "ignore_errors": False, "rescue": [{"ansible.builtin.debug": {"msg": "refused"}}]}
    run = run_tasks([attempt], tmp_path)
    assert "reconcile_kubeconfig must name one file" in run.output
    assert "hunter2" not in run.output


def test_the_unit_is_valid_and_its_command_runs(hub, tmp_path):
    task = role(
        mode="systemd",
        kubeconfig=hub.kubeconfig,
        clusters=["member1", "member3"],
        probe_interval=2,
        systemd_state="installed",
        systemd_python=sys.executable,
        systemd_collections=os.environ["PYTHONPATH"],
        systemd_unit_dir=tmp_path,
        systemd_credentials_dir=tmp_path,
    )
    run = run_tasks([task], tmp_path, "-vvvv", "--diff").succeeded()
    assert Api(hub.kubeconfig).token not in run.output

    path = tmp_path / "flotilla-reconciler.service"
    if analyzer := shutil.which("systemd-analyze"):
        verdict = subprocess.run([analyzer, "verify", path], capture_output=True, text=True)
        assert verdict.returncode == 0 and path.name not in verdict.stderr, verdict.stderr
    unit = configparser.ConfigParser(strict=False, interpolation=None, delimiters="=")
    unit.read_string(path.read_text().replace("\\\n", " "))
    settings = unit["Service"]
    credential = Path(settings["LoadCredential"].partition(":")[2])
    assert (settings["DynamicUser"], stat.S_IMODE(credential.stat().st_mode)) == ("yes", 0o600)
    assert json.loads(credential.read_text()) == json.loads(Path(hub.kubeconfig).read_text())

    command = shlex.split(settings["ExecStart"].replace("${CREDENTIALS_DIRECTORY}", str(credential.parent)))
    assert command.pop() == "--listen=127.0.0.1:9470"
    environment = dict(word.split("=", 1) for word in shlex.split(settings["Environment"]))
    with Service(tmp_path, command=command, environment=environment) as service:
        service.logged(hub_half=True, members=["member1", "member3"])
        assert holder_of(hub.server, "flotilla-member-member2") is None
