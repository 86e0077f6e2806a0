"""Whole plans from objects alone."""

from __future__ import annotations

import random
import re
from pathlib import Path

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible_collections.flotilla.kube.plugins.filter.plan import plan_filter
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.diffs import diff_entries, member_edit
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.preview import Preview
from support.api import ref
from support.examples import config_map, definition, deployment, on, policy, weighted
from support.plans import cluster, mounting, override, planned

FLEET = [cluster("a"), cluster("b"), cluster("c")]
DIVIDED = {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"}
BY_ROOM = {"replicaScheduling": DIVIDED | {"weightPreference": {"dynamicWeight": "AvailableReplicas"}}}
PACKED = {"replicaScheduling": DIVIDED | {"replicaDivisionPreference": "Aggregated"}}
WEB = deployment("shop", replicas=4)
APPLIED = {"conditions": [{"type": "Applied", "status": "True"}]}


def previewed(*objects):
    return Preview.of({ObjectKey.of(obj): obj for obj in objects})


def records_of(preview):
    """The bindings and Works that a hub would hold after `preview` has come true."""
    records = []
    for outcome in preview.outcomes.values():
        binding = outcome.last.binding
        records.append(binding.to_object())
        records += [work.to_object(binding) | {"status": APPLIED} for work in outcome.works.values()]
    return records


def with_containers(containers):
    return WEB | {"spec": {"template": {"spec": {"containers": containers}}}}


def actions(preview):
    return {(change.action, change.key.name, change.cluster) for change in preview.changes}


def test_a_cluster_with_no_status_is_ready_and_serves_everything():
    entry = planned(*FLEET, WEB, policy(WEB, weighted(a=3, b=1)), config_map("shop"))["web"]

    assert entry["policy"] == {"kind": "PropagationPolicy", "namespace": "shop", "name": "policy"}
    assert entry["clusters"] == {"a": 3, "b": 1}
    assert {name: sent["spec"]["replicas"] for name, sent in entry["manifests"].items()} == entry["clusters"]
    assert [reason.startswith("Chosen") for reason in entry["reasons"].values()] == [True, True, False]


def test_a_workload_that_fits_nowhere_has_no_clusters_and_says_why():
    entry = planned(*FLEET, WEB, policy(WEB, on("elsewhere")))["web"]
    assert (entry["clusters"], entry["manifests"]) == (None, {})
    assert entry["message"].startswith("0 of 3 clusters fit")


def test_overrides_are_named_by_cluster_and_so_is_one_that_fails():
    labelled = override(WEB, {"labelsOverrider": [{"operator": "add", "value": {"x": "y"}}]}, "good", ["a"])
    broken = override(WEB, {"plaintext": [{"operator": "remove", "path": "/spec/nothing"}]}, "bad", ["b"])
    entry = planned(*FLEET, WEB, policy(WEB, on("a", "b", "c")), labelled, broken)["web"]

    assert entry["overrides"] == {"a": [{"kind": "OverridePolicy", "namespace": "shop", "name": "good"}]}
    assert list(entry["manifests"]) == ["a", "c"]
    assert list(entry["problems"]) == ["b"] and "shop/bad" in entry["problems"]["b"]


def test_a_field_without_effect_gives_a_warning():
    ignored = policy(WEB, on("a"), flotilla={"replicaBounds": [{"max": 1}]})
    assert "replicaBounds are ignored" in planned(*FLEET, WEB, ignored)["web"]["warnings"][0]


def test_weights_that_match_no_cluster_give_a_warning():
    misspelt = policy(WEB, weighted(aa=1) | {"clusterAffinity": {}})
    assert "matches no cluster" in planned(*FLEET, WEB, misspelt)["web"]["warnings"][0]


def test_only_namespaced_kinds_get_the_default_namespace():
    crd = definition("example.com")
    crd["spec"]["scope"] = "Cluster"
    role = ref("rbac.authorization.k8s.io/v1", "ClusterRole", "role")
    templates = [role, ref("example.com/v1", "Widget", "widget"), config_map(None)]
    entries = planned(*FLEET, crd, *templates, policy(templates, on("a")), namespace="shop")

    scopes = {name: entry["template"].get("namespace") for name, entry in entries.items()}
    assert scopes == {"role": None, "widget": None, "settings": "shop"}


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([policy(WEB, {"clusterAfinity": {}})], "spec.placement.clusterAfinity: unknown field"),
        ([WEB, deployment("shop", replicas=5)], "Deployment shop/web is given twice"),
        ([with_containers(3), policy(WEB, on("a"))], "item 4: Deployment shop/web: does not fit the schema"),
        (
            [with_containers([{"resources": {"requests": {"memory": "1GB"}}}]), policy(WEB, on("a"))],
            "item 4: Deployment shop/web: '1GB' is not a quantity",
        ),
    ],
)
def test_bad_input_is_refused(objects, message):
    with pytest.raises(AnsibleFilterError, match=message):
        planned(*FLEET, *objects)


@pytest.mark.parametrize(
    "damage",
    [{"rollout": {"phase": "Halted"}}, {"rollout": {"target": "a", "phase": "Stuck"}}, {"rolloutControls": "paused"}],
)
def test_a_binding_that_was_damaged_by_hand_is_named(damage):
    objects = [*FLEET, WEB, policy(WEB, on("a"))]
    binding, _work = records_of(previewed(*objects))
    binding["spec"]["flotilla"] |= damage
    with pytest.raises(AnsibleFilterError, match=r"ResourceBinding shop/web-deployment: spec\.flotilla\.rollout"):
        plan_filter([*objects, binding])


def test_an_instance_follows_a_crd_that_the_members_do_not_have_yet():
    crd, widget = definition("example.com"), ref("example.com/v1", "Widget", "widget", "shop")
    served = [{"groupVersion": crd["apiVersion"], "resources": [{"name": "crds", "kind": crd["kind"]}]}]
    fleet = [each | {"status": {"apiEnablements": served}} for each in FLEET]

    entries = planned(*fleet, crd, widget, policy(crd, on("a")), policy(widget, on("a", "b")))
    assert entries["widget"]["clusters"] == {"a": 0}


def test_each_decision_counts_against_capacity():
    apps = [deployment("shop", f"app-{number}", replicas=1) for number in range(15)]
    entries = planned(cluster("a", pods=10), *apps, policy(apps, PACKED))
    assert sorted(map(bool, (entry["clusters"] for entry in entries.values()))) == [False] * 5 + [True] * 10


def test_a_move_takes_the_old_copy_and_then_the_dependency_but_only_orphans_a_volume():
    settings, volume = config_map("shop"), ref("v1", "PersistentVolumeClaim", "data", "shop")
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    web = deployment("shop", volumes=[*mounting(settings)["volumes"], claim])
    objects = [*FLEET, web, settings, volume]
    records = records_of(previewed(*objects, policy(web, on("a"), propagateDeps=True)))

    moved = previewed(*objects, *records, policy(web, on("b"), propagateDeps=True))

    gone = {("delete", "web", "a"), ("delete", "settings", "a"), ("release", "data", "a")}
    assert actions(moved) == gone | {("create", name, "b") for name in ("web", "settings", "data")}


def test_an_old_copy_stays_while_the_new_cluster_is_suspended():
    records = records_of(previewed(*FLEET, WEB, policy(WEB, on("a"))))
    suspension = {"dispatchingOnClusters": {"clusterNames": ["b"]}}
    (change,) = previewed(*FLEET, WEB, *records, policy(WEB, on("b"), suspension=suspension)).changes
    assert str(change) == "create Deployment shop/web on b (later: dispatching is suspended)"


def test_a_preview_follows_a_rollout_as_far_as_its_first_approval():
    stages = [
        {"name": "first", "clusters": {"clusterNames": ["a", "b"]}, "maxConcurrent": 1},
        {"name": "last", "clusters": {"clusterNames": ["c"]}, "approval": "Manual"},
    ]
    staged = policy(WEB, on("a", "b", "c"), flotilla={"rollout": {"stages": stages}})
    records = records_of(previewed(*FLEET, WEB, staged))
    edited = previewed(*FLEET, deployment("shop", replicas=4, image="web:2"), staged, *records)
    assert actions(edited) == {("update", "web", "a"), ("update", "web", "b")}


def test_a_diff_marks_the_changed_key_of_a_secret_and_shows_no_value():
    secret = ref("v1", "Secret", "key", "shop") | {"data": {"same": "c2FtZQ==", "other": "b2xk"}}
    records = records_of(previewed(*FLEET, secret, policy(secret, on("a"))))
    edited = secret | {"data": {"same": "c2FtZQ==", "other": "bmV3"}}

    (diff,) = diff_entries(map(member_edit, previewed(*FLEET, edited, *records, policy(secret, on("a"))).changes))

    assert diff["after_header"] == "update Secret shop/key on a"
    assert yaml.safe_load(diff["before"])["data"] == {"other": "********"}
    assert yaml.safe_load(diff["after"])["data"] == {"other": "******** (changed)"}


def random_objects(chance):
    names = [f"c{number}" for number in range(chance.randint(2, 6))]
    objects = [cluster(name, pods=chance.choice([None, 8, 20, 60]), region=chance.choice("xy")) for name in names]
    settings = [config_map("shop", f"settings-{number}") for number in range(2)]
    for number in range(chance.randint(1, 8)):
        app = deployment("shop", f"app-{number}", chance.randint(0, 9), **mounting(chance.choice(settings)))
        some = chance.sample(names, chance.randint(1, len(names)))
        spread = {"spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 2}]}
        weights = {name: chance.randint(1, 3) for name in some}
        placement = chance.choice([on(*some), weighted(**weights), BY_ROOM, PACKED, PACKED | spread, spread])
        objects += [app, policy(app, placement, f"policy-{number}", propagateDeps=chance.random() < 0.5)]
        if chance.random() < 0.3:
            adding = {"labelsOverrider": [{"operator": "add", "value": {"x": "y"}}]}
            objects.append(override(app, adding, f"override-{number}", some))
    return objects + settings


@pytest.mark.parametrize("seed", range(40))
def test_the_order_of_inputs_never_matters(seed):
    chance = random.Random(seed)
    objects = random_objects(chance)
    assert plan_filter(chance.sample(objects, len(objects))) == plan_filter(objects)


@pytest.mark.parametrize("seed", range(60))
def test_planning_a_plans_result_changes_nothing(seed):
    objects = random_objects(random.Random(seed))
    again = previewed(*objects, *records_of(previewed(*objects)))
    assert (again.changes, again.changed) == ([], False)


def test_the_manuals_example_gives_what_it_says():
    manual = (Path(__file__).parents[3] / "docs" / "plan.md").read_text()
    objects, excerpt = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)[:2]
    (entry,) = plan_filter(objects)
    shown = yaml.safe_load(excerpt)
    assert {key: entry[key] for key in shown} == shown


def test_an_allowed_system_namespace_is_reached_by_cluster_wide_policies_alone():
    addon = deployment("kube-system")
    namespaced = policy(addon, on("b"))
    cluster_wide = policy(addon, on("a")) | ref(namespaced["apiVersion"], "ClusterPropagationPolicy", "addons")
    relabel = override(addon, {"labelsOverrider": [{"operator": "add", "value": {"changed": "yes"}}]})
    objects = [*FLEET, addon, namespaced, cluster_wide, relabel]
    [entry] = plan_filter(objects, system_namespaces=["kube-system"])
    assert entry["clusters"] == {"a": 2} and "changed" not in entry["manifests"]["a"]["metadata"]["labels"]
    assert plan_filter(objects) == []
