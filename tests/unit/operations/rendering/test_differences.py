"""Variants of a chart become templates and override policies, which give each member its own variant again."""

from __future__ import annotations

import random

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.editing import with_value, without_annotations
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Cluster
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.policies import OverridePolicy
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.patches import without_nulls
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.own_kinds import validate
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.rendering.differences import merge_variants
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.rendering.members import Variant
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.overrides import apply_overrides
from support.api import ref
from support.examples import config_map, deployment, on, policy
from support.plans import override
from support.rendering import annotated, manifests, secret

ONLY_ON = "flotilla.kube/only-on"
WEB = deployment("shop")


def merged(divided=False, **objects):
    variants = [Variant((member,), manifests(*own)) for member, own in objects.items()]
    found, warnings = merge_variants(variants, divided=divided)
    return [each.body for each in found], warnings


def received(member, template, *policies):
    result = apply_overrides(template, list(map(OverridePolicy.parse, policies)), Cluster(member))
    assert result.warnings == ()
    return without_annotations(without_nulls(result.manifest), ONLY_ON)


def any_value(rng, depth):
    match rng.choice(("scalar", "map", "map", "named", "list") if depth else ("scalar",)):
        case "map":
            return {key: any_value(rng, depth - 1) for key in ("a", "b/~", "image") if rng.random() < 0.8}
        case "named":
            return [{"name": name, "a": any_value(rng, depth - 1)} for name in "xyz" if rng.random() < 0.8]
        case "list":
            return [any_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return rng.choice((0, 1, True, False, "", "web:1", "web:2", "other:1"))


def test_each_member_gets_exactly_its_own_variant():
    for seed in range(400):
        rng = random.Random(seed)
        wanted = {name: ref("example.com/v1", "Widget", "w", "shop") | {"spec": any_value(rng, 3)} for name in "abc"}
        (template, *policies), _warnings = merged(**{name: [obj] for name, obj in wanted.items()})

        for each in policies:
            validate(each)
        assert {name: received(name, template, *policies) for name in wanted} == wanted, seed


def test_a_template_is_only_on_the_members_that_it_was_rendered_for():
    chosen = annotated(config_map("shop", "chosen"), {ONLY_ON: "b, z"})
    found, _warnings = merged(a=[WEB, chosen], b=[WEB, chosen, secret(a="1")])

    assert {obj["metadata"]["name"]: obj["metadata"]["annotations"][ONLY_ON] for obj in found} == {
        "web": "a,b",
        "chosen": "b",
        "login": "b",
    }


@pytest.mark.parametrize("namespace", [None, "kube-system"])
def test_what_no_namespaced_policy_reaches_gets_a_cluster_wide_one(namespace):
    plain = ref("example.com/v1", "Widget", "w", namespace)
    labelled = with_value(plain, ("metadata", "labels"), {"tier": "gold"})
    (template, generated), _warnings = merged(a=[plain], b=[labelled])

    assert generated["kind"] == "ClusterOverridePolicy"
    assert received("a", template, generated)["metadata"]["labels"] == {}
    assert received("b", template, generated) == labelled


def test_a_wider_policys_registry_outlasts_another_tag_and_a_sidecar():
    canary = deployment("shop", image="web:2")
    canary["spec"]["template"]["spec"]["containers"].append({"name": "debug", "image": "debug:1"})
    registry = {"imageOverrider": [{"component": "Registry", "operator": "replace", "value": "mirror.example.com"}]}
    mirror = override(WEB, registry) | {"kind": "ClusterOverridePolicy"}
    (template, generated), _warnings = merged(a=[WEB], b=[canary])

    containers = received("b", template, generated, mirror)["spec"]["template"]["spec"]["containers"]

    assert [container["image"] for container in containers] == ["mirror.example.com/web:2", "debug:1"]


@pytest.mark.parametrize(
    ("one", "other", "advice"),
    [
        (secret(a="hunter2"), secret(a="hunter3"), "existing Secret"),
        (WEB, deployment("shop", replicas=5), "placement.weights"),
        (WEB, WEB | {"apiVersion": "apps/v2"}, "one apiVersion"),
        (WEB, annotated(WEB, {"flotilla.kube/wave": "1"}), "one wave"),
        (policy(WEB, on("a")), policy(WEB, on("b")), "is for the hub"),
    ],
)
def test_what_no_override_can_safely_do_is_refused(one, other, advice):
    with pytest.raises(InvalidInput, match=advice):
        merged(divided=True, a=[one], b=[other])


def test_replicas_may_differ_unless_they_are_divided():
    objects = {"a": [WEB], "b": [deployment("shop", replicas=5)]}
    found, warnings = merged(divided=False, **objects)

    assert (received("b", *found)["spec"]["replicas"], warnings) == (5, [])
    assert "overrules any policy that divides" in merged(divided=None, **objects)[1][0]
