"""`workload_info` and `work_info` tell the truth, whether or not an engine has run."""

from __future__ import annotations

import asyncio
import json

from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.info.search import (
    WorkloadFilter,
    find_workloads,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.info.works import find_works
from support.api import ref
from support.clients import client_for
from support.examples import config_map, deployment, on, policy, weighted
from support.playbooks import run_tasks


def ask(hub, question, *arguments):
    async def call():
        async with client_for(hub.kubeconfig) as client:
            return await question(client, *arguments)

    return asyncio.run(call())


def report_on(hub, template):
    (report,) = ask(hub, find_workloads, WorkloadFilter(kind=template["kind"], namespace=hub.namespace)).workloads
    return report


def test_a_workload_is_applied_only_when_the_members_hold_the_present_template(hub, namespace):
    settings = config_map(namespace)

    def verdict():
        report = report_on(hub, settings)
        return report["applied"], report["healthy"], report["message"]

    hub.apply(settings)
    assert verdict() == (False, False, "no policy selects the template")
    hub.apply(policy(settings, on("member1")))
    assert verdict() == (False, False, "no engine has placed it yet: run flotilla.kube.reconcile")
    hub.converge()
    assert verdict() == (True, True, "")
    hub.apply(config_map(namespace, a="2"))
    assert verdict() == (False, False, "member1: its Work is not written yet")
    hub.server.delete(policy(settings, {}))
    assert verdict()[:2] == (False, False) and "keep their last rendering" in verdict()[2]
    hub.server.delete(settings)
    assert verdict() == (False, False, "the template is deleted; member1: its removal waits for an engine to run")


def test_a_member_that_is_down_is_not_healthy(hub, namespace):
    settings = config_map(namespace)
    hub.apply(settings, policy(settings, on("member1", "member2")))
    hub.converge()
    with hub.outage("member2"):
        hub.converge()
        report, (work,) = report_on(hub, settings), ask(hub, find_works, None, WorkloadFilter(cluster="member2"))

    assert (report["healthy"], report["message"]) == (False, "member2: the member is not ready")
    assert [copy["health"] for copy in report["clusters"].values()] == ["Healthy", "Unknown"]
    assert report["age"] == report["clusters"]["member2"]["age"]
    assert (work["healthy"], work["reachable"], work["objects"][0]["health"]) == (False, False, "Unknown")


def test_the_modules_filter_and_their_results_suit_the_tests(hub, namespace, tmp_path):
    web = deployment(namespace, replicas=3)
    secret = ref("v1", "Secret", "key", namespace) | {"data": {"password": "aHVudGVyMg=="}}
    hub.apply(web, policy(web, weighted(member1=2, member2=1)), secret, policy(secret, on("member3"), "secret"))
    hub.converge_until(lambda: hub.is_healthy(web), "the binding is healthy")
    truths = [
        "web is flotilla.kube.healthy(max_age=3600)",
        "web is not flotilla.kube.healthy(max_age=0)",
        "web.workloads[0].clusters is flotilla.kube.applied",
        "works is flotilla.kube.applied",
        "nothing is not flotilla.kube.healthy",
        "members is flotilla.kube.ready",
        "([] | flotilla.kube.plan) == []",
    ]

    run = run_tasks(
        [
            {"flotilla.kube.workload_info": {"labels": {"app": "web"}}, "register": "web"},
            {"flotilla.kube.work_info": {"kind": "Secret", "object_name": "key"}, "register": "works"},
            {"flotilla.kube.workload_info": {"name": "web", "cluster": "member3"}, "register": "nothing"},
            {"flotilla.kube.cluster_info": {}, "register": "members"},
            {"ansible.builtin.assert": {"that": truths}},
        ],
        tmp_path,
        hub=hub.kubeconfig,
    ).succeeded()

    (report,), (work,) = run[0]["workloads"], run[1]["works"]
    ready = {name: (copy["replicas"], copy["status"]["readyReplicas"]) for name, copy in report["clusters"].items()}
    assert ready == {"member1": (2, 2), "member2": (1, 1)}
    assert (work["cluster"], work["template"]["name"], run[2]["workloads"]) == ("member3", "key", [])
    stored = hub.works(secret)["member3"]["status"]["manifestStatuses"][0]["flotilla"]
    assert not [text for text in ("aHVudGVyMg", stored["digest"], stored["receipt"]) if text in json.dumps(work)]
