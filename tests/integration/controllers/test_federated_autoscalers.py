"""FederatedHPAs and CronFederatedHPAs on real servers, with the sandbox's metrics."""

from __future__ import annotations

import asyncio

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import CRON_FEDERATED_HPA
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine import EngineStatus
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import MemberCredentials
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.preview import preview
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.metrics import DEFINITION, LOAD
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.manifests import ServiceSpec
from support.api import ref
from support.applications import Tasks, images
from support.autoscalers import AUTOSCALING_API, LEAP_DAY, cpu, cron_hpa, cron_rule, federated_hpa, make_due
from support.clients import client_for
from support.examples import condition, deployment, policy, weighted
from support.hubs import Reconciler
from support.rendering import write_chart
from support.teams import EDIT, RBAC, User
from support.waiting import until

MEMBERS = ("member1", "member2")
EVENLY = weighted(member1=1, member2=1)


def total(hub, template):
    return sum(hub.replicas(template).values())


def executions(hub, cron):
    return hub.server.get(cron)["status"]["executionHistories"][0].get("successfulExecutions", [])


def foreseen(hub):
    async def run():
        async with client_for(hub.kubeconfig) as client:
            return await preview(client, access=MemberCredentials())

    return [outcome.last.binding.replicas for outcome in asyncio.run(run()).outcomes.values()]


async def create_as(user, cron):
    async with client_for(user.kubeconfig) as client:
        await client.create(CRON_FEDERATED_HPA, cron)


@pytest.mark.slow
def test_a_firing_between_runs_is_applied_once_even_if_its_status_was_never_written(hub, namespace):
    web = deployment(namespace)
    cron = cron_hpa(web, cron_rule("more", LEAP_DAY, 6, timeZone="Asia/Tokyo"))
    hub.apply(policy(web, EVENLY), web, cron)
    make_due(hub.server, cron)
    assert foreseen(hub) == [6]

    hub.converge()
    assert hub.replicas(web) == {"member1": 3, "member2": 3}
    assert not any("flotilla.kube/fired" in each["metadata"]["annotations"] for each in hub.copies(web).values())
    (execution,) = executions(hub, cron)
    assert (execution["scheduleTime"][4:], execution["appliedReplicas"]) == ("-02-28T15:00:00Z", 6)

    make_due(hub.server, cron)
    hub.server.merge(web, {"spec": {"replicas": 4}})
    hub.converge()
    assert (total(hub, web), len(executions(hub, cron))) == (4, 1)


def test_the_bounds_need_no_metrics_and_a_missing_target_is_warned_of(hub, namespace):
    web = deployment(namespace)
    ghost = cron_hpa(deployment(namespace, "ghost"), cron_rule("more", LEAP_DAY, 6))
    hub.apply(policy(web, EVENLY), web, federated_hpa(web, minReplicas=4), ghost)
    warnings = hub.converge().warnings
    assert total(hub, web) == 4
    assert f"CronFederatedHPA {namespace}/hours: Deployment {namespace}/ghost is not on the hub" in warnings


@pytest.fixture
def measured(hub):
    """`measured(web, load)` gives each member's pods that load, and waits for their metrics."""

    def measure(web, load):
        def has_metrics(member):
            pods = member.list("v1", "Pod", hub.namespace)
            for pod in pods:
                if pod["metadata"]["annotations"][LOAD] != f"cpu={load}m":
                    member.merge(pod, {"metadata": {"annotations": {LOAD: f"cpu={load}m"}}})
            replicas = member.get(web)["spec"]["replicas"]
            is_served = member.serves("metrics.k8s.io/v1beta1", "PodMetrics")
            found = member.list("metrics.k8s.io/v1beta1", "PodMetrics", hub.namespace) if is_served else []
            return [each["containers"][0]["usage"]["cpu"] for each in found] == [f"{load // replicas}m"] * replicas

        until(lambda: all(has_metrics(hub[name]) for name in MEMBERS), "every pod is measured")

    yield measure
    for name in MEMBERS:
        hub[name].delete(DEFINITION)


@pytest.mark.slow
def test_scheduled_runs_scale_by_the_members_metrics_and_never_down_while_some_are_missing(hub, namespace, measured):
    web = deployment(namespace, pod_annotations={LOAD: "cpu=300m"})
    hpa = federated_hpa(web, cpu(averageValue="100m"))
    hub.apply(policy(web, EVENLY), web)
    hub.converge()
    measured(web, 300)
    hub.apply(hpa)
    assert foreseen(hub) == [6]
    hub.converge()
    assert hub.replicas(web) == {"member1": 3, "member2": 3}

    measured(web, 90)
    hub.converge()
    assert (total(hub, web), condition(hub.server.get(hpa), "AbleToScale")["reason"]) == (6, "ScaleDownStabilized")

    hub.clock.skip(301)
    run = hub.converge(clusters=frozenset(["member1"]))
    assert total(hub, web) == 6
    assert any("does not scale down while metrics are missing: cpu on member2" in each for each in run.warnings)

    hub.converge()
    hub.clock.skip(301)
    hub.converge()
    assert hub.replicas(web) == {"member1": 1, "member2": 1}


@pytest.mark.slow
def test_a_staged_chart_undoes_neither_the_replicas_nor_the_bounds_that_a_rule_set(hub, namespace, tmp_path):
    web, tasks = deployment(namespace, image="web:{{ .Values.tag }}"), Tasks(hub, tmp_path)
    hpa = federated_hpa(web, minReplicas=2, maxReplicas=3)
    cron = cron_hpa(hpa, cron_rule("more", LEAP_DAY, targetMinReplicas=6, targetMaxReplicas=9))
    write_chart(tmp_path / "chart", web=web, hpa=hpa, cron=cron)
    stages = [{"name": name, "clusters": {"clusterNames": [name]}} for name in MEMBERS]
    stages[1]["approval"] = "Manual"
    placement = {"weights": dict.fromkeys(MEMBERS, 1), "rollout": {"stages": stages}}

    def release(tag, **options):
        chart = {"chart": str(tmp_path / "chart"), "values": {"tag": tag}}
        return tasks.release(helm=chart, placement=placement, wait=False, **options)

    tasks.run(release(1)).succeeded()
    make_due(hub.server, cron)
    steps = {"flotilla.kube.plan": {}}, {"flotilla.kube.reconcile": {}}, release(1), release(2)
    plan, _run, same, edited = tasks.run(*steps).succeeded()

    assert [each["planned"] for each in plan["autoscalers"]] == [{"minReplicas": 6, "maxReplicas": 9}, {"replicas": 6}]
    assert (same["changed"], edited["changed"]) == (False, True)
    assert (hub.server.get(hpa)["spec"]["minReplicas"], hub.replicas(web)) == (6, {"member1": 3, "member2": 3})
    assert images(hub, web) == {"member1": "web:2", "member2": "web:1"}


@pytest.mark.slow
def test_a_role_that_lacks_a_right_says_so_and_loses_no_firing(hub, namespace, tmp_path):
    web = deployment(namespace)
    cron = cron_hpa(web, cron_rule("more", LEAP_DAY, 4))
    hub.apply(policy(web, EVENLY), web)
    asyncio.run(create_as(User(hub, tmp_path).bind(EDIT), cron))
    make_due(hub.server, cron)

    user, role = User(hub, tmp_path), ref(f"{RBAC}/v1", "ClusterRole", namespace)
    service = ServiceSpec("reconciler", "flotilla", template_kinds=("deployments.apps",))
    rules = [rule for each in service.hub_objects() for rule in each.get("rules", ())]
    templates = [hub.plural("deployments")]
    read_only = [
        each | {"verbs": ["get", "list", "watch"]} if each["resources"] == templates else each for each in rules
    ]
    older = [each for each in read_only if each["apiGroups"] != [AUTOSCALING_API.partition("/")[0]]]
    subjects = [{"apiGroup": RBAC, "kind": "Group", "name": user.group}]
    hub.real.apply(role | {"rules": older})
    user.bind([namespace], ref(f"{RBAC}/v1", "ClusterRoleBinding", "") | {"subjects": subjects})
    try:
        with Reconciler(user.kubeconfig, hub.settings()) as reconciler:
            until(lambda: total(hub, web) == 2, "the rest works")
            assert any("No CronFederatedHPA has any effect" in each for each in reconciler.ask(EngineStatus.warnings))
            hub.real.apply(role | {"rules": read_only})
            until(
                lambda: "cannot be scaled" in condition(hub.server.get(cron), "AbleToScale").get("message", ""),
                "it says so",
            )
            hub.real.apply(role | {"rules": rules})
            until(lambda: total(hub, web) == 4, "the firing is applied")
    finally:
        hub.real.delete(role)
        hub.real.delete(ref(f"{RBAC}/v1", "ClusterRoleBinding", f"{user.group}-{namespace}"))
