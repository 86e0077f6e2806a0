"""Which actions Remedies ask for."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.clusters.remedies import remedy_actions
from support.plans import cluster

BROKEN = cluster("a") | {"status": {"conditions": [{"type": "DNS", "status": "False"}]}}


def when(condition_type, operator, status):
    return {"clusterConditionMatch": {"conditionType": condition_type, "operator": operator, "conditionStatus": status}}


@pytest.mark.parametrize(
    ("spec", "applies"),
    [
        ({}, True),
        ({"clusterAffinity": {"clusterNames": ["a"]}}, True),
        ({"clusterAffinity": {"clusterNames": ["b"]}}, False),
        ({"clusterAffinity": {}}, False),
        ({"decisionMatches": [when("DNS", "Equal", "False")]}, True),
        ({"decisionMatches": [when("DNS", "Equal", "True")]}, False),
        ({"decisionMatches": [when("DNS", "NotEqual", "True")]}, True),
        ({"decisionMatches": [when("Disk", "NotEqual", "True")]}, False),
        ({"decisionMatches": [{}]}, False),
        ({"decisionMatches": [{}, when("DNS", "Equal", "False")]}, True),
    ],
)
def test_a_remedy_applies_to_its_members_on_any_one_match(spec, applies):
    remedies = [{"metadata": {}, "spec": spec | {"actions": actions}} for actions in (["Page", "Drain"], ["Page"])]
    assert remedy_actions(BROKEN, remedies) == (["Drain", "Page"] if applies else [])
