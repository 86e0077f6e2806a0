"""What a workload needs reaches a member before it does, and stays as long as anything there needs it."""

from __future__ import annotations

import pytest
from support.api import ref
from support.examples import NEVER_READY, config_map, definition, deployment, on, policy, weighted
from support.placements import mounting, uids

HUB_LABEL = "flotilla.kube/hub"


def claim(namespace):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return ref("v1", "PersistentVolumeClaim", "data", namespace) | {"spec": spec}


def arrivals(recording, **filters):
    """The resources that were written to a member, each at its first success."""
    return list(dict.fromkeys(write.resource for write in recording.writes(code=(200, 201), user="engine", **filters)))


@pytest.fixture
def cluster_wide(hub):
    """Takes the cluster-scoped objects of a test off every server afterwards."""
    objects = []
    yield objects.append
    for obj in objects:
        for server in (hub.server, *hub.members.values()):
            server.delete(obj)


def test_dependencies_arrive_first_and_a_move_leaves_only_the_volume_claim_behind(hub, namespace, eventually):
    settings, data = config_map(namespace), claim(namespace)
    key = ref("v1", "Secret", "key", namespace) | {"stringData": {"key": "value"}}
    account = ref("v1", "ServiceAccount", "runner", namespace)
    needs = [settings, key, account, data]
    web = deployment(namespace, replicas=0, serviceAccountName="runner", volumes=mounting(settings, key, data))
    hub.apply(*needs)

    for name in ("member1", "member2"):
        on_member = hub[name].record()
        hub.apply(policy(web, on(name), propagateDeps=True), web)
        eventually(
            lambda name=name: all(set(hub.works(each)) == {name} for each in (web, *needs)), f"all is on {name} alone"
        )
        *first, last = arrivals(on_member, namespace=namespace)
        assert last == "deployments"
        assert {"configmaps", "secrets", "serviceaccounts", "persistentvolumeclaims"} <= set(first)

    assert [hub["member1"].get(each) for each in (web, settings, key, account)] == [None] * 4
    kept = hub["member1"].get(data)["metadata"]
    assert "deletionTimestamp" not in kept and HUB_LABEL not in kept.get("labels", {})


def test_a_shared_dependency_follows_its_edits_and_leaves_with_the_last_workload(hub, namespace, live):
    settings = config_map(namespace)
    web, api = (deployment(namespace, name, 0, volumes=mounting(settings)) for name in ("web", "api"))
    hub.apply(policy(web, on("member1", "member2"), "web", propagateDeps=True), web, settings)
    hub.apply(policy(api, on("member2"), "api", propagateDeps=True), api)
    live(lambda: hub.copies(api) and len(hub.copies(web)) == 2, "both are placed")
    shared = hub["member2"].get(settings)["metadata"]["uid"]

    hub.server.delete(web)
    hub.apply(config_map(namespace, a="2"))
    live(lambda: [copy["data"] for copy in hub.copies(settings).values()] == [{"a": "2"}], "one copy is left")
    assert hub["member2"].get(settings)["metadata"]["uid"] == shared

    hub.server.delete(api)
    live(lambda: not any(map(hub.binding, (web, api, settings))), "the bindings go")
    assert hub.copies(settings) == {}
    assert hub.server.get(settings)


def test_a_dependency_with_a_policy_of_its_own_stays_where_that_wants_it(hub, namespace, live):
    settings = config_map(namespace)
    web = deployment(namespace, replicas=0, volumes=mounting(settings))
    hub.apply(policy(settings, on("member1"), "own"), settings)
    hub.apply(policy(web, on("member1", "member2"), propagateDeps=True), web)
    live(lambda: len(hub.copies(web)) == len(hub.copies(settings)) == 2, "it follows the workload too")
    own = hub["member1"].get(settings)["metadata"]["uid"]

    hub.server.delete(web)
    live(lambda: not hub.binding(web) and len(hub.copies(settings)) == 1, "the workload goes")
    assert list(uids(hub, settings).values()) == [own]


def test_a_dependency_that_was_swapped_stays_until_the_new_pods_are_healthy(hub, namespace, live):
    old, new = config_map(namespace, "old"), config_map(namespace, "new")
    web = deployment(namespace, replicas=1, volumes=mounting(old))
    hub.apply(policy(web, on("member1"), propagateDeps=True), old, new, web)
    live(lambda: hub.is_healthy(web), "it is healthy")
    assert hub.copies(new) == {}

    hub.apply(deployment(namespace, replicas=1, volumes=mounting(new), pod_annotations=NEVER_READY))
    live(lambda: len(hub["member1"].list("v1", "Pod", namespace)) == 2, "old and new pods run side by side")
    assert hub.copies(old) and hub.copies(new)

    hub.apply(deployment(namespace, replicas=1, volumes=mounting(new)))
    live(lambda: not hub.copies(old), "the old one goes")
    assert hub.copies(new)


def test_a_dependency_that_is_made_late_follows_its_workload(hub, namespace, live):
    settings = config_map(namespace)
    web = deployment(namespace, replicas=0, volumes=mounting(settings))
    hub.apply(policy(web, on("member1"), propagateDeps=True), web)
    live(lambda: hub.copies(web), "the workload does not wait for what does not exist")

    hub.apply(settings)
    live(lambda: set(hub.copies(settings)) == {"member1"}, "it follows")


def test_a_namespace_and_a_crd_go_first_and_instances_follow_in_the_same_run(hub, namespace, cluster_wide):
    crd = definition(
        f"{namespace}.example.com", scale={"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    )
    home = ref("v1", "Namespace", namespace)
    home["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    widget = ref(f"{namespace}.example.com/v1", "Widget", "one", namespace) | {"spec": {"size": 3}}
    cluster_wide(crd)
    hub.apply(crd, home, policy([crd, home], on("member1", "member2", "member3"), namespace))
    hub.apply(widget, policy(widget, weighted(member1=1, member2=1, member3=1)))
    on_member = hub["member1"].record()

    run = hub.converge()

    assert {name: copy["spec"]["size"] for name, copy in hub.copies(widget).items()} == dict.fromkeys(hub.members, 1)
    assert run.pending == []
    assert arrivals(on_member)[-1] == "widgets"
    assert [write.verb for write in on_member.writes(resource="namespaces", user="engine")] == ["patch"]
