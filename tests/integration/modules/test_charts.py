"""What a chart is rendered into holds up on a real hub, with its defaults, and on real members."""

from __future__ import annotations

import asyncio
from pathlib import Path

from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.sources import read_release
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.rendering.members import member_profiles
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.workload.apply import prepare, store
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.generated_policy import InlinePlacement
from support.api import ref
from support.examples import deployment
from support.rendering import by_name, release_of, secret_data, task_in, write_chart, write_files

MEMBERS = ["member1", "member2"]
CHART = """
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ randAlphaNum 16 | quote }}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: {{ .Values.service }}, ports: [{name: http, port: {{ .Values.port }}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  strategy: {type: {{ .Values.strategy }}}
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {checksum/secret: {{ randAlphaNum 16 | sha256sum | quote }}}
    spec:
      serviceAccountName: {{ .Values.account }}
      nodeSelector: {{ toJson .Values.nodes }}
      containers: [{name: app, image: "web:{{ .Values.tag }}", envFrom: [{secretRef: {name: login}}]}]
"""
FIRST = {"service": "NodePort", "port": 80, "strategy": "RollingUpdate", "account": "web", "nodes": {}, "tag": "latest"}
SECOND = {"service": "ClusterIP", "port": 81, "strategy": "Recreate", "account": None, "nodes": {"a": "b"}, "tag": "2"}


def deploy(hub, folder, previous=None):
    """The release, and whether it needed a write."""

    async def run():
        option = {"chart": "chart", "values": FIRST, "cluster_values": [{"clusters": ["member2"], "values": SECOND}]}
        task = task_in(folder, kubeconfig=str(hub.kubeconfig), namespace=hub.namespace, helm=option)
        try:
            release = await read_release(task, member_profiles(map(hub.cluster, MEMBERS)), previous)
            plan = await prepare(task.hub, release.manifests, hub.namespace, InlinePlacement(clusters=MEMBERS))
            await store(plan, ChangeRecorder())
            return release, bool(plan.needed)
        finally:
            await task.close()

    return asyncio.run(run())


def test_each_member_gets_its_own_values_and_a_repeat_keeps_the_password(hub, tmp_path):
    write_chart(tmp_path / "chart", all=CHART)

    release, _changed = deploy(hub, tmp_path)
    hub.converge()

    second = hub["member2"]
    service = second.get(ref("v1", "Service", "web", hub.namespace))["spec"]
    assert (service["type"], service["ports"][0]["targetPort"]) == ("ClusterIP", 81)
    web = second.get(deployment(hub.namespace))["spec"]
    pod = web["template"]["spec"]
    assert (web["strategy"], pod["nodeSelector"]) == ({"type": "Recreate"}, {"a": "b"})
    assert "serviceAccountName" not in pod
    assert (pod["containers"][0]["image"], pod["containers"][0]["imagePullPolicy"]) == ("web:2", "IfNotPresent")
    assert hub["member1"].get(deployment(hub.namespace))["spec"]["template"]["spec"]["serviceAccountName"] == "web"
    logins = [secret_data(hub[name].get(ref("v1", "Secret", "login", hub.namespace))) for name in MEMBERS]
    assert logins == [secret_data(by_name(release.manifests)["login"])] * 2
    assert deploy(hub, tmp_path, release.state)[1] is False


def test_kubectl_builds_an_overlay_where_there_is_no_kustomize(fleet, tmp_path):
    write_files(tmp_path / "app", {"kustomization.yaml": "{namePrefix: a-, resources: [a]}", "a": deployment("shop")})

    release = release_of(task_in(tmp_path, {"PATH": str(Path(fleet.kubectl).parent)}, kustomize="app"))

    assert set(by_name(release.manifests)) == {"a-web"}
