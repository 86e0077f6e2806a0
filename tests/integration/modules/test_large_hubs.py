"""On a large hub, an administrator's task reads one namespace, for as long as that changes no decision."""

from __future__ import annotations

import asyncio

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.names import TEMPLATE_NAMESPACE_LABEL
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet import hub_view
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.hub.record_labels import label_records
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.state.view import WHOLE_HUB, View
from support.api import ref
from support.clients import client_for
from support.examples import config_map, deployment, on, policy
from support.playbooks import run_tasks
from support.waiting import until

PER_NAMESPACE = ("configmaps", "resourcetemplates", "propagationpolicies", "resourcebindings", "works")


@pytest.fixture
def elsewhere(hub, namespace):
    """Another namespace's template, which only a run over the whole hub places."""
    template = config_map(f"{namespace}-other")
    made = hub.real.create(ref("v1", "Namespace", f"{namespace}-other"))
    hub.apply(template, policy(template, on("member1")))
    yield template
    hub.real.delete(made)


def synced(hub):
    return hub.cluster("member1")["status"]["flotilla"].get("lastSyncTime")


@pytest.mark.slow
def test_a_task_lists_no_other_namespace_and_vouches_for_no_status_there(hub, namespace, elsewhere, tmp_path):
    for number in range(hub_view.SMALL_HUB + 1):
        filler = ref("work.karmada.io/v1alpha1", "Work", f"filler-{number}", namespace) | {"spec": {}}
        filler["metadata"]["labels"] = {TEMPLATE_NAMESPACE_LABEL: "other"}
        hub.real.create(filler)
    settings, before = config_map(namespace), synced(hub)
    options = {"definition": settings, "placement": {"clusters": ["member1"]}, "wait": True}
    deploy = {"flotilla.kube.workload": options}
    query = {"flotilla.kube.workload_info": {"namespace": namespace}}

    recording = hub.real.record()
    run = run_tasks([deploy | {"check_mode": True}, deploy, query], tmp_path, hub=hub.kubeconfig).succeeded()
    assert run[0]["change_count"] == 1 and hub["member1"].get(settings) and len(run[2]["workloads"]) == 1
    lists = recording.requests(user="engine", verb="list", resource=PER_NAMESPACE, namespace=None)
    assert [each.uri for each in lists if "template-namespace" not in each.uri and "limit=150" not in each.uri] == []
    assert hub.binding(elsewhere) is None and synced(hub) == before


def test_a_run_widens_for_a_decision_that_depends_on_other_namespaces(hub, namespace, elsewhere):
    web = deployment(namespace, replicas=1)
    hub.apply(web, policy(web, on("member1")))
    hub.converge(view=View(namespace), narrow_for=600)
    assert hub.copies(web) and hub.binding(elsewhere) is None

    by_room = {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Aggregated"}
    hub.apply(policy(web, on("member1") | {"replicaScheduling": by_room}))
    hub.converge(view=View(namespace), narrow_for=600)
    assert hub.copies(elsewhere)


@pytest.mark.slow
@pytest.mark.parametrize(("down", "seconds"), [(["member3"], 600), ([], 1)], ids=["an outage", "a long run"])
def test_a_run_widens_when_other_namespaces_need_its_leases(hub, namespace, elsewhere, down, seconds):
    with hub.outage(*down), hub.reconciler(view=View(namespace), narrow_for=seconds):
        until(lambda: hub.copies(elsewhere), "the other namespace is served")


def test_a_work_without_the_label_is_never_taken_for_absent(hub, namespace, monkeypatch):
    async def views():
        async with client_for(hub.kubeconfig) as client:
            before = await hub_view.choose_view(client, [namespace])
            await label_records(client, ChangeRecorder())
            return before, await hub_view.choose_view(client, [namespace])

    settings = config_map(namespace)
    hub.apply(settings, policy(settings, on("member1", "member2")))
    hub.converge()
    hub.real.merge(hub.works(settings)["member1"], {"metadata": {"labels": None}})
    monkeypatch.setattr(hub_view, "SMALL_HUB", 1)
    assert asyncio.run(views()) == (WHOLE_HUB, View(namespace))
