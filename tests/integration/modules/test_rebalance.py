"""Placed replicas move back only when somebody asks."""

from __future__ import annotations

import pytest
from support.api import ref
from support.examples import deployment, policy, weighted
from support.playbooks import run_tasks

PREFERRING = {
    "clusterAffinities": [
        {"affinityName": "primary", "labelSelector": {"matchLabels": {"primary": "true"}}},
        {"affinityName": "backup", "clusterNames": ["member2"]},
    ],
    "replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Aggregated"},
}


@pytest.fixture
def displaced(hub, namespace):
    """A workload on its backup, whose primary has since appeared."""
    web = deployment(namespace)
    hub.apply(web, policy(web, PREFERRING))
    hub.converge()
    hub.server.merge(hub.cluster("member1"), {"metadata": {"labels": {"primary": "true"}}})
    hub.converge()
    assert hub.replicas(web) == {"member2": 2}
    return web


def reference(template):
    metadata = template["metadata"]
    return {key: template[key] for key in ("apiVersion", "kind")} | {
        key: metadata[key] for key in ("namespace", "name")
    }


def test_the_module_moves_what_it_previewed_and_then_nothing(hub, namespace, displaced, tmp_path):
    steady = deployment(namespace, "steady")
    hub.apply(steady, policy(steady, weighted(member3=1), "steady"))
    hub.converge()
    task = {"flotilla.kube.rebalance": {"namespace": namespace}}
    missing = {**reference(displaced), "name": "missing"}

    check, real, again, *refused = run_tasks(
        [
            {**task, "check_mode": True},
            task,
            {"flotilla.kube.rebalance": {"workloads": [{"kind": "Deployment", "namespace": namespace, "name": "web"}]}},
            {"flotilla.kube.rebalance": {"labels": {}}},
            {"flotilla.kube.rebalance": {"workloads": [], "all": True}},
            {"flotilla.kube.rebalance": {"workloads": [missing]}},
        ],
        tmp_path,
        hub=hub.kubeconfig,
    )

    assert [result["changed"] for result in (check, real, again)] == [True, True, False]
    assert (check["workloads"], check["changes"]) == (real["workloads"], real["changes"])
    moves = [(entry["before"], entry["after"]) for entry in real["workloads"]]
    assert moves == [({"member3": 2}, {"member3": 2}), ({"member2": 2}, {"member1": 2})]
    assert hub.replicas(displaced) == {"member1": 2}
    assert "rescheduleTriggeredAt" not in hub.binding(steady)["spec"]
    assert ["No workload is chosen" in result["msg"] for result in refused] == [True, True, False]
    assert f"no policy has placed Deployment {namespace}/missing" in refused[2]["msg"]


def test_a_rebalancer_reports_each_workload_and_expires(hub, namespace, displaced):
    workloads = [reference(displaced), {**reference(displaced), "name": "missing"}]
    spec = {"workloads": workloads, "ttlSecondsAfterFinished": 600}
    (rebalancer,) = hub.apply(ref("apps.karmada.io/v1alpha1", "WorkloadRebalancer", namespace) | {"spec": spec})

    hub.converge()
    assert hub.replicas(displaced) == {"member1": 2}
    observed = hub.server.get(rebalancer)["status"]["observedWorkloads"]
    results = [(entry["workload"]["name"], entry["result"]) for entry in observed]
    assert results == [("missing", "Failed"), ("web", "Successful")]

    hub.clock.skip(601)
    hub.converge()
    assert hub.server.get(rebalancer) is None


def test_a_task_waits_for_its_rebalancer_and_warns_of_what_reaches_no_workload(hub, namespace, displaced, tmp_path):
    missing = deployment(namespace, "missing")
    spec = {"workloads": [reference(displaced), reference(missing)]}
    rebalancer = ref("apps.karmada.io/v1alpha1", "WorkloadRebalancer", namespace) | {"spec": spec}
    tasks = [
        {"flotilla.kube.workload": {"definition": definition, "wait": True, "wait_timeout": 60}}
        for definition in (rebalancer, policy(missing, PREFERRING, "idle"))
    ]

    rebalanced, idle = run_tasks(tasks, tmp_path, hub=hub.kubeconfig).succeeded()
    hub.server.delete(rebalancer)

    assert hub.replicas(displaced) == {"member1": 2}
    assert [(entry["reason"], entry["object"]) for entry in rebalanced["pending"]] == [("NoMatch", reference(missing))]
    assert [entry["reason"] for entry in idle["pending"]] == ["NoMatch"]
