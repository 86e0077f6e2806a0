"""A member on the oldest supported Kubernetes, under a hub whose newer server fills in its own defaults."""

from __future__ import annotations

import pytest
from support.api import ref
from support.examples import config_map, deployment
from support.playbooks import run_tasks
from support.waiting import until

OLDEST = "1.29"
CONTAINERS = [{"name": "app", "image": "app:1"}]


def application(namespace):
    def named(api_version, kind, **fields):
        return ref(api_version, kind, kind.lower(), namespace) | fields

    def controller(kind):
        labels = {"app": kind.lower()}
        pods = {"metadata": {"labels": labels}, "spec": {"containers": CONTAINERS}}
        return named("apps/v1", kind, spec={"selector": {"matchLabels": labels}, "template": pods})

    job = {"template": {"spec": {"containers": CONTAINERS, "restartPolicy": "Never"}}}
    return [
        deployment(namespace),
        config_map(namespace),
        controller("StatefulSet"),
        controller("DaemonSet"),
        named("batch/v1", "Job", spec=job),
        named("batch/v1", "CronJob", spec={"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job}}),
        named("v1", "Service", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}),
        named("v1", "Secret", stringData={"key": "value"}),
    ]


@pytest.fixture
def old(new_server):
    return new_server("member", kubernetes_version=OLDEST)


@pytest.mark.slow
def test_it_is_joined_served_audited_repaired_and_removed(old, new_server, namespace, tmp_path):
    hub, objects = new_server("hub"), application(namespace)
    web, settings = objects[:2]
    old.create_namespace(namespace)
    unmanaged = old.apply(settings | {"data": {"a": "theirs"}})
    placement = {"clusters": ["old"], "conflict_resolution": "overwrite"}
    deploy = {"flotilla.kube.workload": {"definition": objects, "placement": placement, "wait": True}}
    join = {"flotilla.kube.cluster": {"name": "old", "member_kubeconfig": old.kubeconfig}}

    _, joined, deployed = run_tasks([{"flotilla.kube.hub": {}}, join, deploy], tmp_path, hub=hub.kubeconfig).succeeded()

    assert joined["cluster"]["kubernetes_version"].startswith(f"v{OLDEST}.")
    assert [workload["healthy"] for workload in deployed["workloads"]] == [True] * len(objects)
    assert old.get(web)["status"]["readyReplicas"] == 2
    adopted = old.get(settings)
    assert (adopted["metadata"]["uid"], adopted["data"]) == (unmanaged["metadata"]["uid"], settings["data"])

    old.merge(settings, {"data": {"a": "edited"}})
    tasks = [
        {"flotilla.kube.audit": {"recheck_after": 0}},
        {"flotilla.kube.reconcile": {}},
        {"flotilla.kube.cluster": {"name": "old", "state": "absent", "workloads": "remove"}},
    ]
    audited, repaired, _ = run_tasks(tasks, tmp_path, hub=hub.kubeconfig).succeeded()

    # The Job may have finished since the last run.
    findings = [found for found in audited["findings"] if found["type"] != "StaleStatus"]
    assert [(found["type"], found["object"]["name"]) for found in findings] == [("Drifted", "settings")]
    assert repaired["counts"]["applied"] == 1
    until(lambda: not any(map(old.get, objects)), "every copy is gone")
