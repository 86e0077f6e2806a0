"""Templates that must not be propagated, and those whose names or size do not fit the usual mould."""

from __future__ import annotations

import pytest
from support.api import ref
from support.examples import condition, config_map, definition, on, policy
from support.waiting import until


def cluster_policy(*selectors):
    spec = {"resourceSelectors": list(selectors), "placement": on("member1")}
    return ref("policy.karmada.io/v1alpha1", "ClusterPropagationPolicy", "everything") | {"spec": spec}


def selector_of(obj):
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **obj["metadata"]}


def test_no_policy_reaches_reserved_namespaces_our_own_api_or_what_each_cluster_makes(hub, namespace):
    ordinary = config_map(namespace)
    credentials = hub.cluster("member2")["spec"]["secretRef"]
    hub.apply(config_map(namespace, "kube-root-ca.crt"), ordinary)
    forbidden = [
        ref("v1", "Secret", credentials["name"], credentials["namespace"]),
        ref("v1", "ConfigMap", "flotilla-hub", "karmada-system"),
        ref("v1", "ConfigMap", "extension-apiserver-authentication", "kube-system"),
        ref("v1", "ConfigMap", "kube-root-ca.crt", namespace),
        ref("v1", "ServiceAccount", "default", namespace),
        ref("v1", "Service", "kubernetes", "default"),
        ref("v1", "Namespace", "karmada-cluster"),
        ref("v1", "Namespace", "karmada-es-member1"),
        ref("v1", "Namespace", "kube-system"),
        ref("rbac.authorization.k8s.io/v1", "ClusterRole", "cluster-admin"),
        ref("cluster.karmada.io/v1alpha1", "Cluster", "member2"),
        ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "works.work.karmada.io"),
    ]
    hub.apply(cluster_policy(*map(selector_of, [ordinary, *forbidden])))
    hub.converge_until(lambda: all(map(hub.server.get, forbidden)), "all of them are on the hub")

    assert [obj for obj in forbidden if hub.binding(obj)] == []
    works = hub.server.list("work.karmada.io/v1alpha1", "Work")
    assert [work["spec"]["flotilla"]["template"]["name"] for work in works] == ["settings"]


def test_templates_whose_bindings_would_share_a_name_each_get_their_own(hub, namespace):
    groups = [f"{letter}.{namespace}.example.com" for letter in "ab"]
    first, second = widgets = [ref(f"{group}/v1", "Widget", "web", namespace) for group in groups]
    servers = (hub.server, hub["member1"])

    def bindings():
        found = hub.server.list("work.karmada.io/v1alpha2", "ResourceBinding", namespace)
        return {binding["spec"]["resource"]["apiVersion"]: binding["metadata"]["name"] for binding in found}

    try:
        for server in servers:
            for group in groups:
                server.apply(definition(group))
        hub.apply(policy(widgets, on("member1")), *widgets)
        with hub.reconciler():
            until(lambda: all(map(hub.copies, widgets)), "both arrive")
            before = bindings()
            assert "web-widget" in before.values() and len(set(before.values())) == 2

            hub.server.delete(first)
            until(lambda: len(bindings()) == 1, "the first binding goes")
        assert bindings().items() <= before.items()
        assert (hub.copies(first), set(hub.copies(second))) == ({}, {"member1"})
    finally:
        for server in servers:
            for group in groups:
                server.delete(definition(group))


def test_the_longest_names_and_those_with_odd_characters_come_and_go(hub, namespace):
    longest = [config_map(namespace, "x" * 252 + last, a=last) for last in "12"]
    roles = [ref("rbac.authorization.k8s.io/v1", "Role", name, namespace) for name in ("Ops:read", "ops-read", ":")]
    templates = [*longest, *roles]
    hub.apply(policy(templates, on("member1")), *templates)
    assert hub.converge().pending == []
    assert [hub["member1"].get(template)["data"] for template in longest] == [{"a": "1"}, {"a": "2"}]
    assert all(map(hub["member1"].get, roles))

    for template in templates:
        hub.server.delete(template)
    hub.converge()
    assert not any(map(hub["member1"].get, templates))


@pytest.mark.native_hub("a wrapper is JSON too, so the hub refuses the template itself")
def test_an_object_too_large_for_a_work_says_so_and_blocks_no_other(hub, namespace):
    # A ConfigMap is stored as it is, and a Work as JSON, where each quotation mark takes two bytes.
    large, small = config_map(namespace, "large", a='"' * 900_000), config_map(namespace, "small")
    hub.apply(policy([large, small], on("member1")), large, small)
    with hub.reconciler():
        until(lambda: hub.is_healthy(small), "the small one is placed")
        until(lambda: "too large" in condition(hub.binding(large), "FullyApplied").get("message", ""), "it is told")
        assert hub.copies(large) == {}

        hub.apply(config_map(namespace, "large"))
        until(lambda: hub.is_healthy(large), "it arrives once it is smaller")
