"""What one namespace's users can write harms no other namespace, and a bad record deletes nothing."""

from __future__ import annotations

import contextlib

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names, resources
from support.api import ApiError, ref
from support.auditing import audit
from support.examples import condition, config_map, deployment, on, policy
from support.plans import mounting
from support.waiting import until


@pytest.fixture
def tenant(hub):
    """A namespace that is named like a member."""
    hub.server.apply(ref("v1", "Namespace", "member2"))
    return "member2"


def binding(namespace, name, template, **spec):
    resource = {"apiVersion": template["apiVersion"], "kind": template["kind"], **template["metadata"]}
    resource.pop("labels", None)
    return ref(resources.BINDING.api_version, "ResourceBinding", name, namespace) | {
        "spec": {"resource": resource, **spec}
    }


def rejected(hub):
    findings = audit(hub)["findings"]
    return sorted((each["object"]["kind"], each["object"]["name"]) for each in findings if each["type"] == "Rejected")


def test_records_that_speak_of_another_namespace_are_reported_and_do_nothing(hub, namespace, tenant):
    secret = ref("v1", "Secret", "key", namespace) | {"stringData": {"key": "private"}}
    hub.apply(policy(secret, on("member1", "member2")), secret)
    hub.converge()
    copies, works = hub.copies(secret), hub.works(secret)
    name = works["member2"]["metadata"]["name"]
    work = ref(resources.WORK.api_version, "Work", name, tenant) | {
        "spec": {"flotilla": works["member2"]["spec"]["flotilla"]}
    }
    mover = binding(tenant, "mover", secret, clusters=[{"name": "member3"}], flotilla={"templateDeleted": True})
    mover["metadata"]["finalizers"] = [names.BINDING_FINALIZER]
    needs = {"dependencies": [mover["spec"]["resource"]]}
    absent = ref("example.com/v1", "Unserved", "absent", tenant)
    reader = binding(tenant, "reader", absent, propagateDeps=True, clusters=[{"name": "member3"}], flotilla=needs)
    hub.apply(work, mover, reader)

    run = hub.converge()

    assert hub.copies(secret) == copies
    assert [hub.server.get(each) for each in works.values()] == list(works.values())
    assert hub.server.get(work)["spec"] == work["spec"]
    assert [entry.subject["name"] for entry in run.pending if entry.reason == "NotPermitted"] == ["mover", name]
    assert condition(hub.server.get(mover), "Accepted")["reason"] == "NotPermitted"
    assert rejected(hub) == [("ResourceBinding", "mover"), ("Work", name)]

    hub.server.delete(mover)
    hub.converge()
    assert (hub.server.get(mover), hub.copies(secret)) == (None, copies)


def test_an_unreadable_binding_keeps_its_copies_and_dependencies_while_others_go_on(hub, namespace):
    settings, other = config_map(namespace), config_map(namespace, "other")
    web = deployment(namespace, replicas=0, **mounting(settings))
    hub.apply(policy(web, on("member1"), propagateDeps=True), web, settings)
    hub.converge()
    with pytest.raises(ApiError, match=r"spec\.flotilla\.dependencies"):
        hub.server.merge(hub.binding(web), {"spec": {"flotilla": {"dependencies": [1]}}})

    # The hub does not check what is only a copy of the policy.
    hub.server.merge(hub.binding(web), {"spec": {"placement": {"clusterTolerations": 1}}})
    hub.server.delete(web)
    hub.apply(policy(other, on("member1"), "other"), other)
    with hub.reconciler():
        until(lambda: hub.copies(other) and condition(hub.binding(web), "Accepted"), "both are attended to")
        assert "spec.placement.clusterTolerations: must be a list" in condition(hub.binding(web), "Accepted")["message"]
        assert hub.copies(web).keys() == hub.copies(settings).keys() == {"member1"}

        hub.server.merge(hub.binding(web), {"spec": {"placement": {"clusterTolerations": None}}})
        until(lambda: not (hub.copies(web) or hub.copies(settings)), "the deletion goes ahead")


@pytest.mark.slow
def test_huge_numbers_and_deep_nesting_stop_neither_the_engine_nor_the_audit(hub, namespace, tenant):
    settings = config_map(namespace)
    settings["metadata"]["annotations"] = {names.TEMPLATE_GENERATION_ANNOTATION: "9" * 20}
    deep = binding(tenant, "deep", config_map(tenant))
    hub.apply(policy(settings, on("member1")), settings, deep)
    # Python cannot write this as JSON, but a JSON patch can put a value inside itself.
    nested = {}
    for _level in range(300):
        nested = {"a": nested}
    path = "/spec/schedulePriority"
    steps = [{"op": "add", "path": path, "value": nested}]
    steps += [{"op": "add", "path": path + "/a" * 300 * step, "value": nested} for step in (1, 2, 3)]
    with contextlib.suppress(RecursionError):  # Nor can Python 3.11 read the reply.
        hub.server.request("PATCH", hub.server.path(deep), steps, "application/json-patch+json")
    try:
        run = hub.converge()
        assert hub.copies(settings).keys() == {"member1"}
        assert [(entry.reason, "nested too deeply" in entry.message) for entry in run.pending] == [("Invalid", True)]
        assert rejected(hub) == [("ResourceBinding", "deep")]
    finally:
        hub.server.merge(deep, {"spec": {"schedulePriority": None}})
