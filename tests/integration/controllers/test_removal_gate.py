"""No removal takes the last live copy, or anything that a Namespace or a CRD holds."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from support.api import ref
from support.examples import config_map, definition, on, policy
from support.placements import told
from support.playbooks import run_tasks
from support.waiting import until


def is_there(copy):
    return copy is not None and "deletionTimestamp" not in copy["metadata"]


def test_the_last_live_copy_survives_a_typo_in_a_label_that_no_probe_has_caught_up_with(hub, namespace):
    settings = config_map(namespace)
    for name in ("member1", "member2"):
        hub.server.merge(hub.cluster(name), {"metadata": {"labels": {"env": "prod"}}})
    hub.apply(policy(settings, {"clusterAffinity": {"labelSelector": {"matchLabels": {"env": "prod"}}}}), settings)
    hub.converge()
    with hub.outage("member2"):
        hub.server.merge(hub.cluster("member1"), {"metadata": {"labels": {"env": "prd"}}})
        hub.converge()
        assert "member2: the member is not ready" in told(hub, settings, "CleanedUp")["message"]
        assert hub["member1"].get(settings)
    hub.converge()
    assert set(hub.copies(settings)) == {"member2"}


def test_an_owed_deletion_waits_if_the_successor_has_failed_in_the_meantime(hub, namespace):
    settings = config_map(namespace)
    hub.apply(policy(settings, on("member1")), settings)
    hub.converge()
    copy = hub["member1"].get(settings)
    with hub.outage("member1"):
        hub.apply(policy(settings, on("member2")))
        hub.converge()
        assert hub.works(settings)["member1"]["spec"]["flotilla"]["withdrawal"] == "Delete"
    with hub.outage("member2"):
        hub.converge()
        assert hub["member1"].get(settings) == copy
    hub.converge()
    assert set(hub.copies(settings)) == {"member2"}


def test_a_crd_takes_no_instance_along_that_is_held_or_preserved(hub, namespace, caplog):
    crd = definition(f"{namespace}.example.com")
    widget = ref(f"{namespace}.example.com/v1", "Widget", "db", namespace)
    hub.apply(policy(crd, on("member1")), crd, policy(widget, on("member1"), preserveResourcesOnDeletion=True), widget)
    try:
        hub.converge_until(lambda: hub.is_healthy(widget), "the instance arrives")
        hub.server.delete(crd)
        hub.converge_until(lambda: "Widget" in told(hub, crd, "CleanedUp").get("message", ""), "the CRD is held")
        assert is_there(hub["member1"].get(crd))

        if hub.templates == "wrapped":
            hub.server.delete(widget)
        hub.converge(confirm_deletions=True)
        assert (hub.binding(crd), hub.binding(widget)) == (None, None)
        assert is_there(hub["member1"].get(crd)) and is_there(hub["member1"].get(widget))
        assert any("is released and not deleted" in warning for warning in caplog.messages)
    finally:
        hub["member1"].delete(crd)


@pytest.mark.parametrize("foreign", [True, False], ids=["with another's object", "with ours alone"])
def test_a_standalone_work_deletes_its_namespace_only_if_that_takes_nothing_else(hub, namespace, foreign):
    home, member = ref("v1", "Namespace", f"{namespace}-own"), hub["member1"]
    ours, theirs = (config_map(f"{namespace}-own", name) for name in ("ours", "theirs"))
    work = ref("work.karmada.io/v1alpha1", "Work", "by-hand", "karmada-es-member1")
    hub.apply(work | {"spec": {"workload": {"manifests": [home, ours]}}})
    hub.converge()
    if foreign:
        member.create(theirs)
    hub.server.delete(work)
    hub.converge()
    assert (member.get(ours), is_there(member.get(home)), is_there(member.get(theirs))) == (None, foreign, foreign)
    member.delete(home)


@pytest.mark.slow
def test_a_drain_names_what_it_removes_with_no_successor_and_keeps_add_ons(hub, namespace, tmp_path):
    everywhere, add_on, moving = (config_map(namespace, name) for name in ("everywhere", "add-on", "moving"))
    turns = {"clusterAffinities": [{"affinityName": name, "clusterNames": [name]} for name in ("member1", "member2")]}
    hub.apply(policy(everywhere, {}, "everywhere"), everywhere, policy(moving, turns, "moving"), moving)

    def cluster(**options):
        return {"flotilla.kube.cluster": {"name": "member1", **options}}

    def names_in(result, part):
        return [each["name"] for each in result[part]]

    tasks = [
        {"flotilla.kube.workload": {"definition": add_on, "placement": {"stay_on_drain": True}}},
        cluster(state="drained") | {"check_mode": True},
        cluster(state="drained"),
        cluster(state="joined"),
    ]
    run = run_tasks(tasks, tmp_path, hub=hub.kubeconfig).succeeded()
    _deployed, previewed, drained, rejoined = run
    for result in (previewed, drained):
        assert (names_in(result, "without_successor"), names_in(result, "staying")) == (["everywhere"], ["add-on"])
    assert f"ConfigMap {namespace}/everywhere" in run.output
    assert (drained["remaining"], rejoined["changed"], rejoined["cluster"]["state"]) == ([], False, "drained")
    assert [bool(hub["member1"].get(each)) for each in (everywhere, add_on, moving)] == [False, True, False]

    run = run_tasks([cluster()], tmp_path, hub=hub.kubeconfig).succeeded()
    assert "member1 was drained" in run.output
    until(lambda: names.DRAIN_TAINT not in str(hub.cluster("member1")["spec"]), "the drain is lifted")
