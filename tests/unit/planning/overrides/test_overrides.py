"""Which override policies apply, in what order, and what each overrider does."""

from __future__ import annotations

import copy
import traceback

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Cluster
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.policies import OverridePolicy
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.overrides import (
    OverrideError,
    Overrides,
    apply_overrides,
)
from support.guides import yaml_in

AMS = Cluster("ams-1", labels={"geo": "eu"})
DIGEST = "sha256:" + "ab" * 32
OTHER = "sha256:" + "cd" * 32


def deployment(image="nginx", kind="Deployment", **spec):
    containers = [{"name": "app", "image": image, "args": ["-a", "-b", "-a"]}, {"name": "side", "image": "side:1"}]
    pod = {"containers": containers, "initContainers": [{"name": "app", "image": "init"}]}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": "web", "namespace": "shop", "labels": {"tier": "front"}},
        "spec": {"template": {"spec": pod}, **spec},
    }


def policy(name, selector=None, namespace="shop", target=None, **overriders):
    spec = {"overrideRules": [{"targetCluster": target, "overriders": overriders}]}
    if selector is not None:
        spec["resourceSelectors"] = [{"apiVersion": "apps/v1", "kind": "Deployment", **selector}]
    kind = "OverridePolicy" if namespace else "ClusterOverridePolicy"
    return OverridePolicy.parse({"kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec})


def render(manifest, *policies):
    """Also checks that neither the manifest nor a policy is changed."""
    before = copy.deepcopy((manifest, policies))
    result = apply_overrides(manifest, Overrides(policies).matching(manifest), AMS)
    assert (manifest, policies) == before
    return result


def overridden(manifest, **overriders):
    return render(manifest, policy("p", **overriders)).manifest


def containers(manifest):
    return manifest["spec"]["template"]["spec"]["containers"]


def step(operator, path, value=None, key="path"):
    return {"operator": operator, key: path, "value": value}


def labelled(tier):
    return {"labelSelector": {"matchLabels": {"tier": tier}}}


def test_policies_apply_from_the_widest_to_the_closest():
    ordered = [
        policy("z", None, ""),
        policy("a", {"name": "web"}, ""),
        policy("x", {}),
        policy("y", None),
        policy("c", labelled("front")),
        policy("a", {"name": "web"}),
        policy("b", {"name": "web"}),
    ]
    others = [policy("n", {"name": "api"}), policy("o", None, "bank"), policy("l", labelled("back"))]
    assert Overrides([*others, *ordered[::-1]]).matching(deployment()) == tuple(ordered)
    assert render(deployment(), *ordered[::-1]).applied == tuple(each.ref for each in ordered)


@pytest.mark.parametrize(
    "overriders",
    [
        {"labelsOverrider": [{"operator": "add", "value": {"tier": "back"}}]},
        {"plaintext": [step("replace", "/metadata/labels/tier", "back")]},
    ],
)
def test_namespaced_policies_select_by_the_labels_that_cluster_wide_ones_leave(overriders):
    front, back = policy("front", labelled("front")), policy("back", labelled("back"))
    wide, narrow = policy("a", {}, "", **overriders), policy("a", {}, **overriders)
    assert render(deployment(), wide, front, back).applied == (wide.ref, back.ref)
    assert render(deployment(), narrow, front, back).applied == (narrow.ref, front.ref)


def test_a_manifest_with_no_rule_for_its_cluster_is_returned_as_it_is():
    manifest = deployment()
    result = render(manifest, policy("p", target={"exclude": ["ams-1"]}, plaintext=[step("remove", "/spec")]))
    assert result.manifest is manifest
    assert result.applied == ()


@pytest.mark.parametrize(("cluster", "replicas"), [("ams-1", 3), ("fra-1", 1)])
def test_the_older_form_is_one_rule(cluster, replicas):
    spec = {"targetCluster": {"clusterNames": [cluster]}, "overriders": {"plaintext": [step("add", "/spec/n", 3)]}}
    older = OverridePolicy.parse({"kind": "ClusterOverridePolicy", "metadata": {"name": "p"}, "spec": spec})
    assert render(deployment(n=1), older).manifest["spec"]["n"] == replicas


def test_a_dependent_override_may_be_in_the_namespace_or_cluster_wide():
    overrides = Overrides([policy("here"), policy("wide", namespace=""), policy("there", namespace="bank")])
    assert [overrides.exists("shop", name) for name in ("here", "wide", "there")] == [True, True, False]


def test_plaintext_comes_last_within_a_rule():
    result = overridden(
        deployment(),
        plaintext=[step("replace", "/spec/template/spec/containers/0/image", "plain:1")],
        imageOverrider=[{"component": "Tag", "operator": "replace", "value": "2"}],
    )
    assert [container["image"] for container in containers(result)] == ["plain:1", "side:2"]


@pytest.mark.parametrize(
    ("image", "component", "operator", "value", "expected"),
    [
        ("nginx", "Registry", "add", "mirror.io", "mirror.io/nginx"),
        ("team/api:1", "Registry", "replace", "mirror.io", "mirror.io/team/api:1"),
        ("a.io/api", "Registry", "add", ":5000", "a.io:5000/api"),
        ("localhost/api", "Registry", "remove", "", "api"),
        ("host:5000/team/api:1", "Repository", "replace", "web", "host:5000/web:1"),
        ("a.io/api:1", "Repository", "add", "-eu", "a.io/api-eu:1"),
        ("a.io/api:1", "Repository", "remove", "", "a.io/:1"),
        ("nginx", "Tag", "add", "1", "nginx:1"),
        ("nginx:1", "Tag", "add", "-slim", "nginx:1-slim"),
        ("nginx", "Tag", "add", "-slim", "nginx"),
        ("nginx:1", "Tag", "replace", "", "nginx:1"),
        ("nginx:1", "Tag", "replace", DIGEST, f"nginx@{DIGEST}"),
        (f"nginx@{DIGEST}", "Tag", "replace", "2", "nginx:2"),
        (f"nginx@{DIGEST}", "Tag", "add", "v9", f"nginx@{DIGEST}"),
        (f"nginx@{DIGEST}", "Registry", "add", "a.io", f"a.io/nginx@{DIGEST}"),
        (f"nginx:1@{DIGEST}", "Registry", "add", "a.io", f"a.io/nginx:1@{DIGEST}"),
        (f"a.io:5000/x/api:1@{DIGEST}", "Registry", "replace", "[::1]:443", f"[::1]:443/x/api:1@{DIGEST}"),
        (f"a.io:5000/api:1@{DIGEST}", "Registry", "remove", "", f"api:1@{DIGEST}"),
        (f"a.io:5000/api:1@{DIGEST}", "Repository", "replace", "x/web", f"a.io:5000/x/web:1@{DIGEST}"),
        (f"a.io:5000/api:1@{DIGEST}", "Repository", "add", "-eu", f"a.io:5000/api-eu:1@{DIGEST}"),
        (f"nginx:1@{DIGEST}", "Tag", "replace", "1", f"nginx:1@{DIGEST}"),
        (f"nginx:1@{DIGEST}", "Tag", "replace", "no tag", f"nginx:1@{DIGEST}"),
        (f"nginx:1@{DIGEST}", "Tag", "replace", "2", "nginx:2"),
        (f"nginx:1@{DIGEST}", "Tag", "add", "-slim", "nginx:1-slim"),
        (f"nginx:1@{DIGEST}", "Tag", "replace", OTHER, f"nginx@{OTHER}"),
        (f"nginx:1@{DIGEST}", "Tag", "replace", f"2@{OTHER}", f"nginx:2@{OTHER}"),
        ("nginx:1", "Tag", "add", f"@{DIGEST}", f"nginx:1@{DIGEST}"),
        (f"nginx:1@{DIGEST}", "Tag", "remove", "", "nginx"),
    ],
)
def test_an_image_is_edited_by_component(image, component, operator, value, expected):
    overrider = {"component": component, "operator": operator, "value": value}
    assert containers(overridden(deployment(image), imageOverrider=[overrider]))[0]["image"] == expected


def test_other_kinds_and_init_containers_need_a_predicate():
    retag = {"component": "Tag", "operator": "replace", "value": "2"}
    assert overridden(deployment(kind="Rollout"), imageOverrider=[retag]) == deployment(kind="Rollout")
    predicate = {"path": "/spec/template/spec/initContainers/0/image"}
    result = overridden(deployment(kind="Rollout"), imageOverrider=[{**retag, "predicate": predicate}])
    assert result["spec"]["template"]["spec"]["initContainers"][0]["image"] == "init:2"
    assert containers(result) == containers(deployment())


def test_a_star_in_a_predicate_reaches_every_image_there_is():
    volumes = [{"name": "a", "emptyDir": {}}, {"name": "b", "image": {"reference": f"model:1@{DIGEST}"}}]
    pod = {"containers": [{"image": "a"}, {"image": "b"}], "volumes": volumes}
    nightly = deployment(kind="CronJob") | {"spec": {"jobTemplate": {"spec": {"template": {"spec": pod}}}}}
    places = ("containers/*/image", "initContainers/*/image", "volumes/*/image/reference")
    mirror = {"component": "Registry", "operator": "replace", "value": "m.io"}
    steps = [mirror | {"predicate": {"path": f"/spec/jobTemplate/spec/template/spec/{place}"}} for place in places]
    result = render(nightly, policy("p", imageOverrider=[mirror, *steps]))
    assert result.manifest["spec"]["jobTemplate"]["spec"]["template"]["spec"] == {
        "containers": [{"image": "m.io/a"}, {"image": "m.io/b"}],
        "volumes": [volumes[0], {"name": "b", "image": {"reference": f"m.io/model:1@{DIGEST}"}}],
    }
    assert result.warnings == ()


@pytest.mark.parametrize(
    ("field", "operator", "expected"),
    [
        ("args", "add", ["-a", "-b", "-a", "-a"]),
        ("args", "remove", ["-b"]),
        ("command", "add", ["-a"]),
        ("command", "remove", []),
    ],
)
def test_words_are_added_to_and_removed_from_the_named_container(field, operator, expected):
    overrider = {"containerName": "app", "operator": operator, "value": ["-a"]}
    app, side = containers(overridden(deployment(), **{f"{field}Overrider": [overrider]}))
    assert app[field] == expected
    assert field not in side


@pytest.mark.parametrize(
    ("operator", "labels", "annotations"),
    [
        ("add", {"tier": "x", "a/b": "y"}, {"tier": "x", "a/b": "y"}),
        ("replace", {"tier": "x"}, None),
        ("remove", {}, None),
    ],
)
def test_only_add_creates_a_label_or_an_annotation(operator, labels, annotations):
    overrider = [{"operator": operator, "value": {"tier": "x", "a/b": "y"}}]
    metadata = overridden(deployment(), labelsOverrider=overrider, annotationsOverrider=overrider)["metadata"]
    assert (metadata["labels"], metadata.get("annotations")) == (labels, annotations)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([step("add", "/spec/x/-", 9)], [1, 2, 9]),
        ([step("add", "/spec/x/2", 9)], [1, 2, 9]),
        ([step("add", "/spec/x/0", 9)], [9, 1, 2]),
        ([step("add", "/spec/x/-1", 9)], [1, 2, 9]),
        ([step("add", "/spec/x/-2", 9)], [1, 9, 2]),
        ([step("replace", "/spec/x/-1", 9)], [1, 9]),
        ([step("remove", "/spec/x/-2")], [2]),
        ([step("add", "/spec/x", {}), step("add", "/spec/x/a~1b~01", False)], {"a/b~1": False}),
    ],
)
def test_plaintext_is_json_patch_with_indexes_from_the_end(steps, expected):
    assert overridden(deployment(x=[1, 2]), plaintext=steps)["spec"]["x"] == expected


@pytest.mark.parametrize(
    ("form", "text", "value", "expected"),
    [
        ("json", '{ "z": 1.10,\n "a": "é<" }', {"b": 1, "a": None}, '{"z":1.10,"a":"é\\u003c","new":{"a":null,"b":1}}'),
        ("yaml", "# note\nz: [1, 2.0]\na10: yes\na2: '1'\n", "on", 'a2: "1"\na10: true\nnew: "on"\nz:\n- 1\n- 2\n'),
        (
            "yaml",
            "a: 2026-01-01\nb: ''\nc: 'x: y'",
            "1\n2\n",
            'a: "2026-01-01"\nb: ""\nc: \'x: y\'\nnew: |\n  1\n  2\n',
        ),
        ("yaml", "a: {}", "1\n\n", "a: {}\nnew: |+\n  1\n\n"),
    ],
)
def test_an_embedded_document_is_patched_and_written_back(form, text, value, expected):
    overrider = {"fieldPath": "/spec/text", form: [step("add", "/new", value, "subPath")]}
    assert overridden(deployment(text=text), fieldOverrider=[overrider])["spec"]["text"] == expected


def test_patching_a_yaml_alias_leaves_its_anchor_alone():
    overrider = {"fieldPath": "/spec/text", "yaml": [step("replace", "/b/k", 2, "subPath")]}
    result = overridden(deployment(text="a: &x {k: 1}\nb: *x"), fieldOverrider=[overrider])
    assert result["spec"]["text"] == "a:\n  k: 1\nb:\n  k: 2\n"


SUB_STEP = [step("remove", "/absent", key="subPath")]


@pytest.mark.parametrize(
    ("name", "overrider", "cause"),
    [
        ("plaintext", step("replace", "/spec/absent", 1), "/spec/absent does not exist"),
        ("plaintext", step("remove", "/spec/absent"), "/spec/absent does not exist"),
        ("plaintext", step("add", "/spec/absent/a", 1), "there is no 'absent'"),
        ("plaintext", step("add", "/spec/list/2", 1), "'2' is not an index"),
        ("plaintext", step("replace", "/spec/list/-", 1), "'-' is not an index"),
        ("plaintext", step("add", "/spec/broken/a", 1), "neither a map nor a list"),
        ("plaintext", step("add", "spec/a", 1), "must start with /"),
        ("plaintext", step("add", "/metadata/labels/a", 1), "map of strings"),
        ("plaintext", step("replace", "/metadata/namespace", "bank"), "/metadata/namespace identifies"),
        ("plaintext", step("replace", "/metadata/name", "api"), "/metadata/name identifies"),
        ("plaintext", step("replace", "/apiVersion", "apps/v2"), "/apiVersion identifies"),
        ("plaintext", step("remove", "/kind"), "/kind identifies"),
        ("plaintext", step("remove", "/metadata"), "identifies"),
        ("plaintext", step("replace", "", []), "identifies"),
        ("imageOverrider", {"component": "Tag", "operator": "remove"}, "containers/0/image does not hold a valid"),
        ("fieldOverrider", {"fieldPath": "/spec/list", "json": SUB_STEP}, "/spec/list does not hold a string"),
        ("fieldOverrider", {"fieldPath": "/spec/broken", "json": SUB_STEP}, "not valid JSON"),
        ("fieldOverrider", {"fieldPath": "/spec/broken", "yaml": SUB_STEP}, "not one valid YAML document"),
        ("fieldOverrider", {"fieldPath": "/spec/deep", "json": SUB_STEP}, "nested too deeply"),
        ("fieldOverrider", {"fieldPath": "/spec/sound", "json": SUB_STEP}, "in /spec/sound, /absent does not exist"),
        ("fieldOverrider", {"fieldPath": "/spec/sound"}, "exactly one of json and yaml"),
    ],
)
def test_a_failure_names_the_policy_and_the_path_but_no_value(name, overrider, cause):
    secret = "Hunter" + "2"
    manifest = deployment(secret, list=[secret], broken=f'{{"{secret}', sound=f'{{"a":"{secret}"}}', deep="[" * 100_000)
    with pytest.raises(OverrideError) as error:
        overridden(manifest, **{name: [overrider]})
    message = str(error.value)
    assert message.startswith("OverridePolicy shop/p cannot be applied to Deployment shop/web for cluster ams-1")
    assert f"spec.overrideRules[0].overriders.{name}[0]: " in message
    assert cause in message
    assert secret not in "".join(traceback.format_exception(error.value))


def test_the_guides_example_does_what_the_guide_says():
    template, example, expected = yaml_in("overrides.md", "An example")
    assert render(template, OverridePolicy.parse(example)).manifest == expected
