"""The offline check. The integration tests put the same examples to a server."""

from __future__ import annotations

import copy
import json
from pathlib import Path

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.crds import definitions
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.own_kinds import validate, with_defaults
from support.api_examples import BAD, GOOD, cluster, failover, own, placed, policy

RECORDED = Path(__file__).parents[3] / "data" / "recorded"


def refusal(obj):
    with pytest.raises(InvalidInput) as raised:
        validate(obj)
    return str(raised.value)


def positions(value):
    """Every (container, key) below `value`."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from positions(value[key])


@pytest.mark.parametrize("obj", GOOD.values(), ids=GOOD)
def test_a_good_object_passes_and_is_not_changed(obj):
    before = copy.deepcopy(obj)
    validate(obj)
    validate(with_defaults(obj))
    assert obj == before


@pytest.mark.parametrize(("obj", "path"), BAD, ids=[path for _, path in BAD])
def test_a_bad_object_is_refused_for_its_one_field(obj, path):
    title, error = refusal(obj).split(": ", 1)
    assert title.startswith(obj["kind"])
    assert error.startswith(path)
    assert "\n" not in error


def test_everything_that_karmada_accepted_passes():
    cases = [json.loads(line) for file in RECORDED.glob("*.jsonl") for line in file.read_text().splitlines()]
    objects = json.loads((RECORDED / "fleet.json").read_text()) + [obj for case in cases for obj in case["objects"]]
    for obj in objects:
        validate(obj)
    assert len(objects) > 600


def test_all_errors_are_listed_with_what_was_probably_meant():
    assert refusal(placed("clusterAfinity: {}, replicaScheduling: {replicaSchedulingType: divided}")).splitlines() == [
        "PropagationPolicy default/example:",
        "  spec.placement.clusterAfinity: unknown field; did you mean clusterAffinity?",
        "  spec.placement.replicaScheduling.replicaSchedulingType: must be one of Duplicated, Divided;"
        " did you mean Divided?",
    ]


def test_a_namespaced_policy_cannot_select_in_another_namespace():
    foreign = "{apiVersion: v1, kind: Secret, namespace: other}"
    assert "spec.resourceSelectors[0].namespace: must be the policy's own" in refusal(policy(selector=foreign))
    validate(policy(selector=foreign, kind="ClusterPropagationPolicy"))


@pytest.mark.parametrize(
    ("api_version", "kind", "message"),
    [
        ("networking.karmada.io/v1alpha1", "MultiClusterService", "kind: flotilla.kube does not implement this kind"),
        ("policy.karmada.io/v1alpha1", "PropogationPolicy", "did you mean PropagationPolicy?"),
        ("work.karmada.io/v1alpha1", "ResourceBinding", "apiVersion: must be work.karmada.io/v1alpha2"),
    ],
)
def test_an_unknown_kind_or_version_of_our_groups_is_refused(api_version, kind, message):
    assert message in refusal(own(api_version, kind, ""))


def test_a_namesake_in_another_group_is_left_alone():
    database = own("postgresql.cnpg.io/v1", "Cluster", "instances: 3")
    validate(database)
    assert with_defaults(database) == database


def test_a_refused_value_is_not_repeated():
    assert "hunter2" not in refusal(cluster("apiEndpoint: 'https://me:hunter2@host', proxyHeader: [hunter2]"))


def test_defaults_fill_what_is_given_and_turn_nothing_on():
    assert not {"placement", "failover"} & with_defaults(policy())["spec"].keys()
    assert with_defaults(placed(""))["spec"]["placement"] == {}
    application = with_defaults(failover(""))["spec"]["failover"]["application"]
    assert application == {"decisionConditions": {"tolerationSeconds": 300}, "purgeMode": "Gracefully"}


@pytest.mark.parametrize("example", GOOD.values(), ids=GOOD)
def test_a_value_of_any_type_anywhere_is_judged_without_a_crash(example):
    obj, refused = copy.deepcopy(example), 0
    for container, key in positions(obj):
        original = container[key]
        for container[key] in (None, 1.5, True, "", [], [None], {}, {"a": []}):
            try:
                validate(obj)
            except InvalidInput:
                refused += 1
        container[key] = original
    assert refused


def test_bindings_and_works_have_one_cel_rule_and_no_defaults():
    hot = [crd for crd in definitions() if crd["spec"]["group"] == "work.karmada.io"]
    keywords = {key for container, key in positions(hot)}
    assert len(hot) == 3
    assert not keywords & {"default", "x-kubernetes-list-type"}
    for crd in hot:
        (rule,) = (rule for holder, key in positions(crd) if key == "x-kubernetes-validations" for rule in holder[key])
        assert rule["rule"].startswith("has(self.flotilla) || ")
