"""Karmada's names, and our claim on a template."""

from __future__ import annotations

import json

from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.marks import (
    claim_marks,
    claim_patch,
    karmadas_work_name,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.policies import PolicyRef
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.ownership import with_metadata
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.patches import merged
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.interpreter import Interpreter
from support.examples import config_map
from support.karmada import DATA

OWN, WIDE = PolicyRef("PropagationPolicy", "shop", "own"), PolicyRef("ClusterPropagationPolicy", "", "wide")


def test_works_are_named_as_karmada_named_those_that_were_recorded_from_it():
    recorded = map(json.loads, (DATA / "healthy.jsonl").read_text().splitlines())
    works = [obj for obj in recorded if obj["kind"] == "Work" and "resourcebinding" in str(obj["metadata"])]
    assert len(works) > 5
    for work in works:
        assert karmadas_work_name(ObjectKey.of(work["spec"]["workload"]["manifests"][0])) == work["metadata"]["name"]


def test_a_binding_may_keep_the_name_that_it_had_before_karmadas():
    role = ObjectKey("rbac.authorization.k8s.io", "ClusterRole", "", "system:View")
    assert names.binding_names(role) == ("system.view-clusterrole", names.unique_name(role))


def test_a_claim_replaces_the_last_one_and_is_no_change_of_the_template():
    template = plain = config_map("shop")
    for policy in (OWN, WIDE):
        template = merged(template, claim_patch(template, policy))
        assert (template["metadata"]["labels"], template["metadata"]["annotations"]) == claim_marks(policy)
        assert claim_patch(template, policy) == {}
        assert Interpreter().prune(template) == Interpreter().prune(plain)
    assert Interpreter().prune(merged(template, claim_patch(template, None))) == Interpreter().prune(plain)


def test_marks_that_came_with_a_manifest_are_left_alone():
    exported = with_metadata(config_map("shop"), **claim_marks(OWN)._asdict())
    exported["metadata"]["labels"] = dict.fromkeys(exported["metadata"]["labels"], "from-karmada")
    assert claim_patch(exported, None) == {} and Interpreter().prune(exported) == exported
