"""Reading manifests from text and from inline data."""

from __future__ import annotations

import codecs
import json
from datetime import UTC, date, datetime

import pytest
import yaml
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.manifests import (
    manifests_from,
    parse_yaml,
    read_manifests,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import canonical, clone
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.reading import limits
from hypothesis import given, settings
from hypothesis import strategies as st
from support.yaml_examples import AS_KUBECTL_READS, HEAD

THING = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a"}}
JSON = json.dumps(THING, indent="\t")


def bodies(data):
    return [manifest.body for manifest in read_manifests(data, "app.yml")]


def refusal(data, read=read_manifests):
    with pytest.raises(InvalidInput) as raised:
        read(data, "app.yml")
    return str(raised.value)


@pytest.mark.parametrize(("text", "value"), AS_KUBECTL_READS.items())
def test_values_are_read_as_kubectl_reads_them(text, value):
    assert canonical(bodies(f"{HEAD}v: {text}")[0]["v"]) == canonical(value)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
@pytest.mark.parametrize("text", [f"{HEAD}v: é\n", json.dumps(THING | {"v": "é"}, indent=1, ensure_ascii=False)])
def test_encoding_and_line_ends_make_no_difference(text, mark, encoding, line_end):
    assert bodies(mark + text.replace("\n", line_end).encode(encoding)) == [THING | {"v": "é"}]


@pytest.mark.parametrize(
    "text",
    [
        f"---\n---\n# nothing\n---\n{HEAD}--- # next\n{HEAD}...\n",
        f"\ufeff{HEAD}---\n\ufeff{HEAD}",
        JSON + JSON,
        f"[{JSON}, {JSON}]",
        f"{json.dumps(THING)}\n---\n{HEAD}",
        json.dumps({"kind": "List", "items": [THING, {"kind": "List", "items": [THING]}]}),
        "{apiVersion: example.com/v1, kind: ThingList, items: [{metadata: {name: a}}, {metadata: {name: a}}]}",
    ],
)
def test_every_way_to_write_two_objects_gives_two(text):
    assert bodies(text) == [THING, THING]


@pytest.mark.parametrize("text", ["", "# nothing", "---\n---\n", "[]", "kind: List\nitems:"])
def test_a_file_may_hold_nothing(text):
    assert bodies(text) == []


def test_a_kind_that_only_ends_in_list_is_an_object():
    assert [body["kind"] for body in bodies(HEAD.replace("Thing", "AllowList"))] == ["AllowList"]


def test_each_object_knows_where_it_was_found():
    found = read_manifests(f"{HEAD}---\n---\nkind: List\nitems: [{json.dumps(THING)}]", "app.yml")
    assert [manifest.source for manifest in found] == ["app.yml, document 1", "app.yml, document 3, item 1"]


def test_a_label_with_no_value_is_empty():
    assert bodies(HEAD.replace("a}", "a, labels: {b: null}}"))[0]["metadata"]["labels"] == {"b": ""}


def test_an_alias_shares_nothing_with_its_anchor():
    value = parse_yaml("a: &x {b: [1]}\nc: *x")
    value["a"]["b"].append(2)
    assert value["c"] == {"b": [1]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (f"{HEAD}---\napiVersion: v1\nkind: Secret\nmetadata: {{}}", "document 2: Secret: metadata.name: is required"),
        (HEAD.replace("apiVersion", "apiversion"), "Thing a: apiVersion: is required; is apiversion misspelt?"),
        (HEAD.replace("name:", "generateName:"), "each run would make another object"),
        (HEAD.replace("a}", "../hunter2}"), "metadata.name: cannot hold '/'"),
        (HEAD.replace("a}", "a, lables: {}}"), "metadata.lables: unknown field; did you mean labels?"),
        (HEAD.replace("a}", "a, namespace: no}"), "metadata.namespace: must be a string, not a boolean"),
        (HEAD.replace("a}", "a, labels: {v: 1.10}}"), "labels.v: must be a string, not a number; put it in quotes"),
        (HEAD.replace("a}", "a, annotations: [hunter2]}"), "metadata.annotations: must be a mapping, not a list"),
        ("hunter2", "document 1: must be an object with apiVersion, kind and metadata, not a string"),
        ("kind: List\nitems: hunter2", "items: must be a list, not a string"),
        (HEAD + HEAD, "line 4: apiVersion: is given twice"),
        ('{"data": {"a": "hunter2", "a": 2}}', "app.yml: data.a: is given twice"),
        ("data: {1: hunter2, '1': b}", "line 1: data.1: is given twice"),
        ("a: 1\nb: 'hunter2", "in what starts on line 2"),
        ("a:\n\tb: hunter2", "line 2, column 1: is not valid YAML"),
        ("a:\n\tb: hunter2", "such as a tab"),
        ("```yaml\na: hunter2\n```", "line 1, column 1: is not valid YAML or JSON: found character"),
        ("a:\xa0hunter2\nb: c", "line 2, column 2: is not valid YAML or JSON: mapping values are not allowed"),
        ("a: {{ hunter2 }}", "render or quote text that starts with {{"),
        ("a: *hunter2", "line 1: a: is an alias with no anchor"),
        ("a: &x [*x]", "a[0]: is an alias with no anchor"),
        ("a: {<<: hunter2}", "must be a mapping, or a list of mappings"),
        ("a: !!int hunter2", "a: is not of the type that its tag names"),
        ("a: !!binary hunter2", "is not base64"),
        ("a: !vault hunter2", "encrypt the whole file"),
        ("a: .inf", "a: is not a finite number"),
        ('{"a": ' + "9" * 500 + "}", "a: is not a finite number"),
        ('{"a": "hunter2"\n "b": 1}', "line 2, column 2: is not valid YAML or JSON: did not find expected ','"),
        ("a: 1\nb: hunter2\x1b", "line 2: holds a control character"),
        (b"a: 1\nb: hunter2\xe9", "line 2: is not UTF-8 text"),
        (b"a: 1\nb: hunter2\0", "line 2: holds a control character"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_an_error_says_where_and_why_without_quoting_a_value(data, message):
    said = refusal(data)
    assert said.startswith("app.yml")
    assert message in said
    assert "hunter2" not in said


def doubling(first, rounds):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(rounds))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "a: " + "[" * 200 + "]" * 200, "more than 128 levels"),
        (lambda: "a: " + "[" * 200_000, "nest"),  # A recent libyaml refuses this first, in its own words.
        (lambda: "- " * 200_000, "more than 128 levels"),
        (lambda: '{"a":' * 200_000, "more than 128 levels"),
        (lambda: '{"a":' * 200 + "1" + "}" * 200, "more than 128 levels"),
        (lambda: "- &a0 []\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(300)), "more than 128 levels"),
        (lambda: doubling("[]", 60), "more than 3,000,000 values"),
        (lambda: "---\n".join([doubling("[]", 17)] * 100), "more than 3,000,000 values"),
        (lambda: doubling("x" * 100_000, 12), "more than 64 MiB of text"),
        (lambda: b"#" * (limits.MAX_BYTES + 1), "larger than 64 MiB"),
    ],
)
def test_input_past_a_limit_is_refused(make, message):
    assert message in refusal(make())


def test_the_deepest_object_allowed_still_fits_in_a_work():
    (body,) = bodies(f"{HEAD}v: {'[' * limits.MAX_LEVELS}{']' * limits.MAX_LEVELS}")
    work = {"spec": {"workload": {"manifests": [body]}}}
    assert clone(work) == work


def test_inline_data_may_mix_objects_text_and_lists():
    found = manifests_from([THING, HEAD, None, [THING]], "definition")
    assert [manifest.body for manifest in found] == [THING] * 3
    assert [manifest.source for manifest in found] == [
        "definition, item 1",
        "definition, item 2, document 1",
        "definition, item 4, item 1",
    ]


def test_inline_data_becomes_plain_json():
    class Tagged(str):
        pass

    given = {80: (Tagged("a"),), "day": date(2026, 1, 31), "at": datetime(2026, 1, 31, 12, tzinfo=UTC)}
    value = manifests_from(THING | {"v": given}, "definition")[0].body["v"]
    assert value == {"80": ["a"], "day": "2026-01-31", "at": "2026-01-31T12:00:00Z"}
    assert type(value["80"][0]) is str


def test_inline_data_that_json_cannot_hold_is_refused():
    loop = []
    loop.append(loop)
    assert "more than 128 levels" in refusal(THING | {"v": loop}, manifests_from)
    assert "v: is of the type set" in refusal(THING | {"v": {1}}, manifests_from)


def test_parse_yaml_takes_one_document_of_any_shape():
    assert parse_yaml("---\n- 0644\n- |\n  a") == [420, "a"]
    assert parse_yaml("") is None
    assert [parse_yaml(text) for text in ("2026-01-31", "007", '{"a": b} # c')] == ["2026-01-31", 7, {"a": "b"}]
    assert "holds 2 documents" in refusal("a: 1\n---\nb: 2", parse_yaml)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_any_json_value_survives_both_syntaxes(value):
    obj = THING | {"v": value}
    for text in (json.dumps(obj), yaml.safe_dump(obj, default_style='"')):
        assert canonical(bodies(text)) == canonical([obj])


PIECES = [
    *"{}[]:,-?#|>'\"%\t\n \ud800é",
    "&a ",
    "*a",
    "<<: ",
    "!!int ",
    "!%ff ",
    "---\n",
    "a: ",
    "1",
    "kind: List\n",
    HEAD,
]


@settings(derandomize=True, deadline=None, database=None, max_examples=1000)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_objects_or_an_error_that_names_the_file(text):
    try:
        assert all(body["metadata"]["name"] for body in bodies(text))
    except InvalidInput as error:
        assert str(error).startswith("app.yml")
