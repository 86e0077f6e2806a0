"""What a ResourceTemplate gives planning, and which ones are ignored."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.hubs import HubIdentity
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.wrappers import moved_from, wrap
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.names import wrapper_name
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.redaction import redact
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.builtin.networking import Service
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.policies import may_follow
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.wrapped_templates import Unwrapped
from support.api import ref
from support.examples import config_map, definition, deployment, on, policy

HUB = HubIdentity("one", system_namespaces=("kube-system",))


def holding(template, like):
    return wrap(like) | {"spec": {"template": template}}


def test_no_two_templates_share_a_wrappers_name():
    keys = [
        ObjectKey("apps", "Deployment", "shop", "web"),
        ObjectKey("", "Apps", "shop", "web.deployment"),
        ObjectKey("deployment.apps", "A", "shop", "web"),
        ObjectKey("apps", "Deployment", "shop", "web.a"),
        ObjectKey("apps", "Deployment", "shop", "web:a"),
    ]
    found = list(map(wrapper_name, keys))
    assert found[0] == "web.deployment.apps"
    assert len(set(found)) == len(keys)


def test_the_wrapper_lends_its_identity_namespace_and_status():
    claimed = ref("v1", "ConfigMap", "settings") | {"status": {"forged": True}}
    claimed["metadata"] |= {"uid": "forged", "deletionTimestamp": "2026-01-01T00:00:00Z"}
    wrapper = holding(claimed, config_map("shop")) | {"status": {"template": {"merged": True}}}
    wrapper["metadata"] |= {"uid": "real", "generation": 3}
    template = Unwrapped.of(wrapper, HUB).template
    lent = {"name": "settings", "namespace": "shop", "uid": "real", "generation": 3}
    assert template["metadata"].keys() - lent.keys() == {"managedFields"}
    assert lent.items() <= template["metadata"].items() and template["status"] == {"merged": True}


def test_a_wrapped_services_addresses_are_the_users_choice():
    spec = {"clusterIP": "10.0.0.9", "clusterIPs": ["10.0.0.9"], "ports": [{"port": 80, "nodePort": 30080}]}
    wrapper = wrap(ref("v1", "Service", "web", "shop") | {"spec": spec})
    wrapper["metadata"]["uid"] = "real"
    assert Service().prune(Unwrapped.of(wrapper, HUB).template)["spec"] == spec


@pytest.mark.parametrize(
    ("wrapper", "error"),
    [
        (holding({}, config_map("shop")), "kind: is required"),
        (holding(config_map("bank"), config_map("shop")), "in the namespace bank"),
        (holding(ref("v1", "Namespace", "bank"), config_map("shop")), "has no namespace"),
        (wrap(policy(config_map("shop"), on("a"))), "the hub's own API"),
        (wrap(definition("flotilla.kube")), "the hub's own API"),
        (wrap(ref("v1", "Namespace", "karmada-cluster")), "is reserved"),
        (wrap(config_map("kube-public")), "lists it in system_namespaces"),
        (wrap(config_map("kube-system", "extension-apiserver-authentication")), "makes its own"),
        (wrap(ref("v1", "Secret", "bootstrap-token-abcdef", "kube-system")), "makes its own"),
        (wrap(ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "flotilla-one")), "access to its members"),
        (wrap(deployment("shop", containers="app")), "does not fit"),
        (wrap(deployment("shop", containers=[{"resources": {"requests": {"cpu": "lots"}}}])), "does not fit"),
        (wrap(definition("example.com", scale={"specReplicasPath": 1})), "does not fit"),
    ],
)
def test_a_wrapper_is_ignored_with_its_reason(wrapper, error):
    unwrapped = Unwrapped.of(wrapper, HUB)
    assert unwrapped.template is None
    assert error in unwrapped.error


def test_a_wrapped_secret_is_masked():
    assert "hidden" not in str(redact(wrap(ref("v1", "Secret", "key", "shop") | {"data": {"key": "hidden"}})))


def test_only_an_administrators_workload_brings_along_a_wrapped_template_of_a_system_namespace():
    native = config_map("kube-system")
    template = Unwrapped.of(wrap(native), HUB).template
    dependents = [ObjectKey("example.com", "Widget", namespace, "a") for namespace in ("", "kube-system", "shop")]
    assert [may_follow(template, dependent) for dependent in dependents] == [True, True, False]
    assert not any(may_follow(native, dependent) for dependent in dependents)


def test_a_moved_template_keeps_its_identity_and_the_defaults_of_what_is_not_edited():
    given, delivered = deployment("shop", overhead={"cpu": 1.0}), deployment("shop", dnsPolicy="ClusterFirst")
    delivered["spec"]["revisionHistoryLimit"] = 10
    origin = moved_from(given | {"metadata": {"uid": "native"}}, 7, given, delivered)

    def unwrapped(template, generation):
        wrapper = wrap(template, origin)
        wrapper["metadata"] |= {"uid": "wrapper", "generation": generation}
        found = Unwrapped.of(wrapper, HUB).template
        return found["metadata"]["uid"], found["metadata"]["generation"], found["spec"]

    as_stored = deployment("shop", overhead={"cpu": 1})
    scaled, upgraded = deployment("shop", replicas=5, overhead={"cpu": 1}), deployment("shop", image="web:2")
    assert unwrapped(as_stored, 1) == ("native", 7, delivered["spec"])
    assert unwrapped(scaled, 2) == ("native", 8, scaled["spec"] | {"template": delivered["spec"]["template"]})
    assert unwrapped(upgraded, 3) == ("native", 9, upgraded["spec"])


def test_a_moved_claim_keeps_the_class_that_the_hub_gave_it():
    resized = ref("v1", "PersistentVolumeClaim", "data", "shop") | {"spec": {"resources": {}}}
    native = resized | {"metadata": {"uid": "native"}, "spec": {"storageClassName": "standard"}}
    template = Unwrapped.of(wrap(resized, moved_from(native, 1, resized, None)), HUB).template
    assert template["spec"] == {"storageClassName": "standard", "resources": {}}


def test_a_moved_secret_keeps_no_data_that_was_replaced():
    old, new = (ref("v1", "Secret", "key", "shop") | {"data": {"key": value}} for value in ("b2xk", "bmV3"))
    origin = moved_from(old | {"metadata": {"uid": "native"}}, 0, old, old | {"type": "Opaque"})
    assert wrap(old, origin)["spec"]["movedFrom"]["template"]["type"] == "Opaque"
    assert wrap(new, origin)["spec"]["movedFrom"] == {"uid": "native", "generation": 0}
