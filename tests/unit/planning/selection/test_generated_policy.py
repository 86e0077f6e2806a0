"""The policies that `placement` stands for."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.policies import PropagationPolicy
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.own_kinds import validate
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.generated_policy import InlinePlacement
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.policies import Policies
from support.api import ref
from support.examples import config_map, deployment, on, policy, weighted

WEB = deployment("shop")
ROLE = ref("rbac.authorization.k8s.io/v1", "ClusterRole", "Shop:Reader")


def spec_of(**options):
    return InlinePlacement(**options).policy_for(WEB)["spec"]


@pytest.mark.parametrize("template", [WEB, ROLE])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"clusters": ["a"], "exclude": ["b"], "labels": {"geo": "eu"}},
        {"weights": {"a": "2", "b": 0}},
        {"divide": "evenly"},
        {"divide": "by_capacity"},
        {"divide": "packed"},
        {"failover": ["cluster", "application"]},
        {"conflict_resolution": "overwrite", "preserve_on_deletion": True, "propagate_deps": True},
    ],
)
def test_each_form_gives_a_valid_policy_for_its_template_alone(options, template):
    generated = InlinePlacement(**options).policy_for(template)
    validate(generated)
    parsed = PropagationPolicy.parse(generated)
    assert parsed.match(template) and not parsed.warnings
    assert not any(map(parsed.match, [deployment("shop", "other"), deployment("other"), config_map("shop", "web")]))


def test_a_policys_name_depends_on_its_template_alone_and_never_changes():
    named = {InlinePlacement(**options).policy_for(WEB)["metadata"]["name"] for options in ({}, {"clusters": ["a"]})}
    assert named == {"web-deployment-2b36138e88e6"}


def test_weights_choose_the_members_and_zero_leaves_one_out():
    assert spec_of(weights={"b": 1, "a": 2, "c": 0})["placement"] == weighted(a=2, b=1)


def test_the_raw_spec_is_merged_last():
    spec = spec_of(clusters=["a"], spec={"preemption": None, "placement": {"clusterAffinity": {"exclude": ["b"]}}})
    assert spec["placement"] == {"clusterAffinity": {"clusterNames": ["a"], "exclude": ["b"]}}
    assert "preemption" not in spec


@pytest.mark.parametrize(("priority", "taken"), [(0, True), (999, True), (1000, False)])
def test_it_takes_a_template_from_a_policy_of_lower_priority(priority, taken):
    holder = PropagationPolicy.parse(policy(WEB, on("a"), priority=priority))
    generated = PropagationPolicy.parse(InlinePlacement().policy_for(WEB))
    assert Policies([holder, generated]).select(WEB, holder.ref) is (generated if taken else holder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusters": []}, "cannot be empty"),
        ({"weights": {}}, "above 0"),
        ({"weights": {"a": 0}}, "above 0"),
        ({"weights": {"a": -1}}, "whole number"),
        ({"weights": {"a": 0.5}}, "whole number"),
        ({"weights": {"a": True}}, "whole number"),
        ({"weights": {"a": 1}, "divide": "packed"}, "not both"),
        ({"weights": {"a": 1}, "clusters": ["a", "b"]}, "different members"),
        ({"spec": {"resourceSelectors": []}}, "resourceSelectors"),
    ],
)
def test_what_could_be_misread_is_refused(options, message):
    with pytest.raises(InvalidInput, match=message):
        InlinePlacement(**options)
