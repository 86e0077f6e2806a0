"""The collection carries on from the fleets that each release left in the middle of its work."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.sandbox import Sandbox
from support.api import ref
from support.examples import condition, config_map
from support.playbooks import run_tasks
from support.releases import DATA, RELEASES, hubs, interface, story
from support.releases.story import API, MIGRATE, RETIRED, SETTINGS, SHOP, WEB, reconcile, task, workload
from support.waiting import until

KINDS = {
    "v1": ("Pod", "ConfigMap", "Service"),
    "apps/v1": ("Deployment", "ReplicaSet"),
    "batch/v1": ("Job",),
}
ADDED = config_map(SHOP, "added")


class Upgrade:
    def __init__(self, release, form, sandbox, folder):
        self.data, self.form, self.folder = DATA / release, form, folder
        self.servers = hubs.load(self.data, form, sandbox)
        self.recorded = hubs.recorded(self.data, form)
        self.loaded = self.on_members()

    def run(self, *tasks):
        return run_tasks(tasks, self.folder, hub=self.servers["hub"].engine_kubeconfig).succeeded()

    def on_members(self):
        return [
            (name, obj)
            for name in hubs.MEMBERS
            for api_version, kinds in KINDS.items()
            for kind in kinds
            for obj in self.servers[name].list(api_version, kind, SHOP)
            if obj["metadata"]["name"] != "kube-root-ca.crt"
        ]

    def assert_loaded_as_recorded(self):
        """Otherwise this would test a restore."""
        for name, obj in self.recorded:
            if obj["kind"] in ("Work", "ResourceBinding", "ResourceTemplate", "Deployment", "Job"):
                assert bookkeeping(self.servers[name].get(obj)) == bookkeeping(obj)
        in_shop = [obj for name, obj in self.recorded if name != "hub" and obj["metadata"].get("namespace") == SHOP]
        assert {obj["metadata"]["uid"] for _, obj in self.loaded} == {obj["metadata"]["uid"] for obj in in_shop}

    def disturbed(self):
        """Each member and app of which an object has come, gone, been made again or changed, since the load."""
        before, now = (
            {(name, *identity(obj)) for name, obj in objects} for objects in (self.loaded, self.on_members())
        )
        return {(name, app) for name, app, *_ in before ^ now}

    def assert_disturbed_only(self, expected):
        """Waits, since pods follow their Deployment."""
        until(lambda: self.disturbed() == expected, lambda: f"{self.disturbed()} is {expected}", seconds=30)


@pytest.fixture(params=[(release, form) for release in RELEASES for form in hubs.FORMS], ids="-".join)
def upgrade(request, tmp_path):
    sandbox = Sandbox(tmp_path / "sandbox")
    try:
        yield Upgrade(*request.param, sandbox, tmp_path)
    finally:
        sandbox.remove()


def rollout(**options):
    return task("rollout", name="web", namespace=SHOP, **options)


def identity(obj):
    metadata, spec = obj["metadata"], obj.get("spec", {})
    content = (spec.get("template"), spec.get("replicas"), spec.get("clusterIP"), obj.get("data"))
    return metadata["name"].partition("-")[0], metadata["uid"], repr(content)


def bookkeeping(obj):
    metadata = obj["metadata"]
    owners = [(entry["manager"], entry["operation"], entry["fieldsV1"]) for entry in metadata.get("managedFields", ())]
    return metadata["uid"], metadata.get("generation"), owners


def fields_of(schema, path):
    yield path
    for name, part in schema.get("properties", {}).items():
        yield from fields_of(part, f"{path}.{name}")
    if "items" in schema:
        yield from fields_of(schema["items"], f"{path}[]")


def served_fields(hub):
    return {
        field
        for crd in hub.list("apiextensions.k8s.io/v1", "CustomResourceDefinition")
        for version in crd["spec"]["versions"]
        for field in fields_of(version["schema"]["openAPIV3Schema"], f"{crd['metadata']['name']}/{version['name']}")
    }


@pytest.mark.slow
def test_a_fleet_is_carried_on_before_and_after_its_hub_is_upgraded(upgrade):
    hub, member1, member2, edge = upgrade.servers.values()
    upgrade.assert_loaded_as_recorded()
    released_fields = served_fields(hub)
    hub_id = hub.get(ref("v1", "ConfigMap", "flotilla-hub", "karmada-system"))["data"]["id"]

    with story.agent(upgrade.servers, upgrade.folder) as agent:
        agent.logged(message="the hub is read")

        # With the release's CRDs and roles, the owed deletion is made, and new work reaches both sorts of member.
        upgrade.run(reconcile(), workload(ADDED, placement={"clusters": ["member2", "edge"]}, wait=True))
        expected = {("member2", "retired"), ("member2", "added"), ("edge", "added")}
        upgrade.assert_disturbed_only(expected)
        assert not (member2.get(RETIRED) or story.binding(hub, RETIRED))

        # Upgrading the hub and running the same playbook again move nothing.
        upgraded, again, *repeated, progress = upgrade.run(task("hub"), task("hub"), *story.settled_tasks(), rollout())
        assert (upgraded["id"], upgraded["templates"], again["changed"]) == (hub_id, upgrade.form, False)
        assert released_fields - served_fields(hub) == set()
        assert [change for result in repeated for change in result["hub_changes"]] == []
        assert progress["phase"] == "AwaitingApproval"
        metrics = interface.metrics_in(story.scrape(upgrade.servers, upgrade.folder))
        assert interface.breaches(interface.load(upgrade.data / "metrics.jsonl"), metrics) == []
        upgrade.assert_disturbed_only(expected)

        # The failover ends once its new copy can start, and the rollout once it is approved.
        story.open_pool(member1)
        approval = rollout(operation="approve", stage="edge", wait=True, wait_timeout=90, **story.PROBING)
        assert upgrade.run(approval)[0]["phase"] == "Complete"
        assert story.image_on(edge, WEB) == "web:2"
        until(
            lambda: upgrade.run(reconcile()) and not (member2.get(API) or member2.get(SETTINGS)), "api leaves member2"
        )
        upgrade.assert_disturbed_only(expected | {("member2", "api"), ("member2", "settings"), ("edge", "web")})

        _, audit = upgrade.run(reconcile(), task("audit"))

    assert audit["findings"] == []
    assert not story.binding(hub, API)["spec"].get("gracefulEvictionTasks")
    for template in (API, WEB, MIGRATE):
        assert condition(story.binding(hub, template), "Healthy")["status"] == "True"
    assert member1.get(ref("rbac.authorization.k8s.io/v1", "ClusterRole", "shop-reader"))
