"""The taints that a Cluster gets from its conditions."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.clusters.taints import wanted_taints

NOW, THEN = 1_800_000_000, "2020-01-01T00:00:00Z"
NOT_READY, UNREACHABLE = "cluster.karmada.io/not-ready", "cluster.karmada.io/unreachable"
FULL = {"key": "full", "effect": "NoSchedule"}


def cluster(*taints, **conditions):
    status = {"conditions": [{"type": kind, "status": value} for kind, value in conditions.items()]}
    return {"metadata": {"name": "a"}, "spec": {"taints": list(taints)}, "status": status}


def when(operator, **conditions):
    return [
        {"conditionType": kind, "operator": operator, "statusValues": [value]} for kind, value in conditions.items()
    ]


@pytest.mark.parametrize(("ready", "key"), [("True", None), ("False", NOT_READY), ("Unknown", UNREACHABLE)])
def test_health_taints_follow_ready_and_other_taints_stay(ready, key):
    before = cluster(FULL, {"key": NOT_READY, "effect": "NoSchedule"}, Ready=ready)
    followed = [(key, "NoSchedule"), (key, "NoExecute")] if key else []
    after = wanted_taints(before, [], NOW)
    assert [(taint["key"], taint["effect"]) for taint in after] == [("full", "NoSchedule"), *followed]


def test_a_taint_keeps_the_time_from_which_tolerations_count():
    before = cluster({"key": NOT_READY, "effect": "NoExecute", "timeAdded": THEN}, Ready="False")
    before["spec"]["taints"].append({"key": "by-hand", "effect": "NoExecute"})
    assert [taint.get("timeAdded") for taint in wanted_taints(before, [], NOW)] == [THEN, "2027-01-15T08:00:00Z", None]


@pytest.mark.parametrize(
    ("spec", "before", "after"),
    [
        ({"addOnConditions": when("In", Disk="False")}, [], [FULL]),
        ({"addOnConditions": when("NotIn", Disk="True")}, [], [FULL]),
        ({"addOnConditions": when("In", Disk="False", Ready="False")}, [], []),
        ({"addOnConditions": when("NotIn", Absent="True")}, [], []),
        ({"addOnConditions": when("In", Disk="False"), "targetClusters": {"clusterNames": ["b"]}}, [], []),
        ({"addOnConditions": when("In", Disk="True")}, [FULL], [FULL]),
        ({"removeOnConditions": when("In", Ready="True")}, [FULL], []),
        ({"addOnConditions": when("In", Disk="False"), "removeOnConditions": when("In", Ready="True")}, [FULL], []),
        ({}, [FULL], [FULL]),
    ],
)
def test_a_taint_policy_acts_when_all_of_its_conditions_match(spec, before, after):
    policy = {"metadata": {"name": "disk"}, "spec": {"taints": [FULL], **spec}}
    assert wanted_taints(cluster(*before, Ready="True", Disk="False"), [policy], NOW) == after
