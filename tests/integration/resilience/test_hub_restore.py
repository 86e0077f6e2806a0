"""A hub that comes back from a backup, whole or in part, costs no member an object."""

from __future__ import annotations

import copy

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names, resources
from support.api import ref
from support.examples import config_map, deployment, on, policy, weighted
from support.placements import mounting, shares, told, uids
from support.waiting import until

pytestmark = pytest.mark.slow

PARTS = {
    "clusters": ("cluster.karmada.io/v1alpha1", "Cluster"),
    "settings": ("v1", "ConfigMap"),
    "deployments": ("apps/v1", "Deployment"),
    "policies": ("policy.karmada.io/v1alpha1", "PropagationPolicy"),
    "bindings": ("work.karmada.io/v1alpha2", "ResourceBinding"),
    "works": ("work.karmada.io/v1alpha1", "Work"),
}


@pytest.fixture
def shop(hub, namespace):
    """A divided workload, a dependency that only it wants, and one that has a policy of its own too."""
    settings, shared = config_map(namespace), config_map(namespace, "shared")
    web = deployment(namespace, replicas=0, volumes=mounting(settings, shared))
    hub.apply(policy(web, weighted(member1=1, member2=1), propagateDeps=True), policy(shared, on("member3"), "shared"))
    hub.apply(settings, shared, web)
    hub.converge()
    assert len(uids(hub, web, settings, shared)) == 7
    return web, settings, shared


def backup(hub):
    return {
        part: [obj for obj in hub.server.list(*kind) if is_ours(obj, hub.namespace)] for part, kind in PARTS.items()
    }


def is_ours(obj, namespace):
    return obj["kind"] in ("Cluster", "Work") or obj["metadata"]["namespace"] == namespace


def restore(server, objects):
    """As backup tools do it: with a new UID, and without status."""
    for obj in objects:
        metadata = {
            key: obj["metadata"].get(key) for key in ("name", "namespace", "labels", "annotations", "finalizers")
        }
        server.create({**obj, "metadata": metadata, "status": None})


@pytest.mark.parametrize(
    "left_out",
    [
        "bindings works",
        "bindings",
        "works",
        "policies",
        "settings deployments",
        "deployments bindings",
        "deployments works",
        "clusters",
    ],
)
def test_a_hub_restored_in_part_and_then_in_full_costs_no_member_object(hub, shop, left_out):
    before, saved = uids(hub, *shop), backup(hub)
    lost = [part for part in PARTS if part != "clusters" or part in left_out]
    for part in lost:
        for obj in saved[part]:
            hub.force_away(obj)
    try:
        restore(hub.server, (obj for part in lost if part not in left_out for obj in saved[part]))
        hub.converge()
        assert uids(hub, *shop) == before
    finally:
        restore(hub.server, (obj for part in left_out.split() for obj in saved[part] if not hub.server.get(obj)))

    run = hub.converge()
    assert (uids(hub, *shop), run.pending) == (before, [])


def test_a_backup_restored_to_a_new_server_carries_on_where_the_old_hub_stopped(hub, shop, new_server):
    before, saved = uids(hub, *shop), backup(hub)
    namespaces = [hub.namespace, names.SYSTEM_NAMESPACE, names.CREDENTIALS_NAMESPACE]
    namespaces += map(names.execution_namespace, hub.members)
    own = {f"{api.plural}.{api.group_kind.group}" for api in resources.HUB_API}
    definitions = hub.real.list(resources.CRD.api_version, resources.CRD.kind)
    successor = copy.copy(hub)
    successor.use(new_server())

    restore(successor.server, (crd for crd in definitions if crd["metadata"]["name"] in own))
    restore(successor.real, (ref("v1", "Namespace", name) for name in namespaces))
    restore(successor.server, [hub.server.get(ref("v1", "ConfigMap", names.HUB_IDENTITY, names.SYSTEM_NAMESPACE))])
    restore(successor.server, hub.server.list("v1", "Secret", names.CREDENTIALS_NAMESPACE))
    restore(successor.server, (obj for objects in saved.values() for obj in objects))
    run = successor.converge()
    assert (uids(hub, *shop), run.pending) == (before, [])

    web, _settings, shared = shop
    successor.server.delete(web)
    successor.converge()
    assert list(uids(hub, *shop)) == [("member3", "ConfigMap", shared["metadata"]["name"])]


def test_a_deleted_execution_namespace_is_made_again_and_costs_no_member_object(hub, shop):
    before = uids(hub, *shop)
    works = [hub.works(template)["member1"] for template in shop]

    def are_made_again():
        found = map(hub.server.get, works)
        return all(
            new and new["metadata"]["uid"] != old["metadata"]["uid"] for new, old in zip(found, works, strict=True)
        )

    hub.server.delete(ref("v1", "Namespace", names.execution_namespace("member1")))
    until(lambda: "deletionTimestamp" in hub.server.get(works[0])["metadata"], "the workload's Work is deleted")
    hub.force_away(works[1])  # The workload then waits for a dependency that cannot be written yet.
    with hub.reconciler() as reconciler:
        until(are_made_again, "the Works are made again", seconds=120)
        until(lambda: all(told(hub, each, "FullyApplied")["status"] == "True" for each in shop), "they are applied")
        reconciler.settle()
    assert (uids(hub, *shop), set(shares(hub, shop[0]))) == (before, {"member1", "member2"})
