"""The overall limit of a FederatedResourceQuota, and the preview of its assignments."""

from __future__ import annotations

import json
import random
from fractions import Fraction

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.editing import with_value
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Work
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.ownership import with_metadata
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.preview import Preview
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.features.quotas.assignments import as_stored
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.features.quotas.overall import (
    counted_as,
    usage_of,
)
from support.api import ref
from support.examples import deployment, on, policy, quota, requesting, weighted
from support.placements import tolerating
from support.plans import cluster, planned
from support.tabletop import Tabletop

FLEET = [cluster(name) for name in "abc"]


def web(replicas, cpu="100m", name="web", namespace="shop", **more):
    return requesting(deployment(namespace, name, replicas, **more), cpu=cpu)


def reason(table):
    return table.plan.summary.condition("Scheduled").reason


@pytest.mark.parametrize(
    ("limit", "request_name"),
    [
        ("cpu", "cpu"),
        ("requests.memory", "memory"),
        ("pods", "pods"),
        ("hugepages-2Mi", "hugepages-2Mi"),
        ("requests.nvidia.com/gpu", "nvidia.com/gpu"),
        ("limits.cpu", None),
        ("count/deployments.apps", None),
        ("requests.storage", None),
    ],
)
def test_which_limits_are_counted(limit, request_name):
    assert counted_as(limit) == request_name


@pytest.mark.parametrize(
    ("limits", "placement", "fits"),
    [
        (quota(cpu="400m"), weighted(a=1, b=1), True),
        (quota(cpu="399m"), weighted(a=1, b=1), False),
        (quota(cpu="400m"), on("a", "b"), False),
        (quota(cpu="800m"), on("a", "b"), True),
        (quota(pods=3), on("a"), False),
        (quota(memory=0), on("a"), True),
        (quota("other", cpu=0), on("a"), True),
    ],
)
def test_a_new_workload_is_placed_only_if_all_its_replicas_fit(limits, placement, fits):
    entry = planned(*FLEET, web(4), policy(web(4), placement), limits)["web"]
    assert bool(entry["clusters"]) == fits
    assert fits or "it would exceed FederatedResourceQuota shop/compute" in str(entry)


def test_each_decision_counts_in_the_next():
    templates = [web(2, name=name) for name in ("one", "two", "three")]
    plans = planned(*FLEET, *templates, policy(templates, on("a")), quota(cpu="500m"))
    assert sum(bool(entry["clusters"]) for entry in plans.values()) == 2


def test_a_workload_that_may_not_grow_is_still_updated_and_fails_over():
    table = Tabletop(web(2), policy(web(2), weighted(a=1, b=1) | tolerating(0)), quota(cpu="300m"))
    assert table.run() == {"a": 1, "b": 1}

    table.template = web(4, image="web:2")
    assert table.run(1) == {"a": 1, "b": 1} and reason(table) == "QuotaExceeded"
    assert {(table.image_in(work), work.manifests[0]["spec"]["replicas"]) for work in table.works.values()} == {
        ("web:2", 1)
    }

    table.down = {"a"}
    table.run(1)
    assert table.run(60) == {"b": 2}

    table.others = [quota(cpu="400m")]
    assert table.run(1) == {"b": 4} and reason(table) == "Success"


def test_larger_pods_that_do_not_fit_reach_no_member():
    table = Tabletop(web(2), policy(web(2), on("a")), quota(cpu="300m"))
    table.run()
    sent, table.template = table.works["a"].manifests, web(2, cpu="200m")
    assert table.run(1) == {"a": 2} and reason(table) == "QuotaExceeded"
    assert table.works["a"].manifests == sent and not table.plan.summary.holds("Healthy")


def test_a_workload_that_is_held_still_learns_that_it_is_to_be_preserved():
    table = Tabletop(web(2), policy(web(2), on("a")), quota(cpu="300m"))
    table.run()
    table.template = web(2, cpu="200m")
    table.policy = policy(web(2), on("b"), preserveResourcesOnDeletion=True)
    assert table.run(1) == {"a": 2} and reason(table) == "QuotaExceeded"
    assert table.plan.binding.policy_spec.preserve

    table.others = []
    assert table.run(1) == {"b": 2}


def test_a_members_own_autoscaler_may_exceed_the_limit_and_its_workload_still_fails_over():
    scaled = web(2, labels={names.RETAIN_REPLICAS_LABEL: "true"})
    table = Tabletop(scaled, policy(scaled, weighted(a=1, b=1) | tolerating(0)), quota(cpu="300m"))
    table.run()
    table.own_counts = {"a": 5}
    assert table.run(1) == {"a": 5, "b": 1} and reason(table) == "Success"

    table.template = with_value(scaled, ("spec", "replicas"), table.plan.bound.template_replicas)
    table.down = {"a"}
    table.run(1)
    assert table.run(60) == {"b": 6}


def foreseen(*objects):
    preview = Preview.of({ObjectKey.of(obj): obj for obj in (*FLEET, *objects)})
    return {(each.cluster, each.action.value) for each in preview.about([ObjectKey.of(quota())]).changes}


def test_a_preview_has_the_resource_quotas_and_deletes_none_for_a_quota_that_is_only_missing():
    limits = quota(assignments={"a": {"pods": "5"}})
    assert foreseen(limits) == {("a", "create")}

    key, local = ObjectKey.of(limits), ref("v1", "ResourceQuota", "compute", "shop") | {"spec": {"hard": {"pods": "5"}}}
    work = as_stored(Work("a", names.unique_name(key), (local,)), key)
    work = with_metadata(work, annotations={names.INVENTORY_ANNOTATION: json.dumps([ObjectKey.of(local)])})
    work["status"] = {"conditions": [{"type": "Applied", "status": "True"}]}
    assert foreseen(work) == set()
    assert foreseen(work, quota()) == {("a", "delete")}


def test_a_lowered_limit_takes_nothing_away_and_lets_a_workload_shrink_and_move():
    table = Tabletop(web(4), policy(web(4), on("a")))
    table.run()
    table.others = [quota(cpu="100m")]
    assert table.run(1) == {"a": 4} and reason(table) == "Success"
    table.template, table.policy = web(3), policy(web(3), on("b"))
    assert table.run(1) == {"b": 3}


def test_a_workload_that_lost_its_binding_stays_where_it_runs():
    table = Tabletop(web(4), policy(web(4), on("a")))
    table.run()
    table.others, table.binding = [quota(cpu="100m")], None
    assert table.run(1) == {"a": 4} and table.running == {"a": 4}


@pytest.mark.parametrize("seed", range(10))
def test_no_edit_takes_a_namespace_over_its_limit_or_removes_its_workload(seed):
    draw = random.Random(seed)
    table = Tabletop(web(1), policy(web(1), on("a")), quota(cpu="1"))
    table.run()
    for _edit in range(6):
        table.template = web(draw.randint(1, 8), draw.choice(["100m", "250m"]))
        table.policy = policy(table.template, draw.choice([on("a"), on("b", "c"), weighted(a=1, c=2)]))
        table.run(60)
        sent = [work.manifests[0]["spec"] for name, work in table.works.items() if name in table.plan.binding.clusters]
        cpu = sum(
            spec["replicas"] * int(spec["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"][:-1])
            for spec in sent
        )
        assert 0 < Fraction(cpu, 1000) == usage_of([table.plan.binding])["cpu"] <= 1
