"""The Jinja subset gives real Jinja's answer, or refuses."""

from __future__ import annotations

import json
import random

import pytest
from ansible.plugins.filter.core import b64encode
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.expressions import Evaluator, ExpressionError
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Cluster
from jinja2 import Environment

LABELS = {"size": "3", "rack": "010", "Tier": "Gold", "empty": ""}
CLUSTER = Cluster("ams-1", LABELS, {}, region="eu", zones=("a", "B"))
FIELDS = {"name": "ams-1", "labels": LABELS, "annotations": {}, "region": "eu", "zones": ["a", "B"]}

# Unoptimized, Jinja computes constants as it does variables, and does not write them into Python source.
JINJA = Environment(optimized=False)
JINJA.filters |= {"b64encode": b64encode, "split": lambda text, *separator: str(text).split(*separator)}
# One of the two documented differences. The other is that a boolean in a text is in lower case.
JINJA.policies["json.dumps_kwargs"] = {"sort_keys": True, "separators": (",", ":")}


def ours(expression):
    return Evaluator(CLUSTER).expand(f"{{{{ {expression} }}}}")


def jinjas(expression):
    return JINJA.compile_expression(expression, undefined_to_none=False)(cluster=FIELDS)


@pytest.mark.parametrize(
    "expression",
    [
        "[3, 5] | max",
        "['a', 'b'] | min",
        "'2.9' | int",
        "'1e3' | int",
        "cluster.labels.rack | int * 2 ~ 'x'",
        "-7 // 2",
        "-7 % 4",
        "6 / 3 ~ ''",
        "1 < 2 < 2",
        "0 or '' or []",
        "cluster.name[::-1]",
        "cluster.zones[5] | default('none')",
        "cluster.labels.empty | default('x')",
        "cluster.labels.empty | default('x', true)",
        "cluster.labels | join('+')",
        "cluster.labels | tojson",
        "cluster.name | replace('', '.')",
        "cluster.name ~ ('-spot' if cluster.labels.spot is defined)",
        "{'3': 'large'}[cluster.labels.size]",
    ],
)
def test_an_expression_gives_what_jinja_gives(expression):
    assert json.dumps(ours(expression)) == json.dumps(jinjas(expression))


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("3 | max(5)", r"write \[a, b\] \| max"),
        ("3 | min(5, 1)", r"write \[a, b\] \| min"),
        ("'x' | int(5)", "int takes 0 arguments"),
        ("'x' | float(5)", "float takes 0 arguments"),
        ("'aa' | replace('a', 'b', 1)", "replace takes 2 arguments"),
        ("'xax' | trim('x')", "trim takes 0 arguments"),
        ("[] | join(',', 'name')", "join takes 0 or 1 arguments"),
        ("1 | default(2, true, 3)", "default takes 0 or 1 or 2 arguments"),
        ("cluster.zones | max", "depends on their case"),
        ("(1 if false) | default(2)", "needs an else"),
        ("(1 if false) is defined", "needs an else"),
        ("{3: 'large'}[cluster.labels.size]", "must be a string"),
        ("0.00001 ~ ''", "write it as a string"),
        ("cluster.labels[:1] is defined", "a slice cannot take"),
    ],
)
def test_what_jinja_would_answer_differently_is_refused(expression, cause):
    with pytest.raises(ExpressionError, match=cause):
        ours(expression)


LEAVES = ["cluster.name", "cluster.zones", "cluster.labels", "cluster.labels.size", "cluster.provider"]
LEAVES += ["'a'", "'B'", "''", "' 2.5 '", "0", "1", "3", "1.5", "none", "[]", "[3, 1]"]
FILTERS = ["b64encode", "first", "float", "int", "join", "last", "length", "lower", "max", "min", "replace"]
FILTERS += ["split", "string", "tojson", "trim", "upper"]
FORMS = ["{0}[{1}]", "{0}[{1}:]", "{0}.a", "-{0}", "[{0}, {1}]", "{{{0}: {1} }}", "{0} if {1} else {2}"]
FORMS += ["{0} ~ ({1} if {2})", "{0} ~ 0.00001", "{0} | default(7)", "{0} | default(7, true)"]
FORMS += [f"{{0}} {sign} {{1}}" for sign in ("+", "-", "*", "/", "//", "%", "~", "and", "or")]
FORMS += [f"{{0}} | {name}{arguments}" for name in FILTERS for arguments in ("", "", "", "({1})", "({1}, {2})")]
# As conditions, so that no boolean ends up in a text.
FORMS += [f"1 if {{0}} {sign} {{1}} else 0" for sign in ("==", "!=", "<", ">=", "in", "not in")]
FORMS += ["1 if not {0} else 0", "1 if {0} is defined else 0"]


def generated(chance, depth):
    if not depth or chance.random() < 0.3:
        return chance.choice(LEAVES)
    return f"({chance.choice(FORMS).format(*(generated(chance, depth - 1) for _operand in range(3)))})"


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("seed", range(3))
def test_a_generated_expression_gives_what_jinja_gives_or_is_refused(seed):
    chance, answers = random.Random(seed), {}
    for expression in sorted({generated(chance, 3) for _case in range(1200)}):
        try:
            answers[expression] = json.dumps(ours(expression))
        except ExpressionError:
            continue
        assert answers[expression] == json.dumps(jinjas(expression)), expression
    assert len(answers) > 100
