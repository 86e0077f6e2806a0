"""A team's task ends when an administrator's would, also where the reconciler's records leave something out."""

from __future__ import annotations

import pytest
from support.api import ref
from support.examples import config_map, deployment, grant, on, policy
from support.plans import mounting
from support.playbooks import run_tasks
from support.teams import EDIT, RBAC, User, has_published
from support.waiting import until

pytestmark = pytest.mark.slow


def run_as(user, hub, folder, module, **options):
    with hub.reconciler(publishes=True):
        until(lambda: has_published(hub), "the hub is published")
        task = {f"flotilla.kube.{module}": {"wait_timeout": 30, **options}}
        return run_tasks([task], folder, hub=user.kubeconfig)


def test_a_dependency_that_the_team_may_not_read_counts_as_the_reconciler_saw_it(hub, namespace, tmp_path):
    key = ref("v1", "Secret", "key", namespace)
    web = deployment(namespace, replicas=1, volumes=[{"name": "key", "secret": {"secretName": "key"}}])
    rule = {"apiGroups": ["", "apps"], "resources": ["namespaces", "deployments"], "verbs": ["*"]}
    role = hub.real.create(ref(f"{RBAC}/v1", "ClusterRole", namespace) | {"rules": [rule]})
    hub.apply(key)
    try:
        team = User(hub, tmp_path).bind(["flotilla:edit", namespace])
        objects = [web, policy(web, on("member1"), propagateDeps=True)]
        run_as(team, hub, tmp_path, "workload", definition=objects, wait=True).succeeded()
    finally:
        hub.real.delete(role)
    assert hub["member1"].get(key)


def test_no_binding_is_awaited_for_the_dependency_of_a_workload_that_fits_nowhere(hub, namespace, tmp_path):
    settings = config_map(namespace)
    web = deployment(namespace, **mounting(settings))
    objects = [settings, web, policy(web, on("elsewhere"), propagateDeps=True)]

    [stored] = run_as(User(hub, tmp_path).bind(EDIT), hub, tmp_path, "workload", definition=objects).succeeded()

    assert [each["reason"] for each in stored["pending"]] == ["NoClusterFit"]


def test_a_release_for_a_member_that_the_namespace_has_lost_fails_before_its_time_is_up(hub, namespace, tmp_path):
    team = User(hub, tmp_path).bind(EDIT)
    shop = {"name": "shop", "namespace": namespace, "placement": {"clusters": ["member1", "member2"]}, "wait": True}
    run_as(team, hub, tmp_path, "workload", definition=config_map(namespace), **shop).succeeded()
    hub.apply(grant("member1", namespace=namespace))

    [failed] = run_as(team, hub, tmp_path, "workload", definition=config_map(namespace, a="2"), **shop)

    assert "no ClusterGrant gives" in failed["msg"] and "wait_timeout" not in failed["msg"]


def test_a_rollout_is_not_followed_without_a_reconciler(hub, namespace, tmp_path):
    web = deployment(namespace, replicas=0)
    stages = [{"name": "canary", "clusters": {"clusterNames": ["member1"]}}]
    hub.apply(web, policy(web, on("member1"), flotilla={"rollout": {"stages": stages}}))
    with hub.reconciler(publishes=True):
        until(lambda: has_published(hub) and hub.is_healthy(web), "it is rolled out")
    follow = {"flotilla.kube.rollout": {"name": "web", "namespace": namespace, "wait": True, "wait_timeout": 20}}

    [refused] = run_tasks([follow], tmp_path, hub=User(hub, tmp_path).bind(EDIT).kubeconfig)

    assert "no reconciler is running" in refused["msg"]
