"""The typed views of a policy's placement."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Taint
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.placement import (
    ClusterAffinity,
    Placement,
    Toleration,
)
from support.placing import AGGREGATED, DUPLICATED, DYNAMIC, EVEN, cluster, spread, weighted

OVERFLOW = {"clusterAffinities": [{"affinityName": "a", "overflowAffinities": [{"affinityName": "b"}]}]}


def field(key, operator, *values):
    return {"fieldSelector": {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}}


@pytest.mark.parametrize(
    ("affinity", "matches"),
    [
        ({}, True),
        ({"clusterNames": []}, True),
        ({"clusterNames": ["b"]}, False),
        ({"clusterNames": ["a"], "exclude": ["a"]}, False),
        ({"clusterNames": ["a"], "labelSelector": {"matchLabels": {"env": "test"}}}, False),
        ({"labelSelector": {"matchLabels": {"env": "prod"}}}, True),
        (field("region", "In", "eu"), True),
        (field("provider", "In", ""), False),
        (field("provider", "NotIn", "aws"), True),
        (field("zone", "In", "eu-b", "us-a"), True),
        (field("zone", "NotIn", "eu-b"), False),
    ],
)
def test_an_affinity_matches_when_all_its_parts_do(affinity, matches):
    member = cluster("a", labels={"env": "prod"}, region="eu", zones=("eu-a", "eu-b"))
    assert ClusterAffinity.parse(affinity).matches(member) is matches


@pytest.mark.parametrize(
    ("toleration", "tolerates"),
    [
        ({"operator": "Exists"}, True),
        ({"key": "gpu", "operator": "Exists"}, True),
        ({"key": "gpu", "value": "yes"}, True),
        ({"key": "gpu"}, False),
        ({"key": "edge", "operator": "Exists"}, False),
        ({"key": "gpu", "value": "yes", "effect": "NoExecute"}, False),
    ],
)
def test_a_toleration_must_match_key_value_and_effect(toleration, tolerates):
    assert Toleration.parse(toleration).tolerates(Taint("gpu", "NoSchedule", "yes")) is tolerates


@pytest.mark.parametrize(
    ("policy", "divided", "needs_capacity"),
    [
        (None, False, False),
        ({"replicaScheduling": {"replicaSchedulingType": "Duplicated"}}, False, False),
        (DUPLICATED | {"spreadConstraints": [{"maxGroups": 1}]}, False, True),
        (EVEN | spread(cluster=(1, 1)), True, False),
        (DYNAMIC, True, True),
        (AGGREGATED, True, True),
    ],
)
def test_defaults_are_karmadas(policy, divided, needs_capacity):
    placement = Placement.parse(policy)
    assert (placement.divided, placement.needs_capacity) == (divided, needs_capacity)


@pytest.mark.parametrize(
    ("policy", "named"),
    [
        (weighted(a=1) | spread(cluster=(1, 1)), "spreadConstraints"),
        ({"spreadConstraints": [{"spreadByLabel": "rack"}, {"spreadByLabel": "row"}]}, "by label row"),
        (spread(cluster=(1, 2), region=(1, 2), zone=(1, 2)), "by zone"),
        ({"replicaScheduling": weighted(a=1)["replicaScheduling"] | AGGREGATED["replicaScheduling"]}, "staticWeight"),
        (OVERFLOW, "overflowAffinities"),
    ],
)
def test_a_field_without_effect_gives_a_warning(policy, named):
    (warning,) = Placement.parse(policy).warnings
    assert named in warning


def test_a_policy_that_works_as_written_gives_no_warning():
    assert Placement.parse(DYNAMIC | OVERFLOW | spread(cluster=(2, 4), zone=(2, 2))).warnings == ()
