"""Per-cluster values in overrides."""

from __future__ import annotations

import contextlib
import random

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Cluster
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.policies import OverridePolicy
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import canonical
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.own_kinds import validate
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.overrides import OverrideError, apply_overrides
from support.examples import config_map, deployment, on, policy
from support.guides import yaml_in
from support.plans import cluster, override, planned

LABELS = {"size": "3", "rack": "010", "spot": "true", "items": "few", "empty": ""}
AMS = Cluster("ams-1", LABELS, {"note": "{{ 1 + 1 }}", "large": "x" * 100_000}, region="eu", zones=("a", "b"))
TEMPLATE = config_map("shop", text="{{ cluster.name }}")


def setting(*values, **others):
    steps = [{"path": "/result", "operator": "add", "value": value} for value in values]
    return override(TEMPLATE, {"flotilla": {"jinja": steps}, **others})


def rendered(*policies):
    return apply_overrides(TEMPLATE, list(map(OverridePolicy.parse, policies)), AMS).manifest


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ cluster.labels.size | int }}", 3),
        ("{{ cluster.labels.size }}", "3"),
        ("{{ cluster.labels.rack }}", "010"),
        ("{{ cluster.labels.rack | int }}", 10),
        ("{{ cluster.labels.spot }}", "true"),
        ("{{ cluster.labels.spot | bool }}", True),
        ("{{ cluster.labels.items }}", "few"),
        ("{{ cluster.zones }}", ["a", "b"]),
        ("{{ {'in': cluster.zones[-1], 'at': [cluster.name[:3]]} }}", {"in": "b", "at": ["ams"]}),
        ("{{ 1 }}{{ 2 }}", "12"),
        ("{{ 1 < 2 <= 2 }} {{ 3 / 2 }}\n", "true 1.5\n"),
        ("{{ [cluster.labels.size | int * 4 - 1, 8] | min }}", 8),
        ("{{ cluster.name | split('-') | first | upper ~ -7 % 4 }}", "AMS1"),
        ("{{ cluster.name | replace('-', '_') | b64encode }}", "YW1zXzE="),
        ("{{ cluster.provider | default(cluster.region) }}", "eu"),
        ("{{ cluster.labels.empty | default('none', true) }}", "none"),
        ("{{ cluster.labels.gpu is defined and cluster.labels.gpu }}", False),
        ("{{ 5 if 'a' in cluster.zones else cluster.labels.gpu }}", 5),
        ("{% if cluster.region == 'us' %}x{% elif not cluster.zones %}y{% else %}{{ 2 }}{% endif %}", 2),
        ("{% raw %}{{ $labels.pod }}{% endraw %} on {{ cluster.name }}", "{{ $labels.pod }} on ams-1"),
        ("${#words}\r\n", "${#words}\r\n"),
        ({"{{ key }}": ["{{ cluster.zones | tojson }}", 1]}, {"{{ key }}": ['["a","b"]', 1]}),
        ("{{ cluster.annotations.note }}", "{{ 1 + 1 }}"),
    ],
)
def test_an_expression_gives_a_value_of_its_own_type(source, expected):
    validate(setting(source))
    assert canonical(rendered(setting(source))) == canonical(TEMPLATE | {"result": expected})


def test_jinja_comes_after_karmadas_overriders_and_leaves_their_text_alone():
    plaintext = [{"path": path, "operator": "add", "value": "{{ 1 }}"} for path in ("/result", "/plain")]
    assert rendered(setting("{{ 2 }}", plaintext=plaintext)) == TEMPLATE | {"result": 2, "plain": "{{ 1 }}"}


def test_a_later_step_cannot_change_the_cluster():
    policy = setting("{{ cluster.labels }}")
    policy["spec"]["overrideRules"][0]["overriders"]["flotilla"]["jinja"].append(
        {"path": "/result/size", "operator": "remove"}
    )
    assert "size" not in rendered(policy)["result"]
    assert AMS.labels["size"] == "3"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ cluster.labels.gpu }}", "cluster.labels.gpu is undefined"),
        ("{{ [cluster.labels['a/b']] }}", "cluster.labels['a/b'] is undefined"),
        ("db.{{ cluster.provider }}", "cluster.provider is undefined"),
        ("{% if cluster.labels.gpu %}x{% endif %}", "cluster.labels.gpu is undefined"),
        ("{{ cluster.name.__class__ }}", "cluster.name.__class__ is undefined"),
        ("{{ cluster.labels.items | int }}", "the filter int cannot take"),
        ("zones: {{ cluster.zones }}", "use join or tojson"),
        ("{{ 1 // 0 }}", "// cannot take"),
        ("{{ 'x' * 999999999 }}", "arithmetic needs numbers"),
        ("{{ '%999999999d' % 1 }}", "arithmetic needs numbers"),
        ("{{ 9999999999 * 9999999999 }}", "out of range"),
        ("{{ 'nan' | float }}", "out of range"),
        ("{{ '\\ud800' }}", "UTF-8 cannot take"),
        ("{{ cluster.annotations.large | replace('x', cluster.annotations.large) }}", "more than 262144 characters"),
        ("{{ cluster.annotations.large | join(cluster.annotations.large) }}", "more than 262144 characters"),
        ("{{ [cluster, cluster, cluster] }}", "more than 262144 characters"),
    ],
)
def test_a_failure_names_the_policy_the_rule_and_the_cluster(source, cause):
    with pytest.raises(OverrideError) as error:
        rendered(setting(source))
    assert str(error.value).startswith(
        "OverridePolicy shop/override cannot be applied to ConfigMap shop/settings for cluster ams-1: "
        "spec.overrideRules[0].overriders.flotilla.jinja[0]: in the value for /result, "
    )
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ cluster.name", "not valid Jinja"),
        ("{{ lipsum }}", "the only variable is cluster"),
        ("{{ cluster.zone }}", "cluster.zone is undefined"),
        ("{{ cluster.name | uper }}", "did you mean upper?"),
        ("{{ cluster.name | center(999999999) }}", "the filter center is not available"),
        ("{{ cluster.zones | join(*cluster.zones) }}", "cannot be unpacked"),
        ("{{ cluster.name.upper() }}", "a call is not among"),
        ("{{ 9 ** 9 ** 9 }}", "** is not among"),
        ("{% for zone in cluster.zones %}{% endfor %}", "a loop is not among"),
        ("{% macro m() %}{% endmacro %}", "Macro is not among"),
        ("{% include 'other' %}", "Include is not among"),
        pytest.param("{{ " + "(" * 1000 + " }}", "nested too deeply", id="brackets"),
        pytest.param("{{ 1" + "+1" * 100 + " }}", "nested too deeply", id="a chain"),
        pytest.param("{{ 1 }}" * 1000, "at most 4096 characters", id="a long text"),
    ],
)
def test_jinja_outside_the_subset_is_refused_before_it_is_stored_and_after(source, cause):
    with pytest.raises(InvalidInput) as invalid:
        validate(setting({"list": [source]}))
    assert "spec.overrideRules[0].overriders.flotilla.jinja[0].value.list[0]: " in str(invalid.value)
    with pytest.raises(OverrideError) as failed:
        rendered(setting(source))
    assert cause in str(invalid.value)
    assert cause in str(failed.value)


@pytest.mark.parametrize(
    "source", ["{{ cluster.annotations.large }}", "{{ 1 }}" + " " * 4000], ids=["values", "source"]
)
def test_all_policies_share_one_budget(source):
    assert "result" in rendered(setting(source))
    with pytest.raises(OverrideError, match="the expressions for one copy"):
        rendered(*[setting(source)] * 5)


def test_any_expression_gives_json_or_an_override_error():
    chance = random.Random(1)
    leaves = ["cluster", "cluster.zones", "cluster.labels", "cluster.provider", "'a'", "''", "0", "1.5", "none", "[]"]
    filters = [
        "b64encode",
        "bool",
        "default",
        "first",
        "float",
        "int",
        "join",
        "last",
        "length",
        "max",
        "replace",
        "split",
        "tojson",
        "trim",
    ]
    forms = ["{0}[{1}]", "{0}[{1}:{2}]", "{0}[::{1}]", "-{0}", "[{0}, {1}]", "{{{0}: {1} }}", "{0} if {1}", "{0}.a"]
    forms += [f"{{0}} {sign} {{1}}" for sign in ("+", "*", "%", "~", "<", "in", "or")]
    forms += [f"{{0}} | {name}{arguments}" for name in filters for arguments in ("", "({1})", "({1}, {2})")]

    def expression(depth):
        if not depth or chance.random() < 0.3:
            return chance.choice(leaves)
        return f"({chance.choice(forms).format(*(expression(depth - 1) for _operand in range(3)))})"

    results = set()
    for _case in range(1000):
        with contextlib.suppress(OverrideError):
            results.add(canonical(rendered(setting(f"{{{{ {expression(2)} }}}}"))["result"]))
    assert len(results) > 20


def test_the_guides_example_does_what_the_guide_says():
    member, overriders, added = yaml_in("overrides.md", "Per-cluster values")
    web = deployment("shop")

    entry = planned(member, cluster("bare"), web, policy(web, on("ams-1", "bare")), override(web, overriders))["web"]

    spec = entry["manifests"]["ams-1"]["spec"]
    assert {
        "minReadySeconds": spec["minReadySeconds"],
        "env": spec["template"]["spec"]["containers"][0]["env"],
    } == added
    assert "cluster.labels.size is undefined" in entry["problems"]["bare"]
