"""Karmada's marks, Events and Namespaces, with and without karmada_conventions."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.marks import karmadas_work_name
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from support.api import ref
from support.applications import Tasks
from support.examples import deployment, on, policy
from support.waiting import until

BINDING_ID = "resourcebinding.karmada.io/permanent-id"
POLICY_ID = "propagationpolicy.karmada.io/permanent-id"
POLICY_NAME = "propagationpolicy.karmada.io/name"
IDENTITY = ref("v1", "ConfigMap", "flotilla-hub", "karmada-system")


def marks(obj):
    return obj["metadata"].get("labels", {}) | obj["metadata"].get("annotations", {})


def reasons(hub, namespace):
    return {event["reason"] for event in hub.real.list("v1", "Event", namespace)}


@pytest.fixture
def conventions(hub):
    """Sets the identity alone, since the policy for Namespaces would send those of all other tests."""

    def turn(on):
        hub.real.merge(IDENTITY, {"data": {"karmadaConventions": "true" if on else None}})

    yield turn
    turn(False)


@pytest.mark.slow
def test_marks_that_cost_a_write_come_and_go_with_the_conventions_and_restart_nothing(hub, namespace, conventions):
    web, api = deployment(namespace), deployment(namespace, "api")
    rule = policy([web, api], on("member1"))
    hub.apply(rule, web)
    hub.converge_until(lambda: hub.is_healthy(web), "it is healthy")
    work, copy = hub.works(web)["member1"], hub["member1"].get(web)
    assert marks(hub.binding(web))[BINDING_ID] == marks(work)[BINDING_ID] == marks(copy)[BINDING_ID]
    assert marks(copy)["work.karmada.io/name"] == work["metadata"]["name"]
    assert not any(POLICY_ID in marks(each) for each in (hub.server.get(rule), hub.server.get(web), copy))
    assert not any(reason.endswith("Succeed") for reason in reasons(hub, namespace))
    hub.real.merge(hub.binding(web), {"metadata": {"labels": None}})  # As release 0.1.0 stored it.

    conventions(True)
    with hub.reconciler():
        hub.apply(api)
        steps = {"ApplyPolicySucceed", "ScheduleBindingSucceed", "SyncWorkSucceed", "AggregateStatusSucceed"}
        until(lambda: steps <= reasons(hub, namespace), "the steps are reported")
    hub.converge_until(lambda: hub.is_healthy(web) and hub.is_healthy(api), "both are healthy")
    marked = hub["member1"].get(web)
    assert marks(hub.server.get(rule))[POLICY_ID] == marks(hub.binding(web))[POLICY_ID] == marks(marked)[POLICY_ID]
    assert marks(hub.server.get(web)).get(POLICY_NAME) == ("policy" if hub.templates == "native" else None)
    assert marked["spec"] == copy["spec"]
    assert hub.works(web)["member1"]["metadata"]["name"] == work["metadata"]["name"]
    assert hub.works(api)["member1"]["metadata"]["name"] == karmadas_work_name(ObjectKey.of(api))

    conventions(False)
    hub.converge()
    assert POLICY_NAME not in marks(hub.server.get(web)) | marks(hub["member1"].get(web))


@pytest.mark.slow
def test_an_application_is_released_once_under_the_conventions(hub, namespace, conventions, tmp_path):
    conventions(True)
    tasks, web = Tasks(hub, tmp_path), deployment(namespace, replicas=1)
    first, again = tasks.run(tasks.release(web), tasks.release(web)).succeeded()
    assert first["changed"] and not again["changed"]
    assert len(tasks.record()["spec"]["state"]["releases"]) == 1


@pytest.mark.slow
def test_the_hub_sends_its_namespaces_and_gives_way_to_other_policies(hub, namespace, conventions, tmp_path):
    tasks, sent = (
        Tasks(hub, tmp_path),
        ref("policy.karmada.io/v1alpha1", "ClusterPropagationPolicy", "flotilla-namespaces"),
    )
    turning_on = {"flotilla.kube.hub": {"karmada_conventions": True}}
    foreseen, done = tasks.run(turning_on | {"check_mode": True}, turning_on).succeeded()
    assert foreseen["changes"] == done["changes"] and done["karmada_conventions"]

    [selector] = hub.real.get(sent)["spec"]["resourceSelectors"]
    selector["labelSelector"]["matchLabels"] = {"of": namespace}
    hub.real.merge(sent, {"spec": {"resourceSelectors": [selector]}})
    everywhere, skipped, placed = spaces = [ref("v1", "Namespace", f"{namespace}-{each}") for each in "abc"]
    for space in spaces:
        space["metadata"]["labels"] = {"of": namespace}
    skipped["metadata"]["labels"]["namespace.karmada.io/skip-auto-propagation"] = "true"
    hub.apply(policy(placed, on("member2"), "zzz"), *spaces)
    hub.converge()
    assert [set(hub.copies(space)) for space in spaces] == [set(hub.members), set(), {"member2"}]

    kept, unsaid, off = tasks.run(
        turning_on, {"flotilla.kube.hub": {}}, {"flotilla.kube.hub": {"karmada_conventions": False}}
    ).succeeded()
    assert not kept["changed"] and not unsaid["changed"] and unsaid["karmada_conventions"]
    assert not off["karmada_conventions"] and hub.real.get(sent) is None
    hub.converge()
    assert hub.copies(everywhere).keys() == hub.members.keys()
    for space in spaces:
        for server in (hub.server, *hub.members.values()):
            server.delete(space)
