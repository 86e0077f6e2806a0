"""What a policy asks for and does not get is warned of, by name, to those whom it concerns."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.preview import Preview
from support.api import ref
from support.examples import config_map, deployment, grant, on, policy, weighted
from support.plans import cluster, override, planned
from support.tabletop import Tabletop

FLEET = [cluster("ams-1"), cluster("fra-1")]
WEB = deployment("shop", initContainers=[{"name": "migrate", "image": "tools:1"}])
POD = {"restartPolicy": "Never", "containers": [{"name": "app", "image": "report:1"}]}
NIGHTLY = ref("batch/v1", "CronJob", "web", "shop") | {
    "spec": {"schedule": "@daily", "jobTemplate": {"spec": {"template": {"spec": POD}}}}
}
SETTINGS = config_map("shop", "web")


def image(component, operator, value="", path=None):
    step = {"component": component, "operator": operator, "value": value}
    return {"imageOverrider": [step | ({"predicate": {"path": path}} if path else {})]}


def args(container, operator="add"):
    return {"argsOverrider": [{"containerName": container, "operator": operator, "value": ["--password=hunter2"]}]}


def label(operator, key="tier"):
    return {"labelsOverrider": [{"operator": operator, "value": {key: "x"}}]}


def warning(template, *others, placement=None, **spec):
    entry = planned(*FLEET, template, policy(template, placement or {}, **spec), *others)["web"]
    return "".join(entry["warnings"])


@pytest.mark.parametrize(
    ("template", "overriders", "cause", "also_if_wide"),
    [
        (WEB, args("ap"), "there is no container ap", True),
        (WEB, args("migrate"), "reaches the container migrate, at /spec/template/spec/initContainers/0", True),
        (NIGHTLY, args("app"), "only plaintext reaches the container app", True),
        (SETTINGS, args("app"), "there is no container app", False),
        (WEB, args("app", "remove"), "value[0] is not in the args of app", False),
        (WEB, label("replace"), "there is no label tier to replace", True),
        (WEB, label("remove"), "there is no label tier to remove", False),
        (WEB, image("Registry", "replace", "m.io"), "reaches /spec/template/spec/initContainers/*/image", True),
        (NIGHTLY, image("Tag", "replace", "2"), "reaches /spec/jobTemplate/spec/template/spec/containers/*", True),
        (SETTINGS, image("Tag", "replace", "2"), "has no containers", False),
        (WEB, image("Tag", "replace", "v1+build"), "neither a tag nor a digest", True),
        (WEB, image("Registry", "remove"), "no image has a Registry to remove", False),
        (WEB, image("Tag", "remove", path="/spec/containers/*/image"), "nothing at /spec/containers/*/image", False),
    ],
)
def test_what_an_overrider_skips_is_warned_of(template, overriders, cause, also_if_wide):
    aimed = override(template, overriders)
    text = warning(template, aimed)
    assert text.startswith(f"OverridePolicy shop/override spec.overrideRules[0].overriders.{next(iter(overriders))}[0]")
    assert text.count(cause) == 1 and "hunter2" not in text
    wide = aimed | {"spec": {"overrideRules": aimed["spec"]["overrideRules"]}}
    assert warning(template, wide) == (text if also_if_wide else "")


@pytest.mark.parametrize("overriders", [args("app"), label("add"), label("remove", "app"), image("Tag", "add", "-eu")])
def test_an_override_that_does_its_work_is_not_warned_of(overriders):
    assert (
        warning(WEB, override(WEB, overriders, clusters=["ams-1"]), placement=weighted(**{"fra-1": 1, "ams-1": 1}))
        == ""
    )


DYNAMIC = {"replicaSchedulingType": "Duplicated", "weightPreference": {"dynamicWeight": "AvailableReplicas"}}
TYPO = {"clusterNames": ["ams-1", "fra1"]}


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"placement": on("ams-1", "fra1")}, "affinity names fra1, which is no member; did you mean fra-1?"),
        ({"placement": {"clusterAffinity": {"exclude": ["fra1"]}}}, "affinity names fra1"),
        ({"placement": weighted(**{"ams-1": 1, "fra1": 1})}, "staticWeightList names fra1"),
        ({"suspension": {"dispatchingOnClusters": TYPO}}, "dispatchingOnClusters names fra1"),
        ({"flotilla": {"replicaBounds": [{"clusters": TYPO, "max": 9}]}}, "replicaBounds names fra1"),
        ({"flotilla": {"rollout": {"stages": [{"name": "first", "clusters": TYPO}]}}}, "the rollout names fra1"),
        ({"placement": {"replicaScheduling": DYNAMIC}}, "dynamicWeight is ignored under Duplicated"),
        ({"flotilla": {"unclaimedGraceSeconds": 60}}, "unclaimedGraceSeconds is ignored"),
    ],
)
def test_a_part_of_a_policy_that_has_no_effect_is_warned_of(spec, cause):
    assert cause in warning(WEB, **spec)


def test_a_rule_for_no_member_and_replicas_that_cannot_be_divided_are_warned_of():
    misspelt, unlabelled = override(WEB, label("add"), clusters=["fra1"]), override(WEB, label("add"))
    unlabelled["spec"]["overrideRules"][0]["targetCluster"] = {"labelSelector": {"matchLabels": {"geo": "eu"}}}
    assert "targetCluster names fra1" in warning(WEB, misspelt)
    assert "targetCluster matches no member" in warning(WEB, unlabelled)

    widget = ref("example.com/v1", "Widget", "web", "shop") | {"spec": {"replicas": 4}}
    assert "is not divided" in warning(widget, placement=weighted(**{"ams-1": 1, "fra-1": 1}))


def test_a_warning_names_its_objects_and_goes_to_the_tasks_that_hold_them_or_their_policies():
    odd, sound = [deployment("shop", f"web-{number}") for number in range(5)], config_map("shop")
    typo, idle = policy(odd, on("ams-1", "gone"), "typo"), override(deployment("shop", "absent"), label("add"))
    objects = [*FLEET, *odd, sound, typo, idle, policy(sound, {})]
    preview = Preview.of({ObjectKey.of(obj): obj for obj in objects})

    def told(*held):
        return (preview.about(map(ObjectKey.of, held)) if held else preview).warnings

    cause = "the cluster affinity names gone, which is no member (placed by PropagationPolicy shop/typo)"
    three = ", ".join(f"Deployment shop/web-{number}" for number in range(3))
    assert told() == told(typo) == [f"{three}, and 2 more: {cause}"]
    assert told(odd[4], sound) == [f"Deployment shop/web-4: {cause}"]
    assert told(sound) == told(idle) == []
    assert told(sound, idle)[0].startswith("OverridePolicy shop/override: it selects no workload")


@pytest.mark.parametrize(
    ("placement", "withheld", "is_placed"),
    [
        (on("ams-1"), "", True),
        ({}, "", True),
        (on("ams-1", "fra-1"), "fra-1", True),
        (on("fra-1"), "fra-1", False),
        ({"clusterAffinity": {"exclude": ["ams-1"]}}, "fra-1", False),
        ({"clusterAffinity": {"labelSelector": {"matchLabels": {"area": "moon"}}}}, "", False),
    ],
)
def test_a_preview_names_the_members_that_a_grant_withholds_and_what_stays_unplaced(placement, withheld, is_placed):
    objects = [*FLEET, SETTINGS, policy(SETTINGS, placement), grant("ams-1")]
    preview = Preview.of({ObjectKey.of(obj): obj for obj in objects}).about([ObjectKey.of(SETTINGS)])
    told = f"ConfigMap shop/web: no ClusterGrant gives {withheld} to the namespace shop, so nothing is sent there"
    assert preview.warnings == ([told] if withheld else [])
    assert [entry.reason for entry in preview.unplaced] == ([] if is_placed else ["NoClusterFit"])


def test_a_digest_that_an_earlier_release_dropped_restarts_no_pod_before_the_pods_change():
    digest = "sha256:" + "ab" * 32
    web = deployment("shop", image=f"web:1@{digest}")
    table = Tabletop(web, policy(web, on("a")), override(web, image("Registry", "add", "m.io")))
    table.run()
    table.works["a"].manifests[0]["spec"]["template"]["spec"]["containers"][0]["image"] = "m.io/web:1"

    table.run()
    assert table.image_in(table.works["a"]) == "m.io/web:1"
    assert "lacks its digest" in table.plan.summary.condition("FieldsIgnored").message

    table.template = deployment("shop", image=f"web:1@{digest}", labels={"edited": "true"})
    table.run()
    assert table.image_in(table.works["a"]) == "m.io/web:1"

    table.template = deployment("shop", image=f"web:1@{digest}")
    table.template["spec"]["template"]["metadata"]["labels"] |= {"edited": "true"}
    table.run()
    assert table.image_in(table.works["a"]) == f"m.io/web:1@{digest}"
    assert table.plan.summary.condition("FieldsIgnored") is None
