"""A namespace that is made on demand has the hub's labels and annotations from its first moment."""

from __future__ import annotations

import asyncio

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.marks import binding_label
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.preview import preview
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.manifests import ServiceSpec
from support.api import ref
from support.clients import client_for
from support.examples import config_map, on, policy
from support.plans import namespace_override
from support.services import kubeconfig_of
from support.waiting import until
from support.webhooks import refusing_updates

ENFORCE = "pod-security.kubernetes.io/enforce"
PROJECT = {"labelsOverrider": [{"operator": "add", "value": {"project": "blue"}}]}


@pytest.fixture
def shop(hub, namespace):
    obj = ref("v1", "Namespace", namespace)
    hub.real.merge(obj, {"metadata": {"labels": {ENFORCE: "baseline", "tier": "a"}, "annotations": {"owner": "shop"}}})
    return obj


def labels(member, namespace):
    found = member.get(namespace)["metadata"]["labels"]
    return {key: value for key, value in found.items() if not key.startswith(("kubernetes.io", "flotilla.kube"))}


def foreseen(hub):
    async def run():
        async with client_for(hub.kubeconfig) as client:
            return await preview(client)

    return asyncio.run(run())


def test_it_is_made_whole_follows_edits_through_one_work_and_leaves_anothers_alone(hub, namespace, shop):
    ours, theirs = hub["member1"], hub["member2"]
    before, recording = theirs.create_namespace(namespace), ours.record()
    templates = [config_map(namespace, name) for name in "abc"]
    hub.apply(namespace_override(namespace, PROJECT), policy(templates, on("member1", "member2")), *templates)
    hub.converge()
    assert labels(ours, shop) == {ENFORCE: "baseline", "tier": "a", "project": "blue"}
    assert ours.get(shop)["metadata"]["annotations"]["owner"] == "shop"
    assert len(recording.writes(user="engine", resource="namespaces")) == 1
    assert not foreseen(hub).changed

    ours.merge(shop, {"metadata": {"labels": {"local": "yes"}}})
    hub.real.merge(shop, {"metadata": {"labels": {ENFORCE: "restricted", "tier": None}}})
    assert foreseen(hub).changed
    on_hub, on_member = hub.real.record(), ours.record()
    hub.converge()
    assert labels(ours, shop) == {ENFORCE: "restricted", "project": "blue", "local": "yes"}
    assert [write.subresource for write in on_hub.writes(user="engine", resource="works")] == [None, None]
    assert [write.resource for write in on_member.writes(user="engine")] == ["namespaces"]
    assert theirs.get(shop) == before and not hub.converge().changed


def test_a_failing_override_makes_no_namespace_and_a_template_takes_it_over(hub, namespace, shop):
    member, settings = hub["member1"], config_map(namespace)
    broken = namespace_override(namespace, {"plaintext": [{"path": "/metadata/labels/absent", "operator": "remove"}]})
    hub.apply(broken, policy(settings, on("member1")), settings)
    predicted, run = foreseen(hub).warnings, hub.converge()
    assert member.get(shop) is None and "/metadata/labels/absent does not exist" in run.causes
    assert run.warnings == predicted and predicted[0].startswith(f"Namespace {namespace}: it is neither made nor")

    with hub.reconciler(resync_interval=3600):
        hub.apply(namespace_override(namespace, PROJECT))
        until(lambda: member.get(settings), "the workload arrives")
        assert labels(member, shop) == {ENFORCE: "baseline", "tier": "a", "project": "blue"}

        hub.real.merge(shop, {"metadata": {"labels": {"tier": "b"}}})
        until(lambda: labels(member, shop)["tier"] == "b", "the edit arrives")

    hub.server.delete(broken)
    hub.real.merge(shop, {"metadata": {"labels": {ENFORCE: None, "tier": None}}})
    template = shop | {"metadata": {"name": namespace, "labels": {"from": "template"}}}
    hub.apply(template, policy(template, on("member1"), namespace))
    hub.converge()
    assert labels(member, shop) == {"from": "template", **binding_label(ObjectKey.of(template))}


@pytest.mark.slow
def test_a_reconciler_that_may_not_watch_namespaces_still_makes_them_whole(hub, namespace, shop, tmp_path):
    objects = ServiceSpec(namespace, namespace, template_kinds=["configmaps"]).hub_objects()
    for rule in (rule for obj in objects for rule in obj.get("rules", ())):
        if rule["resources"] == ["namespaces"]:
            rule["verbs"] = ["get", "create"]  # As release 0.1.0 granted it.
    account = next(obj for obj in [hub.real.apply(each) for each in objects] if obj["kind"] == "ServiceAccount")
    hub.kubeconfig = str(kubeconfig_of(hub.real, account, tmp_path / "kubeconfig"))
    try:
        hub.apply(policy(config_map(namespace), on("member1")), config_map(namespace))
        assert hub.converge().pending == [] and labels(hub["member1"], shop)["tier"] == "a"
        hub.real.merge(shop, {"metadata": {"labels": {"tier": "b"}}})
        assert hub.converge().changed and labels(hub["member1"], shop)["tier"] == "b"
    finally:
        hub.use(hub.real)
        for obj in objects:
            hub.real.delete(obj)


@pytest.mark.slow
def test_a_namespace_that_cannot_be_updated_just_now_holds_up_no_workload(hub, namespace, shop):
    member, settings = hub["member1"], config_map(namespace, a="1")
    hub.apply(policy(settings, on("member1")), settings)
    hub.converge()
    with hub.reconciler(resync_interval=3600):
        with refusing_updates(member, shop):
            hub.real.merge(shop, {"metadata": {"labels": {"tier": "b"}}})
            until(lambda: '"tier":"b"' in str(hub.works(settings)), "a Work carries the edit")
            hub.apply(config_map(namespace, a="2"))
            until(lambda: member.get(settings)["data"] == {"a": "2"}, "the workload is updated")
        until(lambda: labels(member, shop)["tier"] == "b", "the namespace follows")
