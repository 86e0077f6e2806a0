"""Which policy governs a template."""

from __future__ import annotations

import random

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.policies import PropagationPolicy
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import GroupKind
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.policies import (
    Policies,
    exclusion_reason,
)

BY_KIND = {}
BY_LABEL = {"labelSelector": {"matchLabels": {"app": "web"}}}
BY_NAME = {"name": "web"}


def thing(api_version, kind, namespace, name, **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace, **metadata}}


WEB = thing("apps/v1", "Deployment", "shop", "web", labels={"app": "web", "tier": "front"})


def policy(name, *selectors, namespace="shop", metadata=None, **spec):
    kind = "PropagationPolicy" if namespace else "ClusterPropagationPolicy"
    spec["resourceSelectors"] = [{"apiVersion": "apps/v1", "kind": "Deployment", **each} for each in selectors]
    return PropagationPolicy.parse({**thing("", kind, namespace, name, **(metadata or {})), "spec": spec})


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        (policy("z", BY_KIND), policy("a", BY_NAME, namespace="", priority=9)),
        (policy("z", BY_KIND, priority=1), policy("a", BY_NAME)),
        (policy("z", BY_KIND), policy("a", BY_NAME, priority=-1)),
        (policy("z", BY_KIND, BY_NAME), policy("a", BY_LABEL)),
        (policy("z", {"labelSelector": {}}), policy("a", BY_KIND)),
        (policy("a", BY_NAME), policy("z", BY_NAME)),
        (policy("z", {"apiVersion": "apps/v1beta1", **BY_NAME}), policy("a", BY_KIND)),
        (policy("z", {**BY_NAME, "labelSelector": {"matchLabels": {"no": "no"}}}), policy("a", BY_LABEL)),
    ],
)
def test_scope_then_priority_then_closeness_then_name_decide(winner, loser):
    assert Policies([loser]).select(WEB, None) is loser
    assert Policies([winner, loser]).select(WEB, None) is winner
    assert Policies([loser, winner]).select(WEB, None) is winner


@pytest.mark.parametrize(
    "other",
    [
        policy("a", {"name": "api"}),
        policy("a", {"apiVersion": "example.io/v1"}),
        policy("a", {"labelSelector": {"matchLabels": {"app": "web", "tier": "back"}}}),
        policy("a", BY_KIND, namespace="bank"),
        policy("a", {"namespace": "shop"}, namespace="bank"),
        policy("a", {"namespace": "bank"}, namespace=""),
        policy("a", BY_NAME, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}),
    ],
)
def test_a_policy_that_does_not_select_a_template_loses_its_claim(other):
    fallback = policy("fallback", BY_KIND, namespace="", priority=-1)
    assert Policies([other]).select(WEB, other.ref) is None
    assert Policies([other, fallback]).select(WEB, other.ref) is fallback


@pytest.mark.parametrize(
    ("holder", "rival", "taken"),
    [
        ({}, {"priority": 9}, False),
        ({"namespace": ""}, {}, False),
        ({}, {"preemption": "Always"}, False),
        ({}, {"preemption": "Always", "priority": 1}, True),
        ({}, {"preemption": "Always", "priority": 9, "namespace": ""}, False),
        ({"namespace": "", "priority": 9}, {"preemption": "Always"}, True),
        ({"namespace": ""}, {"preemption": "Always", "priority": 1, "namespace": ""}, True),
    ],
)
def test_a_claim_yields_only_to_a_preempting_policy_of_higher_rank(holder, rival, taken):
    holder, rival = policy("z", BY_KIND, **holder), policy("a", BY_NAME, **rival)
    assert Policies([holder, rival]).select(WEB, holder.ref) is (rival if taken else holder)


@pytest.mark.parametrize("seed", range(50))
def test_the_index_misses_no_policy_and_a_choice_is_stable(seed):
    chance = random.Random(seed)
    expressions = [
        {"labelSelector": {"matchExpressions": [{"key": key, "operator": operator, "values": ["front", "x"]}]}}
        for key in ("tier", "zone")
        for operator in ("In", "NotIn", "Exists", "DoesNotExist")
    ]
    every = [
        policy(
            f"p{number}",
            *chance.sample([BY_KIND, BY_LABEL, BY_NAME, {"name": "api"}, *expressions], chance.randint(1, 2)),
            namespace=chance.choice(["", "shop", "bank"]),
            priority=chance.randint(0, 2),
            preemption=chance.choice(["Always", "Never"]),
        )
        for number in range(6)
    ]
    for each in every:
        assert (Policies([each]).select(WEB, None) is each) == bool(each.match(WEB))
        chosen = Policies(every).select(WEB, each.ref)
        assert Policies(every[::-1]).select(WEB, chosen and chosen.ref) is chosen


RBAC, FLOW = "rbac.authorization.k8s.io/v1", "flowcontrol.apiserver.k8s.io/v1"
CRD = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "")


@pytest.mark.parametrize(
    ("template", "selectable"),
    [
        (thing("v1", "Secret", "karmada-cluster", "ams-1"), False),
        (thing("v1", "ConfigMap", "karmada-system", "a"), False),
        (thing("v1", "ConfigMap", "karmada-es-ams-1", "a"), False),
        (thing("v1", "ConfigMap", "kube-public", "a"), False),
        (thing("v1", "ConfigMap", "kubeflow", "kube-a"), True),
        (thing("v1", "ConfigMap", "shop", "kube-root-ca.crt"), False),
        (thing("v1", "Namespace", "", "kube-system"), False),
        (thing("v1", "Namespace", "", "default"), False),
        (thing("v1", "Namespace", "", "shop"), True),
        (thing("v1", "ServiceAccount", "shop", "default"), False),
        (thing("v1", "Service", "default", "kubernetes"), False),
        (thing("v1", "Service", "shop", "kubernetes"), True),
        (thing("v1", "Node", "", "a"), False),
        (thing("events.k8s.io/v1", "Event", "shop", "a"), False),
        (thing("coordination.k8s.io/v1", "Lease", "shop", "a"), False),
        (thing("policy.karmada.io/v1alpha1", "OverridePolicy", "shop", "a"), False),
        (thing("flotilla.kube/v1alpha1", "ResourceTemplate", "shop", "a"), False),
        (thing(*CRD, "works.work.karmada.io"), False),
        (thing(*CRD, "widgets.example.io"), True),
        (thing(RBAC, "ClusterRole", "", "admin", labels={"kubernetes.io/bootstrapping": "rbac-defaults"}), False),
        (thing(RBAC, "ClusterRole", "", "system:metrics-server"), True),
        (thing("scheduling.k8s.io/v1", "PriorityClass", "", "system-node-critical"), False),
        (thing(FLOW, "FlowSchema", "", "exempt", annotations={"apf.kubernetes.io/autoupdate-spec": "true"}), False),
    ],
)
def test_no_policy_selects_what_is_reserved_or_a_clusters_own(template, selectable):
    greedy = policy("all", {"apiVersion": template["apiVersion"], "kind": template["kind"]}, namespace="")
    assert (exclusion_reason(template) is None) is selectable
    assert (Policies([greedy]).select(template, greedy.ref) is greedy) is selectable


def test_kinds_are_those_that_could_be_selected():
    policies = Policies([policy("a", BY_KIND, {"apiVersion": "apps/v2"}, {"apiVersion": "v1", "kind": "Event"})])
    assert policies.kinds() == {GroupKind("apps", "Deployment"): {"apps/v1", "apps/v2"}}


def test_a_policy_from_a_file_gets_the_servers_defaults():
    plain = policy("a", BY_KIND)
    assert (plain.priority, plain.spec.overwrite, plain.spec.scheduler) == (0, False, "default-scheduler")
    assert (plain.created, plain.warnings, str(plain.ref)) == (None, (), "PropagationPolicy shop/a")
    assert policy("a", BY_KIND, association=True).spec.propagate_deps


def test_fields_without_effect_are_named():
    odd = policy("a", {**BY_NAME, **BY_LABEL}, {"namespace": "bank"})
    assert [warning.split()[0] for warning in odd.warnings] == [
        "spec.resourceSelectors[0].labelSelector",
        "spec.resourceSelectors[1].namespace",
    ]
