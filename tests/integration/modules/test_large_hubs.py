"""On a large hub, an administrator's task reads one namespace, for as long as that changes no decision."""

from __future__ import annotations

import asyncio
import re

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.names import TEMPLATE_NAMESPACE_LABEL
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet import hub_view, works_by_name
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
    assert [each.uri for each in lists if not re.search(r"resourceVersion=0|limit=(1|150)$", each.uri)] == []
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


def on_hub(hub, operation, *arguments):
    async def run():
        async with client_for(hub.kubeconfig) as client:
            return await operation(client, *arguments)

    return asyncio.run(run())


def test_a_work_without_the_label_is_never_taken_for_absent(hub, namespace, monkeypatch):
    settings = config_map(namespace)
    hub.apply(settings, policy(settings, on("member1", "member2")))
    hub.converge()
    monkeypatch.setattr(hub_view, "SMALL_HUB", 1)

    hub.real.merge(hub.works(settings)["member1"], {"metadata": {"labels": None}})
    until(lambda: on_hub(hub, hub_view.choose_view, [namespace]) == WHOLE_HUB, "the whole hub is read")
    on_hub(hub, label_records, ChangeRecorder())
    until(lambda: on_hub(hub, hub_view.choose_view, [namespace]) == View(namespace), "one namespace is read")


def test_works_that_are_read_by_name_are_those_with_the_label(hub, namespace, elsewhere, monkeypatch):
    settings = config_map(namespace)
    hub.apply(settings, policy(settings, on("member1", "member2")))
    hub.converge()
    stray = ref("work.karmada.io/v1alpha1", "Work", "stray", namespace) | {"spec": {}}
    stray["metadata"]["labels"] = {TEMPLATE_NAMESPACE_LABEL: namespace}
    works = [hub.real.create(stray), *hub.works(settings).values()]

    def read():
        page = on_hub(hub, works_by_name.read_works_by_name, View(namespace))
        return page and sorted(work["metadata"]["uid"] for work in page.objects)

    until(lambda: read() == sorted(work["metadata"]["uid"] for work in works), "the one without a binding is found too")
    monkeypatch.setattr(works_by_name, "MAX_READS", 2)
    assert read() is None
