"""The examples of docs/grants.md, and a reconciler that may not read grants."""

from __future__ import annotations

import asyncio
import json

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import HUB_API
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.errors import Forbidden
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.hub.roles import hub_roles
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.run.runner import Runner
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.snapshot import read_hub
from support.api import ApiError, ref
from support.applications import Tasks, images
from support.clients import client_for, write_kubeconfig
from support.examples import condition, deployment, grant, on, policy
from support.guides import yaml_in
from support.waiting import until

[[LIMIT]] = yaml_in("grants.md", "Limit a namespace")
[[MOVE]] = yaml_in("grants.md", "Take a member away")


@pytest.mark.slow
def test_a_namespace_keeps_to_its_members_and_leaves_one_only_when_told(hub, namespace, tmp_path):
    def here(example):
        return json.loads(json.dumps(example).replace('"shop"', f'"{namespace}"'))

    def label(member, area):
        hub.server.merge(hub.cluster(member), {"metadata": {"labels": {"area": area}}})

    tasks, web = Tasks(hub, tmp_path), deployment(namespace, replicas=1)
    everywhere = {"placement": {"clusters": list(hub.members)}}
    label("member1", "europe")
    label("member2", "europe")
    tasks.run(here(LIMIT), tasks.release(web, **everywhere)).succeeded()
    assert hub.copies(web).keys() == {"member1", "member2"}

    narrower = here(LIMIT) | {"check_mode": True}
    narrower["flotilla.kube.workload"]["definition"]["spec"]["clusterAffinity"] = {"clusterNames": ["member1"]}
    [preview] = tasks.run(narrower).succeeded()
    assert any("the copy on member2 stays" in warning for warning in preview["warnings"])

    with hub.reconciler():
        label("member2", "asia")
        until(lambda: condition(hub.binding(web), "Granted").get("reason") == "GrantWithdrawn", "it is noticed")
    [changed] = tasks.run(tasks.release(deployment(namespace, replicas=1, image="web:2"), **everywhere))
    assert changed["failed"] and "no ClusterGrant gives" in changed["msg"] and "wait_timeout" not in changed["msg"]
    assert images(hub, web)["member2"] == "web:1"

    tasks.run(here(MOVE)).succeeded()
    hub.converge_until(lambda: images(hub, web) == {"member1": "web:2"}, "only member1 runs it")


def test_the_hub_refuses_a_grant_whose_selector_is_misspelt(hub):
    misspelt = grant() | {"spec": {"namespaces": ["shop"], "clusterAffinity": {"clusterName": ["member1"]}}}
    with pytest.raises(ApiError, match="needs clusterNames, labelSelector or fieldSelector"):
        hub.server.create(misspelt)


def test_grants_that_cannot_be_read_are_not_taken_for_none(hub, namespace, tmp_path):
    rbac, web = "rbac.authorization.k8s.io", deployment(namespace)
    account = hub.real.create(ref("v1", "ServiceAccount", "old", namespace))
    token = hub.real.request("POST", f"{hub.real.path(account)}/token", {"spec": {}})["status"]["token"]
    kubeconfig = write_kubeconfig(tmp_path / "old", hub.real, {"token": token})
    others = {resource.plural for resource in HUB_API} - {"clustergrants"}
    plurals = [*others, "customresourcedefinitions", "configmaps", "deployments", "leases", "namespaces", "secrets"]
    role = ref(f"{rbac}/v1", "ClusterRole", namespace)
    binding = ref(f"{rbac}/v1", "ClusterRoleBinding", namespace) | {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": namespace},
        "subjects": [{"kind": "ServiceAccount", "name": "old", "namespace": namespace}],
    }
    hub.real.create(role | {"rules": [{"apiGroups": ["*"], "resources": plurals, "verbs": ["*"]}]})
    hub.real.create(binding)
    hub.apply(web, policy(web, on("member1")), grant(namespace=namespace))

    def as_account(action):
        async def run():
            async with client_for(kubeconfig) as client:
                return await action(client)

        return asyncio.run(run())

    def is_refused():
        try:
            as_account(read_hub)
        except* Forbidden:
            refused = True
        else:
            refused = False
        return refused

    _role, public = hub_roles()[:2]
    try:
        until(lambda: not is_refused(), "everyone may read grants")
        hub.real.delete(public)
        until(is_refused, "a preview is refused")
        with pytest.raises(Forbidden, match="clustergrants"):
            as_account(lambda client: Runner(client, hub.settings(), print, 60).converge())
        assert hub.binding(web) is None
    finally:
        hub.real.apply(public)
        hub.real.delete(binding)
        hub.real.delete(role)
